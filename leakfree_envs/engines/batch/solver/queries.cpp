// What users ask of a world that it doesn't keep as such.
#include "world.h"

namespace batch {
namespace {

__attribute__((noinline)) Vec measure_line(const World& world, const BatchJoint& joint) {
    BatchBody mount = {};
    const auto end = [&](int body) -> const BatchBody& {
        if (body >= 0) return world.bodies[body];
        return stand_in(mount, world.placements[world.placement_of[~body]]);
    };
    const BatchBody &a = end(joint.body_a), &b = end(joint.body_b);
    const Vec apart = to_world(b.pose, joint.anchor_b) - to_world(a.pose, joint.anchor_a);
    const Vec arm_a = rotate(a.pose, joint.anchor_a - a.local_center);
    const Vec arm_b = rotate(b.pose, joint.anchor_b - b.local_center);
    const Vec parting = b.velocity + swing(b.spin, arm_b) - a.velocity - swing(a.spin, arm_a);
    if (joint.kind == BATCH_ROD) return {length(apart), dot(normalized(apart), parting)};
    const Vec axis = rotate(a.pose, joint.axis), between = (b.center + arm_b) - (a.center + arm_a);
    return {dot(apart, axis), dot(between, swing(a.spin, axis)) + dot(axis, parting)};
}

}  // namespace

Vec measure_joint(const World& world, int index) {
    const BatchJoint& joint = world.joints[index];
    if (joint.kind == BATCH_SLIDER || joint.kind == BATCH_ROD) return measure_line(world, joint);
    const auto spin_of = [&](int body) { return body < 0 ? 0 : world.bodies[body].spin; };
    return {world.angle_of(joint.body_b) - world.angle_of(joint.body_a) - joint.rest,
            spin_of(joint.body_b) - spin_of(joint.body_a)};
}

size_t list_contacts(const World& world, BatchContact* contacts, size_t capacity) {
    size_t count = 0;
    for (auto pair = world.pairs.rbegin(); pair != world.pairs.rend(); ++pair) {
        if (!pair->touching || count++ >= capacity) continue;
        const Touch<float>& touch = pair->manifold.touch;
        BatchContact& contact = contacts[count - 1];
        contact = {pair->fixture, pair->other, int(touch.point_count)};
        const bool mine = touch.face_on_b != touch.ground_is_b;
        const Pose &own = world.bodies[pair->body].pose, &theirs = world.other_pose(*pair);
        const Pose &owner = mine ? own : theirs, &other = mine ? theirs : own;
        const float owners = touch.face_on_b ? touch.radius_b : touch.radius_a;
        const float others = touch.face_on_b ? touch.radius_a : touch.radius_b;
        const Vec on_face = to_world(owner, touch.face_point);
        for (int i = 0; i < contact.point_count; ++i) {
            const Vec point = to_world(other, touch.points[i]), apart = point - on_face;
            const bool distinct = dot(apart, apart) > EPSILON * EPSILON;
            const Vec outward = touch.round ? (distinct ? normalized(apart) : Vec{1, 0})
                                            : rotate(owner, touch.normal);
            const Vec surface = touch.round ? on_face + owners * outward
                                            : point + (owners - dot(apart, outward)) * outward;
            contact.normal = mine ? -outward : outward;
            contact.points[i] = 0.5f * (surface + (point - others * outward));
            contact.normal_impulses[i] = touch.normal_impulses[i];
            contact.tangent_impulses[i] = touch.tangent_impulses[i];
        }
    }
    return count;
}

int outline_in_world(const World& world, int fixture, Vec* corners, float* radius) {
    const Box box = world.fixtures_with(fixture).fat_boxes[World::index_of(fixture)];
    if (box.is_empty()) return 0;
    const Placed placed = {world.shape(fixture), world.pose_of(world.material(fixture).body)};
    for (int i = 0; i < placed.shape.count; ++i) corners[i] = placed.corner(i);
    *radius = placed.shape.radius;
    return placed.shape.count;
}

}  // namespace batch
