// An iteration is a function of the velocities and impulses before it, and in single precision
// those often come round to an earlier state exactly. From there on, the states are known.
//
// A joint's total impulse at its anchor is only added to and never read, so it can drift while
// all else repeats. It is left out of the state, and its additions are made one by one.
#include "cycles.h"

#include <cstring>

#include "velocities.h"

namespace batch {
namespace {

constexpr int MAX_NUMBERS = 64;  // in a state that is worth remembering

class History {
  public:
    explicit History(int numbers) : numbers(numbers) {}

    float* state(int iteration) { return states + iteration * numbers; }

    // An earlier iteration that left the same state, or -1.
    int earlier(int iteration, uint32_t hash) {
        uint8_t& slot = by_hash[hash * 0x9e3779b1u >> 24];
        const int candidate = slot - 1;
        slot = uint8_t(iteration + 1);
        hashes[iteration + 1] = hash;
        const bool same = (hashes[candidate + 1] == hash) & (candidate >= 0);
        return same && !std::memcmp(state(candidate), state(iteration), numbers * sizeof(float))
                   ? candidate
                   : -1;
    }

  private:
    static_assert(VELOCITY_ITERATIONS < 255);
    int numbers;
    uint8_t by_hash[256] = {};
    uint32_t hashes[VELOCITY_ITERATIONS + 1] = {};
    float states[VELOCITY_ITERATIONS * MAX_NUMBERS];
};

}  // namespace

void solve_velocities_alone(const Pattern& pattern, MovingBody<float>* bodies,
                            MovingJoint<float>* joints, MovingContact<float>* contacts) {
    const int joint_count = pattern.joint_count, contact_count = pattern.contact_count;
    const int numbers = 3 * (joint_count + 1) + 2 * joint_count + 4 * contact_count;
    const auto each_number = [&](auto visit) {
        for (int i = 0; i <= joint_count; ++i) {
            visit(bodies[i].velocity.x), visit(bodies[i].velocity.y), visit(bodies[i].spin);
        }
        for (int i = 0; i < joint_count; ++i) {
            visit(joints[i].limit_impulse), visit(joints[i].motor_impulse);
        }
        for (int i = 0; i < contact_count; ++i) {
            for (MovingPoint<float>& point : contacts[i].points) {
                visit(point.normal_impulse), visit(point.tangent_impulse);
            }
        }
    };

    History history(numbers);
    Vec added[VELOCITY_ITERATIONS][BATCH_MAX_BODIES - 1];
    for (int now = 0; now < VELOCITY_ITERATIONS; ++now) {
        iterate_velocities(pattern, bodies, joints, contacts, added[now]);
        if (numbers > MAX_NUMBERS) continue;

        float* state = history.state(now);
        uint32_t hash = 0;
        each_number([&](float number) {
            uint32_t bits;
            std::memcpy(&bits, &number, sizeof bits);
            hash = hash * 5 + bits;
            *state++ = number;
        });
        const int earlier = history.earlier(now, hash);
        if (earlier < 0) continue;

        const int left = VELOCITY_ITERATIONS - 1 - now, period = now - earlier;
        for (int i = 0; i < joint_count; ++i) {
            Vec total = joints[i].impulse;
            for (int done = 0, like = earlier; done < left; ++done) {
                like = like < now ? like + 1 : earlier + 1;
                total += added[like][i];
            }
            joints[i].impulse = total;
        }
        state = history.state(earlier + left % period);
        each_number([&](float& number) { number = *state++; });
        return;
    }
}

}  // namespace batch
