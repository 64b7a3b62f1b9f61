// All that a world keeps from one step to the next, and what changes it between steps.
#pragma once

#include <vector>

#include "manifold.h"

namespace batch {

constexpr int MAX_JOINTS = BATCH_MAX_BODIES - 1;
constexpr int GROUND_PER_DISTRICT = 8;

struct Ground {
    uint32_t first_corner;  // among the world's `ground_vectors`
    Vec centroid;
    float friction;
    uint16_t body;
    uint16_t paired;  // a bit for each fixture that it has a Pair with
    uint8_t corner_count;
    bool sensor;
};

// A fixture and a piece of ground whose fat AABBs overlap. Box2D calls it a contact.
struct Pair {
    uint16_t ground, ground_body;
    uint8_t fixture, body;
    bool touching;
    bool passed_by;  // an impact that was foreseen in this step did not happen
    // Copied from the ground, which is far away in memory. An edge is then not read again.
    bool sensor, on_edge;
    Box ground_box;
    Vec ends[2], normals[2];  // of an edge

    Manifold manifold;
    float friction;
};

enum class Limit : uint8_t { NONE, LOWER, UPPER };

// What a joint pushed with in the last step, from which the next one starts.
struct JointMemory {
    Vec impulse;
    float limit_impulse, motor_impulse;
    Limit limit;
};

struct World : BatchWorld {
    bool stepped;
    uint16_t moved;     // a bit for each fixture whose fat AABB is yet to be paired
    uint64_t skeleton;  // equal in worlds whose joints are solved alike; 0 until they are ordered
    uint8_t first_body, joint_order[MAX_JOINTS];
    JointMemory joint_memories[MAX_JOINTS];
    int ground_body_count;

    std::vector<Pair> pairs;  // oldest first. Box2D goes through them newest first
    std::vector<BatchEvent> event_log;
    std::vector<Ground> ground;
    std::vector<Vec> ground_vectors;  // each piece's corners, and then its normals
    std::vector<Box> ground_boxes;
    std::vector<Box> districts;  // around each run of ground, which tasks lay from end to end

    Box fat_aabbs[BATCH_MAX_FIXTURES];
    Polygon outlines[BATCH_MAX_FIXTURES];
};

inline Shape edge_of(const Pair& pair) { return {pair.ends, pair.normals, 2, {}}; }

inline Shape outline_of(const World& world, const Ground& ground) {
    const Vec* corners = &world.ground_vectors[ground.first_corner];
    return {corners, corners + ground.corner_count, ground.corner_count, ground.centroid};
}

inline Shape ground_of(const World& world, const Pair& pair) {
    return pair.on_edge ? edge_of(pair) : outline_of(world, world.ground[pair.ground]);
}

// Thrown inside the engine, and caught at its door, where it becomes the world's fault.
struct Fault {
    BatchFault kind;
};

inline void require(bool condition, BatchFault otherwise) {
    if (!condition) throw Fault{otherwise};
}

inline void wake(BatchBody& body) {
    if (!body.awake) body.rest_time = 0;
    body.awake = true;
}

inline void put_to_sleep(BatchBody& body) {
    body.awake = false;
    body.velocity = body.force = {0, 0};
    body.spin = body.torque = body.rest_time = 0;
}

// building.cpp
void clear(World&, Vec gravity, float time_step);
void add_ground_body(World&);
void add_ground(World&, const Vec* ordered_corners, int count, float friction, bool sensor);
void add_ground_polygon(World&, const Vec* corners, int count, float friction, bool sensor);
void add_body(World&, Vec position, float angle);
void add_polygon(World&, const Vec* corners, int count, float density, float friction);
void add_box(World&, Vec half_size, float density, float friction);
void add_joint(World&, const BatchJoint&);
bool reset_mass(World&, int body);
void order_joints(World&, int first_body);

// pairs.cpp
// Keeps a fixture's fat AABB around `swept`, where it has been while its body moved by `shift`.
void follow_fixture(World&, int fixture, const Box& swept, Vec shift);
Pair& add_pair(World&, int ground, int fixture);
void find_new_pairs(World&);
void update_pair(World&, Pair&);
void update_pairs(World&);
void set_transform(World&, int body, Vec position, float angle);

// snapshot.cpp
size_t save(const World&, uint8_t* bytes, size_t capacity);
const char* load(World&, const uint8_t* bytes, size_t size);

}  // namespace batch
