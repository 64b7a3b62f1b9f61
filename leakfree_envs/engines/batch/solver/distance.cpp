// An altered version of code from Box2D 2.3.0, by Erin Catto: see LICENSE-Box2D.
//
// The distance algorithm of Gilbert, Johnson and Keerthi, with Box2D's tests for when to stop.
#include "distance.h"

namespace batch {
namespace {

constexpr int MAX_REFINEMENTS = 20;

using Vertex = Simplex::Vertex;

void keep_one(Simplex& simplex, int index) {
    simplex.vertices[0] = simplex.vertices[index];
    simplex.count = 1;
}

// The unscaled weights that its two ends have in a line's nearest point to the origin.
Vec line_weights(Vec a, Vec b) { return {dot(b, b - a), -dot(a, b - a)}; }

void weigh(Vertex& a, Vertex& b, Vec weights) {
    const float scale = 1.0f / (weights.x + weights.y);
    a.weight = weights.x * scale;
    b.weight = weights.y * scale;
}

void reduce_line(Simplex& simplex) {
    Vertex* v = simplex.vertices;
    const Vec weights = line_weights(v[0].apart, v[1].apart);
    if (weights.y <= 0) return keep_one(simplex, 0);
    if (weights.x <= 0) return keep_one(simplex, 1);
    weigh(v[0], v[1], weights);
}

// Leaves all three vertices if the origin is among them.
void reduce_triangle(Simplex& simplex) {
    Vertex* v = simplex.vertices;
    const Vec a = v[0].apart, b = v[1].apart, c = v[2].apart;
    const Vec ab = line_weights(a, b), ac = line_weights(a, c), bc = line_weights(b, c);
    const float winding = cross(b - a, c - a);
    const auto nearest_on = [winding](Vec weights, Vec from, Vec to) {
        return weights.x > 0 && weights.y > 0 && winding * cross(from, to) <= 0;
    };

    if (ab.y <= 0 && ac.y <= 0) return keep_one(simplex, 0);
    if (nearest_on(ab, a, b)) {
        weigh(v[0], v[1], ab);
    } else if (nearest_on(ac, c, a)) {
        weigh(v[0], v[2], ac);
        v[1] = v[2];
    } else if (ab.x <= 0 && bc.y <= 0) {
        return keep_one(simplex, 1);
    } else if (ac.x <= 0 && bc.x <= 0) {
        return keep_one(simplex, 2);
    } else if (nearest_on(bc, b, c)) {
        weigh(v[1], v[2], bc);
        v[0] = v[2];
    } else {
        return;
    }
    simplex.count = 2;
}

Vec towards_origin(const Simplex& simplex) {
    const Vec first = simplex.vertices[0].apart;
    if (simplex.count == 1) return -first;
    const Vec line = simplex.vertices[1].apart - first;
    return cross(line, -first) > 0 ? left_of(line) : right_of(line);
}

float span(const Simplex& line) { return length(line.vertices[0].apart - line.vertices[1].apart); }

}  // namespace

float find_distance(const Shape& ground, const Shape& fixture, const Pose& pose, Simplex& simplex) {
    Vertex* v = simplex.vertices;
    const auto vertex = [&](int ground_corner, int body_corner) {
        const Vec on_ground = ground.corners[ground_corner];
        const Vec on_body = to_world(pose, fixture.corners[body_corner]);
        return Vertex{ground_corner, body_corner, on_ground, on_body, on_body - on_ground, 0};
    };
    const auto name = [](const Vertex& of) {  // never 0
        return uint32_t(1 + of.ground_corner * BATCH_MAX_CORNERS + of.body_corner);
    };

    const float old_span = simplex.count == 2 ? span(simplex) : 0;
    for (int i = 0; i < simplex.count; ++i) v[i] = vertex(v[i].ground_corner, v[i].body_corner);
    if (simplex.count == 2) {
        const float now = span(simplex);
        if (now < 0.5f * old_span || 2.0f * old_span < now || now < EPSILON) simplex.count = 0;
    }
    if (simplex.count == 0) v[simplex.count++] = vertex(0, 0);

    for (int round = 0; round < MAX_REFINEMENTS; ++round) {
        uint32_t tried[3] = {};
        for (int i = 0; i < simplex.count; ++i) tried[i] = name(v[i]);
        if (simplex.count == 2) {
            reduce_line(simplex);
        } else if (simplex.count == 3) {
            reduce_triangle(simplex);
        }
        if (simplex.count == 3) break;

        const Vec direction = towards_origin(simplex);
        if (dot(direction, direction) < EPSILON * EPSILON) break;
        const Vertex next =
            vertex(furthest(ground.corners, ground.count, -direction),
                   furthest(fixture.corners, fixture.count, unrotate(pose, direction)));
        if ((tried[0] == name(next)) | (tried[1] == name(next)) | (tried[2] == name(next))) break;
        v[simplex.count++] = next;
    }

    if (simplex.count == 3) return 0;
    if (simplex.count == 1) return length(v[0].apart);
    return length((v[0].weight * v[0].on_ground + v[1].weight * v[1].on_ground) -
                  (v[0].weight * v[0].on_body + v[1].weight * v[1].on_body));
}

}  // namespace batch
