// The end of a step: finds bodies that have passed into the ground on their way, and takes each
// back to the moment of impact. The rest of its step is solved from there, without its joints.
#pragma once

#include "distance.h"
#include "islands.h"

namespace batch {

// Its contents last for one world's step. It is kept so that its vectors needn't be made again.
//
// The work pauses at each impact, so that the caller can solve it in a pack with other worlds'.
class Impacts {
  public:
    // Each of these two adds the next impact's island, or gives false if there is none.
    bool begin(World&, Islands& rebounds);
    bool resume(Islands& rebounds);
    // Between the two stages of the impact's island.
    void pushed_out() { start_here(world->bodies[rebounding]); }

    World* world;

  private:
    // A fixture's corners at both ends of its body's move, and how far they can stray between.
    struct Trail {
        Two<Quad> corners[2 * MOST_FOURS];
        int count;  // of those. With 0, the trail is unknown
        float stray;
        Box reach;
    };

    void follow(int fixture);
    bool stays_clear(const Pair&) const;
    float foresee(const Pair&);
    bool meets_at(Pair&, float time);
    bool collide(Pair&, float time, Islands& rebounds);
    bool find_next(Islands& rebounds);

    int rebounding;             // which body
    std::vector<Trail> trails;  // one for each fixture
    std::vector<float> clocks;  // one for each body of ground, from the first impact on
};

}  // namespace batch
