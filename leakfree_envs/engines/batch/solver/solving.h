// Copies a pack into lanes, takes it through a stage, and copies the results back.
// Each width_*.cpp compiles this for its own CPU.
#pragma once

#include "cycles.h"

namespace batch {
namespace {

size_t memory_for(const Pack& pack) {
    return pack.body_count * sizeof(Body) + pack.joint_count * sizeof(Joint) +
           pack.contact_count * sizeof(Contact);
}

Rows load(const Pack& pack) {
    Rows rows;
    rows.bodies = {static_cast<Body*>(pack.memory), pack.body_count};
    rows.joints = {reinterpret_cast<Joint*>(rows.bodies.end()), pack.joint_count};
    rows.contacts = {reinterpret_cast<Contact*>(rows.joints.end()), pack.contact_count};
    for (int i = 0; i < pack.body_count; ++i) {
        gather<0, Body::GIVEN>(&rows.bodies.first[i], pack.bodies + i * MOST_LANES);
    }
    const Slot* const* next = pack.slots;
    for (Joint& joint : rows.joints) {
        const Slot& slot = **next++;
        gather<0, JointNumbers::COUNT>(&joint.numbers, slot.items);
        joint.kind = slot.ends.kind, joint.a = slot.ends.a, joint.b = slot.ends.b,
        joint.lanes = slot.lanes;
    }
    for (Contact& contact : rows.contacts) {
        const Slot& slot = **next++;
        gather<0, Contact::GIVEN>(&contact.touch, slot.items);
        contact.a = slot.ends.a, contact.b = slot.ends.b,
        contact.both = slot.ends.kind == BODY_CONTACT;
        if (!contact.both) gather<0, 4>(&contact.ground, slot.grounds);
        contact.two_points = any(contact.touch.point_count == Number(2.0f));
        contact.round = any(contact.touch.round != ZERO);
    }
    return rows;
}

void prepare_contacts(const Rows& rows) {
    for (Contact& contact : rows.contacts) {
        const Body &a = rows.bodies.first[contact.a], &b = rows.bodies.first[contact.b];
        contact.both ? contact.prepare<true>(a, b) : contact.prepare<false>(a, b);
    }
}

void warm_start(const Rows& rows, const Timing<Number>& timing) {
    for (Contact& contact : rows.contacts) {
        contact.both ? contact.warm_start<true>(rows.bodies.first, timing.carried)
                     : contact.warm_start<false>(rows.bodies.first, timing.carried);
    }
    for (Joint& joint : rows.joints) {
        Moving a(rows.bodies.first[joint.a]), b(rows.bodies.first[joint.b]);
        joint.visit([&](auto& kind) BATCH_INLINED {
            kind.prepare(joint.numbers, mask_of(joint.lanes), a, b, timing);
        });
        a.put_back(), b.put_back();
    }
}

template <class T> __attribute__((noinline)) void solve_velocities(const Rows rows,
                                                                   int iterations) {
    if (rows.joints.count + rows.contacts.count == 0) return;
    if constexpr (std::is_same_v<T, float>) iterations = History<T>(rows).run(iterations);
    for (; iterations > 0; --iterations) rows.iterate_velocities();
}

void keep_impulses(const Pack& pack, const Rows& rows) {
    const Slot* const* next = pack.slots;
    for (Joint& joint : rows.joints) {
        JointNumbers& numbers = joint.numbers;
        numbers.impulse = kept(numbers.impulse);
        numbers.third_impulse = kept(numbers.third_impulse);
        numbers.motor_impulse = kept(numbers.motor_impulse);
        constexpr int FIRST = JointNumbers::FIRST_CHANGED;
        scatter<FIRST, JointNumbers::COUNT - FIRST>(&numbers, (*next++)->items);
    }
    for (Contact& contact : rows.contacts) {
        contact.keep_impulses();
        scatter<Contact::FIRST_IMPULSE, 4>(&contact.touch, (*next++)->items);
    }
}

// A lane's places are set aside when it settles. It then runs on with the others, unread.
__attribute__((noinline)) uint32_t solve_positions(const Pack& pack, const Rows rows) {
    const bool of_impact = pack.stage == Stage::PUSH_OUT;
    const float rate = of_impact ? IMPACT_CORRECTION_RATE : CORRECTION_RATE;
    const float deepest = (of_impact ? 1.5f : 3.0f) * LINEAR_SLOP;
    const uint32_t used = uint32_t((uint64_t(1) << pack.size) - 1);
    uint32_t settled = 0;
    for (int i = 0; i < pack.position_iterations && settled != used; ++i) {
        const uint32_t newly = lane_bits(rows.iterate_positions(rate, deepest)) & used & ~settled;
        if (newly == used) return used;
        if (!newly) continue;
        const Flags earlier = mask_of(settled);
        for (Body& body : rows.bodies) {
            body.settled_center = choose(earlier, body.settled_center, body.center);
            body.settled_angle = choose(earlier, body.settled_angle, body.angle);
        }
        settled |= newly;
    }
    if (!settled) return 0;
    const Flags earlier = mask_of(settled);
    for (Body& body : rows.bodies) {
        body.center = choose(earlier, body.settled_center, body.center);
        body.angle = choose(earlier, body.settled_angle, body.angle);
    }
    return settled;
}

uint32_t solve(const Pack& pack) {
    const Rows rows = load(pack);
    const bool is_step = pack.stage == Stage::STEP;
    if (is_step || pack.stage == Stage::REBOUND) {
        Timing<Number> timing;
        gather<0, 4>(&timing, pack.timings);
        if (is_step) {
            for (Body& body : rows.bodies) body.accelerate(timing);
        }
        prepare_contacts(rows);
        if (is_step) warm_start(rows, timing);
        solve_velocities<Number>(rows, pack.velocity_iterations);
        if (is_step) keep_impulses(pack, rows);
        for (Body& body : rows.bodies) body.advance(timing.duration);
    }
    const uint32_t settled = solve_positions(pack, rows);
    for (int i = 0; i < pack.body_count; ++i) {
        rows.bodies.first[i].finish();
        scatter<0, Body::CHANGED>(&rows.bodies.first[i], pack.bodies + i * MOST_LANES);
    }
    return settled;
}

}  // namespace
}  // namespace batch
