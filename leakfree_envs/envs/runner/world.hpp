// One world, on either engine: a struct to read, and the calls with which a task changes it.
//
// Numbers go in as doubles and are rounded to single precision, as they are on their way from
// Python into Box2D. What comes out is single precision: widen it before it meets another float.
#pragma once

#include "leakfree_envs/engines/batch/engine.h"

namespace leakfree {

constexpr double FPS = 50, TIME_STEP = 1.0 / FPS;

struct Point {
    using Scalar = double;
    double x, y;
};

inline BatchVec single(Point point) { return {float(point.x), float(point.y)}; }

struct Material {
    double density, friction = 0.2;
};

struct Hinge {
    int parent, child;
    Point on_parent, on_child;
    double lower_angle, upper_angle;
    double motor_speed = 0, max_motor_torque = 0;
};

struct World {
    const BatchEngine* engine = nullptr;
    BatchWorld* state = nullptr;

    // Building: clear, then the ground, then the figure, in the order of Gymnasium's env.
    void clear(Point gravity) { engine->clear(state, single(gravity), float(TIME_STEP)); }
    void add_ground_body() { engine->add_ground_body(state); }
    void add_edge(Point from, Point to, double friction) {
        engine->add_edge(state, single(from), single(to), float(friction));
    }
    void add_block(const BatchVec* corners, int count, double friction) {
        engine->add_ground_polygon(state, corners, count, float(friction), 0);
    }
    void add_sensor(const Point (&corners)[4]) {
        const BatchVec singles[] = {single(corners[0]), single(corners[1]), single(corners[2]),
                                    single(corners[3])};
        engine->add_ground_polygon(state, singles, 4, 0.2f, 1);
    }
    int add_body(Point position, double angle) {
        engine->add_body(state, single(position), float(angle));
        return state->body_count - 1;
    }
    void add_polygon(const Point* corners, int count, Material material) {
        BatchVec singles[BATCH_MAX_CORNERS];
        for (int i = 0; i < count; ++i) singles[i] = single(corners[i]);
        engine->add_polygon(state, singles, count, float(material.density),
                            float(material.friction));
    }
    void add_box(Point half_size, Material material) {
        engine->add_box(state, single(half_size), float(material.density),
                        float(material.friction));
    }
    void add_hinge(const Hinge& hinge) {
        const BatchJoint joint{hinge.parent, hinge.child, single(hinge.on_parent),
                               single(hinge.on_child), 0, float(hinge.lower_angle),
                               float(hinge.upper_angle), float(hinge.motor_speed),
                               float(hinge.max_motor_torque)};
        engine->add_joint(state, &joint);
    }

    // Pushing. Each wakes what it pushes.
    void apply_force(int body, Point force) {
        engine->apply_force_to_center(state, body, single(force), 1);
    }
    void apply_torque(int body, double torque) {
        engine->apply_torque(state, body, float(torque), 1);
    }
    void apply_impulse(int body, Point impulse, Point at) {
        engine->apply_linear_impulse(state, body, single(impulse), single(at), 1);
    }
    void set_motor(int joint, double speed, double max_torque) {
        engine->set_motor(state, joint, float(speed), float(max_torque));
    }
    void set_motor_speed(int joint, double speed) {
        set_motor(joint, speed, state->joints[joint].max_motor_torque);
    }

    void set_gravity(Point gravity) {
        const BatchVec now = state->gravity, wanted = single(gravity);
        if (now.x == wanted.x && now.y == wanted.y) return;
        state->gravity = wanted;
        engine->written(state);
    }

    // Reading.
    const BatchBody& body(int index) const { return state->bodies[index]; }
    double joint_angle(int index) const {
        const BatchJoint& joint = state->joints[index];
        return body(joint.body_b).angle - body(joint.body_a).angle - joint.reference_angle;
    }
    double joint_speed(int index) const {
        const BatchJoint& joint = state->joints[index];
        return body(joint.body_b).spin - body(joint.body_a).spin;
    }
    bool has_figure(int bodies) const {
        return state->body_count == bodies && state->joint_count == bodies - 1;
    }

    struct Events {
        const BatchEvent *first, *last;
        const BatchEvent* begin() const { return first; }
        const BatchEvent* end() const { return last; }
    };
    // The contacts that began or ended in the last step, in order.
    Events events() const { return {state->events, state->events + state->event_count}; }
};

}  // namespace leakfree
