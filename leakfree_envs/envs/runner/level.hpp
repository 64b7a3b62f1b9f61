// A user's level, as plain numbers. Its task says what each part means, and levels.py has checked
// their shapes.
#pragma once

#include <array>
#include <cstdio>
#include <stdexcept>
#include <vector>

#include "leakfree_envs/envs/runner/world.hpp"

namespace leakfree {

struct LevelPart {
    bool given = false;  // if not, it is empty
    std::vector<double> numbers;
    std::vector<int32_t> corner_counts;  // of a part that is a list of polygons

    size_t point_count() const { return numbers.size() / 2; }
    Point point(size_t index) const { return {numbers[2 * index], numbers[2 * index + 1]}; }
};

struct Level : std::array<LevelPart, 2> {};

template <class... Values> [[noreturn]] void refuse(const char* format, Values... values) {
    char message[256];
    std::snprintf(message, sizeof message, format, values...);
    throw std::invalid_argument(message);
}

inline void require_within(const char* name, double value, double lowest, double highest) {
    if (!(lowest <= value && value <= highest))
        refuse("%s must be a finite number from %g to %g, not %g", name, lowest, highest, value);
}

// The error counts items of `width` numbers.
inline void require_within(const char* name, const std::vector<double>& numbers, double lowest,
                           double highest, size_t width = 1) {
    for (size_t i = 0; i < numbers.size(); ++i)
        if (!(lowest <= numbers[i] && numbers[i] <= highest))
            refuse("%s must be finite numbers from %g to %g, but %s[%d] has %g", name, lowest,
                   highest, name, int(i / width), numbers[i]);
}

}  // namespace leakfree
