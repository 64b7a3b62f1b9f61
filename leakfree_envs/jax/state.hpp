// One env's state, as JAX holds it. Users keep these, so a change here needs a new format.
//
//     Header
//     the physics that the episode began with, as doubles
//     the task's progress
//     the world's motion
//     zeros, up to a length that depends only on the task
//
// The level is not there: the stream and the physics that began the episode make it again.
#pragma once

#include "leakfree_envs/envs/runner/archive.hpp"
#include "leakfree_envs/jax/pcg64.hpp"

namespace leakfree::jax {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

struct Header {
    static constexpr uint32_t FORMAT = 1;
    static constexpr int FIELDS_FORMAT = 2;

    uint64_t checksum;  // of all that follows it, up to `size`
    uint32_t format;
    int32_t steps;    // env.py reads this
    uint64_t size;    // in bytes, without the zeros
    uint64_t origin;  // a checksum of the first stream and the physics
    Pcg64 stream, first_stream;
};

static_assert(sizeof(Header) == 112);

// Against mistakes, not forgery: what is loaded is checked as well. Four lanes fold the products
// of pairs of words, which is several times faster than a CRC without special instructions.
inline uint64_t checksum(const void* data, size_t size, uint64_t seed) {
    constexpr uint64_t KEYS[] = {0x243f6a8885a308d3, 0x13198a2e03707344, 0xa4093822299f31d0,
                                 0x082efa98ec4e6c89, 0x452821e638d01377};  // digits of pi
    const auto fold = [](uint64_t a, uint64_t b) {
        const auto product = static_cast<unsigned __int128>(a) * b;
        return uint64_t(product) ^ uint64_t(product >> 64);
    };
    uint64_t lanes[4];
    for (int i = 0; i < 4; ++i) lanes[i] = KEYS[i] ^ seed;
    const auto absorb = [&](const uint8_t* block) {
        for (int i = 0; i < 4; ++i) {
            uint64_t words[2];
            std::memcpy(words, block + 16 * i, 16);
            lanes[i] = fold(words[0] ^ lanes[i], words[1] ^ KEYS[i + 1]);
        }
    };
    const auto *next = static_cast<const uint8_t*>(data), *end = next + size;
    for (; end - next > 64; next += 64) absorb(next);
    uint8_t last[64] = {};
    absorb(size >= 64 ? end - 64 : static_cast<uint8_t*>(std::memcpy(last, data, size)));
    return fold(lanes[0] ^ size, lanes[1] ^ KEYS[0]) + fold(lanes[2], lanes[3] ^ KEYS[1]);
}

// A view of one. Its bytes may be unaligned, and belong to XLA.
class State {
public:
    State(uint8_t* bytes, size_t room, size_t physics_count)
        : bytes_(bytes), room_(room), progress_(progress_start(physics_count)) {}

    static size_t room_for(const Task& task, size_t physics_count) {
        return (progress_start(physics_count) + task.progress_room() + 63) / 64 * 64;
    }

    Header header() const {
        Header header;
        std::memcpy(&header, bytes_, sizeof header);
        return header;
    }

    // `kind` stands for the task and its arguments, so that another's state is refused.
    void check(const Header& header, uint64_t kind) const {
        if (header.size < progress_ || header.size > room_ || !ends_in_zeros(header.size) ||
            header.checksum != sum(header.size, kind) || !header.stream.is_sound() ||
            !header.first_stream.is_sound())
            throw std::invalid_argument(
                "its state is not one that this env's reset or step returned: it was changed, or "
                "is of an env with other arguments");
        if (header.format != Header::FORMAT)
            throw std::invalid_argument("its state is from a newer release: upgrade");
    }

    void read_first_physics(double* physics) const {
        std::memcpy(physics, bytes_ + sizeof(Header), progress_ - sizeof(Header));
    }

    // Into an env that has begun this state's episode.
    void read_progress(const Header& header, Env& env) const {
        Reader reader(bytes_ + progress_, header.size - progress_);
        reader.format = Header::FIELDS_FORMAT;
        env.task->progress(reader);
        const World world = env.world;
        if (const char* why = world.engine->load_motion(world.state, reader.next, reader.left))
            throw std::invalid_argument(why);
        if (header.steps < 0) throw std::invalid_argument("its time is negative");
        env.steps = header.steps;
    }

    void clear() { std::memset(bytes_, 0, room_); }

    // Notes what an episode is about to begin with, and gives its origin.
    uint64_t write_origin(const Pcg64& stream, const double* physics) {
        constexpr size_t START = offsetof(Header, first_stream);
        std::memcpy(bytes_ + START, &stream, sizeof stream);
        std::memcpy(bytes_ + sizeof(Header), physics, progress_ - sizeof(Header));
        const uint64_t origin = checksum(bytes_ + START, progress_ - START, 0);
        put(offsetof(Header, origin), origin);
        return origin;
    }

    // Gives the checksum.
    uint64_t write_progress(Env& env, const Pcg64& stream, uint64_t kind) {
        Filler filler(bytes_, progress_, room_);
        env.task->progress(filler);
        const size_t start = std::min(filler.size, room_), old_size = header().size;
        const World world = env.world;
        const uint64_t size =
            filler.size + world.engine->save_motion(world.state, bytes_ + start, room_ - start);
        if (size > room_)
            throw std::invalid_argument(
                "its bodies are near more of the ground, or its track is longer, than a state has "
                "room for: its physics is too extreme");
        if (size < old_size) std::memset(bytes_ + size, 0, old_size - size);
        put(offsetof(Header, format), Header::FORMAT);
        put(offsetof(Header, steps), env.steps);
        put(offsetof(Header, size), size);
        put(offsetof(Header, stream), stream);
        const uint64_t total = sum(size, kind);
        put(offsetof(Header, checksum), total);
        return total;
    }

private:
    // Writes what a `Reader` reads, as far as it fits.
    class Filler final : public Fields {
    public:
        Filler(uint8_t* bytes, size_t start, size_t room)
            : size(start), bytes_(bytes), room_(room) {
            format = Header::FIELDS_FORMAT;
        }
        size_t size;

    private:
        void add(const void* data, size_t more) {
            if (more > 0 && size + more <= room_) std::memcpy(bytes_ + size, data, more);
            size += more;
        }
        void visit(const Field& field) override { add(field.data, field.count * field.width); }
        size_t length(size_t present, size_t) override {
            const uint32_t count = uint32_t(present);
            add(&count, sizeof count);
            return present;
        }

        uint8_t* bytes_;
        size_t room_;
    };

    static size_t progress_start(size_t physics_count) {
        return sizeof(Header) + physics_count * sizeof(double);
    }

    template <class T> void put(size_t offset, const T& value) {
        std::memcpy(bytes_ + offset, &value, sizeof value);
    }

    uint64_t sum(size_t size, uint64_t kind) const {
        return checksum(bytes_ + sizeof(uint64_t), size - sizeof(uint64_t), kind);
    }

    bool ends_in_zeros(size_t size) const {
        const uint8_t* rest = bytes_ + size;
        return size == room_ || (*rest == 0 && std::memcmp(rest, rest + 1, room_ - size - 1) == 0);
    }

    uint8_t* bytes_;
    size_t room_, progress_;
};

}  // namespace leakfree::jax
