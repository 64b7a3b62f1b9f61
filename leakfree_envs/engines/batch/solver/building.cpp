// Lays out a world: its ground, then its bodies, their fixtures and their joints.
#include "world.h"

namespace batch {
namespace {

void require_layout(bool condition) { require(condition, BATCH_BAD_LAYOUT); }

void add_fixture(World& world, const Outline<BATCH_MAX_CORNERS>& outline, float density,
                 float friction) {
    require_layout(world.body_count > 0 && world.fixture_count < BATCH_MAX_FIXTURES);
    const int body = world.body_count - 1, index = world.fixture_count++;
    world.fixtures[index] = {body, density, friction};
    world.outlines[index] = {outline, {}};
    world.outlines[index].fill_quads();
    const Box box = box_around(outline, world.bodies[body].pose);
    world.fat_aabbs[index] = box.grown(SKIN).grown(BOX_MARGIN);
    world.moved |= uint16_t(1 << index);
    if (density > 0) require_layout(reset_mass(world, body));
}

}  // namespace

void clear(World& world, Vec gravity, float time_step) {
    static_cast<BatchWorld&>(world) = {};
    world.gravity = gravity;
    world.time_step = time_step;
    world.stepped = false;
    world.moved = 0;
    world.skeleton = 0;
    world.ground_body_count = 0;
    world.pairs.clear();
    world.event_log.clear();
    world.ground.clear();
    world.ground_vectors.clear();
    world.ground_boxes.clear();
    world.districts.clear();
    if (!(time_step > 0)) world.fault = BATCH_BAD_LAYOUT;
}

void add_ground_body(World& world) {
    require_layout(world.ground_body_count++ < BATCH_MAX_GROUND);
}

void add_ground(World& world, const Vec* ordered_corners, int count, float friction, bool sensor) {
    require_layout(world.body_count == 0 && world.ground_body_count > 0 &&
                   world.ground_count < BATCH_MAX_GROUND);
    const size_t index = world.ground.size();
    if (index % GROUND_PER_DISTRICT == 0) world.districts.push_back(EMPTY_BOX);

    Ground& ground = world.ground.emplace_back();
    ground.friction = friction;
    ground.body = uint16_t(world.ground_body_count - 1);
    ground.sensor = sensor;
    ground.first_corner = uint32_t(world.ground_vectors.size());
    ground.corner_count = uint8_t(count);
    for (int i = 0; i < 2 * count; ++i)
        world.ground_vectors.push_back(i < count ? ordered_corners[i] : Vec{0, 0});
    if (!sensor) find_normals(ordered_corners, count, &world.ground_vectors.back() + 1 - count);
    if (!sensor && count > 2) ground.centroid = find_centroid(ordered_corners, count);

    const Box box = box_around(outline_of(world, ground)).grown(SKIN).grown(BOX_MARGIN);
    world.ground_boxes.push_back(box);
    world.districts.back() = world.districts.back().joined(box);
    ++world.ground_count;
}

void add_ground_polygon(World& world, const Vec* corners, int count, float friction, bool sensor) {
    require_layout(3 <= count && count <= BATCH_MAX_GROUND_CORNERS);
    Vec hull[BATCH_MAX_GROUND_CORNERS];
    const int size = convex_hull(corners, count, hull);
    require_layout(size > 0);
    add_ground(world, hull, size, friction, sensor);
}

void add_body(World& world, Vec position, float angle) {
    require_layout(world.body_count < BATCH_MAX_BODIES);
    BatchBody& body = world.bodies[world.body_count++];
    const auto turn = rotation(angle);
    body.pose = {position, turn.sin, turn.cos};
    body.center = position;
    body.angle = angle;
    body.mass = body.inverse_mass = 1;
    body.awake = true;
    world.skeleton = 0;
}

void add_polygon(World& world, const Vec* corners, int count, float density, float friction) {
    require_layout(3 <= count && count <= BATCH_MAX_CORNERS);
    Outline<BATCH_MAX_CORNERS> outline = {};
    outline.count = convex_hull(corners, count, outline.corners);
    require_layout(outline.count > 0);
    find_normals(outline.corners, outline.count, outline.normals);
    outline.centroid = find_centroid(outline.corners, outline.count);
    add_fixture(world, outline, density, friction);
}

void add_box(World& world, Vec half_size, float density, float friction) {
    const auto [x, y] = half_size;
    require_layout(x > 0 && y > 0);
    const Outline<BATCH_MAX_CORNERS> outline = {
        4, {{-x, -y}, {x, -y}, {x, y}, {-x, y}}, {{0, -1}, {1, 0}, {0, 1}, {-1, 0}}, {0, 0}};
    add_fixture(world, outline, density, friction);
}

void add_joint(World& world, const BatchJoint& joint) {
    const auto exists = [&](int body) { return 0 <= body && body < world.body_count; };
    require_layout(world.joint_count < MAX_JOINTS && exists(joint.body_a) && exists(joint.body_b));
    // Box2D welds a hinge whose limits are nearer, and no task has one.
    require_layout(joint.upper_angle - joint.lower_angle >= 2.0f * ANGULAR_SLOP);
    world.joint_memories[world.joint_count] = {};
    BatchJoint& added = world.joints[world.joint_count++] = joint;
    added.reference_angle = world.bodies[joint.body_b].angle - world.bodies[joint.body_a].angle;
    world.skeleton = 0;
}

bool reset_mass(World& world, int index) {
    float mass = 0, inertia = 0;
    Vec moment = {0, 0};
    for (int i = world.fixture_count - 1; i >= 0; --i) {
        const BatchFixture& fixture = world.fixtures[i];
        if (fixture.body != index || fixture.density == 0) continue;
        const MassData part = find_mass(world.outlines[i], fixture.density);
        mass += part.mass;
        moment += part.mass * part.center;
        inertia += part.inertia;
    }
    const Vec local_center = mass > 0 ? (1.0f / mass) * moment : moment;
    if (!(mass > 0)) mass = 1;
    const bool turns = inertia > 0;
    const float central = turns ? inertia - mass * dot(local_center, local_center) : 0;
    const float inverse_inertia = turns ? 1.0f / central : 0;
    if ((turns && !(central > 0)) || !is_finite({mass, central}) || !is_finite(local_center) ||
        !is_finite({1.0f / mass, inverse_inertia})) {
        return false;
    }

    BatchBody& body = world.bodies[index];
    body.mass = mass;
    body.inverse_mass = 1.0f / mass;
    body.central_inertia = central;
    body.inverse_inertia = inverse_inertia;
    body.local_center = local_center;
    const Vec center = to_world(body.pose, local_center);
    body.velocity += swing(body.spin, center - body.center);
    body.center = center;
    return true;
}

// Box2D meets the joints in a depth-first walk from one body, taking each body's newest first.
void order_joints(World& world, int first_body) {
    require_layout(world.joint_count == world.body_count - 1);
    int waiting[BATCH_MAX_BODIES] = {first_body}, waiting_count = 1, ordered = 0;
    unsigned reached = 1u << first_body;
    uint64_t skeleton = 1;
    while (waiting_count > 0) {
        const int body = waiting[--waiting_count];
        for (int i = world.joint_count - 1; i >= 0; --i) {
            const int a = world.joints[i].body_a, b = world.joints[i].body_b;
            const int other = a == body ? b : a;
            if ((a != body && b != body) || (reached >> other & 1)) continue;
            reached |= 1u << other;
            waiting[waiting_count++] = other;
            world.joint_order[ordered++] = uint8_t(i);
            skeleton = (skeleton * BATCH_MAX_BODIES + unsigned(a)) * BATCH_MAX_BODIES + unsigned(b);
        }
    }
    require_layout(ordered == world.joint_count);
    world.first_body = uint8_t(first_body);
    world.skeleton = skeleton;
}

}  // namespace batch
