/* The batch engine as its users see it: definitions that describe a scene, a world to read, and a
 * table of functions. Every function gives what Box2D 2.3.0, by Erin Catto, gives, to the bit.
 *
 * A world has moving bodies, and bodies of ground, which stand still. Each kind is numbered from 0,
 * and so are its fixtures. Where either kind may be meant, ground `i` is written `~i`.
 *
 * This header is plain C, so any kernel can use it. Nothing here needs the GIL or throws. A world
 * or a scratch belongs to one thread at a time. Indices must be in range, and numbers finite.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    BATCH_MAX_BODIES = 256,
    BATCH_MAX_FIXTURES = 512, /* of moving bodies */
    BATCH_MAX_JOINTS = 512,
    BATCH_MAX_CORNERS = 16,
    BATCH_MAX_GROUND = 4096, /* bodies, and fixtures */
    BATCH_MAX_PAIRS = 8192,  /* of fixtures that are near each other */
    BATCH_MAX_ITERATIONS = 1000
};

#ifdef __cplusplus
template <class T> struct BatchPair { T x, y; };  // the solver also has pairs of lanes
typedef BatchPair<float> BatchVec;
#else
typedef struct { float x, y; } BatchVec;
#endif

typedef struct { BatchVec position; float sin, cos; } BatchPose;

/* ---- A scene. worlds/tables.py has the same layouts. ---- */

typedef struct {
    BatchVec gravity;
    float time_step;
    int32_t velocity_iterations, position_iterations;
} BatchSettings;

typedef struct {
    int32_t is_ground; /* which then has only a position and an angle */
    BatchVec position;
    float angle;
    BatchVec velocity;
    float spin, linear_damping, angular_damping, gravity_scale;
    int32_t fixed_rotation, may_sleep, awake;
} BatchBodyDef;

typedef struct {
    int32_t body;
    float density, friction; /* may be written. As in Box2D, density waits for reset_mass, */
    float restitution;       /* and pairs that are already near keep their old friction */
    uint16_t category, mask;
    int16_t group;
    uint16_t sensor;
} BatchFixture;

/* A box is Box2D's `box=`, not its `vertices=`. Only the ground has edges. */
typedef enum { BATCH_CIRCLE, BATCH_EDGE, BATCH_POLYGON, BATCH_BOX } BatchShapeKind;

typedef struct {
    BatchFixture fixture;
    int32_t kind;
    int32_t first_point, point_count; /* of an edge or a polygon */
    BatchVec size;                    /* half of a box's. A circle's radius is x */
    BatchVec center;                  /* of either */
    float angle;                      /* of a box */
} BatchFixtureDef;

typedef enum { BATCH_HINGE, BATCH_SLIDER, BATCH_ROD, BATCH_WELD } BatchJointKind;

typedef struct {
    int32_t kind, body_a, body_b, collide;
    /* Whether these are given in the world's frame, and not in the bodies'. */
    int32_t anchors_in_world, axis_in_world;
    int32_t has_rest; /* if not, the joint is at rest as its bodies stand */
    BatchVec anchor_a, anchor_b, axis;
    float rest;         /* a rod's length, and for the others b.angle - a.angle */
    float lower, upper; /* -FLT_MAX and FLT_MAX for none */
    float motor_speed, motor_strength, frequency, damping_ratio;
} BatchJointDef;

/* ---- A world. Lanes are filled from the leading numbers of a body and a joint, by fours. ---- */

typedef struct {
    BatchPose pose;    /* its position may be written, as in Box2D's body */
    BatchVec velocity; /* may be written, which wakes nothing */
    float spin, angle;
    BatchVec center, local_center; /* of mass */
    float inverse_mass, inverse_inertia;
    float linear_damping, angular_damping; /* may be written */
    BatchVec force;
    float torque, gravity_scale;

    float mass, central_inertia; /* Box2D's `inertia` adds mass * |local_center|^2 */
    float rest_time;
    BatchVec start; /* where its center was at `start_time`, a share of the step */
    float start_angle, start_sin, start_cos, start_time;
    int32_t awake;
    int16_t newest_joint;
    uint8_t may_sleep, fixed_rotation, removed;
    uint8_t solved; /* in this step */
} BatchBody;

typedef struct {
    BatchVec anchor_a, anchor_b;
    float rest, lower, upper, motor_speed;
    float motor_strength;
    BatchVec axis;
    float frequency;
    float impulse[3], motor_impulse; /* of the last step, from which the next one starts */
    float limit;                     /* -1 at the lower, 1 at the upper, 2 if locked, or 0 */
    float rod_mass, damping_ratio, unused;

    int16_t body_a, body_b;
    int16_t older_on_a, older_on_b; /* the next in each body's list of joints, or -1 */
    int16_t mount;                  /* which stands in for the ground, if that is an end */
    uint8_t kind, collide, removed;
} BatchJoint;

typedef struct {
    int32_t body, fixture;
    int32_t ground; /* the fixture that it met; or -1, and then that is a moving one, */
    int32_t other;  /* this */
    int32_t began;  /* 0: ended */
} BatchEvent;

typedef struct {
    int32_t fixture, other; /* the other may be the ground's */
    int32_t point_count;    /* 0 for a sensor */
    BatchVec normal;        /* from the other */
    BatchVec points[2];
    float normal_impulses[2], tangent_impulses[2];
} BatchContact;

typedef struct {
    float fraction; /* 1 for a miss */
    BatchVec normal;
    int32_t fixture; /* of either kind, or BATCH_MAX_FIXTURES for a miss */
} BatchHit;

/* A world with a fault stands still until it is cleared or loaded. Its task should raise. */
typedef enum {
    BATCH_SOUND = 0,
    BATCH_BAD_LAYOUT = 1, /* past a limit above, a flat polygon, or a body with no usable mass */
    BATCH_NO_MEMORY = 2,
    BATCH_DIVERGED = 3,   /* a position or a velocity is no longer finite */
    BATCH_CROWDED = 4     /* more than BATCH_MAX_PAIRS */
} BatchFault;

/* Read freely. Write only where it says so, and then call `written`. Only create_world makes one,
 * and it never moves. Its arrays do, while it is being built. */
typedef struct {
    BatchVec gravity; /* may be written */
    float time_step;
    int32_t velocity_iterations, position_iterations;
    int32_t fault;
    int32_t body_count, fixture_count, joint_count, ground_body_count, ground_count;
    int32_t event_count;
    const BatchEvent* events; /* since the last step began, in the order of Box2D's callbacks */
    BatchBody* bodies;
    BatchJoint* joints;
    BatchFixture* fixtures;
} BatchWorld;

typedef struct BatchScratch BatchScratch; /* one for each thread that steps */

typedef struct {
    /* These two give NULL when memory has run out. */
    BatchWorld* (*create_world)(void);
    BatchScratch* (*create_scratch)(void);
    void (*destroy_world)(BatchWorld*);
    void (*destroy_scratch)(BatchScratch*);

    /* Building: clear, and then add things in the order that Box2D would be given them, since that
     * orders the contacts. Nothing can be added after a step or a set_transform. A cleared world
     * equals a new one and keeps its storage. A mistake sets `fault`, so check once, at the end. */
    void (*clear)(BatchWorld*, const BatchSettings*);
    void (*add_body)(BatchWorld*, const BatchBodyDef*);
    void (*add_fixture)(BatchWorld*, const BatchFixtureDef*, const BatchVec* points);
    void (*add_joint)(BatchWorld*, const BatchJointDef*);
    /* With its joints and contacts. It keeps its number. With `wake` 0 it was never there: that is
     * for the end of building, and is the only way for ground to go. */
    void (*remove_body)(BatchWorld*, int body, int wake);

    /* Pushes. With `wake` 0, a sleeping body ignores them. */
    void (*apply_force)(BatchWorld*, int body, BatchVec force, BatchVec point, int wake);
    void (*apply_force_to_center)(BatchWorld*, int body, BatchVec force, int wake);
    void (*apply_torque)(BatchWorld*, int body, float torque, int wake);
    void (*apply_linear_impulse)(BatchWorld*, int body, BatchVec impulse, BatchVec point, int wake);
    void (*apply_angular_impulse)(BatchWorld*, int body, float impulse, int wake);
    /* Wakes both bodies. To change one setting, pass the other as the joint has it. */
    void (*set_motor)(BatchWorld*, int joint, float speed, float strength);

    void (*set_transform)(BatchWorld*, int body, BatchVec position, float angle);
    void (*set_velocity)(BatchWorld*, int body, BatchVec velocity);
    void (*set_spin)(BatchWorld*, int body, float spin);
    void (*set_awake)(BatchWorld*, int body, int awake);
    /* Gives 0, and changes nothing, if the densities leave no positive, finite inertia. */
    int (*reset_mass)(BatchWorld*, int body);
    float (*ground_friction)(BatchWorld*, int ground);
    void (*set_ground_friction)(BatchWorld*, int ground, float friction);

    /* Box2D's Step on each of `count` different worlds. A world's result doesn't depend on the
     * others. The more in one call, the cheaper each is. */
    void (*step)(BatchWorld* const* worlds, size_t count, BatchScratch*);

    /* The whole state but the events, as bytes that don't depend on the CPU. `save` gives their
     * number, and writes them if they fit in `capacity`. */
    size_t (*save)(const BatchWorld*, uint8_t* bytes, size_t capacity);
    /* Gives NULL, or why the bytes are refused, and then the world is empty. Any bytes are safe.
     * To keep a world on failure, try them on a spare one first, and check its counts there. */
    const char* (*load)(BatchWorld*, const uint8_t* bytes, size_t size);
    /* Whether it is a tree of up to 6 hinged bodies that never touches itself, on plain ground. */
    int (*is_figure)(const BatchWorld*);
    /* The same two for a figure's motion alone: what pushes, motors and steps change. It loads only
     * into a world that was built as the saved one was. A refusal leaves that world empty. */
    size_t (*save_motion)(const BatchWorld*, uint8_t* bytes, size_t capacity);
    const char* (*load_motion)(BatchWorld*, const uint8_t* bytes, size_t size);

    /* A joint's angle, travel or length as x, and how fast that grows as y. */
    BatchVec (*measure_joint)(const BatchWorld*, int joint);
    /* The pairs that touch, newest first. Gives their number, and writes as many as fit. */
    size_t (*contacts)(const BatchWorld*, BatchContact*, size_t capacity);
    /* The first fixture on each ray, of those whose category is in `mask`. */
    void (*cast_rays)(const BatchWorld*, const BatchVec* starts, const BatchVec* ends, size_t count,
                      unsigned mask, BatchHit*);
    /* Writes a fixture's corners in the world, and gives their number: 0 if it was removed. */
    int (*outline)(const BatchWorld*, int fixture, BatchVec* corners, float* radius);

    /* For an engine whose real state is elsewhere, as Box2D's is behind this table. */
    void (*written)(BatchWorld*);
    /* A body's mass as x, and its inertia about its origin as y. */
    BatchVec (*weigh)(BatchWorld*, int body);
    /* A bit for each of the first 32 bodies that touches the ground, sensors included. */
    unsigned (*touching)(const BatchWorld*);
} BatchEngine;
