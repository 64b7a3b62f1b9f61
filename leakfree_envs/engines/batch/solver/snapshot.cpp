// A world as bytes. Users keep them, so a change to a list of fields here needs a new format.
//
// Format 1 holds a figure, and leaves out all that is the same in every figure. Format 2 holds any
// world, and adds the fields marked `full`. A figure's motion is the part that steps change.
#include <new>

#include "bytes.h"
#include "world.h"

namespace batch {
namespace {

constexpr int FIGURE_BODIES = 6, FIGURE_FIXTURES = 10, FIGURE_CORNERS = 8, FIGURE_PAIRS = 2048;
constexpr BatchSettings FIGURE_SETTINGS = {{0, 0}, 1, 180, 60};
constexpr BatchFixture FIGURE_MATERIAL = {0, 0, 0, 0, 1, 0xffff, -1, 0};
constexpr BatchFixture GROUND_MATERIAL = {~0, 0, 0, 0, 1, 0xffff, 0, 0};

void check(bool condition, const char* reason) {
    if (!condition) throw Refusal{reason};
}

struct SavedFixture {
    BatchFixture material;
    Outline outline;
    Box fat_box = EMPTY_BOX;
    uint16_t age;
    bool moved;
};

// Lists the fields for a Writer, which copies them from the world, or a Reader, which adds them.
template <class Io, class W> class Transfer {
  public:
    Io& io;
    W& world;
    bool full;

    void all() {
        if (full) list(world.ground_body_count, 0, BATCH_MAX_GROUND, &Transfer::ground_body);
        list(world.ground_count, 0, BATCH_MAX_GROUND, &Transfer::ground);
        settings();
        int bodies = world.body_count, joints = world.joint_count, fixtures = world.fixture_count;
        io.whole(bodies, !full, full ? BATCH_MAX_BODIES : FIGURE_BODIES);
        io.whole(joints, 0, full ? BATCH_MAX_JOINTS : FIGURE_BODIES - 1);
        io.whole(fixtures, 0, full ? BATCH_MAX_FIXTURES : FIGURE_FIXTURES);
        if (!full) moved_fixtures(fixtures);
        for (int i = 0; i < bodies; ++i) body(i);
        for (int i = 0; i < joints; ++i) joint(i);
        for (int i = 0; i < fixtures; ++i) fixture(i);
        if constexpr (READING) finish_building(world);
        list(int(world.pairs.size()), 0, full ? BATCH_MAX_PAIRS : FIGURE_PAIRS, &Transfer::pair);
    }

    void motion() {
        io.whole(world.stepped, 0, 1);
        moved_fixtures(world.fixture_count);
        for (auto& body : world.body_list) body_motion(body);
        for (auto& joint : world.joint_list) joint_motion(joint);
        for (int i = 0; i < world.fixture_count; ++i) fixture_motion(i);
        int pairs = int(world.pairs.size());
        io.whole(pairs, 0, FIGURE_PAIRS);
        if constexpr (READING) world.pairs.clear(), finish_building(world), world.any_moved = true;
        for (int i = 0; i < pairs; ++i) pair(i);
    }

    unsigned moved = 0;  // a figure's fixtures, a bit each

  private:
    static constexpr bool READING = std::is_same_v<Io, Reader>;

    void list(int count, int least, int most, void (Transfer::*item)(int)) {
        io.whole(count, least, most);
        for (int i = 0; i < count; ++i) (this->*item)(i);
    }

    void either(int16_t& index, int ground, int moving) {
        io.whole(index, full ? -ground : 0, moving - 1);
    }

    void settings() {
        vectors(io, world.gravity);
        io.number(world.time_step);
        check(!READING || world.time_step > 0, "the world's time step is not positive");
        io.whole(world.fault, BATCH_SOUND, BATCH_SOUND);
        io.whole(world.stepped, 0, 1);
        if (!full) return;
        io.whole(world.velocity_iterations, 0, BATCH_MAX_ITERATIONS);
        io.whole(world.position_iterations, 0, BATCH_MAX_ITERATIONS);
    }

    void moved_fixtures(int count) {
        for (int i = 0; i < world.fixture_count && !READING; ++i)
            moved |= unsigned(world.moving.forms[i].moved) << i;
        io.whole(moved, 0, 0xffff);
        check(moved >> count == 0, "the world names a fixture that it lacks");
    }

    void ground_body(int index) {
        bool is_placed = !READING && world.placement_of[index];
        Placement placement = is_placed ? world.placements[world.placement_of[index]] : UNPLACED;
        io.whole(is_placed, 0, 1);
        if (is_placed) {
            vectors(io, placement.pose.position, placement.start);
            numbers(io, placement.pose.sin, placement.pose.cos, placement.angle,
                    placement.start_angle);
        }
        if constexpr (READING) store_ground_body(world, placement);
    }

    void fetch(const Fixtures& fixtures, int index, SavedFixture& saved) const {
        const Form& form = fixtures.forms[index];
        const Shape shape = fixtures.shape(index);
        saved.material = fixtures.materials[index], saved.fat_box = fixtures.fat_boxes[index];
        saved.age = form.age, saved.moved = form.moved;
        Outline& outline = saved.outline;
        outline.count = shape.count, outline.is_box = form.is_box;
        outline.radius = shape.radius, outline.centroid = shape.centroid;
        for (int i = 0; i < shape.count; ++i) {
            outline.corners[i] = shape.corner(i), outline.normals[i] = shape.normal(i);
        }
    }

    void whole_shape(SavedFixture& saved) {
        Outline& outline = saved.outline;
        Vec low = saved.fat_box.low(), high = saved.fat_box.high();
        vectors(io, low, high, outline.centroid);
        saved.fat_box = Box::between(low, high);
        for (int i = 0; i < outline.count; ++i) vectors(io, outline.corners[i], outline.normals[i]);
    }

    void full_fixture(Fixtures* into, SavedFixture& saved, int least_body, int most_body) {
        BatchFixture& material = saved.material;
        io.whole(material.body, least_body, most_body);
        io.whole(saved.outline.count, 1, BATCH_MAX_CORNERS);
        numbers(io, material.density, material.friction, material.restitution,
                saved.outline.radius);
        io.whole(material.category, 0, 0xffff), io.whole(material.mask, 0, 0xffff);
        io.whole(material.group, INT16_MIN, INT16_MAX), io.whole(material.sensor, 0, 1);
        io.whole(saved.outline.is_box, 0, 1), io.whole(saved.moved, 0, 1);
        io.whole(saved.age, 0, BATCH_MAX_GROUND + BATCH_MAX_FIXTURES);
        whole_shape(saved);
        if constexpr (READING) {
            store_fixture(world, material, saved.outline, &saved.fat_box);
            into->forms.back().age = saved.age, into->forms.back().moved = saved.moved;
        }
    }

    template <class F> static Fixtures* writable(F& fixtures) {
        if constexpr (READING) return &fixtures;
        return nullptr;
    }

    void ground(int index) {
        SavedFixture saved;
        saved.material = GROUND_MATERIAL;
        if (!READING) fetch(world.ground, index, saved);
        if (full) return full_fixture(writable(world.ground), saved, -world.ground_body_count, -1);

        BatchFixture& material = saved.material;
        Outline& outline = saved.outline;
        bool new_body = index == 0 || material.body != world.ground.materials[index - 1].body;
        io.whole(new_body, 0, 1);
        io.whole(material.sensor, 0, 1);
        io.whole(outline.count, 2, BATCH_MAX_CORNERS);
        io.number(material.friction);
        for (int i = 0; i < outline.count; ++i) vectors(io, outline.corners[i]);
        if constexpr (READING) {
            if (new_body) store_ground_body(world, UNPLACED);
            require(world.ground_body_count > 0, BATCH_BAD_LAYOUT);
            material.body = -world.ground_body_count;
            complete_outline(outline, material.sensor);
            store_fixture(world, material, outline, nullptr);
        }
    }

    void fixture(int index) {
        SavedFixture saved;
        saved.material = FIGURE_MATERIAL;
        saved.outline.is_box = false, saved.outline.radius = SKIN;
        if (!READING) fetch(world.moving, index, saved);
        if (full) return full_fixture(writable(world.moving), saved, 0, world.body_count - 1);

        io.whole(saved.material.body, 0, world.body_count - 1);
        io.whole(saved.outline.count, 3, FIGURE_CORNERS);
        numbers(io, saved.material.density, saved.material.friction);
        whole_shape(saved);
        if constexpr (READING) {
            store_fixture(world, saved.material, saved.outline, &saved.fat_box);
            world.moving.forms.back().moved = moved >> index & 1;
        }
    }

    void body(int index) {
        BatchBody body = {};
        body.gravity_scale = 1, body.may_sleep = true;
        if (!READING) body = world.bodies[index];
        vectors(io, body.pose.position, body.velocity, body.center, body.local_center, body.force);
        numbers(io, body.pose.sin, body.pose.cos, body.spin, body.angle, body.mass,
                body.central_inertia, body.inverse_mass, body.inverse_inertia, body.linear_damping,
                body.angular_damping, body.torque, body.rest_time);
        io.whole(body.awake, 0, 1);
        if (full) {
            numbers(io, body.gravity_scale, body.start.x, body.start.y, body.start_angle);
            io.whole(body.may_sleep, 0, 1), io.whole(body.fixed_rotation, 0, 1);
            io.whole(body.removed, 0, !body.awake);
        } else {
            start_here(body);  // a figure sleeps whole, so nothing wakes it in the middle of a step
        }
        if constexpr (READING) store_body(world, body);
    }

    template <class Joint> void joint_limit(Joint& joint) {
        constexpr float LIMITS[] = {0, -1, 1, 2};
        int limit = (joint.limit < 0) + 2 * (joint.limit > 0) + (joint.limit > 1);
        io.whole(limit, 0, full ? 3 : 2);
        if constexpr (READING) joint.limit = LIMITS[limit];
    }

    void joint(int index) {
        BatchJoint joint = READING ? BatchJoint{} : world.joints[index];
        either(joint.body_a, world.ground_body_count, world.body_count);
        either(joint.body_b, world.ground_body_count, world.body_count);
        joint_limit(joint);
        vectors(io, joint.anchor_a, joint.anchor_b);
        numbers(io, joint.impulse[0], joint.impulse[1], joint.rest, joint.lower, joint.upper,
                joint.motor_speed, joint.motor_strength, joint.impulse[2], joint.motor_impulse);
        if (full) {
            numbers(io, joint.axis.x, joint.axis.y, joint.frequency, joint.damping_ratio);
            io.whole(joint.kind, 0, BATCH_WELD);
            io.whole(joint.collide, 0, 1), io.whole(joint.removed, 0, 1);
        }
        if constexpr (READING) store_joint(world, joint);
    }

    template <class Body> void body_motion(Body& body) {
        vectors(io, body.pose.position, body.velocity, body.center, body.force);
        numbers(io, body.pose.sin, body.pose.cos, body.spin, body.angle, body.torque,
                body.rest_time);
        io.whole(body.awake, 0, 1);
        if constexpr (READING) start_here(body);
    }

    template <class Joint> void joint_motion(Joint& joint) {
        joint_limit(joint);
        numbers(io, joint.impulse[0], joint.impulse[1], joint.impulse[2], joint.motor_impulse,
                joint.motor_speed, joint.motor_strength);
    }

    void fixture_motion(int index) {
        const Box box = world.moving.fat_boxes[index];
        Vec low = box.low(), high = box.high();
        vectors(io, low, high);
        if constexpr (READING) {
            world.moving.fat_boxes.set(index, Box::between(low, high));
            world.moving.forms[index].moved = moved >> index & 1;
        }
    }

    void pair(int index) {
        if constexpr (READING) {
            int16_t other, fixture;
            names(other, fixture);
            Pair* pair = add_pair(world, fixture, other);
            check(pair, "the world holds a contact twice, or one that can't be");
            contents(*pair);
            check(pair->pushes() == (pair->manifold.touch.point_count > 0),
                  "the world holds a contact that contradicts itself");
            check(!world.bodies[pair->body].removed &&
                      (pair->on_ground() || !world.bodies[pair->other_body].removed),
                  "the world holds a contact with something that it lacks");
        } else {
            const Pair& pair = world.pairs[index];
            int16_t other = pair.other, fixture = pair.fixture;
            names(other, fixture);
            contents(pair);
        }
    }

    void names(int16_t& other, int16_t& fixture) {
        if (full) {
            either(other, world.ground_count, world.fixture_count);
        } else {
            int ground = READING ? 0 : ~other;
            io.whole(ground, 0, BATCH_MAX_GROUND);
            check(ground < world.ground_count,
                  "the world holds a contact with something that it lacks");
            other = int16_t(~ground);
        }
        io.whole(fixture, 0, world.fixture_count - 1);
    }

    template <class AnyPair> void contents(AnyPair& pair) {
        auto& touch = pair.manifold.touch;
        io.whole(pair.touching, 0, 1);
        io.whole(pair.passed_by, 0, 1);
        io.number(touch.friction);
        io.whole(touch.point_count, 0, 2);
        if (touch.point_count == 0) return;
        io.whole(touch.face_on_b, 0, 1);
        if (full) io.whole(touch.round, 0, 1);
        vectors(io, touch.normal, touch.face_point);
        for (int i = 0; i < int(touch.point_count); ++i) {
            vectors(io, touch.points[i]);
            io.word(pair.manifold.features[i]);
            numbers(io, touch.normal_impulses[i], touch.tangent_impulses[i]);
        }
    }
};

bool is_like(const BatchFixture& material, const BatchFixture& usual) {
    return material.restitution == 0 && material.category == usual.category &&
           material.mask == usual.mask && material.group == usual.group;
}

bool has_plain_ground(const World& world) {
    int bodies = 0;
    for (int i = 0; i < world.ground_count; ++i) {
        const BatchFixture& material = world.ground.materials[i];
        const Form& form = world.ground.forms[i];
        bodies += material.body == ~bodies;
        if (material.body != -bodies || !is_like(material, GROUND_MATERIAL) || form.age != i ||
            form.is_box || form.count == 1 || world.ground.fat_boxes[i].is_empty()) {
            return false;
        }
    }
    return bodies == world.ground_body_count && world.placements.size() <= 1;
}

bool is_hinged_tree(const World& world) {
    unsigned reached = 1;
    for (int round = 0; round < world.joint_count; ++round) {
        for (const BatchJoint& joint : world.joint_list) {
            if (joint.kind != BATCH_HINGE || joint.collide || joint.removed || joint.body_a < 0 ||
                joint.body_b < 0 || joint.upper - joint.lower < 2.0f * ANGULAR_SLOP) {
                return false;
            }
            const unsigned ends = 1u << joint.body_a | 1u << joint.body_b;
            if (reached & ends) reached |= ends;
        }
    }
    return reached + 1 == 1u << world.body_count;
}

// Gives null, or why the bytes are refused, and then empties the world.
template <class Read> const char* read_into(World& world, Reader io, Read read) {
    const char* reason;
    try {
        read(io);
        check(io.left == 0, "the world's bytes go on past its end");
        return nullptr;
    } catch (const Refusal& refusal) {
        reason = refusal.reason;
    } catch (const Fault&) {
        reason = "the world's bodies and ground don't fit together";
    } catch (const std::bad_alloc&) {
        reason = "there is not enough memory for the world";
    }
    clear(world, FIGURE_SETTINGS);
    return reason;
}

}  // namespace

bool is_figure(const World& world) {
    if (world.body_count > FIGURE_BODIES || world.joint_count != world.body_count - 1 ||
        world.fixture_count > FIGURE_FIXTURES || world.pairs.size() > FIGURE_PAIRS ||
        world.velocity_iterations != FIGURE_SETTINGS.velocity_iterations ||
        world.position_iterations != FIGURE_SETTINGS.position_iterations) {
        return false;
    }
    for (const BatchBody& body : world.body_list) {
        if (body.gravity_scale != 1 || !body.may_sleep || body.fixed_rotation || body.removed) {
            return false;
        }
    }
    for (int i = 0; i < world.fixture_count; ++i) {
        const int corners = world.moving.forms[i].count;
        if (!is_like(world.fixtures[i], FIGURE_MATERIAL) || world.fixtures[i].sensor ||
            corners < 3 || corners > FIGURE_CORNERS) {
            return false;
        }
    }
    return is_hinged_tree(world) && has_plain_ground(world);
}

size_t save(const World& world, uint8_t* bytes, size_t capacity) {
    Writer io(bytes, capacity);
    const bool full = !is_figure(world);
    io.whole(full ? 2 : 1, 0, 255);
    Transfer<Writer, const World>{io, world, full}.all();
    return io.size;
}

const char* load(World& world, const uint8_t* bytes, size_t size) {
    clear(world, FIGURE_SETTINGS);
    return read_into(world, Reader(bytes, size), [&](Reader& io) {
        int format;
        io.whole(format, 0, 255);
        check(format == 1 || format == 2,
              "the world is in a format that this release doesn't know");
        Transfer<Reader, World>{io, world, format == 2}.all();
        require(format == 2 || is_figure(world), BATCH_BAD_LAYOUT);
    });
}

// This may run after every step. Flattened, its writer stays in registers.
__attribute__((flatten)) size_t save_motion(const World& world, uint8_t* bytes, size_t capacity) {
    Writer io(bytes, capacity);
    Transfer<Writer, const World>{io, world, false}.motion();
    return io.size;
}

const char* load_motion(World& world, const uint8_t* bytes, size_t size) {
    return read_into(world, Reader(bytes, size),
                     [&](Reader& io) { Transfer<Reader, World>{io, world, false}.motion(); });
}

}  // namespace batch
