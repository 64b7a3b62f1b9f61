// A pack in lanes, and one iteration over it.
#pragma once

#include "contacts.h"
#include "joints.h"

namespace batch {
namespace {

template <class Row> struct Run {
    Row* first;
    int count;

    Row* begin() const { return first; }
    Row* end() const { return first + count; }
};

struct Rows {
    Run<Body> bodies;
    Run<Joint> joints;
    Run<Contact> contacts;

    // Writes the impulse that each hinge added at its anchor to `added`, if that is given.
    BATCH_INLINE void iterate_velocities(Vector* added = nullptr) const {
        for (Joint& joint : joints) {
            Moving a(bodies.first[joint.a]), b(bodies.first[joint.b]);
            if (joint.kind == HINGE) {
                const Vector impulse = joint.hinge.solve_velocity(joint.numbers, a, b);
                if (added) *added++ = impulse;
            } else if (joint.kind == SLIDER) {
                joint.slider.solve_velocity(joint.numbers, a, b);
            } else if (joint.kind == ROD) {
                joint.rod.solve_velocity(joint.numbers, a, b);
            } else {
                joint.weld.solve_velocity(joint.numbers, a, b);
            }
            a.put_back(), b.put_back();
        }
        for (Contact& contact : contacts) {
            if (contact.both) {
                contact.solve_velocity<true>(bodies.first);
            } else {
                contact.solve_velocity<false>(bodies.first);
            }
        }
    }

    // Says where everything was within its tolerance, which makes this the last iteration.
    BATCH_INLINE Flags iterate_positions(float rate, float deepest) const {
        Number least = ZERO;
        for (const Contact& contact : contacts) {
            least = lesser(least, contact.both ? contact.solve_position<true>(bodies.first, rate)
                                               : contact.solve_position<false>(bodies.first, rate));
        }
        Flags settled = least >= Number(-deepest);
        for (Joint& joint : joints) {
            joint.visit([&](auto& kind) BATCH_INLINED {
                settled =
                    settled & kind.solve_position(joint.numbers, mask_of(joint.lanes),
                                                  bodies.first[joint.a], bodies.first[joint.b]);
            });
        }
        return settled;
    }
};

}  // namespace
}  // namespace batch
