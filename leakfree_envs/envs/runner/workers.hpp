// Threads that share a list of jobs with the thread that calls `run`.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace leakfree {

class Workers {
public:
    explicit Workers(size_t threads) {
        try {
            for (size_t thread = 1; thread < threads; ++thread)
                threads_.emplace_back([this, thread] { serve(thread); });
        } catch (...) {
            stop();
            throw;
        }
    }
    ~Workers() { stop(); }

    // Calls job(index, thread) for each index below `count`. The caller is thread 0.
    template <class Job> void run(size_t count, Job job) {
        Lock lock(mutex_);
        job_ = &job;
        call_ = [](void* erased, size_t index, size_t thread) {
            (*static_cast<Job*>(erased))(index, thread);
        };
        first_ = 0;
        unfinished_ = count;
        unclaimed_ = count;
        posted_.notify_all();
        work(lock, 0);
        await(lock, finished_, [this] { return unfinished_ == 0; });
        if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    }

private:
    using Lock = std::unique_lock<std::mutex>;
    // Waking a thread takes as long as stepping a few dozen landers, so it stays up this long.
    static constexpr std::chrono::microseconds PATIENCE{100};

    void serve(size_t thread) {
        Lock lock(mutex_);
        while (!stopping_) {
            work(lock, thread);
            await(lock, posted_, [this] { return unclaimed_ > 0 || stopping_; });
        }
    }

    void work(Lock& lock, size_t thread) {
        while (unclaimed_ > 0) {
            // From opposite ends, so that a thread mostly gets the jobs that its cache still holds.
            --unclaimed_;
            const size_t index = thread == 0 ? first_++ : first_ + unclaimed_;
            std::exception_ptr failure;
            lock.unlock();
            try {
                call_(job_, index, thread);
            } catch (...) {
                failure = std::current_exception();
            }
            retake(lock);
            if (failure) failure_ = failure;
            if (--unfinished_ == 0) finished_.notify_one();
        }
    }

    template <class Ready>
    static void await(Lock& lock, std::condition_variable& signal, Ready ready) {
        if (ready()) return;
        lock.unlock();
        stay_up_until(ready);
        retake(lock);
        signal.wait(lock, ready);
    }

    // A plain lock() would go to sleep on a mutex that is held for nanoseconds.
    static void retake(Lock& lock) {
        stay_up_until([&lock] { return lock.try_lock(); });
        if (!lock) lock.lock();
    }

    template <class Ready> static void stay_up_until(Ready ready) {
        const auto deadline = std::chrono::steady_clock::now() + PATIENCE;
        while (!ready() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    }

    void stop() {
        Lock lock(mutex_);
        stopping_ = true;
        lock.unlock();
        posted_.notify_all();
        for (std::thread& thread : threads_) thread.join();
    }

    std::mutex mutex_;  // guards all below; the atomics are also read without it
    std::condition_variable posted_, finished_;
    std::atomic<size_t> unclaimed_{0}, unfinished_{0};
    std::atomic<bool> stopping_{false};
    size_t first_ = 0;  // of the unclaimed jobs
    void* job_ = nullptr;
    void (*call_)(void* job, size_t index, size_t thread) = nullptr;
    std::exception_ptr failure_;
    std::vector<std::thread> threads_;
};

}  // namespace leakfree
