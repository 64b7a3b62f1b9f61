// The velocity iterations of one island alone, cut short where that changes nothing.
#pragma once

#include "constraints.h"

namespace batch {

// Gives what VELOCITY_ITERATIONS iterations give. There is one more body than there are joints.
void solve_velocities_alone(const Pattern&, MovingBody<float>*, MovingJoint<float>*,
                            MovingContact<float>*);

}  // namespace batch
