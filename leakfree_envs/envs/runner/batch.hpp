// Steps and resets many envs of one task together. One env is a batch of one.
#pragma once

#include <algorithm>
#include <limits>

#include "leakfree_envs/engines/batch/prefetch.hpp"
#include "leakfree_envs/envs/runner/readings.hpp"
#include "leakfree_envs/envs/runner/workers.hpp"

namespace leakfree {

struct Env {
    std::unique_ptr<Task> task;
    World world;
    Random random;
    ActionSpace space;     // the task's, so that checking an action doesn't fetch the task
    Action action;
    Outcome outcome;
    int32_t steps = 0;     // not counting the one that a reset takes
    int32_t time_limit = 0;  // none
    bool ended = false;
    bool started = false;  // there has been an episode
    bool running = false;  // the world holds a sound episode
    uint64_t episode = 0;  // changes whenever the episode is replaced or given up
    std::shared_ptr<const Level> reset_level, autoreset_level;  // null for a generated one

    // What an autoreset in the same step has replaced.
    struct {
        uint64_t next_episode = 0;
        Reading reading;
        Outcome outcome;
    } replaced;

    bool was_just_replaced() const { return replaced.next_episode == episode && steps == 0; }

    void fields(Fields& fields) {
        fields.option("time_limit", time_limit);
        fields.state("steps", steps, -1);
        fields.state("ended", ended);
        fields.state("world_gravity", task->world_gravity);
        task->fields(fields);
    }

    void stop() {
        running = false;
        ++episode;
    }

    // A reset is this, and then a step with the action that it leaves.
    void begin(bool by_itself) {
        static const Level generated;
        const std::shared_ptr<const Level> asked = std::move(reset_level);
        const Level* level = (by_itself ? autoreset_level : asked).get();
        stop();
        task->begin(world, random, level ? *level : generated);
        action = {};
        steps = -1;
        ended = false, started = true;
        running = world.state->fault == BATCH_SOUND;
    }

    void count_step() {
        steps += steps < std::numeric_limits<int32_t>::max();
        if (time_limit > 0 && steps >= time_limit) outcome.truncated = true;
        if (steps == 0) outcome = {};
        ended = outcome.terminated || outcome.truncated;
    }
};

// Enough envs to fill the solver's lanes, and few enough to stay in the cache.
constexpr size_t SPAN = 256;

inline void prefetch_env(const Env& env) {
    constexpr size_t BUSIEST = 256;  // bytes, at the start of a task
    const char* task = reinterpret_cast<const char*>(env.task.get());
    batch::prefetch(task, task + BUSIEST);
    const BatchWorld* world = env.world.state;
    batch::prefetch(world->bodies, world->bodies + world->body_count);
    batch::prefetch(world->joints, world->joints + world->joint_count);
}

// One env step for each of `list`, which it uses up: a span at most. An env whose world fails is
// stopped.
inline void advance(Env** list, size_t count, BatchScratch* scratch) {
    count = size_t(std::partition(list, list + count, [](Env* env) { return env->running; }) -
                   list);
    for (size_t i = 0; i < count; ++i) list[i]->outcome = {};
    while (count > 0) {
        BatchWorld* worlds[SPAN];
        for (size_t i = 0; i < count; ++i) {
            Env& env = *list[i];
            if (i + 2 < count) prefetch_env(*list[i + 2]);
            env.task->act(env.world, env.action, env.random);
            worlds[i] = env.world.state;
        }
        list[0]->world.engine->step(worlds, count, scratch);
        size_t repeating = 0;
        for (size_t i = 0; i < count; ++i) {
            Env& env = *list[i];
            if (i + 2 < count) prefetch_env(*list[i + 2]);
            if (i + 1 < count) list[i + 1]->task->prefetch(list[i + 1]->world);
            if (env.world.state->fault != BATCH_SOUND)
                env.stop();
            else if (env.task->react(env.world, env.action, env.outcome))
                list[repeating++] = &env;
            else
                env.count_step();
        }
        count = repeating;
    }
}

struct Results {  // a row for each env
    uint8_t* observations;
    uint8_t* final_observations;  // if not null, an env that ends is reset in the same step
    double* rewards;
    bool* terminated;
    bool* truncated;
    int8_t* infos;
};

class Batch {
public:
    Batch(const Task& task, size_t count) : envs(count), row_bytes(task.observation_bytes()) {
        for (Env& env : envs) {
            env.task = task.copy();
            env.space = task.action_space();
        }
    }

    std::vector<Env> envs;
    size_t row_bytes;

    void use(const BatchEngine* engine, BatchWorld* const* worlds, BatchScratch* const* scratches,
             size_t threads) {
        stop();
        for (size_t i = 0; i < envs.size(); ++i) envs[i].world = {engine, worlds[i]};
        scratches_.assign(scratches, scratches + threads);
    }

    // Lets go of the worlds and ends the threads.
    void stop() {
        for (Env& env : envs) {
            env.stop();
            env.world = {};
        }
        workers_.reset();
    }

    // In a forked child, where the threads don't exist and so can't be joined.
    void forget_threads() { static_cast<void>(workers_.release()); }

    void step_one(Env& env) {
        Env* list[] = {&env};
        advance(list, 1, scratches_[0]);
    }

    // Frees the tasks. Each env can then say only that it isn't running.
    void release() {
        stop();
        for (Env& env : envs) {
            env.task.reset();
            env.autoreset_level.reset();
        }
    }

    // Resets the chosen envs, and observes them, or all.
    void reset(const bool* chosen, bool observe_all, uint8_t* observations) {
        in_spans([&](size_t first, size_t last, BatchScratch* scratch) {
            restart(first, last, scratch, false, [&](size_t i) { return chosen[i]; });
            for (size_t i = first; i < last; ++i)
                if (observe_all || chosen[i]) observe(i, observations);
        });
    }

    // Takes each env's action. One that had ended is reset instead.
    void step(const Results& results) {
        in_spans([&](size_t first, size_t last, BatchScratch* scratch) {
            Env* list[SPAN];
            for (size_t i = first; i < last; ++i) {
                if (envs[i].ended) envs[i].begin(true);
                list[i - first] = &envs[i];
            }
            advance(list, last - first, scratch);
            for (size_t i = first; i < last; ++i) {
                const Outcome& outcome = envs[i].outcome;
                results.rewards[i] = outcome.reward;
                results.terminated[i] = outcome.terminated;
                results.truncated[i] = outcome.truncated;
                results.infos[i] = outcome.info;
                if (results.final_observations && envs[i].ended && envs[i].running) {
                    observe(i, results.final_observations);
                    envs[i].replaced = {envs[i].episode + 1, Reading(envs[i].world), outcome};
                }
            }
            if (results.final_observations)
                restart(first, last, scratch, true, [&](size_t i) { return envs[i].ended; });
            for (size_t i = first; i < last; ++i) observe(i, results.observations);
        });
    }

    // Of `count` running envs from `first`. With `final`, the bodies that an autoreset replaced.
    void read(size_t first, size_t count, bool final, const Readings& readings) const {
        for (size_t row = 0; row < count; ++row) {
            const Env& env = envs[first + row];
            if (row + 2 < count) prefetch_env(envs[first + row + 2]);
            const bool replaced = env.was_just_replaced();
            readings.put(row, replaced && final ? env.replaced.reading : Reading(env.world));
            readings.put(row, count, replaced ? env.replaced.outcome : env.outcome);
        }
    }

private:
    template <class Work> void in_spans(Work work) {
        const size_t count = envs.size(), threads = scratches_.size();
        const size_t spans = (count + SPAN * threads - 1) / (SPAN * threads) * threads;
        auto job = [&](size_t span, size_t thread) {
            work(count * span / spans, count * (span + 1) / spans, scratches_[thread]);
        };
        if (threads > 1 && !workers_) workers_ = std::make_unique<Workers>(threads);
        try {
            if (workers_)
                workers_->run(spans, job);
            else
                for (size_t span = 0; span < spans; ++span) job(span, 0);
        } catch (...) {
            for (Env& env : envs) env.stop();  // some are in the middle of a step
            throw;
        }
    }

    template <class Chosen>
    void restart(size_t first, size_t last, BatchScratch* scratch, bool by_itself, Chosen chosen) {
        Env* list[SPAN];
        size_t count = 0;
        for (size_t i = first; i < last; ++i) {
            if (!chosen(i)) continue;
            envs[i].begin(by_itself);
            list[count++] = &envs[i];
        }
        advance(list, count, scratch);
    }

    void observe(size_t i, uint8_t* rows) {
        if (envs[i].running) envs[i].task->observe(envs[i].world, rows + i * row_bytes);
    }

    std::vector<BatchScratch*> scratches_;  // one for each thread
    std::unique_ptr<Workers> workers_;
};

}  // namespace leakfree
