// Lays out a world's bodies, fixtures and joints, and takes them away.
#include "world.h"

namespace batch {
namespace {

void require_layout(bool condition) { require(condition, BATCH_BAD_LAYOUT); }

bool has_body(const World& world, int body) {
    return body < 0 ? ~body < world.ground_body_count : body < world.body_count;
}

void measure_reach(World& world, int fixture) {
    const Shape shape = world.moving.shape(fixture);
    const Two<Quad> center = spread(world.bodies[world.fixtures[fixture].body].local_center);
    const auto furthest = shape.first_least(
        [&](const Four& four) { return -dot(four.corners - center, four.corners - center); });
    world.moving.forms[fixture].reach = root(-furthest.value);
}

}  // namespace

void clear(World& world, const BatchSettings& settings) {
    static_cast<BatchWorld&>(world) = {};
    world.gravity = settings.gravity;
    world.time_step = settings.time_step;
    world.velocity_iterations = settings.velocity_iterations;
    world.position_iterations = settings.position_iterations;
    world.stepped = world.any_moved = world.built = false;
    world.body_list.clear(), world.joint_list.clear(), world.mounts.clear();
    world.pairs.clear(), world.event_log.clear(), world.met.clear();
    world.moving.clear(), world.ground.clear();
    world.placements.clear(), world.placement_of.clear();
    const auto allowed = [](int count) { return 0 <= count && count <= BATCH_MAX_ITERATIONS; };
    if (!(world.time_step > 0) || !allowed(world.velocity_iterations) ||
        !allowed(world.position_iterations)) {
        world.fault = BATCH_BAD_LAYOUT;
    }
}

void store_ground_body(World& world, const Placement& placement) {
    require_layout(!world.built && world.ground_body_count < BATCH_MAX_GROUND);
    if (world.placements.empty()) world.placements.push_back(UNPLACED);
    const auto is_zero = [](Vec v, float angle) { return v.x == 0 && v.y == 0 && angle == 0; };
    const bool at_origin = is_zero(placement.pose.position, placement.angle) &&
                           is_zero(placement.start, placement.start_angle);
    if (!at_origin) world.placements.push_back(placement);
    world.placement_of.push_back(at_origin ? 0 : uint16_t(world.placements.size() - 1));
    ++world.ground_body_count;
}

void store_body(World& world, const BatchBody& body) {
    require_layout(!world.built && world.body_count < BATCH_MAX_BODIES);
    world.body_list.emplace_back(body).newest_joint = -1;
    world.bodies = world.body_list.data();
    ++world.body_count;
}

void add_body(World& world, const BatchBodyDef& definition) {
    const Vec position = definition.position;
    const float angle = definition.angle;
    const Rotation<float> turn = angle == 0 ? Rotation<float>{angle, 1} : rotation(angle);
    const Pose pose = {position, turn.sin, turn.cos};
    if (definition.is_ground) return store_ground_body(world, {pose, angle, position, angle});

    BatchBody body = {};
    body.pose = pose, body.center = position, body.angle = angle;
    body.velocity = definition.velocity, body.spin = definition.spin;
    body.linear_damping = definition.linear_damping;
    body.angular_damping = definition.angular_damping;
    body.gravity_scale = definition.gravity_scale;
    body.mass = body.inverse_mass = 1;
    body.awake = definition.awake != 0;
    body.may_sleep = definition.may_sleep != 0;
    body.fixed_rotation = definition.fixed_rotation != 0;
    start_here(body);
    store_body(world, body);
}

void store_fixture(World& world, const BatchFixture& material, const Outline& outline,
                   const Box* fat_box) {
    const bool moves = material.body >= 0;
    int32_t& count = moves ? world.fixture_count : world.ground_count;
    require_layout(!world.built && has_body(world, material.body) &&
                   count < (moves ? BATCH_MAX_FIXTURES : BATCH_MAX_GROUND) &&
                   !(moves && outline.count == 2));
    Fixtures& fixtures = moves ? world.moving : world.ground;
    fixtures.materials.push_back(material);
    fixtures.forms.push_back(
        {uint32_t(fixtures.fours.size()), uint8_t(outline.count), outline.is_box, moves,
         uint16_t(world.fixture_count + world.ground_count), outline.centroid, outline.radius, 0});
    for (int first = 0; first < outline.count; first += 4) {
        const auto four = [&](const Vec* of) {
            const auto at = [&](int i) { return of[first + i < outline.count ? first + i : 0]; };
            const Vec a = at(0), b = at(1), c = at(2), d = at(3);
            return Two<Quad>{Quad{a.x, b.x, c.x, d.x}, Quad{a.y, b.y, c.y, d.y}};
        };
        fixtures.fours.push_back({four(outline.corners), four(outline.normals)});
    }
    const Box box = fat_box ? *fat_box
                            : box_around(fixtures.shape(count), world.pose_of(material.body))
                                  .grown(outline.radius)
                                  .grown(BOX_MARGIN);
    fixtures.fat_boxes.add(box, moves ? Box{spread(-INFINITY)} : box);
    world.fixtures = world.moving.materials.data();
    if (moves) measure_reach(world, count);
    world.any_moved |= moves;
    ++count;
}

void add_fixture(World& world, const BatchFixtureDef& definition, const Vec* points) {
    const BatchFixture& material = definition.fixture;
    Outline outline;
    require_layout(make_outline(definition, points, outline));
    store_fixture(world, material, outline, nullptr);
    if (material.body >= 0 && material.density > 0)
        require_layout(reset_mass(world, material.body));
}

void store_joint(World& world, const BatchJoint& given) {
    const int a = given.body_a, b = given.body_b;
    require_layout(!world.built && world.joint_count < BATCH_MAX_JOINTS &&
                   given.kind <= BATCH_WELD && has_body(world, a) && has_body(world, b) && a != b &&
                   (a >= 0 || b >= 0));
    if (a < 0 || b < 0) world.mounts.emplace_back();
    BatchJoint& joint = world.joint_list.emplace_back(given);
    world.joints = world.joint_list.data();
    joint.mount = int16_t(world.mounts.size() - 1);
    const auto enlist = [&](int body, int16_t& older) {
        if (body < 0) return;
        older = world.bodies[body].newest_joint;
        world.bodies[body].newest_joint = int16_t(world.joint_count);
        joint.removed |= world.bodies[body].removed;
    };
    enlist(a, joint.older_on_a);
    enlist(b, joint.older_on_b);
    ++world.joint_count;
}

// What is left out is worked out as pybox2d does.
void add_joint(World& world, const BatchJointDef& definition) {
    const int a = definition.body_a, b = definition.body_b;
    require_layout(has_body(world, a) && has_body(world, b) &&
                   definition.lower <= definition.upper);
    const Pose &pose_a = world.pose_of(a), &pose_b = world.pose_of(b);
    const bool in_world = definition.anchors_in_world;

    BatchJoint joint = {};
    joint.kind = uint8_t(definition.kind), joint.collide = definition.collide != 0;
    joint.body_a = int16_t(a), joint.body_b = int16_t(b);
    joint.anchor_a = in_world ? to_local(pose_a, definition.anchor_a) : definition.anchor_a;
    joint.anchor_b = in_world ? to_local(pose_b, definition.anchor_b) : definition.anchor_b;
    joint.axis =
        normalized(definition.axis_in_world ? unrotate(pose_a, definition.axis) : definition.axis);
    require_layout(definition.kind != BATCH_SLIDER || length(joint.axis) > 0.5f);
    joint.rest = definition.has_rest ? definition.rest
                 : definition.kind == BATCH_ROD
                     ? length(to_world(pose_b, joint.anchor_b) - to_world(pose_a, joint.anchor_a))
                     : world.angle_of(b) - world.angle_of(a);
    joint.lower = definition.lower, joint.upper = definition.upper;
    joint.motor_speed = definition.motor_speed, joint.motor_strength = definition.motor_strength;
    joint.frequency = definition.frequency, joint.damping_ratio = definition.damping_ratio;
    store_joint(world, joint);
}

void remove_body(World& world, int body, bool wake_others) {
    require_layout(body >= 0 || !world.built);
    if (body >= 0 && world.bodies[body].removed) return;
    for (BatchJoint& joint : world.joint_list) {
        if (joint.removed || (joint.body_a != body && joint.body_b != body)) continue;
        joint.removed = true;
        if (wake_others) wake(world, joint.body_a), wake(world, joint.body_b);
    }
    Fixtures& fixtures = body < 0 ? world.ground : world.moving;
    for (size_t i = 0; i < fixtures.forms.size(); ++i) {
        if (fixtures.materials[i].body != body) continue;
        fixtures.fat_boxes.set(int(i), EMPTY_BOX);
        fixtures.forms[i].moved = false;
    }
    if (body < 0) return;
    drop_pairs_of(world, body);
    put_to_sleep(world.bodies[body]);
    world.bodies[body].removed = true;
}

bool reset_mass(World& world, int index) {
    BatchBody& body = world.bodies[index];
    float mass = 0, inertia = 0;
    Vec moment = {0, 0};
    for (int i = world.fixture_count - 1; i >= 0; --i) {
        const BatchFixture& fixture = world.fixtures[i];
        if (fixture.body != index || fixture.density == 0) continue;
        const MassData part = find_mass(world.moving.shape(i), fixture.density);
        mass += part.mass;
        moment += part.mass * part.center;
        inertia += part.inertia;
    }
    const Vec local_center = mass > 0 ? (1.0f / mass) * moment : moment;
    if (!(mass > 0)) mass = 1;
    const bool turns = inertia > 0 && !body.fixed_rotation;
    const float central = turns ? inertia - mass * dot(local_center, local_center) : 0;
    const float inverse_inertia = turns ? 1.0f / central : 0;
    if ((turns && !(central > 0)) || !is_finite({mass, central}) || !is_finite(local_center) ||
        !is_finite({1.0f / mass, inverse_inertia})) {
        return false;
    }

    body.mass = mass;
    body.inverse_mass = 1.0f / mass;
    body.central_inertia = central;
    body.inverse_inertia = inverse_inertia;
    body.local_center = local_center;
    const Vec center = to_world(body.pose, local_center);
    body.velocity += swing(body.spin, center - body.center);
    body.start = body.center = center;
    for (int i = 0; i < world.fixture_count; ++i) {
        if (world.fixtures[i].body == index) measure_reach(world, i);
    }
    return true;
}

}  // namespace batch
