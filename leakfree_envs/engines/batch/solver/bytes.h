// Numbers as bytes: little-endian integers and IEEE floats, with no padding. A writer and a reader
// have the same members, so that one list of fields serves both.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace batch {

inline size_t width_of(int least, int most) { return most - std::min(least, 0) < 256 ? 1 : 2; }

class Writer {
  public:
    Writer(uint8_t* bytes, size_t capacity) : bytes(bytes), capacity(capacity) {}

    void word(uint32_t value, size_t width = 4) {
        if (size + width <= capacity) {
            uint8_t* to = bytes + size;
            for (size_t i = 0; i < width; ++i) to[i] = uint8_t(value >> 8 * i);
        }
        size += width;
    }
    void number(float value) {
        uint32_t bits;
        std::memcpy(&bits, &value, sizeof bits);
        word(bits);
    }
    template <class T> void whole(T value, int least, int most) {
        word(uint32_t(int(value) - std::min(least, 0)), width_of(least, most));
    }

    size_t size = 0;

  private:
    uint8_t* bytes;
    size_t capacity;
};

struct Refusal {
    const char* reason;
};

class Reader {
  public:
    Reader(const uint8_t* bytes, size_t size) : left(size), bytes(bytes) {}

    void word(uint32_t& value, size_t width = 4) {
        if (left < width) throw Refusal{"the world's bytes end too soon"};
        value = 0;
        for (size_t i = 0; i < width; ++i) value |= uint32_t(bytes[i]) << 8 * i;
        bytes += width;
        left -= width;
    }
    void number(float& value) {
        uint32_t bits;
        word(bits);
        std::memcpy(&value, &bits, sizeof bits);
        if (!std::isfinite(value)) throw Refusal{"the world holds a number that is not finite"};
    }
    template <class T> void whole(T& value, int least, int most) {
        uint32_t bits;
        word(bits, width_of(least, most));
        const int found = int(bits) + std::min(least, 0);
        if (found < least || found > most) {
            throw Refusal{"the world holds a count or an index that is out of range"};
        }
        value = T(found);
    }

    size_t left;

  private:
    const uint8_t* bytes;
};

template <class Io, class... Numbers> void numbers(Io& io, Numbers&... each) {
    (io.number(each), ...);
}

template <class Io, class... Vecs> void vectors(Io& io, Vecs&... each) {
    (numbers(io, each.x, each.y), ...);
}

}  // namespace batch
