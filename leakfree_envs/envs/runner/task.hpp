// A task's rules, written once for both engines, for one env and for a vector of them.
//
//     reset:  begin, and then a step with no action given
//     step:   act, the world's step, react (all three again while `react` asks), observe
//
// Nothing here may touch Python: a vector calls it from several threads, without the GIL. An
// exception is fine, and reaches the caller as Python's.
#pragma once

#include <memory>

#include "leakfree_envs/envs/runner/fields.hpp"
#include "leakfree_envs/envs/runner/level.hpp"
#include "leakfree_envs/envs/runner/random.hpp"
#include "leakfree_envs/envs/runner/world.hpp"

namespace leakfree {

// The type that Gymnasium's arithmetic would give a number. Mixing two gives the later.
enum class Precision : uint8_t { python, float16, float32, float64 };

struct Action {
    static constexpr int MAX_SIZE = 4;
    bool given = false;  // if not, the rest is zero
    int32_t choice = 0;  // of a discrete action, in range
    double values[MAX_SIZE] = {};      // of a continuous one: finite, but of any size
    double magnitudes[MAX_SIZE] = {};  // NumPy's abs(), which leaves an int8 of -128 negative
    Precision precisions[MAX_SIZE] = {};
};

struct ActionSpace {
    int size;     // how many numbers, or 0 if it is discrete
    int choices;  // if it is discrete
    bool may_be_none = false;
};

struct Outcome {
    static constexpr int MAX_TERMS = 7;
    double reward = 0;
    double terms[MAX_TERMS] = {};  // which add up to it, but for rounding
    Precision precision = Precision::python;  // the reward's type, where one env returns it
    bool terminated = false, truncated = false;
    int8_t info = -1;    // the value under `info_key`, 0 or 1, or -1 for none
    int8_t ending = -1;  // why it terminated

    void end(int cause) { terminated = true, ending = int8_t(cause); }
};

class Task {
public:
    virtual ~Task() = default;
    virtual std::unique_ptr<Task> copy() const = 0;

    // Names the task in snapshots. A change to `fields` needs a new `Fields::LATEST_FORMAT`.
    virtual const char* name() const = 0;
    virtual void fields(Fields&) = 0;
    // After a snapshot has filled the fields and the world: rebuild what follows from them, and
    // throw std::invalid_argument if they don't fit each other or this env's options.
    virtual void restored(const World&, int format) = 0;

    // Lists those fields that steps change and that later steps or observations read. With the
    // world's motion, they bring a newly begun episode to where it was. JAX's states hold them, so
    // a change needs a new format of those.
    virtual void progress(Fields&) = 0;
    // Bytes enough for those fields and the world's motion, on a generated level.
    virtual size_t progress_room() const = 0;

    virtual ActionSpace action_space() const = 0;
    virtual size_t observation_bytes() const = 0;
    virtual const char* info_key() const { return nullptr; }

    // The names of an outcome's terms and of its endings, in order, with spaces between.
    virtual const char* reward_terms() const = 0;
    virtual const char* endings() const = 0;

    // Tidy a user's level, or throw std::invalid_argument if it can't be played.
    virtual void check(Level&) const = 0;
    // Clear the world and lay out a new episode in it. Draw all that a generated level would.
    virtual void begin(World, Random, const Level&) = 0;
    virtual void act(World, const Action&, Random) = 0;
    // `react` comes soon: a chance to fetch what it will read into the CPU's cache.
    virtual void prefetch(const World&) const {}
    // Score the world's step into the outcome, which starts each env step blank. Returning true
    // repeats the action for another step of the world.
    virtual bool react(const World&, const Action&, Outcome&) = 0;
    // May be called again, or after `restored`, and then writes the same observation.
    virtual void observe(const World&, void* observation) = 0;

    Point world_gravity{0, 0};  // for `begin` to clear the world with; users can set it
};

}  // namespace leakfree
