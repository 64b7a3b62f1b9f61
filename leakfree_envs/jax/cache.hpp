// Built envs, kept from call to call so that a state's level need not be made again. What is here
// changes only how long a call takes.
#pragma once

#include <mutex>
#include <unordered_map>

#include "leakfree_envs/envs/runner/batch.hpp"
#include "leakfree_envs/jax/pcg64.hpp"

namespace leakfree::jax {

struct CachedEnv {
    // The checksums of what it holds, or 0: the episode's origin, the state, and the physics.
    uint64_t origin = 0, state = 0, physics = 0;
    uint64_t last_use = 0;
    bool lent = false;
    Pcg64 stream;
    BitGenerator bits = stream.bit_generator();
    Env env;

    explicit CachedEnv(const BatchEngine* engine) {
        env.world = {engine, engine->create_world()};
        if (!env.world.state) throw std::bad_alloc();
        env.random.bits = &bits;
    }
    CachedEnv(const CachedEnv&) = delete;
    ~CachedEnv() { env.world.engine->destroy_world(env.world.state); }
};

class Cache {
    using Scratch = std::unique_ptr<BatchScratch, void (*)(BatchScratch*)>;

public:
    explicit Cache(const BatchEngine* engine) : engine_(engine) {}

    // An env for each row of one call. XLA may make several calls at once.
    class Loan {
    public:
        std::vector<CachedEnv*> envs;

        // An origin of 0 asks for any env.
        Loan(Cache& cache, const std::vector<uint64_t>& origins)
            : envs(origins.size()), cache_(cache) {
            const std::lock_guard lock(cache.mutex_);
            try {
                scratch_ = cache.take_scratch();
                cache.lend(origins, envs);
            } catch (...) {
                give_back();
                throw;
            }
        }
        Loan(const Loan&) = delete;
        ~Loan() {
            const std::lock_guard lock(cache_.mutex_);
            give_back();
        }

        BatchScratch* scratch() const { return scratch_.get(); }

    private:
        void give_back() noexcept {
            for (CachedEnv* env : envs)
                if (env) env->lent = false, --cache_.lent_;
            if (scratch_ && cache_.scratches_.size() < cache_.scratches_.capacity())
                cache_.scratches_.push_back(std::move(scratch_));
            cache_.latest_.swap(envs);
        }

        Cache& cache_;
        Scratch scratch_{nullptr, nullptr};
    };

    // Frees all that no call is using, and gives how many envs that was.
    size_t clear() {
        const std::lock_guard lock(mutex_);
        const size_t before = all_.size();
        all_.erase(std::remove_if(all_.begin(), all_.end(), [](auto& env) { return !env->lent; }),
                   all_.end());
        latest_.clear(), scratches_.clear();
        most_lent_ = lent_;
        return before - all_.size();
    }

private:
    // Room for a second batch, as of an evaluation, or for a few envs that are stepped in turn.
    size_t limit() const { return 2 * most_lent_ + 16; }

    Scratch take_scratch() {
        if (scratches_.empty()) {
            scratches_.reserve(64);  // so that giving one back needs no memory
            Scratch scratch(engine_->create_scratch(), engine_->destroy_scratch);
            if (!scratch) throw std::bad_alloc();
            return scratch;
        }
        Scratch scratch = std::move(scratches_.back());
        scratches_.pop_back();
        return scratch;
    }

    void lend(const std::vector<uint64_t>& origins, std::vector<CachedEnv*>& envs) {
        const auto give = [&, now = ++clock_](size_t row, CachedEnv* env) {
            env->lent = true, env->last_use = now;
            envs[row] = env, ++lent_;
        };
        most_lent_ = std::max(most_lent_, lent_ + origins.size());

        // In a scan, each row is the episode that it was in the last call.
        std::unordered_multimap<uint64_t, size_t> sought;
        for (size_t row = 0; row < origins.size(); ++row) {
            CachedEnv* env = row < latest_.size() ? latest_[row] : nullptr;
            if (origins[row] && env && !env->lent && env->origin == origins[row]) give(row, env);
            else sought.emplace(origins[row], row);
        }
        if (sought.empty()) return;

        std::vector<CachedEnv*> others;
        for (const auto& env : all_) {
            if (env->lent) continue;
            if (const auto found = sought.find(env->origin); found != sought.end())
                give(found->second, env.get()), sought.erase(found);
            else
                others.push_back(env.get());
        }
        const auto stalest = others.begin() + ptrdiff_t(std::min(sought.size(), others.size()));
        std::partial_sort(others.begin(), stalest, others.end(),
                          [](auto* a, auto* b) { return a->last_use < b->last_use; });
        // It grows only for an episode that is under way: resets alone would fill it for nothing.
        auto next = others.begin();
        for (size_t row = 0; row < origins.size(); ++row) {
            if (envs[row]) continue;
            if (next == stalest || (origins[row] && all_.size() < limit()))
                give(row, all_.emplace_back(std::make_unique<CachedEnv>(engine_)).get());
            else
                give(row, *next++);
        }
    }

    const BatchEngine* engine_;
    std::mutex mutex_;  // guards all below, and each env that is not lent
    std::vector<std::unique_ptr<CachedEnv>> all_;
    std::vector<CachedEnv*> latest_;  // the rows of the last call
    std::vector<Scratch> scratches_;
    size_t lent_ = 0, most_lent_ = 0;
    uint64_t clock_ = 0;
};

}  // namespace leakfree::jax
