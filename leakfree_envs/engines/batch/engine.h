/* The batch engine as tasks see it: a world to read, and a table of functions that change it.
 *
 * A world is one figure (a few polygon bodies, joined into a tree by motorised hinges) on fixed
 * ground (edges and polygons, solid or sensors). The figure touches the ground and never itself,
 * and nothing bounces. Every function gives what Box2D 2.3.0, by Erin Catto, gives, to the bit.
 *
 * This header is plain C, so any kernel can use it. Nothing here needs the GIL or throws. A world
 * or a scratch belongs to one thread at a time. Indices must be in range, and numbers finite.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    BATCH_MAX_BODIES = 6,
    BATCH_MAX_FIXTURES = 10,
    BATCH_MAX_CORNERS = 8,        /* of a fixture */
    BATCH_MAX_GROUND_CORNERS = 16,
    BATCH_MAX_GROUND = 4096,
    BATCH_MAX_PAIRS = 2048        /* of a fixture and a piece of ground that are near each other */
};

#ifdef __cplusplus
template <class T> struct BatchPair { T x, y; };  // the solver also has pairs of lanes
typedef BatchPair<float> BatchVec;
#else
typedef struct { float x, y; } BatchVec;
#endif

typedef struct { BatchVec position; float sin, cos; } BatchPose;

typedef struct {
    BatchPose pose;                        /* its position may be written, as in Box2D's body */
    BatchVec velocity;                     /* may be written, which wakes nothing */
    float spin;
    float angle;
    BatchVec center;                       /* of mass, in the world */
    BatchVec local_center;
    float mass, central_inertia;           /* Box2D's `inertia` adds mass * |local_center|^2 */
    float inverse_mass, inverse_inertia;
    float linear_damping, angular_damping; /* may be written */
    BatchVec force;
    float torque;
    float rest_time;
    int32_t awake;
} BatchBody;

typedef struct {
    int32_t body;
    float density, friction; /* may be written. As in Box2D, density waits for reset_mass, */
} BatchFixture;              /* and pairs that are already near keep their old friction */

/* The hinge's angle is b.angle - a.angle - reference_angle, in single precision. Its limits must
 * be at least 4 degrees apart. */
typedef struct {
    int32_t body_a, body_b;
    BatchVec anchor_a, anchor_b;
    float reference_angle; /* add_joint sets it, as pybox2d does: b.angle - a.angle */
    float lower_angle, upper_angle;
    float motor_speed, max_motor_torque;
} BatchJoint;

typedef struct {
    int32_t body, fixture;
    int32_t ground; /* counts edges and ground polygons together, in the order they were added */
    int32_t began;  /* 0: ended */
} BatchEvent;

/* A world with a fault stands still until it is cleared or loaded. Its task should raise. */
typedef enum {
    BATCH_SOUND = 0,
    BATCH_BAD_LAYOUT = 1, /* past a limit above, a flat polygon, or bodies that form no tree */
    BATCH_NO_MEMORY = 2,
    BATCH_DIVERGED = 3,   /* a position or a velocity is no longer finite */
    BATCH_CROWDED = 4     /* more than BATCH_MAX_PAIRS */
} BatchFault;

/* Read freely. Write only where it says so, and then call `written`. Only create_world makes one,
 * and it never moves. */
typedef struct {
    BatchVec gravity; /* may be written */
    float time_step;
    int32_t fault;
    int32_t body_count, fixture_count, joint_count, ground_count;
    int32_t event_count;
    const BatchEvent* events; /* of the last step, in the order of Box2D's callbacks */
    BatchBody bodies[BATCH_MAX_BODIES];
    BatchJoint joints[BATCH_MAX_BODIES - 1];
    BatchFixture fixtures[BATCH_MAX_FIXTURES];
} BatchWorld;

typedef struct BatchScratch BatchScratch; /* one for each thread that steps */

typedef struct {
    /* These two give NULL when memory has run out. */
    BatchWorld* (*create_world)(void);
    BatchScratch* (*create_scratch)(void);
    void (*destroy_world)(BatchWorld*);
    void (*destroy_scratch)(BatchScratch*);

    /* Building: clear, then the ground, then the figure, in the order that Box2D would be given
     * them, since that orders the contacts. A cleared world equals a new one and keeps its
     * storage. A mistake sets `fault`, so check once, at the end. */
    void (*clear)(BatchWorld*, BatchVec gravity, float time_step);
    /* Starts a static body at the origin, for the shapes that follow. Which shapes share one
     * matters, because time of impact keeps a clock for each. */
    void (*add_ground_body)(BatchWorld*);
    void (*add_edge)(BatchWorld*, BatchVec from, BatchVec to, float friction);
    void (*add_ground_polygon)(BatchWorld*, const BatchVec* corners, int count, float friction,
                               int sensor);
    void (*add_body)(BatchWorld*, BatchVec position, float angle);
    /* These two add a fixture to the newest body. A box is Box2D's `box=`, not its `vertices=`. */
    void (*add_polygon)(BatchWorld*, const BatchVec* corners, int count, float density,
                        float friction);
    void (*add_box)(BatchWorld*, BatchVec half_size, float density, float friction);
    void (*add_joint)(BatchWorld*, const BatchJoint*);

    /* Pushes. With `wake` 0, a sleeping body ignores them. */
    void (*apply_force)(BatchWorld*, int body, BatchVec force, BatchVec point, int wake);
    void (*apply_force_to_center)(BatchWorld*, int body, BatchVec force, int wake);
    void (*apply_torque)(BatchWorld*, int body, float torque, int wake);
    void (*apply_linear_impulse)(BatchWorld*, int body, BatchVec impulse, BatchVec point, int wake);
    void (*apply_angular_impulse)(BatchWorld*, int body, float impulse, int wake);
    /* Wakes both bodies. To change one setting, pass the other as the joint has it. */
    void (*set_motor)(BatchWorld*, int joint, float speed, float max_torque);

    void (*set_transform)(BatchWorld*, int body, BatchVec position, float angle);
    void (*set_velocity)(BatchWorld*, int body, BatchVec velocity);
    void (*set_spin)(BatchWorld*, int body, float spin);
    void (*set_awake)(BatchWorld*, int body, int awake);
    /* Gives 0, and changes nothing, if the densities leave no positive, finite inertia. */
    int (*reset_mass)(BatchWorld*, int body);
    float (*ground_friction)(BatchWorld*, int ground);
    void (*set_ground_friction)(BatchWorld*, int ground, float friction);

    /* Box2D's Step(time_step, 180, 60) on each of `count` different worlds. A world's result
     * doesn't depend on the others. The more in one call, the cheaper each is. */
    void (*step)(BatchWorld* const* worlds, size_t count, BatchScratch*);

    /* The whole state but the last step's events, as bytes that don't depend on the CPU. `save`
     * gives their number, and writes them if they fit in `capacity`. */
    size_t (*save)(const BatchWorld*, uint8_t* bytes, size_t capacity);
    /* Gives NULL, or why the bytes are refused, and then the world is empty. Any bytes are safe.
     * To keep a world on failure, try them on a spare one first, and check its counts there. */
    const char* (*load)(BatchWorld*, const uint8_t* bytes, size_t size);

    /* For an engine whose real state is elsewhere, as Box2D's is behind this table. */
    void (*written)(BatchWorld*);
    /* A body's mass as x, and its inertia about its origin as y. */
    BatchVec (*weigh)(BatchWorld*, int body);
    /* A bit for each body that touches the ground, sensors included. */
    unsigned (*touching)(const BatchWorld*);
} BatchEngine;
