// A world as bytes: little-endian integers and IEEE floats, with no padding.
//
// One function lists the fields for both directions. Users keep these bytes, so a change to that
// list needs a new FORMAT, and the old one must still load.
#include <algorithm>
#include <cstring>
#include <new>

#include "world.h"

namespace batch {
namespace {

constexpr int FORMAT = 1;

class Writer {
  public:
    Writer(uint8_t* bytes, size_t capacity) : bytes(bytes), capacity(capacity) {}

    void word(uint32_t value, size_t width = 4) {
        if (size + width <= capacity) {
            uint8_t* to = bytes + size;
            for (size_t i = 0; i < width; ++i) to[i] = uint8_t(value >> 8 * i);
        }
        size += width;
    }
    void number(float value) {
        uint32_t bits;
        std::memcpy(&bits, &value, sizeof bits);
        word(bits);
    }
    template <class T> void whole(T value, int, int most) {
        word(uint32_t(value), most < 256 ? 1 : 2);
    }

    size_t size = 0;

  private:
    uint8_t* bytes;
    size_t capacity;
};

struct Refusal {
    const char* reason;
};

class Reader {
  public:
    Reader(const uint8_t* bytes, size_t size) : left(size), bytes(bytes) {}

    void word(uint32_t& value, size_t width = 4) {
        if (left < width) throw Refusal{"the world's bytes end too soon"};
        value = 0;
        for (size_t i = 0; i < width; ++i) value |= uint32_t(bytes[i]) << 8 * i;
        bytes += width;
        left -= width;
    }
    void number(float& value) {
        uint32_t bits;
        word(bits);
        std::memcpy(&value, &bits, sizeof bits);
        if (!std::isfinite(value)) throw Refusal{"the world holds a number that is not finite"};
    }
    template <class T> void whole(T& value, int least, int most) {
        uint32_t bits;
        word(bits, most < 256 ? 1 : 2);
        if (int(bits) < least || int(bits) > most) {
            throw Refusal{"the world holds a count or an index that is out of range"};
        }
        value = T(bits);
    }

    size_t left;

  private:
    const uint8_t* bytes;
};

template <class Io, class... Numbers> void numbers(Io& io, Numbers&... each) {
    (io.number(each), ...);
}

template <class Io, class... Vecs> void vectors(Io& io, Vecs&... each) {
    (numbers(io, each.x, each.y), ...);
}

// The rest of a piece of ground follows from these, and is worked out again.
struct SavedGround {
    bool new_body, sensor;
    int count;
    float friction;
    Vec corners[BATCH_MAX_GROUND_CORNERS];
};

template <class Io> void transfer_ground(Io& io, SavedGround& ground) {
    io.whole(ground.new_body, 0, 1);
    io.whole(ground.sensor, 0, 1);
    io.whole(ground.count, 2, BATCH_MAX_GROUND_CORNERS);
    io.number(ground.friction);
    for (int i = 0; i < ground.count; ++i) vectors(io, ground.corners[i]);
}

template <class Io, class W> void transfer_figure(Io& io, W& world) {
    vectors(io, world.gravity);
    io.number(world.time_step);
    io.whole(world.fault, BATCH_SOUND, BATCH_SOUND);
    io.whole(world.stepped, 0, 1);
    io.whole(world.body_count, 1, BATCH_MAX_BODIES);
    io.whole(world.joint_count, 0, MAX_JOINTS);
    io.whole(world.fixture_count, 0, BATCH_MAX_FIXTURES);
    io.whole(world.moved, 0, 0xffff);
    for (int i = 0; i < world.body_count; ++i) {
        auto& body = world.bodies[i];
        vectors(io, body.pose.position, body.velocity, body.center, body.local_center, body.force);
        numbers(io, body.pose.sin, body.pose.cos, body.spin, body.angle, body.mass,
                body.central_inertia, body.inverse_mass, body.inverse_inertia, body.linear_damping,
                body.angular_damping, body.torque, body.rest_time);
        io.whole(body.awake, 0, 1);
    }
    for (int i = 0; i < world.joint_count; ++i) {
        auto& joint = world.joints[i];
        auto& memory = world.joint_memories[i];
        io.whole(joint.body_a, 0, world.body_count - 1);
        io.whole(joint.body_b, 0, world.body_count - 1);
        io.whole(memory.limit, int(Limit::NONE), int(Limit::UPPER));
        vectors(io, joint.anchor_a, joint.anchor_b, memory.impulse);
        numbers(io, joint.reference_angle, joint.lower_angle, joint.upper_angle, joint.motor_speed,
                joint.max_motor_torque, memory.limit_impulse, memory.motor_impulse);
    }
    for (int i = 0; i < world.fixture_count; ++i) {
        auto& outline = world.outlines[i];
        io.whole(world.fixtures[i].body, 0, world.body_count - 1);
        io.whole(outline.count, 3, BATCH_MAX_CORNERS);
        numbers(io, world.fixtures[i].density, world.fixtures[i].friction);
        vectors(io, world.fat_aabbs[i].low, world.fat_aabbs[i].high, outline.centroid);
        for (int j = 0; j < outline.count; ++j) vectors(io, outline.corners[j], outline.normals[j]);
    }
}

template <class Io, class P> void transfer_pair(Io& io, P& pair) {
    io.whole(pair.touching, 0, 1);
    io.whole(pair.passed_by, 0, 1);
    io.number(pair.friction);
    auto& manifold = pair.manifold;
    io.whole(manifold.count, 0, 2);
    if (manifold.count == 0) return;
    io.whole(manifold.face_on_body, 0, 1);
    vectors(io, manifold.normal, manifold.face_point);
    for (int i = 0; i < manifold.count; ++i) {
        auto& point = manifold.points[i];
        vectors(io, point.position);
        io.word(point.feature);
        numbers(io, point.normal_impulse, point.tangent_impulse);
    }
}

void check(bool condition, const char* reason) {
    if (!condition) throw Refusal{reason};
}

void read_world(Reader& io, World& world) {
    int format, count;
    io.whole(format, 0, 255);
    check(format == FORMAT, "the world is in a format that this release doesn't know");

    io.whole(count, 0, BATCH_MAX_GROUND);
    for (int i = 0; i < count; ++i) {
        SavedGround ground;
        transfer_ground(io, ground);
        if (ground.new_body) add_ground_body(world);
        add_ground(world, ground.corners, ground.count, ground.friction, ground.sensor);
    }

    transfer_figure(io, world);
    check(world.time_step > 0, "the world's time step is not positive");
    check(world.moved >> world.fixture_count == 0, "the world names a fixture that it lacks");
    for (int i = 0; i < world.fixture_count; ++i) world.outlines[i].fill_quads();
    order_joints(world, world.body_count - 1);

    io.whole(count, 0, BATCH_MAX_PAIRS);
    for (int i = 0; i < count; ++i) {
        int ground, fixture;
        io.whole(ground, 0, BATCH_MAX_GROUND);
        io.whole(fixture, 0, BATCH_MAX_FIXTURES);
        check(ground < world.ground_count && fixture < world.fixture_count,
              "the world holds a contact with something that it lacks");
        check(!(world.ground[ground].paired >> fixture & 1), "the world holds a contact twice");
        Pair& pair = add_pair(world, ground, fixture);
        transfer_pair(io, pair);
        check((pair.manifold.count > 0) == (pair.touching && !pair.sensor),
              "the world holds a contact that contradicts itself");
    }
    check(io.left == 0, "the world's bytes go on past its end");
}

}  // namespace

size_t save(const World& world, uint8_t* bytes, size_t capacity) {
    Writer io(bytes, capacity);
    io.whole(FORMAT, 0, 255);
    io.whole(world.ground_count, 0, BATCH_MAX_GROUND);
    for (int i = 0; i < world.ground_count; ++i) {
        const Ground& ground = world.ground[i];
        SavedGround saved;
        saved.new_body = i == 0 || ground.body != world.ground[i - 1].body;
        saved.sensor = ground.sensor;
        saved.count = ground.corner_count;
        saved.friction = ground.friction;
        std::copy_n(outline_of(world, ground).corners, saved.count, saved.corners);
        transfer_ground(io, saved);
    }
    transfer_figure(io, world);
    io.whole(world.pairs.size(), 0, BATCH_MAX_PAIRS);
    for (const Pair& pair : world.pairs) {
        io.whole(pair.ground, 0, BATCH_MAX_GROUND);
        io.whole(pair.fixture, 0, BATCH_MAX_FIXTURES);
        transfer_pair(io, pair);
    }
    return io.size;
}

const char* load(World& world, const uint8_t* bytes, size_t size) {
    const char* reason;
    clear(world, {0, 0}, 1);
    try {
        Reader io(bytes, size);
        read_world(io, world);
        return nullptr;
    } catch (const Refusal& refusal) {
        reason = refusal.reason;
    } catch (const Fault&) {
        reason = "the world's bodies and ground don't fit together";
    } catch (const std::bad_alloc&) {
        reason = "there is not enough memory for the world";
    }
    clear(world, {0, 0}, 1);
    return reason;
}

}  // namespace batch
