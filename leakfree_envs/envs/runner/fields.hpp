// A task lists its variables once. Python's attributes, `physics` and snapshots all use that list.
#pragma once

#include <array>
#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace leakfree {

enum class Role {
    option,   // belongs to the env, as its spaces do: no snapshot carries it
    state,    // snapshots carry it
    physics,  // state that users set by name
};

struct Field {
    const char* name;
    Role role;
    char type;  // NumPy's letter: ? B i f d
    size_t width;
    void* data;
    size_t count;
    bool is_array;
    double lowest, highest;  // whatever writes the field refuses a value outside these
};

// What a variable is made of. A struct of one kind of number says so with `using Scalar = ...`.
template <class T, class = void> struct ScalarOf { using type = typename T::Scalar; };
template <class T> struct ScalarOf<T, std::enable_if_t<std::is_arithmetic_v<T>>> {
    using type = T;
};
template <class T, size_t N> struct ScalarOf<std::array<T, N>> : ScalarOf<T> {};

constexpr char letter_of(bool*) { return '?'; }
constexpr char letter_of(uint8_t*) { return 'B'; }
constexpr char letter_of(int32_t*) { return 'i'; }
constexpr char letter_of(float*) { return 'f'; }
constexpr char letter_of(double*) { return 'd'; }

class Fields {
public:
    // Of snapshots. A task lists an older one's fields too, and then resets those that it lacks.
    static constexpr int LATEST_FORMAT = 2;
    int format = LATEST_FORMAT;

    template <class T> void option(const char* name, T& value) {
        offer(name, Role::option, &value, 1, !std::is_arithmetic_v<T>, -DBL_MAX, DBL_MAX);
    }

    template <class T>
    void state(const char* name, T& value, double lowest = -DBL_MAX, double highest = DBL_MAX) {
        offer(name, Role::state, &value, 1, !std::is_arithmetic_v<T>, lowest, highest);
    }

    // State whose length varies, up to `longest`.
    template <class T>
    void list(const char* name, std::vector<T>& values, size_t longest, double lowest = -DBL_MAX,
              double highest = DBL_MAX) {
        values.resize(length(values.size(), longest));
        offer(name, Role::state, values.data(), values.size(), true, lowest, highest);
    }

    // State whose length is known already.
    template <class T>
    void items(const char* name, std::vector<T>& values, double lowest = -DBL_MAX,
               double highest = DBL_MAX) {
        offer(name, Role::state, values.data(), values.size(), true, lowest, highest);
    }

    template <class T> void physics(const char* name, T& value, double lowest, double highest) {
        offer(name, Role::physics, &value, 1, false, lowest, highest);
    }

protected:
    ~Fields() = default;
    virtual void visit(const Field&) = 0;
    virtual size_t length(size_t present, size_t /*longest*/) { return present; }

private:
    template <class T>
    void offer(const char* name, Role role, T* data, size_t count, bool is_array, double lowest,
               double highest) {
        using Scalar = typename ScalarOf<T>::type;
        visit({name, role, letter_of(static_cast<Scalar*>(nullptr)), sizeof(Scalar), data,
               count * (sizeof(T) / sizeof(Scalar)), is_array, lowest, highest});
    }
};

}  // namespace leakfree
