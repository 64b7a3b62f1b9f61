// A task's reset and step as pure functions, over rows of states.
#pragma once

#include "leakfree_envs/jax/cache.hpp"
#include "leakfree_envs/jax/physics.hpp"
#include "leakfree_envs/jax/state.hpp"

namespace leakfree::jax {

struct Numbers {  // singles, or with JAX's 64-bit mode perhaps doubles
    void* data;
    bool are_doubles;

    double operator[](size_t i) const {
        return are_doubles ? static_cast<double*>(data)[i] : static_cast<float*>(data)[i];
    }
    void set(size_t i, double value) const {
        if (are_doubles) static_cast<double*>(data)[i] = value;
        else static_cast<float*>(data)[i] = float(value);
    }
};

struct Rows {  // of both functions
    size_t count;
    Numbers physics;
    const double* made_physics;  // one row for all
    uint8_t* states;
    uint8_t* observations;
};

struct StepRows {
    const int32_t* time_limits;
    const int32_t* choices;  // or else
    Numbers actions;
    uint8_t* final_observations;  // only those of the envs that end are written
    Numbers rewards;
    bool *terminated, *truncated, *flags;
};

// One task with one set of arguments.
class Kind {
public:
    Kind(uint64_t id, const Task& task, const BatchEngine* engine, Precision of_singles)
        : id(id),
          task(task.copy()),
          physics(*this->task),
          state_bytes(State::room_for(task, physics.count())),
          of_singles(of_singles),
          cache(engine) {}

    const uint64_t id;
    const std::unique_ptr<Task> task;
    const Physics physics;
    const size_t state_bytes;
    const Precision of_singles;  // as actions, with this NumPy
    Cache cache;
};

class Call {
public:
    // A key is the high and the low half of a seed.
    static void reset(Kind& kind, const Rows& rows, const uint32_t* keys) {
        Call call(kind, rows, std::vector<uint64_t>(rows.count));
        call.in_spans([&](size_t first, size_t last) { call.reset(first, last, keys); });
    }

    // Changes the states in place. An env that ends is reset in the same step.
    static void step(Kind& kind, const Rows& rows, const StepRows& more) {
        std::vector<uint64_t> origins(rows.count);
        for (size_t i = 0; i < rows.count; ++i) origins[i] = state(kind, rows, i).header().origin;
        Call call(kind, rows, origins);
        call.in_spans([&](size_t first, size_t last) { call.step(first, last, more); });
    }

private:
    Call(Kind& kind, const Rows& rows, const std::vector<uint64_t>& origins)
        : kind_(kind),
          rows_(rows),
          loan_(kind.cache, origins),
          space_(kind.task->action_space()),
          observation_bytes_(kind.task->observation_bytes()),
          physics_(kind.physics.count()) {}

    static State state(const Kind& kind, const Rows& rows, size_t i) {
        return {rows.states + i * kind.state_bytes, kind.state_bytes, kind.physics.count()};
    }
    State state(size_t i) const { return state(kind_, rows_, i); }

    template <class Work> void in_spans(Work work) {
        const size_t count = rows_.count, spans = (count + SPAN - 1) / SPAN;
        try {
            for (size_t span = 0; span < spans; ++span)
                work(count * span / spans, count * (span + 1) / spans);
        } catch (const std::exception& error) {
            for (CachedEnv* cached : loan_.envs) cached->origin = cached->state = 0;
            if (count == 1) throw std::runtime_error(std::string("the env: ") + error.what());
            throw std::runtime_error("env " + std::to_string(row_) + ": " + error.what());
        }
    }

    // Calls visit(row, its env), and notes the row for an error's message.
    template <class Visit> void each(size_t first, size_t last, Visit visit) {
        for (row_ = first; row_ < last; ++row_) visit(row_, *loan_.envs[row_]);
    }

    void reset(size_t first, size_t last, const uint32_t* keys) {
        each(first, last, [&](size_t i, CachedEnv& cached) {
            cached.env.task = kind_.task->copy();  // so that nothing is left of another episode
            cached.physics = 0;
            cached.stream = Pcg64(uint64_t(keys[2 * i]) << 32 | keys[2 * i + 1]);
            state(i).clear();
            begin(i, cached);
        });
        advance_listed();
        each(first, last, [&](size_t i, CachedEnv& cached) { finish(i, cached); });
    }

    void step(size_t first, size_t last, const StepRows& more) {
        each(first, last, [&](size_t i, CachedEnv& cached) {
            const Header header = state(i).header();
            state(i).check(header, kind_.id);
            if (cached.state != header.checksum) restore(state(i), header, cached);
            give_physics(i, cached);
            take_action(i, more, cached.env.action);
            cached.env.time_limit = more.time_limits[i];
            if (cached.env.time_limit < 1)
                refuse("max_steps_in_episode must be at least 1, not %d", cached.env.time_limit);
            list_[listed_++] = &cached.env;
        });
        advance_listed();
        each(first, last, [&](size_t i, CachedEnv& cached) {
            const Outcome& outcome = cached.env.outcome;
            more.rewards.set(i, outcome.reward);
            more.terminated[i] = outcome.terminated, more.truncated[i] = outcome.truncated;
            more.flags[i] = outcome.info == 1;
            if (!outcome.terminated && !outcome.truncated) return finish(i, cached);
            observe(i, cached.env, more.final_observations);
            begin(i, cached);
        });
        if (listed_ == 0) return;
        advance_listed();
        each(first, last, [&](size_t i, CachedEnv& cached) {
            if (more.terminated[i] || more.truncated[i]) finish(i, cached);
        });
    }

    void advance_listed() { advance(list_, std::exchange(listed_, 0), loan_.scratch()); }

    void begin(size_t i, CachedEnv& cached) {
        give_physics(i, cached);
        cached.origin = state(i).write_origin(cached.stream, physics_.data());
        cached.env.begin(false);
        list_[listed_++] = &cached.env;
    }

    void finish(size_t i, CachedEnv& cached) {
        observe(i, cached.env, rows_.observations);
        cached.state = state(i).write_progress(cached.env, cached.stream, kind_.id);
    }

    void observe(size_t i, Env& env, uint8_t* observations) const {
        require_running(env);
        env.task->observe(env.world, observations + i * observation_bytes_);
    }

    void restore(const State& state, const Header& header, CachedEnv& cached) const {
        Env& env = cached.env;
        if (!cached.origin || cached.origin != header.origin) {
            std::vector<double> first_physics(physics_.size());
            state.read_first_physics(first_physics.data());
            kind_.physics.check(first_physics.data());
            if (!env.task) env.task = kind_.task->copy();
            kind_.physics.give(first_physics.data(), *env.task);
            cached.origin = header.origin, cached.physics = 0, cached.stream = header.first_stream;
            env.begin(false);
            require_running(env);
        }
        state.read_progress(header, env);
        cached.stream = header.stream;
    }

    void give_physics(size_t i, CachedEnv& cached) {
        read_physics(i);
        if (cached.physics == physics_sum_) return;
        cached.physics = physics_sum_;
        kind_.physics.give(physics_.data(), *cached.env.task);
        cached.env.world.set_gravity(cached.env.task->world_gravity);
    }

    // Unless `params` is mapped over, each row is the same as the last.
    void read_physics(size_t i) {
        const size_t count = physics_.size();
        const size_t bytes = count * (rows_.physics.are_doubles ? sizeof(double) : sizeof(float));
        const char* row = static_cast<const char*>(rows_.physics.data) + i * bytes;
        if (physics_row_ && std::memcmp(row, physics_row_, bytes) == 0) return;
        for (size_t k = 0; k < count; ++k) {
            const double given = rows_.physics[i * count + k];
            physics_[k] = rows_.physics.are_doubles
                              ? given
                              : Physics::widened(float(given), rows_.made_physics[k]);
        }
        kind_.physics.check(physics_.data());
        physics_row_ = row;
        physics_sum_ = checksum(physics_.data(), count * sizeof(double), 0);
    }

    void take_action(size_t i, const StepRows& more, Action& action) const {
        action.given = true;
        if (space_.size == 0) {
            action.choice = more.choices[i];
            if (action.choice < 0 || action.choice >= space_.choices)
                refuse("its action must be from 0 to %d, not %d", space_.choices - 1,
                       action.choice);
        }
        for (int k = 0; k < space_.size; ++k) {
            const double value = more.actions[i * space_.size + k];
            if (!std::isfinite(value)) refuse("its action must be finite, but holds %g", value);
            action.values[k] = value, action.magnitudes[k] = std::abs(value);
            action.precisions[k] = more.actions.are_doubles ? Precision::float64 : kind_.of_singles;
        }
    }

    static void require_running(const Env& env) {
        if (env.running) return;
        if (env.world.state->fault == BATCH_NO_MEMORY) throw std::bad_alloc();
        refuse("its world can't go on: its physics or its action is too extreme");
    }

    Kind& kind_;
    const Rows& rows_;
    Cache::Loan loan_;
    const ActionSpace space_;
    const size_t observation_bytes_;
    size_t row_ = 0;

    std::vector<double> physics_;  // of the row that was read last
    const char* physics_row_ = nullptr;
    uint64_t physics_sum_ = 0;

    Env* list_[SPAN];  // to be advanced
    size_t listed_ = 0;
};

}  // namespace leakfree::jax
