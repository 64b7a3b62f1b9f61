// One world, on either engine: a struct to read, and the calls with which a task changes it.
//
// Numbers go in as doubles and are rounded to single precision, as they are on their way from
// Python into Box2D. What comes out is single precision: widen it before it meets another float.
#pragma once

#include "leakfree_envs/engines/batch/engine.h"

namespace leakfree {

constexpr double FPS = 50, TIME_STEP = 1.0 / FPS;
constexpr int FIGURE_BODIES = 6;  // at most

// The most that a figure's motion takes, with so many pairs of fixtures near, and so many touching.
constexpr size_t motion_room(size_t bodies, size_t fixtures, size_t near, size_t touching) {
    return 5 + 57 * bodies + 25 * (bodies - 1) + 16 * fixtures + 10 * near + 57 * touching;
}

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
    void clear(Point gravity) {
        const BatchSettings settings{single(gravity), float(TIME_STEP), 180, 60};
        engine->clear(state, &settings);
    }
    // For the ground that follows. Which pieces share one matters: each has a clock for impacts.
    void add_ground_body() {
        const BatchBodyDef ground{true};
        engine->add_body(state, &ground);
    }
    void add_edge(Point from, Point to, double friction) {
        const BatchVec ends[] = {single(from), single(to)};
        add_fixture({of_ground(friction, false), BATCH_EDGE, 0, 2}, ends);
    }
    void add_block(const BatchVec* corners, int count, double friction) {
        add_fixture({of_ground(friction, false), BATCH_POLYGON, 0, count}, corners);
    }
    void add_sensor(const Point (&corners)[4]) {
        const BatchVec singles[] = {single(corners[0]), single(corners[1]), single(corners[2]),
                                    single(corners[3])};
        add_fixture({of_ground(0.2, true), BATCH_POLYGON, 0, 4}, singles);
    }
    int add_body(Point position, double angle) {
        BatchBodyDef body{false, single(position), float(angle)};
        body.gravity_scale = 1, body.may_sleep = body.awake = true;
        engine->add_body(state, &body);
        return state->body_count - 1;
    }
    // These two add a fixture to the newest body.
    void add_polygon(const Point* corners, int count, Material material) {
        BatchVec singles[BATCH_MAX_CORNERS];
        for (int i = 0; i < count; ++i) singles[i] = single(corners[i]);
        add_fixture({of_figure(material), BATCH_POLYGON, 0, count}, singles);
    }
    void add_box(Point half_size, Material material) {
        add_fixture({of_figure(material), BATCH_BOX, 0, 0, single(half_size)}, nullptr);
    }
    void add_hinge(const Hinge& hinge) {
        BatchJointDef joint{BATCH_HINGE, hinge.parent, hinge.child};
        joint.anchor_a = single(hinge.on_parent), joint.anchor_b = single(hinge.on_child);
        joint.lower = float(hinge.lower_angle), joint.upper = float(hinge.upper_angle);
        joint.motor_speed = float(hinge.motor_speed);
        joint.motor_strength = float(hinge.max_motor_torque);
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
        set_motor(joint, speed, state->joints[joint].motor_strength);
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
        return body(joint.body_b).angle - body(joint.body_a).angle - joint.rest;
    }
    double joint_speed(int index) const {
        const BatchJoint& joint = state->joints[index];
        return body(joint.body_b).spin - body(joint.body_a).spin;
    }
    bool has_figure(int bodies) const {
        return state->body_count == bodies && engine->is_figure(state);
    }

    struct Events {
        const BatchEvent *first, *last;
        const BatchEvent* begin() const { return first; }
        const BatchEvent* end() const { return last; }
    };
    // The contacts that began or ended in the last step, in order.
    Events events() const { return {state->events, state->events + state->event_count}; }

private:
    void add_fixture(const BatchFixtureDef& fixture, const BatchVec* points) {
        engine->add_fixture(state, &fixture, points);
    }
    BatchFixture of_ground(double friction, bool sensor) const {
        return {-state->ground_body_count, 0, float(friction), 0, 1, 0xffff, 0, sensor};
    }
    // Its group keeps the figure from touching itself.
    BatchFixture of_figure(Material material) const {
        return {state->body_count - 1, float(material.density), float(material.friction), 0, 1,
                0xffff, -1, false};
    }
};

}  // namespace leakfree
