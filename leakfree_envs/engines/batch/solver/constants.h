// Box2D 2.3.0's tuning, by Erin Catto. Each is written so that it rounds as it does there.
#pragma once

#include <cfloat>

namespace batch {

constexpr float EPSILON = FLT_EPSILON;
constexpr float PI = 3.14159265359f;

constexpr float LINEAR_SLOP = 0.005f;  // the overlap and the joint error that are left alone
constexpr float ANGULAR_SLOP = 2.0f / 180.0f * PI;
// The largest number whose square root rounds to no more than LINEAR_SLOP.
constexpr float LINEAR_SLOP_SQUARED = 0x1.a36e30p-16f;
constexpr float SKIN = 2.0f * LINEAR_SLOP;  // the radius of an edge or a polygon

constexpr float BOX_MARGIN = 0.1f;
constexpr float BOX_LOOKAHEAD = 2.0f;  // steps

constexpr float MAX_TRANSLATION = 2.0f;  // in a step
constexpr float MAX_ROTATION = 0.5f * PI;
constexpr float MAX_LINEAR_CORRECTION = 0.2f;  // in a position iteration
constexpr float MAX_ANGULAR_CORRECTION = 8.0f / 180.0f * PI;
constexpr float CORRECTION_RATE = 0.2f;
constexpr float MAX_CONDITION_NUMBER = 1000.0f;  // of a contact that is solved at two points
constexpr float BOUNCING_SPEED = 1.0f;           // a slower contact doesn't bounce

constexpr float IMPACT_CORRECTION_RATE = 0.75f;
constexpr int IMPACT_POSITION_ITERATIONS = 20;
constexpr int MAX_IMPACTS = 9;  // of one pair in a step
constexpr int MAX_IMPACT_CONTACTS = 32;
constexpr float IMPACT_TOLERANCE = 0.25f * LINEAR_SLOP;

constexpr float TIME_TO_SLEEP = 0.5f;
constexpr float RESTING_SPEED = 0.01f;
constexpr float RESTING_SPIN = 2.0f / 180.0f * PI;

}  // namespace batch
