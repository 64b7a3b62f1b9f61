// All that a world keeps from one step to the next, and what changes it between steps.
#pragma once

#include "boxes.h"
#include "manifold.h"

namespace batch {

// What a fixture is, beside its material.
struct Form {
    uint32_t first_four;
    uint8_t count;
    bool is_box;
    bool moved;    // its fat box is yet to be paired
    uint16_t age;  // its place among the fixtures of both kinds
    Vec centroid;
    float radius;
    float reach;  // of its corners, from its body's center of mass
};

// Those of the moving bodies, or of the ground.
struct Fixtures {
    std::vector<BatchFixture> materials;
    std::vector<Form> forms;
    std::vector<Four> fours;
    Boxes fat_boxes;

    Shape shape(int index) const {
        const Form& form = forms[index];
        return {&fours[form.first_four], form.count, form.radius, form.centroid};
    }
    void clear() { materials.clear(), forms.clear(), fours.clear(), fat_boxes.clear(); }
};

// Where a body of ground stands. An impact's rounding can shift one that is not at the origin.
struct Placement {
    Pose pose;
    float angle;
    Vec start;
    float start_angle;
};

constexpr Placement UNPLACED = {AT_ORIGIN, 0, {0, 0}, 0};

// Two fixtures whose fat boxes overlap. Box2D calls it a contact.
//
// Most pairs are far from touching. What shows that comes first, and fills one line of the cache.
struct alignas(64) Pair {
    int16_t fixture, body;      // which moves. It is B, if the other moves too
    int16_t other, other_body;  // of either kind
    uint16_t placement;         // of the other, if that is ground. The origin's is 0
    bool on_edge;               // of the ground, solid and at the origin
    bool sensor, touching;
    bool passed_by;  // an impact that was foreseen in this step did not happen

    // In this step.
    bool foreseen;
    uint8_t impacts;
    float impact_time;

    // Copied from the ground, which is far away in memory. An edge is then not read again.
    float ground_radius;
    float clear_gap;  // with which no impact can be found
    Box ground_box;
    Vec edge_start, edge_normal;

    Vec edge_end;
    Manifold manifold;

    bool on_ground() const { return other < 0; }
    bool pushes() const { return touching & !sensor; }
};

static_assert(offsetof(Pair, edge_end) == 64);

struct World : BatchWorld {
    bool stepped;
    bool any_moved;
    bool built;            // nothing more can be added
    Timing<float> timing;  // of this step

    std::vector<BatchBody> body_list;
    std::vector<BatchJoint> joint_list;
    std::vector<Pair> pairs;  // oldest first. Box2D goes through them newest first
    std::vector<BatchEvent> event_log;
    Fixtures moving, ground;
    // For each moving fixture, a bit for each that it has a pair with or can't collide with.
    std::vector<uint16_t> met;
    std::vector<Placement> placements;
    std::vector<uint16_t> placement_of;  // each body of ground
    std::vector<BatchBody> mounts;       // stand in for the ground at the ends of joints

    const Fixtures& fixtures_with(int fixture) const { return fixture < 0 ? ground : moving; }
    static int index_of(int either) { return either < 0 ? ~either : either; }
    const BatchFixture& material(int fixture) const {
        return fixtures_with(fixture).materials[index_of(fixture)];
    }
    Shape shape(int fixture) const { return fixtures_with(fixture).shape(index_of(fixture)); }
    const Pose& pose_of(int body) const {
        return body < 0 ? placements[placement_of[~body]].pose : bodies[body].pose;
    }
    float angle_of(int body) const {
        return body < 0 ? placements[placement_of[~body]].angle : bodies[body].angle;
    }
    // An edge is rebuilt in `room`.
    Shape other_shape(const Pair& pair, Four& room) const {
        if (!pair.on_edge) return shape(pair.other);
        const Vec s = pair.edge_start, t = pair.edge_end, n = pair.edge_normal;
        room = {{Quad{s.x, t.x, s.x, s.x}, Quad{s.y, t.y, s.y, s.y}},
                {Quad{n.x, -n.x, n.x, n.x}, Quad{n.y, -n.y, n.y, n.y}}};
        return {&room, 2, SKIN, {0, 0}};
    }
    const Pose& other_pose(const Pair& pair) const {
        if (pair.on_edge) return AT_ORIGIN;
        return pair.on_ground() ? placements[pair.placement].pose : bodies[pair.other_body].pose;
    }
};

// Thrown inside the engine, and caught at its door, where it becomes the world's fault.
struct Fault {
    BatchFault kind;
};

inline void require(bool condition, BatchFault otherwise) {
    if (!condition) throw Fault{otherwise};
}

inline void wake(BatchBody& body) {
    if (!body.awake) body.rest_time = 0;
    body.awake = !body.removed;
}

inline void wake(World& world, int either_body) {
    if (either_body >= 0) wake(world.bodies[either_body]);
}

inline void put_to_sleep(BatchBody& body) {
    body.awake = false;
    body.velocity = body.force = {0, 0};
    body.spin = body.torque = body.rest_time = 0;
}

inline void start_here(BatchBody& body) {
    body.start = body.center;
    body.start_angle = body.angle, body.start_sin = body.pose.sin, body.start_cos = body.pose.cos;
}

// Stands a body of no inverse mass where the ground is.
inline BatchBody& stand_in(BatchBody& body, const Placement& placement) {
    body.pose = placement.pose, body.center = placement.pose.position, body.angle = placement.angle;
    return body;
}

// Calls visit(joint) for each of a body's joints, newest first.
template <class W, class Visit> BATCH_INLINE void each_joint(W& world, int body, Visit visit) {
    for (int i = world.bodies[body].newest_joint; i >= 0;) {
        auto& joint = world.joints[i];
        i = joint.body_a == body ? joint.older_on_a : joint.older_on_b;
        if (!joint.removed) visit(joint);
    }
}

// Keeps a fixture's fat box around `swept`, where its corners were while its body moved by `shift`.
BATCH_INLINE void follow_fixture(World& world, int fixture, const Box& swept, Vec shift) {
    Form& form = world.moving.forms[fixture];
    const Box needed = swept.grown(form.radius);
    if (world.moving.fat_boxes[fixture].contains(needed)) return;
    world.moving.fat_boxes.set(fixture, needed.grown(BOX_MARGIN).stretched(BOX_LOOKAHEAD * shift));
    form.moved = world.any_moved = true;
}

// building.cpp
void clear(World&, const BatchSettings&);
void add_body(World&, const BatchBodyDef&);
void add_fixture(World&, const BatchFixtureDef&, const Vec* points);
void add_joint(World&, const BatchJointDef&);
void remove_body(World&, int body, bool wake_others);
bool reset_mass(World&, int body);
// These take things as they are, for `load`.
void store_ground_body(World&, const Placement&);
void store_body(World&, const BatchBody&);
void store_fixture(World&, const BatchFixture&, const Outline&, const Box* fat_box);
void store_joint(World&, const BatchJoint&);

// pairs.cpp
void finish_building(World&);
// Null if the two have met before, or can't collide.
Pair* add_pair(World&, int fixture, int other);
void pair_moved_fixtures(World&);
BATCH_INLINE void find_new_pairs(World& world) {
    if (!world.built) finish_building(world);
    if (world.any_moved) pair_moved_fixtures(world);
}
void update_pair(World&, Pair&);
void update_pairs(World&);
void drop_pairs_of(World&, int body);
void set_transform(World&, int body, Vec position, float angle);

// queries.cpp
Vec measure_joint(const World&, int joint);
size_t list_contacts(const World&, BatchContact*, size_t capacity);
int outline_in_world(const World&, int fixture, Vec* corners, float* radius);

// rays.cpp
void cast_rays(const World&, const Vec* starts, const Vec* ends, size_t count, unsigned mask,
               BatchHit*);

// snapshot.cpp
bool is_figure(const World&);
size_t save(const World&, uint8_t* bytes, size_t capacity);
const char* load(World&, const uint8_t* bytes, size_t size);
size_t save_motion(const World&, uint8_t* bytes, size_t capacity);
const char* load_motion(World&, const uint8_t* bytes, size_t size);

}  // namespace batch
