// The functions of engine.h. Pushes and settings are short enough to be written here.
#include "table.h"

#include "step.h"

namespace batch {
namespace {

World& whole(BatchWorld* world) { return *static_cast<World*>(world); }
const World& whole(const BatchWorld* world) { return *static_cast<const World*>(world); }

// A function on a World as an entry of the table, which never throws.
template <auto function, class... Arguments>
void guarded(BatchWorld* world, Arguments... arguments) {
    attempt(whole(world), [&] { function(whole(world), arguments...); });
}

// The body, if it will take a push.
BatchBody* pushable(BatchWorld* world, int index, int wake_it) {
    BatchBody& body = world->bodies[index];
    if (wake_it) wake(body);
    return body.awake ? &body : nullptr;
}

constexpr BatchEngine make_table() {
    BatchEngine table = {};
    table.create_world = []() -> BatchWorld* { return new (std::nothrow) World(); };
    table.create_scratch = [] { return new (std::nothrow) BatchScratch(); };
    table.destroy_world = [](BatchWorld* world) { delete static_cast<World*>(world); };
    table.destroy_scratch = [](BatchScratch* scratch) { delete scratch; };

    table.clear = [](BatchWorld* world, const BatchSettings* settings) {
        clear(whole(world), *settings);
    };
    table.add_body = [](BatchWorld* world, const BatchBodyDef* body) {
        attempt(whole(world), [&] { add_body(whole(world), *body); });
    };
    table.add_fixture = [](BatchWorld* world, const BatchFixtureDef* fixture, const Vec* points) {
        attempt(whole(world), [&] { add_fixture(whole(world), *fixture, points); });
    };
    table.add_joint = [](BatchWorld* world, const BatchJointDef* joint) {
        attempt(whole(world), [&] { add_joint(whole(world), *joint); });
    };
    table.remove_body = guarded<remove_body>;

    table.apply_force = [](BatchWorld* world, int index, Vec force, Vec point, int wake_it) {
        if (BatchBody* body = pushable(world, index, wake_it)) {
            body->force += force;
            body->torque += cross(point - body->center, force);
        }
    };
    table.apply_force_to_center = [](BatchWorld* world, int index, Vec force, int wake_it) {
        if (BatchBody* body = pushable(world, index, wake_it)) body->force += force;
    };
    table.apply_torque = [](BatchWorld* world, int index, float torque, int wake_it) {
        if (BatchBody* body = pushable(world, index, wake_it)) body->torque += torque;
    };
    table.apply_linear_impulse = [](BatchWorld* world, int index, Vec impulse, Vec point,
                                    int wake_it) {
        if (BatchBody* body = pushable(world, index, wake_it)) {
            body->velocity += body->inverse_mass * impulse;
            body->spin += body->inverse_inertia * cross(point - body->center, impulse);
        }
    };
    table.apply_angular_impulse = [](BatchWorld* world, int index, float impulse, int wake_it) {
        if (BatchBody* body = pushable(world, index, wake_it)) {
            body->spin += body->inverse_inertia * impulse;
        }
    };
    table.set_motor = [](BatchWorld* world, int index, float speed, float strength) {
        BatchJoint& joint = world->joints[index];
        if (joint.removed) return;
        wake(whole(world), joint.body_a), wake(whole(world), joint.body_b);
        joint.motor_speed = speed;
        joint.motor_strength = strength;
    };

    table.set_transform = guarded<set_transform>;
    table.set_velocity = [](BatchWorld* world, int index, Vec velocity) {
        if (dot(velocity, velocity) > 0) wake(world->bodies[index]);
        if (!world->bodies[index].removed) world->bodies[index].velocity = velocity;
    };
    table.set_spin = [](BatchWorld* world, int index, float spin) {
        if (spin * spin > 0) wake(world->bodies[index]);
        if (!world->bodies[index].removed) world->bodies[index].spin = spin;
    };
    table.set_awake = [](BatchWorld* world, int index, int awake) {
        awake ? wake(world->bodies[index]) : put_to_sleep(world->bodies[index]);
    };
    table.reset_mass = [](BatchWorld* world, int index) -> int {
        return reset_mass(whole(world), index);
    };
    table.ground_friction = [](BatchWorld* world, int index) {
        return whole(world).ground.materials[index].friction;
    };
    table.set_ground_friction = [](BatchWorld* world, int index, float friction) {
        whole(world).ground.materials[index].friction = friction;
    };

    table.step = [](BatchWorld* const* worlds, size_t count, BatchScratch* scratch) {
        step(worlds, count, *scratch);
    };
    table.save = [](const BatchWorld* world, uint8_t* bytes, size_t capacity) {
        return save(whole(world), bytes, capacity);
    };
    table.load = [](BatchWorld* world, const uint8_t* bytes, size_t size) {
        return load(whole(world), bytes, size);
    };
    table.is_figure = [](const BatchWorld* world) -> int { return is_figure(whole(world)); };
    table.save_motion = [](const BatchWorld* world, uint8_t* bytes, size_t capacity) {
        return save_motion(whole(world), bytes, capacity);
    };
    table.load_motion = [](BatchWorld* world, const uint8_t* bytes, size_t size) {
        return load_motion(whole(world), bytes, size);
    };

    table.measure_joint = [](const BatchWorld* world, int joint) {
        return measure_joint(whole(world), joint);
    };
    table.contacts = [](const BatchWorld* world, BatchContact* contacts, size_t capacity) {
        return list_contacts(whole(world), contacts, capacity);
    };
    table.cast_rays = [](const BatchWorld* world, const Vec* starts, const Vec* ends, size_t count,
                         unsigned mask, BatchHit* hits) {
        cast_rays(whole(world), starts, ends, count, mask, hits);
    };
    table.outline = [](const BatchWorld* world, int fixture, Vec* corners, float* radius) {
        return outline_in_world(whole(world), fixture, corners, radius);
    };

    table.written = [](BatchWorld*) {};
    table.weigh = [](BatchWorld* world, int index) {
        const BatchBody& body = world->bodies[index];
        const Vec center = body.local_center;
        return Vec{body.mass, body.central_inertia + body.mass * dot(center, center)};
    };
    table.touching = [](const BatchWorld* world) {
        unsigned bodies = 0;
        for (const Pair& pair : whole(world).pairs) {
            if (pair.touching && pair.on_ground() && pair.body < 32) bodies |= 1u << pair.body;
        }
        return bodies;
    };
    return table;
}

}  // namespace

const BatchEngine ENGINE = make_table();

}  // namespace batch
