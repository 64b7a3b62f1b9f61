// The velocity iterations of one island alone, cut short where that changes nothing.
//
// An iteration is a function of the velocities and impulses before it, and in single precision
// those often come round to an earlier state exactly. From there on, the states are known.
//
// A hinge's total impulse at its anchor is only added to and never read, so it can drift while
// all else repeats. It is left out of the state, and its additions are made one by one.
#pragma once

#include "rows.h"

namespace batch {
namespace {

template <class T> class History {
  public:
    static constexpr int LONGEST = 254, MOST_NUMBERS = 64, MOST_JOINTS = 8;
    static constexpr int FEWEST_ITERATIONS = 16;  // that repay the remembering

    explicit History(const Rows& rows) : rows(rows) {
        each_number([this](T&) { ++numbers; });
    }

    // Runs iterations, and gives how many of them are left for the caller.
    int run(int iterations) {
        if (iterations < FEWEST_ITERATIONS || numbers > MOST_NUMBERS ||
            rows.joints.count > MOST_JOINTS) {
            return iterations;
        }
        for (int now = 0; now < LONGEST && iterations > 0; ++now) {
            rows.iterate_velocities(added[now]);
            --iterations;
            if (const int earlier = remember(now); earlier >= 0) {
                skip(earlier, now, iterations);
                return 0;
            }
        }
        return iterations;
    }

  private:
    template <class Visit> BATCH_INLINE void each_number(Visit visit) {
        for (Body& body : rows.bodies) {
            visit(body.velocity.x), visit(body.velocity.y), visit(body.spin);
        }
        for (Joint& joint : rows.joints) {
            JointNumbers& totals = joint.numbers;
            if (joint.kind != HINGE) visit(totals.impulse.x), visit(totals.impulse.y);
            visit(totals.third_impulse), visit(totals.motor_impulse);
        }
        for (Contact& contact : rows.contacts) {
            for (int i = 0; i <= int(contact.two_points); ++i) {
                visit(contact.points[i].normal_impulse), visit(contact.points[i].tangent_impulse);
            }
        }
    }

    T* state(int iteration) { return states + iteration * numbers; }

    // Gives an earlier iteration that left the same state, or -1.
    BATCH_INLINE int remember(int now) {
        T* next = state(now);
        uint32_t hash = 0;
        each_number([&](T number) {
            uint32_t bits;
            std::memcpy(&bits, &number, sizeof bits);
            hash = hash * 5 + bits;
            *next++ = number;
        });
        uint8_t& slot = by_hash[hash * 0x9e3779b1u >> 24];
        const int candidate = slot - 1;
        slot = uint8_t(now + 1);
        hashes[0] = ~hash;
        hashes[now + 1] = hash;
        const bool same = hashes[candidate + 1] == hash &&
                          !std::memcmp(state(candidate), state(now), numbers * sizeof(T));
        return same ? candidate : -1;
    }

    void skip(int earlier, int now, int left) {
        int hinge = 0;
        for (Joint& joint : rows.joints) {
            if (joint.kind != HINGE) continue;
            Vector total = joint.numbers.impulse;
            for (int done = 0, like = earlier; done < left; ++done) {
                like = like < now ? like + 1 : earlier + 1;
                total += added[like][hinge];
            }
            joint.numbers.impulse = total;
            ++hinge;
        }
        const T* next = state(earlier + left % (now - earlier));
        each_number([&](T& number) { number = *next++; });
    }

    const Rows& rows;
    int numbers = 0;
    uint8_t by_hash[256] = {};
    uint32_t hashes[LONGEST + 1];
    T states[LONGEST * MOST_NUMBERS];
    Vector added[LONGEST][MOST_JOINTS];
};

}  // namespace
}  // namespace batch
