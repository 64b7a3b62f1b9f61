// What `readings()` gives: the bodies, the joints and the last step's outcome, as arrays.
#pragma once

#include "leakfree_envs/envs/runner/task.hpp"

namespace leakfree {

struct Reading {
    struct Body {
        BatchVec position, velocity;
        float angle, spin;
    } bodies[FIGURE_BODIES];
    struct Joint {
        float angle, speed;
    } joints[FIGURE_BODIES - 1];
    unsigned touching;

    Reading() = default;
    explicit Reading(const World& world) : touching(world.engine->touching(world.state)) {
        for (int i = 0; i < world.state->body_count; ++i) {
            const BatchBody& body = world.body(i);
            bodies[i] = {body.pose.position, body.velocity, body.angle, body.spin};
        }
        for (int i = 0; i < world.state->joint_count; ++i)
            joints[i] = {float(world.joint_angle(i)), float(world.joint_speed(i))};
    }
};

struct Readings {
    int bodies, terms, endings;
    // A row for each env.
    BatchVec *position, *velocity;
    float *angle, *spin, *joint_angle, *joint_speed;
    bool* touching;
    // A row for each term or ending, and one more ending for a truncation.
    double* reward_terms;
    bool* ended;

    void put(size_t env, const Reading& reading) const {
        for (int i = 0; i < bodies; ++i) {
            const size_t at = env * bodies + i;
            position[at] = reading.bodies[i].position;
            velocity[at] = reading.bodies[i].velocity;
            angle[at] = reading.bodies[i].angle;
            spin[at] = reading.bodies[i].spin;
            touching[at] = reading.touching >> i & 1;
        }
        for (int i = 0; i < bodies - 1; ++i) {
            joint_angle[env * (bodies - 1) + i] = reading.joints[i].angle;
            joint_speed[env * (bodies - 1) + i] = reading.joints[i].speed;
        }
    }

    void put(size_t env, size_t envs, const Outcome& outcome) const {
        for (int i = 0; i < terms; ++i) reward_terms[i * envs + env] = outcome.terms[i];
        for (int i = 0; i < endings; ++i) ended[i * envs + env] = outcome.ending == i;
        ended[endings * envs + env] = outcome.truncated;
    }
};

}  // namespace leakfree
