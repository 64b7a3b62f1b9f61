#include "island.h"

#include "velocities.h"

namespace batch {
namespace {

// The sign of a zero can depend on the lanes beside it. It changes no motion, but it would show in
// saved bytes, so every zero that a world keeps is made positive.
float kept(float value) { return value + 0.0f; }
Vec kept(Vec value) { return {kept(value.x), kept(value.y)}; }

void accelerate(const World& world, const BatchBody& body, MovingBody<float>& moving) {
    const float h = world.time_step;
    moving.velocity += h * (world.gravity + body.inverse_mass * body.force);
    moving.spin += h * body.inverse_inertia * body.torque;
    moving.velocity = clamp(1.0f - h * body.linear_damping, 0.0f, 1.0f) * moving.velocity;
    moving.spin *= clamp(1.0f - h * body.angular_damping, 0.0f, 1.0f);
}

void warm_start(MovingContact<float>& contact, const Manifold& manifold, float carried,
                MovingBody<float>& body) {
    for (int i = 0; i < int(contact.point_count); ++i) {
        MovingPoint<float>& point = contact.points[i];
        point.normal_impulse = carried * manifold.points[i].normal_impulse;
        point.tangent_impulse = carried * manifold.points[i].tangent_impulse;
        const Vec impulse = point.normal_impulse * contact.normal +
                            point.tangent_impulse * right_of(contact.normal);
        push(body, impulse, cross(point.arm, impulse));
    }
}

void warm_start(MovingJoint<float>& joint, const JointMemory& memory, float carried,
                MovingBody<float>& a, MovingBody<float>& b) {
    const Vec impulse = joint.impulse = carried * memory.impulse;
    const float motor = joint.motor_impulse = carried * memory.motor_impulse;
    const float limit = joint.limit_impulse = carried * memory.limit_impulse;
    pull(a, impulse, cross(joint.arm_a, impulse) + motor + limit);
    push(b, impulse, cross(joint.arm_b, impulse) + motor + limit);
}

// Decides which limit the joint is at for this whole step, and forgets impulses that don't apply.
void update_limit(const BatchJoint& joint, const BatchBody& a, const BatchBody& b,
                  JointMemory& memory) {
    const bool turns = a.inverse_inertia + b.inverse_inertia != 0;
    const float angle = b.angle - a.angle - joint.reference_angle;
    const Limit limit = !turns                       ? Limit::NONE
                        : angle <= joint.lower_angle ? Limit::LOWER
                        : angle >= joint.upper_angle ? Limit::UPPER
                                                     : Limit::NONE;
    if (limit == Limit::NONE || limit != memory.limit) memory.limit_impulse = 0;
    if (!turns) memory.motor_impulse = 0;
    memory.limit = limit;
}

void prepare_joint(const BatchJoint& joint, const BatchBody& a, const BatchBody& b, Limit limit,
                   float time_step, MovingJoint<float>& j, PlacedJoint<float>& placed) {
    const float masses = a.inverse_mass + b.inverse_mass;
    const float ia = a.inverse_inertia, ib = b.inverse_inertia;
    placed.arm_a = joint.anchor_a - a.local_center;
    placed.arm_b = joint.anchor_b - b.local_center;
    placed.reference_angle = joint.reference_angle;
    placed.limit_angle = limit == Limit::LOWER ? joint.lower_angle : joint.upper_angle;
    placed.outward = float(limit == Limit::UPPER) - float(limit == Limit::LOWER);
    placed.motor_mass = j.motor_mass = inverse_or_zero(ia + ib);

    const Vec ra = j.arm_a = rotate(a.pose, placed.arm_a);
    const Vec rb = j.arm_b = rotate(b.pose, placed.arm_b);
    j.motor_speed = joint.motor_speed;
    j.max_motor_impulse = ia + ib != 0 ? time_step * joint.max_motor_torque : 0;
    j.k11 = masses + ra.y * ra.y * ia + rb.y * rb.y * ib;
    j.k12 = -ra.y * ra.x * ia - rb.y * rb.x * ib;
    j.k13 = -ra.y * ia - rb.y * ib;
    j.k22 = masses + ra.x * ra.x * ia + rb.x * rb.x * ib;
    j.k23 = ra.x * ia + rb.x * ib;
    j.k33 = ia + ib;
    j.minor1 = j.k22 * j.k33 - j.k23 * j.k23;
    j.minor2 = j.k23 * j.k13 - j.k12 * j.k33;
    j.minor3 = j.k12 * j.k23 - j.k22 * j.k13;
    j.inverse_det2 = inverse_or_zero(j.k11 * j.k22 - j.k12 * j.k12);
    j.inverse_det3 = inverse_or_zero(j.k11 * j.minor1 + j.k12 * j.minor2 + j.k13 * j.minor3);
    constexpr float LEAST[] = {INFINITY, 0, -INFINITY}, MOST[] = {-INFINITY, INFINITY, 0};
    j.least_limit_impulse = LEAST[int(limit)];
    j.most_limit_impulse = MOST[int(limit)];
}

}  // namespace

MovingBody<float> moving_body(const BatchBody& body) {
    return {body.velocity, body.spin, body.inverse_mass, body.inverse_inertia};
}

PlacedBody<float> placed_body(const BatchBody& body) {
    return {body.center, body.angle, body.local_center, body.inverse_mass, body.inverse_inertia};
}

MovingContact<float> moving_contact(const Pair& pair, const BatchBody& body) {
    const Manifold& manifold = pair.manifold;
    const Pose pose = pose_around(body.center, body.pose, body.local_center);
    const bool on_body = manifold.face_on_body;
    const Vec outward = on_body ? rotate(pose, manifold.normal) : manifold.normal;
    const Vec face_point = on_body ? to_world(pose, manifold.face_point) : manifold.face_point;
    const auto response = [&body](float lever, float other_lever) {
        return body.inverse_mass + body.inverse_inertia * lever * other_lever;
    };

    MovingContact<float> contact = {};
    contact.normal = on_body ? -outward : outward;
    contact.friction = pair.friction;
    contact.point_count = 1;
    float levers[2];
    for (int i = 0; i < manifold.count; ++i) {
        const Vec local = manifold.points[i].position;
        const Vec clipped = on_body ? local : to_world(pose, local);
        const Vec on_face = clipped + (SKIN - dot(clipped - face_point, outward)) * outward;
        MovingPoint<float>& point = contact.points[i];
        point.arm = 0.5f * (on_face + (clipped - SKIN * outward)) - body.center;
        levers[i] = cross(point.arm, contact.normal);
        const float sideways = cross(point.arm, right_of(contact.normal));
        point.normal_mass = 1.0f / response(levers[i], levers[i]);
        point.tangent_mass = 1.0f / response(sideways, sideways);
    }
    if (manifold.count < 2) return contact;

    const float k11 = response(levers[0], levers[0]), k22 = response(levers[1], levers[1]);
    const float k12 = response(levers[0], levers[1]), det = k11 * k22 - k12 * k12;
    if (k11 * k11 < MAX_CONDITION_NUMBER * det) {
        const float scale = 1.0f / det;
        contact.point_count = 2;
        contact.k11 = k11, contact.k12 = k12, contact.k22 = k22;
        contact.m11 = scale * k22, contact.m12 = -scale * k12, contact.m22 = scale * k11;
    } else {
        contact.points[1] = {};  // the two say nearly the same. Positions still use both
    }
    return contact;
}

PlacedContact<float> placed_contact(const Manifold& manifold) {
    const Vec first = manifold.points[0].position;
    return {manifold.normal,
            manifold.face_point,
            {first, manifold.count == 2 ? manifold.points[1].position : first},
            float(manifold.face_on_body),
            float(manifold.count)};
}

void advance_body(MovingBody<float>& moving, PlacedBody<float>& placed, float duration) {
    const Vec travel = duration * moving.velocity;
    if (dot(travel, travel) > MAX_TRANSLATION * MAX_TRANSLATION) {
        moving.velocity = (MAX_TRANSLATION / length(travel)) * moving.velocity;
    }
    const float turn = duration * moving.spin;
    if (turn * turn > MAX_ROTATION * MAX_ROTATION) moving.spin *= MAX_ROTATION / std::fabs(turn);
    placed.center += duration * moving.velocity;
    placed.angle += duration * moving.spin;
}

void place_body(BatchBody& body, Vec center, float angle) {
    body.center = center;
    body.angle = angle;
    body.pose = pose_around(center, rotation(angle), body.local_center);
}

void finish_body(BatchBody& body, const MovingBody<float>& moving,
                 const PlacedBody<float>& placed) {
    // A velocity that is not finite has passed that on to the position.
    require(is_finite(placed.center) && std::isfinite(placed.angle), BATCH_DIVERGED);
    body.velocity = kept(moving.velocity);
    body.spin = kept(moving.spin);
    place_body(body, placed.center, placed.angle);
}

void prepare_island(World& world, Island& island, ContactRows& rows) {
    const float carried = world.stepped ? 1.0f / world.time_step * world.time_step : 0;
    Pattern& pattern = island.pattern;
    pattern.joint_count = world.joint_count;
    pattern.contact_count = 0;
    island.settled = false;

    Pair* touching[BATCH_MAX_PAIRS];
    for (int i = 0; i < world.body_count; ++i) island.contacts_on[i] = 0;
    for (Pair& pair : world.pairs) {
        const bool touches = pair.manifold.count > 0;
        touching[pattern.contact_count] = &pair;
        pattern.contact_count += touches;
        island.contacts_on[pair.body] += touches;
    }

    for (int i = 0; i < world.body_count; ++i) {
        BatchBody& body = world.bodies[i];
        wake(body);
        island.placed_bodies[i] = placed_body(body);
        MovingBody<float>& moving = island.moving_bodies[i] = moving_body(body);
        accelerate(world, body, moving);
        for (int k = pattern.contact_count - 1, left = island.contacts_on[i]; left > 0; --k) {
            Pair& pair = *touching[k];
            if (pair.body != i) continue;
            --left;
            warm_start(rows.moving.emplace_back(moving_contact(pair, body)), pair.manifold,
                       carried, moving);
            rows.placed.push_back(placed_contact(pair.manifold));
            rows.slots.push_back({uint8_t(i), pair.manifold.count == 2});
            rows.manifolds.push_back(&pair.manifold);
        }
    }

    for (int i = 0; i < world.joint_count; ++i) {
        const BatchJoint& joint = world.joints[world.joint_order[i]];
        JointMemory& memory = world.joint_memories[world.joint_order[i]];
        const BatchBody &a = world.bodies[joint.body_a], &b = world.bodies[joint.body_b];
        update_limit(joint, a, b, memory);
        pattern.joints[i] = {uint8_t(joint.body_a), uint8_t(joint.body_b),
                             memory.limit != Limit::NONE};
        prepare_joint(joint, a, b, memory.limit, world.time_step, island.moving_joints[i],
                      island.placed_joints[i]);
        warm_start(island.moving_joints[i], memory, carried, island.moving_bodies[joint.body_a],
                   island.moving_bodies[joint.body_b]);
    }
}

void advance_island(World& world, Island& island, Manifold* const* manifolds) {
    for (int i = 0; i < island.pattern.contact_count; ++i) {
        const MovingContact<float>& contact = island.moving_contacts[i];
        for (int j = 0; j < int(contact.point_count); ++j) {
            manifolds[i]->points[j].normal_impulse = kept(contact.points[j].normal_impulse);
            manifolds[i]->points[j].tangent_impulse = kept(contact.points[j].tangent_impulse);
        }
    }
    for (int i = 0; i < world.joint_count; ++i) {
        const MovingJoint<float>& joint = island.moving_joints[i];
        JointMemory& memory = world.joint_memories[world.joint_order[i]];
        memory.impulse = kept(joint.impulse);
        memory.limit_impulse = kept(joint.limit_impulse);
        memory.motor_impulse = kept(joint.motor_impulse);
    }
    for (int i = 0; i < world.body_count; ++i) {
        advance_body(island.moving_bodies[i], island.placed_bodies[i], world.time_step);
    }
}

void finish_island(World& world, const Island& island) {
    float least_rest = FLT_MAX;
    for (int i = 0; i < world.body_count; ++i) {
        BatchBody& body = world.bodies[i];
        finish_body(body, island.moving_bodies[i], island.placed_bodies[i]);
        const bool moves = (body.spin * body.spin > RESTING_SPIN * RESTING_SPIN) |
                           (dot(body.velocity, body.velocity) > RESTING_SPEED * RESTING_SPEED);
        body.rest_time = moves ? 0 : body.rest_time + world.time_step;
        least_rest = lesser(least_rest, body.rest_time);
    }
    if (least_rest >= TIME_TO_SLEEP && island.settled) {
        for (int i = 0; i < world.body_count; ++i) put_to_sleep(world.bodies[i]);
    }
}

}  // namespace batch
