// Copies a pack of islands into lanes, iterates on them together, and copies the results back.
// Each width_*.cpp compiles this for its own CPU.
#pragma once

#include "positions.h"
#include "sines.h"
#include "velocities.h"

namespace batch {
namespace {

constexpr int MAX_SLOTS = BATCH_MAX_BODIES * MAX_PACKED_CONTACTS;

template <template <class> class Row>
BATCH_INLINE void put(Row<Lanes>& rows, int lane, const Row<float>& row) {
    static_assert(sizeof(rows) == LANES * sizeof(row));
    char* to = reinterpret_cast<char*>(&rows) + lane * sizeof(float);
#pragma GCC unroll 32
    for (size_t at = 0; at < sizeof(row); at += sizeof(float)) {
        std::memcpy(to + at * LANES, reinterpret_cast<const char*>(&row) + at, sizeof(float));
    }
}

BATCH_INLINE float take(const Lanes& lanes, int lane) {
    float value;
    std::memcpy(&value, reinterpret_cast<const char*>(&lanes) + lane * sizeof(float), sizeof value);
    return value;
}

BATCH_INLINE Vec take(const Two<Lanes>& lanes, int lane) {
    return {take(lanes.x, lane), take(lanes.y, lane)};
}

// A pattern that covers each island of a pack: every body has room for the most contacts on it.
struct SharedPattern : Pattern {
    ContactSlot slots[MAX_SLOTS];
    uint8_t slot_of[LANES][MAX_SLOTS];  // for each contact of each island

    SharedPattern(Island* const* pack, int count) : Pattern(pack[0]->pattern) {
        int first_slot[BATCH_MAX_BODIES];
        contacts = slots;
        contact_count = 0;
        for (int body = 0; body <= joint_count; ++body) {
            first_slot[body] = contact_count;
            for (int lane = 0; lane < count; ++lane) {
                while (contact_count < first_slot[body] + pack[lane]->contacts_on[body]) {
                    slots[contact_count++] = {uint8_t(body), false};
                }
            }
        }
        for (int lane = 0; lane < count; ++lane) {
            const Pattern& own = pack[lane]->pattern;
            for (int i = 0; i < joint_count; ++i) joints[i].at_limit |= own.joints[i].at_limit;
            for (int i = 0, slot = -1; i < own.contact_count; ++i) {
                const int first = first_slot[own.contacts[i].body];
                slot = slot < first ? first : slot + 1;
                slot_of[lane][i] = uint8_t(slot);
                slots[slot].two_points |= own.contacts[i].two_points;
            }
        }
    }
};

template <template <class> class Body, template <class> class Joint, template <class> class Contact>
struct Rows {
    Body<Lanes> bodies[BATCH_MAX_BODIES];
    Joint<Lanes> joints[BATCH_MAX_BODIES - 1];
    Contact<Lanes> contacts[MAX_SLOTS];

    // Lanes that stay empty hold zeros. What is computed from those is never read.
    BATCH_INLINE Rows(const Pattern& pattern, int count) {
        std::memset(static_cast<void*>(contacts), 0, pattern.contact_count * sizeof(*contacts));
        if (count == LANES) return;
        std::memset(static_cast<void*>(bodies), 0, (pattern.joint_count + 1) * sizeof(*bodies));
        std::memset(static_cast<void*>(joints), 0, pattern.joint_count * sizeof(*joints));
    }

    BATCH_INLINE void fill(int lane, const Pattern& own, const uint8_t* slot_of,
                           const Body<float>* own_bodies, const Joint<float>* own_joints,
                           const Contact<float>* own_contacts) {
        for (int i = 0; i <= own.joint_count; ++i) put(bodies[i], lane, own_bodies[i]);
        for (int i = 0; i < own.joint_count; ++i) put(joints[i], lane, own_joints[i]);
        for (int i = 0; i < own.contact_count; ++i) {
            put(contacts[slot_of[i]], lane, own_contacts[i]);
        }
    }
};

void solve_velocities(Island* const* pack, int count) {
    const SharedPattern pattern(pack, count);
    Rows<MovingBody, MovingJoint, MovingContact> rows(pattern, count);
    for (int lane = 0; lane < count; ++lane) {
        const Island& island = *pack[lane];
        rows.fill(lane, island.pattern, pattern.slot_of[lane], island.moving_bodies,
                  island.moving_joints, island.moving_contacts);
    }

    for (int i = 0; i < VELOCITY_ITERATIONS; ++i) {
        iterate_velocities(pattern, rows.bodies, rows.joints, rows.contacts);
    }

    for (int lane = 0; lane < count; ++lane) {
        Island& island = *pack[lane];
        for (int i = 0; i <= pattern.joint_count; ++i) {
            island.moving_bodies[i].velocity = take(rows.bodies[i].velocity, lane);
            island.moving_bodies[i].spin = take(rows.bodies[i].spin, lane);
        }
        for (int i = 0; i < pattern.joint_count; ++i) {
            island.moving_joints[i].impulse = take(rows.joints[i].impulse, lane);
            island.moving_joints[i].limit_impulse = take(rows.joints[i].limit_impulse, lane);
            island.moving_joints[i].motor_impulse = take(rows.joints[i].motor_impulse, lane);
        }
        for (int i = 0; i < island.pattern.contact_count; ++i) {
            for (int j = 0; j < 2; ++j) {
                const MovingPoint<Lanes>& from = rows.contacts[pattern.slot_of[lane][i]].points[j];
                MovingPoint<float>& to = island.moving_contacts[i].points[j];
                to.normal_impulse = take(from.normal_impulse, lane);
                to.tangent_impulse = take(from.tangent_impulse, lane);
            }
        }
    }
}

void solve_positions(Island* const* pack, int count, int iterations) {
    const SharedPattern pattern(pack, count);
    Rows<PlacedBody, PlacedJoint, PlacedContact> rows(pattern, count);
    for (int lane = 0; lane < count; ++lane) {
        const Island& island = *pack[lane];
        rows.fill(lane, island.pattern, pattern.slot_of[lane], island.placed_bodies,
                  island.placed_joints, island.placed_contacts);
    }
    // An empty lane needs a mass, or it would divide by zero and send its angles to the C library.
    for (int lane = count; lane < LANES; ++lane) {
        for (int i = 0; i <= pattern.joint_count; ++i) {
            put(rows.bodies[i], lane, PlacedBody<float>{{0, 0}, 0, {0, 0}, 1, 1});
        }
    }

    // A lane's result is taken when it settles. It then runs on with the others, unread.
    for (uint32_t unread = first_lanes(count); unread;) {
        const uint32_t settled =
            lane_bits(iterate_positions(pattern, rows.bodies, rows.joints, rows.contacts));
        const uint32_t finished = --iterations > 0 ? unread & settled : unread;
        unread &= ~finished;
        for (uint32_t left = finished; left; left &= left - 1) {
            const int lane = __builtin_ctz(left);
            Island& island = *pack[lane];
            island.settled = settled >> lane & 1;
            for (int i = 0; i <= pattern.joint_count; ++i) {
                island.placed_bodies[i].center = take(rows.bodies[i].center, lane);
                island.placed_bodies[i].angle = take(rows.bodies[i].angle, lane);
            }
        }
    }
}

void rotations(const float* angles, float* sines, float* cosines) {
    Lanes given;
    std::memcpy(static_cast<void*>(&given), angles, sizeof given);
    const Rotation<Lanes> turns = rotation(given);
    std::memcpy(sines, &turns.sin, sizeof given);
    std::memcpy(cosines, &turns.cos, sizeof given);
}

}  // namespace
}  // namespace batch
