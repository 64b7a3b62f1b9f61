#include "impacts.h"

#include "island.h"
#include "positions.h"
#include "widths.h"

namespace batch {
namespace {

// An impact needs a gap under 6.25 mm, and a resting fixture keeps 15 mm. docs/batch-engine.md
// shows that rounding stays well inside the difference.
constexpr float CLEAR_GAP = 0.01f;
constexpr float ROUNDING = 32 * EPSILON;  // of the largest coordinate or angle

void push_out(PlacedBody<float>& body, const Pair* const* pairs, int count) {
    for (int iteration = 0; iteration < IMPACT_POSITION_ITERATIONS; ++iteration) {
        float least = 0;
        for (int i = 0; i < count; ++i) {
            const Manifold& manifold = pairs[i]->manifold;
            least = lesser(least, separate(placed_contact(manifold), body, manifold.count == 2,
                                           IMPACT_CORRECTION_RATE));
        }
        if (least >= -1.5f * LINEAR_SLOP) return;
    }
}

}  // namespace

void Impacts::start(World& stepping) {
    world = &stepping;
    paused = false;
    for (int i = 0; i < world->body_count; ++i) {
        const BatchBody& body = world->bodies[i];
        const Pose pose = pose_around(body.center, body.pose, body.local_center);
        starts[i] = {body.center, body.angle, pose, 0};
    }
}

// Traces a body's fixtures from its start to where it is, and moves their fat AABBs along.
void Impacts::follow(int index) {
    const BatchBody& body = world->bodies[index];
    const Start& start = starts[index];
    const Frame<Quad> before = spread(start.pose), after = spread(body.pose);
    const float turn = body.angle - start.angle;
    // A corner at distance r from the center leaves its chord by at most r * turn^2 / 8.
    const float stray = turn * turn / 8 + ROUNDING * (std::fabs(body.angle) + 2 * PI);
    for (int i = 0; i < world->fixture_count; ++i) {
        if (world->fixtures[i].body != index) continue;
        const Polygon& outline = world->outlines[i];
        Trail& trail = trails[i];
        Two<Quad> low = spread(EMPTY_BOX.low), high = spread(EMPTY_BOX.high);
        Quad squared_radius = spread(0.0f);
        for (int j = 0; j < BATCH_MAX_CORNERS / 4; ++j) {
            const Two<Quad> from = trail.corners[2 * j] = to_world(before, outline.quads[j]);
            const Two<Quad> to = trail.corners[2 * j + 1] = to_world(after, outline.quads[j]);
            low = {lesser(low.x, lesser(from.x, to.x)), lesser(low.y, lesser(from.y, to.y))};
            high = {greater(high.x, greater(from.x, to.x)), greater(high.y, greater(from.y, to.y))};
            const Two<Quad> arm = outline.quads[j] - spread(body.local_center);
            squared_radius = greater(squared_radius, dot(arm, arm));
        }
        const Box box = {{least(low.x), least(low.y)}, {most(high.x), most(high.y)}};
        const float extent =
            greater(greater(-box.low.x, box.high.x), greater(-box.low.y, box.high.y));
        trail.clearance = CLEAR_GAP + std::sqrt(most(squared_radius)) * stray + ROUNDING * extent;
        trail.reach = box.grown(trail.clearance - SKIN - BOX_MARGIN);
        follow_fixture(*world, i, box, body.pose.position - start.pose.position);
    }
}

// Whether a line keeps the fixture's whole move away from the ground, so that no search is needed.
BATCH_INLINE bool Impacts::stays_clear(const Pair& pair) const {
    const Trail& trail = trails[pair.fixture];
    const auto clears = [&trail](Vec on_side, Vec outward) {
        const Two<Quad> normal = spread(outward), point = spread(on_side);
        Quad heights = spread(FLT_MAX);
        for (const Two<Quad>& corners : trail.corners) {
            heights = lesser(heights, dot(normal, corners - point));
        }
        return least(heights) > trail.clearance;
    };
    // Ground is laid from left to right, so an edge's second normal points up: the usual case.
    const bool far = !trail.reach.overlaps(pair.ground_box);
    if (far | (pair.on_edge & clears(pair.ends[1], pair.normals[1]))) return true;
    const Shape ground = ground_of(*world, pair);
    for (int i = 0; i < ground.count; ++i) {
        if (clears(ground.corners[i], ground.normals[i])) return true;
    }
    return false;
}

float Impacts::ground_time(const Pair& pair) const {
    for (const Clock& clock : clocks) {
        if (clock.ground_body == pair.ground_body) return clock.time;
    }
    return 0;
}

void Impacts::set_ground_time(const Pair& pair, float time) {
    for (Clock& clock : clocks) {
        if (clock.ground_body == pair.ground_body) return void(clock.time = time);
    }
    clocks.push_back({pair.ground_body, time});
}

// The start's pose is left behind: only follow() reads it, and collide() sets it first.
void Impacts::move_start(int index, float time) {
    const BatchBody& body = world->bodies[index];
    Start& start = starts[index];
    const float share = (time - start.time) / (1.0f - start.time);
    start.center = (1.0f - share) * start.center + share * body.center;
    start.angle = (1.0f - share) * start.angle + share * body.angle;
    start.time = time;
}

// The time of a pair's next impact, or 1. The ground doesn't move, but Box2D keeps a time for it,
// and brings whichever of the two is behind up to the other. That changes later roundings.
float Impacts::foresee(const Pair& pair) {
    const Start& start = starts[pair.body];
    const float time_of_ground = ground_time(pair);
    if (time_of_ground < start.time) set_ground_time(pair, start.time);
    if (start.time < time_of_ground) move_start(pair.body, time_of_ground);
    if (stays_clear(pair)) return 1;

    const BatchBody& body = world->bodies[pair.body];
    const std::optional<float> share =
        find_impact(ground_of(*world, pair), world->outlines[pair.fixture],
                    body.local_center, {start.center, body.center, start.angle, body.angle});
    return share ? lesser(start.time + (1.0f - start.time) * *share, 1.0f) : 1;
}

// Takes a body back to the time of an impact and out of the ground. False if it misses after all.
bool Impacts::collide(Pair& first, float time) {
    const int index = first.body;
    BatchBody& body = world->bodies[index];
    Start& start = starts[index];
    const Start old_start = start;
    const PlacedBody<float> old_end = placed_body(body);
    move_start(index, time);
    place_body(body, start.center, start.angle);
    update_pair(*world, first);
    if (!first.touching) {
        first.passed_by = true;
        start = old_start;
        place_body(body, old_end.center, old_end.angle);
        return false;
    }

    const Pair* touching[MAX_IMPACT_CONTACTS] = {&first};
    int count = 1;
    for (size_t i = world->pairs.size(); i-- > 0 && count < MAX_IMPACT_CONTACTS;) {
        Pair& pair = world->pairs[i];
        if (pair.body != index || pair.sensor || &pair == &first) continue;
        update_pair(*world, pair);
        if (pair.touching) touching[count++] = &pair;
    }
    for (int i = 0; i < count; ++i) set_ground_time(*touching[i], time);

    PlacedBody<float> placed = placed_body(body);
    push_out(placed, touching, count);
    place_body(body, placed.center, placed.angle);
    start = {placed.center, placed.angle, body.pose, time};
    prepare_rebound(touching, count);
    return true;
}

// The iterations will take from the body what speed it has into the ground, from no impulses.
void Impacts::prepare_rebound(const Pair* const* touching, int count) {
    rebounding = touching[0]->body;
    const BatchBody& body = world->bodies[rebounding];
    for (int i = 0; i < count; ++i) {
        contacts[i] = moving_contact(*touching[i], body);
        slots[i] = {0, contacts[i].point_count == 2};
    }
    rebound.pattern = {0, count, {}, slots};
    rebound.contacts_on[0] = uint16_t(count);
    rebound.moving_contacts = contacts;
    rebound.moving_bodies[0] = moving_body(body);
}

void Impacts::finish_rebound() {
    BatchBody& body = world->bodies[rebounding];
    PlacedBody<float> placed = placed_body(body);
    const float time_left = (1.0f - starts[rebounding].time) * world->time_step;
    advance_body(rebound.moving_bodies[0], placed, time_left);
    finish_body(body, rebound.moving_bodies[0], placed);

    follow(rebounding);
    for (size_t i = 0; i < forecasts.size(); ++i) {
        if (world->pairs[i].body == rebounding) forecasts[i].known = false;
    }
    find_new_pairs(*world);
}

void Impacts::resolve() {
    for (int i = 0; i < world->body_count; ++i) follow(i);
    find_new_pairs(*world);
    forecasts.clear();
    clocks.clear();
    take_in_turn();
}

void Impacts::resume() {
    paused = false;
    finish_rebound();
    take_in_turn();
}

void Impacts::take_in_turn() {
    for (;;) {  // ends, since each round uses up one of a pair's impacts
        forecasts.resize(world->pairs.size());
        size_t earliest = 0;
        float time = 1;
        for (size_t i = forecasts.size(); i-- > 0;) {
            const Pair& pair = world->pairs[i];
            Forecast& forecast = forecasts[i];
            if (pair.sensor || pair.passed_by || forecast.impacts >= MAX_IMPACTS) continue;
            if (!forecast.known) {
                if (!world->bodies[pair.body].awake) continue;
                forecast.time = foresee(pair);
                forecast.known = true;
            }
            if (forecast.time < time) earliest = i, time = forecast.time;
        }
        if (time > 1.0f - 10.0f * EPSILON) return;
        forecasts[earliest].known = false;
        ++forecasts[earliest].impacts;
        if (!collide(world->pairs[earliest], time)) continue;
        const int count = rebound.pattern.contact_count;
        paused = 1 < count && count <= MAX_PACKED_CONTACTS;
        if (paused) return;
        Island* const alone = &rebound;
        SINGLE.solve_velocities(&alone, 1);
        finish_rebound();
    }
}

}  // namespace batch
