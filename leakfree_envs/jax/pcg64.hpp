// NumPy's default random stream as plain data: `Generator(PCG64(SeedSequence(seed)))`.
//
// The formulas and constants are those of Melissa O'Neill's PCG XSL RR 128/64 and of her seed
// mixer, as NumPy uses them.
#pragma once

#include "leakfree_envs/envs/runner/random.hpp"

namespace leakfree::jax {

class Pcg64 {
public:
    Pcg64() = default;

    explicit Pcg64(uint64_t seed) {
        Hasher filling{0x43b0d7e5, 0x931e8875}, drawing{0x8b51f9dd, 0x58f38ded};
        uint32_t pool[] = {uint32_t(seed), uint32_t(seed >> 32), 0, 0};
        for (uint32_t& word : pool) word = filling(word);
        for (const uint32_t& source : pool)
            for (uint32_t& word : pool)
                if (&word != &source)
                    word = folded(0xca01f9dd * word - 0x4973f715 * filling(source));
        uint64_t drawn[4] = {};
        for (int i = 0; i < 8; ++i) drawn[i / 2] |= uint64_t(drawing(pool[i % 4])) << i % 2 * 32;

        increment_ = Halves::of(Halves{drawn[3], drawn[2]}.whole() << 1 | 1);
        state_ = Halves::of(increment_.whole() + Halves{drawn[1], drawn[0]}.whole());
        next();
    }

    // Draws from this very object, which must then stay where it is.
    BitGenerator bit_generator() {
        return {this, [](void* self) { return static_cast<Pcg64*>(self)->next(); },
                [](void* self) { return static_cast<Pcg64*>(self)->next_half(); },
                [](void* self) {
                    return double(static_cast<Pcg64*>(self)->next() >> 11) * 0x1p-53;
                }};
    }

    // An even increment can give one number for ever, and a draw that rejects it would never end.
    bool is_sound() const { return increment_.low & 1; }

private:
    using Wide = unsigned __int128;

    struct Halves {
        uint64_t low, high;
        static Halves of(Wide whole) { return {uint64_t(whole), uint64_t(whole >> 64)}; }
        Wide whole() const { return Wide(high) << 64 | low; }
    };

    struct Hasher {
        uint32_t constant, factor;
        uint32_t operator()(uint32_t word) {
            word ^= constant;
            constant *= factor;
            return folded(word * constant);
        }
    };

    static uint32_t folded(uint32_t word) { return word ^ word >> 16; }

    uint64_t next() {
        constexpr Halves MULTIPLIER = {0x4385df649fccf645, 0x2360ed051fc65da4};
        state_ = Halves::of(state_.whole() * MULTIPLIER.whole() + increment_.whole());
        const uint64_t mixed = state_.high ^ state_.low, turn = state_.high >> 58;
        return mixed >> turn | mixed << (-turn & 63);
    }

    uint32_t next_half() {
        has_spare_ = !has_spare_;
        if (!has_spare_) return spare_;
        const uint64_t both = next();
        spare_ = uint32_t(both >> 32);
        return uint32_t(both);
    }

    Halves state_{}, increment_{};
    uint32_t has_spare_ = 0, spare_ = 0;
};

}  // namespace leakfree::jax
