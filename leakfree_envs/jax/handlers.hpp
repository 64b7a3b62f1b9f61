// What XLA calls: it finds the kind of env, and checks each buffer's type and size. calls.py makes
// the calls.
#pragma once

#include <cfenv>
#include <map>

#include "leakfree_envs/jax/functions.hpp"
#include "leakfree_envs/jax/xla.hpp"

namespace leakfree::jax {

// A compiled program can outlive every env object, so a kind is never removed. Its cache can be
// emptied.
class Kinds {
public:
    static Kind& add(uint64_t id, const Task& task, const BatchEngine* engine, Precision singles) {
        const std::lock_guard lock(all().mutex_);
        return all().kinds_.try_emplace(id, id, task, engine, singles).first->second;
    }

    static Kind& find(uint64_t id) {
        const std::lock_guard lock(all().mutex_);
        const auto found = all().kinds_.find(id);
        if (found == all().kinds_.end())
            refuse("this process has not made the env: call leakfree_envs.jax.make first");
        return found->second;
    }

private:
    static Kinds& all() {
        static Kinds& kinds = *new Kinds;  // XLA's threads may still be at work during the exit
        return kinds;
    }

    std::mutex mutex_;
    std::map<uint64_t, Kind> kinds_;
};

// XLA's threads take the tiniest numbers for zero, and Gymnasium's doesn't.
class UsualArithmetic {
public:
    UsualArithmetic() { std::fegetenv(&found_), std::fesetenv(FE_DFL_ENV); }
    ~UsualArithmetic() { std::fesetenv(&found_); }

private:
    std::fenv_t found_;
};

// Both functions take the physics first, and give the states and the observations first.
class Operands {
public:
    explicit Operands(const xla::Frame& frame)
        : frame_(frame), kind(Kinds::find(*attribute<uint64_t>(0, xla::U64, 1))) {
        const Task& task = *kind.task;
        rows.count = bytes_in(at(frame.results, 0)) / kind.state_bytes;
        rows.physics = numbers(at(frame.arguments, 0), kind.physics.count());
        rows.made_physics = attribute<double>(1, xla::F64, kind.physics.count());
        rows.states = result<uint8_t>(0, kind.state_bytes);
        rows.observations = result<uint8_t>(1, task.observation_bytes());
    }

    // With so many of them in each row.
    template <class T> const T* argument(int index, size_t each = 1) const {
        return data<T>(at(frame_.arguments, index), each);
    }
    template <class T> T* result(int index, size_t each = 1) const {
        return data<T>(at(frame_.results, index), each);
    }
    Numbers argument_numbers(int index, size_t each) const {
        return numbers(at(frame_.arguments, index), each);
    }
    Numbers result_numbers(int index) const { return numbers(at(frame_.results, index), 1); }

private:
    const xla::Frame& frame_;

public:
    Kind& kind;
    Rows rows;

private:
    static void require(bool fits) {
        if (!fits) refuse("this program was compiled for another release of leakfree-envs");
    }

    static const xla::Buffer& at(const xla::Buffers& buffers, int index) {
        require(index < buffers.count);
        return *buffers.each[index];
    }

    static size_t bytes_in(const xla::Buffer& buffer) {
        const xla::Type type = buffer.type;
        size_t bytes = type == xla::PRED || type == xla::U8                       ? 1
                       : type == xla::S32 || type == xla::U32 || type == xla::F32 ? 4
                       : type == xla::F64                                         ? 8
                                                                                  : 0;
        for (int64_t axis = 0; axis < buffer.rank; ++axis) bytes *= size_t(buffer.sizes[axis]);
        return bytes;
    }

    template <class T> T* data(const xla::Buffer& buffer, size_t each) const {
        require(bytes_in(buffer) == rows.count * each * sizeof(T));
        return static_cast<T*>(buffer.data);
    }

    Numbers numbers(const xla::Buffer& buffer, size_t each) const {
        if (buffer.type == xla::F64) return {data<double>(buffer, each), true};
        return {data<float>(buffer, each), false};
    }

    template <class T> const T* attribute(int index, xla::Type type, size_t size) const {
        require(index < frame_.attributes.count && frame_.attributes.kinds[index] == xla::ARRAY);
        const auto& array = *static_cast<xla::Array*>(frame_.attributes.each[index]);
        require(array.type == type && array.size == size);
        return static_cast<const T*>(array.data);
    }
};

inline void reset(const Operands& given) {
    Call::reset(given.kind, given.rows, given.argument<uint32_t>(1, 2));
}

inline void step(const Operands& given) {
    const Kind& kind = given.kind;
    const uint8_t* states = given.argument<uint8_t>(1, kind.state_bytes);
    if (states != given.rows.states)
        std::copy_n(states, given.rows.count * kind.state_bytes, given.rows.states);
    StepRows more{given.argument<int32_t>(2)};
    const int size = kind.task->action_space().size;
    if (size) more.actions = given.argument_numbers(3, size);
    else more.choices = given.argument<int32_t>(3);
    more.final_observations = given.result<uint8_t>(2, kind.task->observation_bytes());
    more.rewards = given.result_numbers(3);
    more.terminated = given.result<bool>(4), more.truncated = given.result<bool>(5);
    more.flags = given.result<bool>(6);
    Call::step(given.kind, given.rows, more);
}

template <void (*function)(const Operands&)> xla::Error* handle(xla::Frame* frame) {
    if (xla::Extension* asked = frame->head.extension; asked && asked->type == xla::METADATA) {
        xla::Metadata& metadata = *reinterpret_cast<xla::MetadataRequest*>(asked)->metadata;
        metadata.version = {{sizeof(xla::Version), nullptr}, xla::MAJOR, xla::MINOR};
        metadata.traits = 0;
        return nullptr;
    }
    try {
        const UsualArithmetic arithmetic;
        function(Operands(*frame));
        return nullptr;
    } catch (const std::exception& error) {
        xla::NewError request{{sizeof request, nullptr}, error.what(), xla::INVALID_ARGUMENT};
        return frame->api->new_error(&request);
    }
}

inline void* reset_handler() { return reinterpret_cast<void*>(handle<reset>); }
inline void* step_handler() { return reinterpret_cast<void*>(handle<step>); }

}  // namespace leakfree::jax
