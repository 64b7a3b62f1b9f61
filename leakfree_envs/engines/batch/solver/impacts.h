// The end of a step: finds bodies that have passed into the ground on their way, takes each back
// to the moment of impact, and solves the rest of its step from there, without its joints.
#pragma once

#include "constraints.h"
#include "distance.h"
#include "world.h"

namespace batch {

// Its contents last for one world's step. It is kept so that its vectors needn't be made again.
//
// A body that hits several things at once needs all of its velocity iterations. The work then
// pauses, so that the caller can run those in a pack with other worlds' rebounds.
class Impacts {
  public:
    // Call these before and after the bodies are given the places that the iterations found.
    void start(World&);
    void resolve();
    // Goes on after a pause, once the velocities of `rebound` have been solved.
    void resume();

    World* world;
    bool paused;
    Island rebound;  // of one body

  private:
    // Where a body was at `time`, a share of the step. It moves steadily from there.
    struct Start {
        Vec center;
        float angle;
        Pose pose;
        float time;
    };
    // A fixture's corners at both ends of its body's move, and how far they can stray between.
    struct Trail {
        Two<Quad> corners[2 * BATCH_MAX_CORNERS / 4];
        float clearance;
        Box reach;  // overlaps the fat AABB of any ground that is within the clearance
    };
    struct Forecast {
        float time;
        bool known;
        int impacts;
    };
    struct Clock {
        int ground_body;
        float time;
    };

    void follow(int body);
    bool stays_clear(const Pair&) const;
    float ground_time(const Pair&) const;
    void set_ground_time(const Pair&, float time);
    void move_start(int body, float time);
    float foresee(const Pair&);
    bool collide(Pair&, float time);
    void prepare_rebound(const Pair* const* touching, int count);
    void finish_rebound();
    void take_in_turn();

    int rebounding;  // which body
    MovingContact<float> contacts[MAX_IMPACT_CONTACTS];
    ContactSlot slots[MAX_IMPACT_CONTACTS];
    Start starts[BATCH_MAX_BODIES];
    Trail trails[BATCH_MAX_FIXTURES];
    std::vector<Forecast> forecasts;  // one for each pair
    std::vector<Clock> clocks;        // for the ground bodies whose time is no longer 0
};

}  // namespace batch
