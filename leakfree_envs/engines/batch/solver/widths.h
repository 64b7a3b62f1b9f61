// The ways to solve islands: one at a time, or a pack of them in SIMD lanes.
//
// Each width is compiled for its own CPU, so this header holds only plain data.
#pragma once

#include "../engine.h"

namespace batch {

constexpr int MOST_LANES = 32;

// What the solver needs of a pair that touches. T is a float, or lanes of many pairs'.
template <class T> struct Touch {
    BatchPair<T> normal, face_point;  // in the frame of the shape that owns the face
    BatchPair<T> points[2];           // in the other's
    T normal_impulses[2], tangent_impulses[2];
    T point_count;
    T face_on_b;  // or on A
    T round;      // there is no face: `face_point` is A's center or corner
    T ground_is_b;
    T friction, restitution, radius_a, radius_b;
};

enum Kind : uint32_t {
    HINGE = BATCH_HINGE,
    SLIDER = BATCH_SLIDER,
    ROD = BATCH_ROD,
    WELD = BATCH_WELD,
    GROUND_CONTACT,  // of body `b`
    BODY_CONTACT
};

// A joint or a contact, between two rows of bodies.
struct Ends {
    Kind kind;
    uint16_t a, b;
};

// One joint or contact in each lane that has it.
struct Slot {
    Ends ends;
    uint16_t depth;  // slots of one depth share no body
    uint32_t lanes;
    void* items[MOST_LANES];         // a BatchJoint or a Touch, or null
    const void* grounds[MOST_LANES];  // a BatchPose
};

template <class T> struct Timing {
    BatchPair<T> gravity;
    T duration;
    T carried;  // the share of the last step's impulses that this one starts from
};

enum class Stage {
    STEP,      // forces, velocity iterations, the move, and the first position iterations
    MEND,      // more position iterations
    PUSH_OUT,  // an impact's position iterations
    REBOUND    // an impact's velocity iterations, and the rest of the move
};

// Islands, a lane each. A width reads and writes their bodies, joints and touches in place.
struct Pack {
    Stage stage;
    int velocity_iterations, position_iterations;
    int size, body_count, joint_count, contact_count;
    void* const* bodies;      // MOST_LANES to a row
    const Slot* const* slots;  // the joints and then the contacts, in the order of solving
    const void* timings[MOST_LANES];
    void* memory;
};

// A fixture that rays may hit.
struct Target {
    const BatchPose* pose;  // null at the origin
    const float* fours;     // 4 x's and 4 y's of its corners, and then of its normals; and so on
    int count;
    float radius;
    float name;
};

// Up to a width's lanes of rays, each with the nearest hit so far.
template <class T> struct Rays {
    BatchPair<T> start, end;
    T fraction;
    BatchPair<T> normal;
    T name;
};

struct Width {
    const char* name;
    int lanes;
    const Width* narrower;  // which is quicker for what fits it
    size_t (*memory_for)(const Pack&);
    // Gives a bit for each lane that has settled.
    uint32_t (*solve)(const Pack&);
    void (*cast)(void* const* rays, const Target*, size_t count);  // a Rays<float> or null each
    void (*rotations)(const float* angles, float* sines, float* cosines);  // of `lanes` angles

    const Width& fitted_to(size_t count) const {
        return narrower && count <= size_t(narrower->lanes) ? narrower->fitted_to(count) : *this;
    }
};

extern const Width SINGLE, BASELINE, AVX2, AVX512_NARROW, AVX512;

// Whether this C library's sines are the ones that sines.h computes.
extern bool polynomial_sines;

// The widths that this CPU runs, narrowest first, and then null. The last is used unless told.
const Width* const* usable_widths();
const Width& chosen_width();
void choose_width(const Width&);

}  // namespace batch
