#include "impacts.h"

namespace batch {
namespace {

// Moves a start along its way, as its clock goes on to `time`.
void move_start(Vec& start, float& start_angle, Vec end, float end_angle, float& clock,
                float time) {
    const float share = (time - clock) / (1.0f - clock);
    start = (1.0f - share) * start + share * end;
    start_angle = (1.0f - share) * start_angle + share * end_angle;
    clock = time;
}

// The start's sine and cosine are left behind: only follow() reads them, after start_here().
void move_start(BatchBody& body, float time) {
    move_start(body.start, body.start_angle, body.center, body.angle, body.start_time, time);
}

void move_start(Placement& ground, float& clock, float time) {
    move_start(ground.start, ground.start_angle, ground.pose.position, ground.angle, clock, time);
}

void require_finite(const BatchBody& body) {
    // Any other number times 0 is NaN. A velocity has passed that on to the position.
    require(body.center.x * 0 + body.center.y * 0 + body.angle * 0 == 0, BATCH_DIVERGED);
}

}  // namespace

// Traces a fixture from its body's start to where it is, and moves its fat box along.
BATCH_INLINE void Impacts::follow(int fixture) {
    const BatchBody& body = world->bodies[world->fixtures[fixture].body];
    const Shape shape = world->moving.shape(fixture);
    const Pose start =
        pose_around(body.start, Rotation<float>{body.start_sin, body.start_cos}, body.local_center);
    Trail& trail = trails[fixture];
    const auto trace = [&](int i, int end) BATCH_INLINED {
        return trail.corners[2 * i + end] =
                   to_world(spread(end ? body.pose : start), shape.fours[i].corners);
    };
    const Two<Quad> first = trace(0, 0);
    FourBoxes bounds = {first, first};
    bounds.include(trace(0, 1));
    trail.count = 2 * shape.four_count();
    for (int i = 1; i < shape.four_count(); ++i) {
        bounds.include(trace(i, 0)), bounds.include(trace(i, 1));
    }
    const Box box = bounds.joined();
    follow_fixture(*world, fixture, box, body.pose.position - start.position);
    if (world->ground_count == 0) return;

    // A corner at distance r from the center leaves its chord by at most r * turn^2 / 8.
    const float turn = body.angle - body.start_angle;
    const float per_metre = turn * turn / 8 + ROUNDING * (std::fabs(body.angle) + 2 * PI);
    const float arm = std::fabs(body.local_center.x) + std::fabs(body.local_center.y);
    const float reach = world->moving.forms[fixture].reach;
    trail.stray = reach * per_metre + ROUNDING * (box.extent() + reach + arm);
    trail.reach = box.grown(trail.stray - BOX_MARGIN);
}

// Whether a line keeps the fixture's whole move away from the ground, so that no search is needed.
BATCH_INLINE bool Impacts::stays_clear(const Pair& pair) const {
    const Trail& trail = trails[pair.fixture];
    if (trail.count == 0) return false;
    float clearance = pair.clear_gap + trail.stray;
    const auto clears = [&](Vec on_side, Vec outward) {
        const Two<Quad> normal = spread(outward), point = spread(on_side);
        Quad heights = spread(FLT_MAX);
        for (int i = 0; i < trail.count; i += 2) {
            heights = lesser(heights, lesser(dot(normal, trail.corners[i] - point),
                                             dot(normal, trail.corners[i + 1] - point)));
        }
        return quad_bits(heights > clearance) == 15;
    };
    const bool far =
        !trail.reach.grown(pair.clear_gap - pair.ground_radius).overlaps(pair.ground_box);
    // Ground is mostly laid from left to right, and then an edge's first normal points down.
    if (pair.on_edge) {
        return far | clears(pair.edge_start, -pair.edge_normal) ||
               clears(pair.edge_start, pair.edge_normal);
    }
    if (far && !pair.placement) return true;

    const Placement& placement = world->placements[pair.placement];
    const Placed ground = {world->shape(pair.other), placement.pose};
    if (pair.placement) {
        const float arm = 2 * box_around(ground.shape, Origin{}).extent();
        const float turn = std::fabs(placement.angle - placement.start_angle) +
                           ROUNDING * (std::fabs(placement.angle) + 2 * PI);
        clearance += length(placement.pose.position - placement.start) + arm * turn;
    }
    if (ground.shape.is_circle()) {
        const Vec away = world->bodies[pair.body].center - ground.corner(0);
        return clears(ground.corner(0), normalized(away));
    }
    for (int i = 0; i < ground.shape.count; ++i) {
        if (clears(ground.corner(i), rotate(ground.pose, ground.shape.normal(i)))) return true;
    }
    return false;
}

// The time of a pair's next impact, or 1. The ground doesn't move, but Box2D keeps a time for it,
// and brings whichever of the two is behind up to the other. That changes later roundings.
float Impacts::foresee(const Pair& pair) {
    BatchBody& body = world->bodies[pair.body];
    Placement& placement = world->placements[pair.placement];
    if (!clocks.empty()) {  // until the first impact, every time is 0
        float& clock = clocks[~pair.other_body];
        if (clock < body.start_time) move_start(placement, clock, body.start_time);
        if (body.start_time < clock) move_start(body, clock);
    }
    if (stays_clear(pair)) return 1;

    Four room;
    const Sweep of_ground = {
        placement.start, placement.pose.position, placement.start_angle, placement.angle, {0, 0}};
    const std::optional<float> share =
        find_impact(world->other_shape(pair, room), pair.placement ? &of_ground : nullptr,
                    world->moving.shape(pair.fixture),
                    {body.start, body.center, body.start_angle, body.angle, body.local_center},
                    pair.manifold.touch.ground_is_b != 0);
    return share ? lesser(body.start_time + (1.0f - body.start_time) * *share, 1.0f) : 1;
}

// Takes the ground to `time` and updates the pair. Ground that isn't touched is put back.
bool Impacts::meets_at(Pair& pair, float time) {
    Placement& placement = world->placements[pair.placement];
    const Placement before = placement;
    if (pair.placement) {
        float clock = clocks[~pair.other_body];
        move_start(placement, clock, time);
        placement.angle = placement.start_angle;
        placement.pose = pose_around(placement.start, rotation(placement.angle), {0, 0});
    }
    update_pair(*world, pair);
    if (pair.touching) {
        clocks[~pair.other_body] = time;
    } else {
        placement = before;
    }
    return pair.touching;
}

// Takes a body back to the time of an impact. False if it misses after all.
bool Impacts::collide(Pair& first, float time, Islands& rebounds) {
    BatchBody& body = world->bodies[first.body];
    const BatchBody before = body;
    clocks.resize(size_t(world->ground_body_count));
    move_start(body, time);
    body.center = body.start, body.angle = body.start_angle;
    body.pose = pose_around(body.center, rotation(body.angle), body.local_center);
    if (!meets_at(first, time)) {
        first.passed_by = true;
        body = before;
        body.pose = pose_around(body.center, body.pose, body.local_center);
        return false;
    }

    Pair* touching[MAX_IMPACT_CONTACTS] = {&first};
    int count = 1;
    for (size_t i = world->pairs.size(); i-- > 0 && count < MAX_IMPACT_CONTACTS;) {
        Pair& pair = world->pairs[i];
        if (pair.body != first.body || !pair.on_ground() || pair.sensor || &pair == &first)
            continue;
        bool is_there = false;  // its ground has been taken to the time already
        for (int k = 0; k < count; ++k) is_there |= touching[k]->other_body == pair.other_body;
        if (is_there) update_pair(*world, pair);
        if (is_there ? pair.touching : meets_at(pair, time)) touching[count++] = &pair;
    }
    rebounding = first.body;
    rebounds.add_rebound(*world, touching, count, (1.0f - time) * world->time_step);
    return true;
}

bool Impacts::find_next(Islands& rebounds) {
    for (;;) {  // ends, since each round uses up one of a pair's impacts
        Pair* earliest = nullptr;
        float time = 1;
        for (size_t i = world->pairs.size(); i-- > 0;) {
            Pair& pair = world->pairs[i];
            if (pair.sensor | pair.passed_by | !pair.on_ground() | (pair.impacts >= MAX_IMPACTS)) {
                continue;
            }
            if (!pair.foreseen) {
                if (!world->bodies[pair.body].awake) continue;
                pair.impact_time = foresee(pair);
                pair.foreseen = true;
            }
            if (pair.impact_time < time) earliest = &pair, time = pair.impact_time;
        }
        if (time > 1.0f - 10.0f * EPSILON) return false;
        earliest->foreseen = false;
        ++earliest->impacts;
        if (collide(*earliest, time, rebounds)) return true;
    }
}

bool Impacts::begin(World& stepping, Islands& rebounds) {
    world = &stepping;
    clocks.clear();
    if (trails.size() < size_t(world->fixture_count)) trails.resize(size_t(world->fixture_count));
    for (BatchBody& body : world->body_list) {
        require_finite(body);
        body.force = {0, 0}, body.torque = 0;
    }
    world->stepped = true;
    for (int i = 0; i < world->fixture_count; ++i) {
        trails[i].count = 0;
        if (world->bodies[world->fixtures[i].body].solved) follow(i);
    }
    find_new_pairs(*world);
    return world->ground_count > 0 && find_next(rebounds);
}

bool Impacts::resume(Islands& rebounds) {
    require_finite(world->bodies[rebounding]);
    for (int i = 0; i < world->fixture_count; ++i) {
        if (world->fixtures[i].body == rebounding) follow(i);
    }
    for (Pair& pair : world->pairs) pair.foreseen &= pair.body != rebounding;
    find_new_pairs(*world);
    return find_next(rebounds);
}

}  // namespace batch
