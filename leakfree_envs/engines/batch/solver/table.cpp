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

void add_edge(World& world, Vec from, Vec to, float friction) {
    const Vec ends[] = {from, to};
    add_ground(world, ends, 2, friction, false);
}

void add_joint_at(World& world, const BatchJoint* joint) { add_joint(world, *joint); }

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

    table.clear = [](BatchWorld* world, Vec gravity, float time_step) {
        clear(whole(world), gravity, time_step);
    };
    table.add_ground_body = guarded<add_ground_body>;
    table.add_edge = guarded<add_edge>;
    table.add_ground_polygon = guarded<add_ground_polygon>;
    table.add_body = guarded<add_body>;
    table.add_polygon = guarded<add_polygon>;
    table.add_box = guarded<add_box>;
    table.add_joint = guarded<add_joint_at>;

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
    table.set_motor = [](BatchWorld* world, int index, float speed, float max_torque) {
        BatchJoint& joint = world->joints[index];
        wake(world->bodies[joint.body_a]);
        wake(world->bodies[joint.body_b]);
        joint.motor_speed = speed;
        joint.max_motor_torque = max_torque;
    };

    table.set_transform = guarded<set_transform>;
    table.set_velocity = [](BatchWorld* world, int index, Vec velocity) {
        if (dot(velocity, velocity) > 0) wake(world->bodies[index]);
        world->bodies[index].velocity = velocity;
    };
    table.set_spin = [](BatchWorld* world, int index, float spin) {
        if (spin * spin > 0) wake(world->bodies[index]);
        world->bodies[index].spin = spin;
    };
    table.set_awake = [](BatchWorld* world, int index, int awake) {
        awake ? wake(world->bodies[index]) : put_to_sleep(world->bodies[index]);
    };
    table.reset_mass = [](BatchWorld* world, int index) -> int {
        return reset_mass(whole(world), index);
    };
    table.ground_friction = [](BatchWorld* world, int index) {
        return whole(world).ground[index].friction;
    };
    table.set_ground_friction = [](BatchWorld* world, int index, float friction) {
        whole(world).ground[index].friction = friction;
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

    table.written = [](BatchWorld*) {};
    table.weigh = [](BatchWorld* world, int index) {
        const BatchBody& body = world->bodies[index];
        const Vec center = body.local_center;
        return Vec{body.mass, body.central_inertia + body.mass * dot(center, center)};
    };
    table.touching = [](const BatchWorld* world) {
        unsigned bodies = 0;
        for (const Pair& pair : whole(world).pairs) bodies |= unsigned(pair.touching) << pair.body;
        return bodies;
    };
    return table;
}

}  // namespace

const BatchEngine ENGINE = make_table();

}  // namespace batch
