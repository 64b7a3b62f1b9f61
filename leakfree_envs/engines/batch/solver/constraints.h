// One step's problem for one figure, as plain numbers. T is a float, or lanes of many figures'.
//
// Each template is made of T alone, so that it can be copied into a lane number by number. A
// contact of all zeros does nothing, which is how lanes without one sit beside lanes with one.
#pragma once

#include "../engine.h"

namespace batch {

template <class T> struct MovingBody {
    BatchPair<T> velocity;
    T spin;
    T inverse_mass, inverse_inertia;
};

template <class T> struct MovingJoint {
    BatchPair<T> impulse;
    T limit_impulse, motor_impulse;
    BatchPair<T> arm_a, arm_b;
    T motor_speed, motor_mass, max_motor_impulse;
    T k11, k12, k22, inverse_det2;  // the response of the anchors alone
    T k13, k23, k33, inverse_det3;  // and with the angle, at a limit
    T minor1, minor2, minor3;
    T least_limit_impulse, most_limit_impulse;  // an empty range away from the limits
};

template <class T> struct MovingPoint {
    T normal_impulse, tangent_impulse;
    BatchPair<T> arm;
    T normal_mass, tangent_mass;
};

template <class T> struct MovingContact {
    MovingPoint<T> points[2];
    BatchPair<T> normal;
    T friction;
    T point_count;
    T k11, k12, k22;  // how the two points respond to each other, and the inverse
    T m11, m12, m22;
};

template <class T> struct PlacedBody {
    BatchPair<T> center;
    T angle;
    BatchPair<T> local_center;
    T inverse_mass, inverse_inertia;
};

template <class T> struct PlacedJoint {
    BatchPair<T> arm_a, arm_b;  // in the bodies' frames
    T reference_angle, limit_angle, motor_mass;
    T outward;  // -1 at the lower limit, 1 at the upper, 0 between them
};

template <class T> struct PlacedContact {
    BatchPair<T> normal, face_point, points[2];
    T face_on_body, point_count;
};

// What is the same in all lanes, and so can be decided by a branch.
struct JointSlot {
    uint8_t a, b;
    bool at_limit;  // in any lane
};

struct ContactSlot {
    uint8_t body;
    bool two_points;  // in any lane
};

struct Pattern {
    int joint_count, contact_count;
    JointSlot joints[BATCH_MAX_BODIES - 1];  // in the order in which they are solved
    const ContactSlot* contacts;             // body by body: those of different bodies commute
};

struct Island {
    Pattern pattern;
    uint16_t contacts_on[BATCH_MAX_BODIES];
    bool settled;  // the position iterations have met their tolerances

    MovingContact<float>* moving_contacts;
    PlacedContact<float>* placed_contacts;
    MovingBody<float> moving_bodies[BATCH_MAX_BODIES];
    PlacedBody<float> placed_bodies[BATCH_MAX_BODIES];
    MovingJoint<float> moving_joints[BATCH_MAX_BODIES - 1];
    PlacedJoint<float> placed_joints[BATCH_MAX_BODIES - 1];
};

}  // namespace batch
