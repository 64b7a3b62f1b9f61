// An env's fields by name, and its whole state as bytes: each field that isn't an option, in
// order and little-endian, a list's after its length; then the world, in the engine's own form.
#pragma once

#include <cstring>
#include <stdexcept>
#include <string>

#include "leakfree_envs/envs/runner/batch.hpp"

namespace leakfree {

// Calls visit(data) with the field's data as a pointer to its own type.
template <class Visit> void with_type(const Field& field, Visit visit) {
    switch (field.type) {
        case 'd': return visit(static_cast<double*>(field.data));
        case 'f': return visit(static_cast<float*>(field.data));
        case 'i': return visit(static_cast<int32_t*>(field.data));
        default: return visit(static_cast<uint8_t*>(field.data));
    }
}

inline bool admits(const Field& field, double value) {
    return field.lowest <= value && value <= field.highest &&
           (field.type != '?' || value == 0 || value == 1);
}

inline std::vector<Field> fields_of(Env& env) {
    struct Lister final : Fields {
        std::vector<Field> all;
        void visit(const Field& field) override { all.push_back(field); }
    } lister;
    env.fields(lister);
    return lister.all;
}

inline Field field_named(Env& env, const char* name) {
    struct Finder final : Fields {
        const char* name;
        Field found{};
        void visit(const Field& field) override {
            if (!found.name && std::strcmp(field.name, name) == 0) found = field;
        }
    } finder;
    finder.name = name;
    env.fields(finder);
    if (!finder.found.name) throw std::invalid_argument(std::string("no field is named ") + name);
    return finder.found;
}

// Between this CPU's byte order and little-endian, either way.
inline void copy_little_endian(void* to, const void* from, size_t count, size_t width) {
    if (count == 0) return;
    std::memcpy(to, from, count * width);
    const uint16_t one = 1;
    if (*reinterpret_cast<const uint8_t*>(&one) == 1) return;
    for (auto* at = static_cast<uint8_t*>(to); count > 0; --count, at += width)
        std::reverse(at, at + width);
}

class Writer final : public Fields {
public:
    std::string bytes;

private:
    void put(const void* data, size_t count, size_t width) {
        const size_t start = bytes.size();
        bytes.resize(start + count * width);
        copy_little_endian(bytes.data() + start, data, count, width);
    }
    void visit(const Field& field) override {
        if (field.role != Role::option) put(field.data, field.count, field.width);
    }
    size_t length(size_t present, size_t) override {
        const uint32_t count = uint32_t(present);
        put(&count, 1, sizeof count);
        return present;
    }
};

class Reader final : public Fields {
public:
    Reader(const uint8_t* bytes, size_t size) : next(bytes), left(size) {}
    const uint8_t* next;
    size_t left;

private:
    void take(void* data, size_t count, size_t width) {
        if (count * width > left) throw std::invalid_argument("it ends too soon");
        copy_little_endian(data, next, count, width);
        next += count * width;
        left -= count * width;
    }
    void visit(const Field& field) override {
        if (field.role == Role::option) return;
        take(field.data, field.count, field.width);
        if (field.type == 'B' && field.lowest <= 0 && field.highest >= 255) return;  // pixels
        bool sound = true;
        with_type(field, [&](auto* data) {
            for (size_t i = 0; i < field.count; ++i) sound &= admits(field, data[i]);
        });
        if (!sound) throw std::invalid_argument(std::string(field.name) + " is out of range");
    }
    size_t length(size_t, size_t longest) override {
        uint32_t count;
        take(&count, 1, sizeof count);
        if (count > longest) throw std::invalid_argument("a list is too long");
        return count;
    }
};

inline std::string save(Env& env) {
    Writer writer;
    env.fields(writer);
    std::string& bytes = writer.bytes;
    const size_t start = bytes.size(), size = env.world.engine->save(env.world.state, nullptr, 0);
    bytes.resize(start + size);
    env.world.engine->save(env.world.state, reinterpret_cast<uint8_t*>(bytes.data()) + start, size);
    return std::move(bytes);
}

// Leaves `env` stopped and half filled if it throws: `rehearse_load` first.
inline void load(Env& env, const uint8_t* bytes, size_t size, int format) {
    env.stop();
    Reader reader(bytes, size);
    reader.format = format;
    env.fields(reader);
    if (const char* why = env.world.engine->load(env.world.state, reader.next, reader.left))
        throw std::invalid_argument(why);
    env.task->restored(env.world, format);
    env.outcome = {};
    env.running = env.started = true;
}

// Throws if `load` would refuse these bytes, and changes nothing but the spare world.
inline void rehearse_load(const Env& env, BatchWorld* spare, const uint8_t* bytes, size_t size,
                          int format) {
    Env understudy;
    understudy.task = env.task->copy();
    understudy.world = {env.world.engine, spare};
    load(understudy, bytes, size, format);
}

}  // namespace leakfree
