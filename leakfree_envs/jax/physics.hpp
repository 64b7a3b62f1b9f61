// The numbers of `params.physics`, on their way from JAX's arrays into a task.
#pragma once

#include <cmath>
#include <cstdio>

#include "leakfree_envs/envs/runner/archive.hpp"

namespace leakfree::jax {

// The shortest decimal that rounds to `value`, which is what it prints as. JAX turns 0.6 into a
// single, and only the double 0.6 gives Gymnasium's episode.
inline double as_printed(float value) {
    if (!(std::abs(value) > 1e-12f && std::abs(value) < 1e12f)) return value;
    const int magnitude = int(std::floor(std::log10(std::abs(double(value)))));
    for (int places = FLT_DIG - 1 - magnitude;; ++places) {
        double power = 1;
        for (int i = std::abs(places); i > 0; --i) power *= 10;  // exact, so one rounding follows
        const double decimal = places >= 0 ? std::nearbyint(value * power) / power
                                           : std::nearbyint(value / power) * power;
        if (float(decimal) == value) return decimal;
    }
}

// A task's physics, in the order of its fields.
class Physics {
public:
    explicit Physics(Task& task) {
        struct Lister final : Fields {
            std::vector<Field> found;
            void visit(const Field& field) override {
                if (field.role == Role::physics) found.push_back(field);
            }
        } lister;
        task.fields(lister);
        for (const Field& field : lister.found) {
            const std::string name = field.name;
            const bool is_most = name.size() > 4 && name.substr(name.size() - 4) == "_max";
            const auto offset = static_cast<char*>(field.data) - reinterpret_cast<char*>(&task);
            constants_.push_back({field, offset, is_most});
        }
    }

    size_t count() const { return constants_.size(); }

    // `made` has the values that the env was made with, which no single need hold exactly.
    static double widened(float given, double made) {
        return given == float(made) ? made : as_printed(given);
    }

    void check(const double* values) const {
        for (size_t i = 0; i < count(); ++i) {
            const Field& field = constants_[i].field;
            const bool is_whole = field.type != 'd' && field.type != 'f';
            if (!admits(field, values[i]) || (is_whole && values[i] != std::floor(values[i])))
                refuse("%s must be a %snumber from %g to %g, not %g", field.name,
                       is_whole ? "whole " : "", field.lowest, field.highest, values[i]);
            if (constants_[i].is_most && values[i] < values[i - 1])
                refuse("%s is %g, above %s at %g", constants_[i - 1].field.name, values[i - 1],
                       field.name, values[i]);
        }
    }

    // They must have been checked.
    void give(const double* values, Task& task) const {
        for (const Constant& constant : constants_) {
            Field field = constant.field;
            field.data = reinterpret_cast<char*>(&task) + constant.offset;
            with_type(field, [&](auto* data) { *data = std::decay_t<decltype(*data)>(*values++); });
        }
    }

private:
    struct Constant {
        Field field;
        ptrdiff_t offset;  // in any copy of the task
        bool is_most;      // of a range, whose least comes just before
    };

    std::vector<Constant> constants_;
};

}  // namespace leakfree::jax
