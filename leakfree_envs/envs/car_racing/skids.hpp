// The marks that slipping wheels leave. They show in rendered frames, and change no episode.
#pragma once

#include "leakfree_envs/envs/runner/fields.hpp"
#include "leakfree_envs/envs/runner/world.hpp"

namespace leakfree::car_racing {

constexpr int WHEELS = 4;

template <class T> using EachWheel = std::array<T, WHEELS>;

class Skids {
public:
    void fields(Fields& fields) {
        fields.state("skid_points", points_);
        fields.state("skid_lengths", lengths_, 0, MAX_POINTS);
        fields.state("skid_on_grass", on_grass_);
        fields.state("oldest_skid", oldest_, 0, KEPT - 1);
        fields.state("wheel_skid", mark_of_, NONE, KEPT + WHEELS - 1);
        fields.state("wheel_slipping", slipping_);
    }

    void grip(int wheel) { slipping_[wheel] = false, mark_of_[wheel] = NONE; }

    void slip(int wheel, BatchVec here, bool on_grass) {
        const int mark = mark_of_[wheel];
        if (mark != NONE && on_grass_[mark] == on_grass && lengths_[mark] < MAX_POINTS) {
            points_[mark][lengths_[mark]++] = {here.x, here.y};
        } else {
            if (slipping_[wheel]) start_mark(wheel, here, on_grass);  // after two steps of slipping
            slipping_[wheel] = !slipping_[wheel];
        }
    }

    struct Segment {
        double from_x, from_y, to_x, to_y, on_grass;
    };

    // Oldest first.
    std::vector<Segment> segments() const {
        std::vector<Segment> found;
        for (int age = 0; age < KEPT; age++) {
            const int mark = (oldest_ + age) % KEPT;
            for (int k = 1; k < lengths_[mark]; k++) {
                const auto &from = points_[mark][k - 1], &to = points_[mark][k];
                found.push_back({from[0], from[1], to[0], to[1], double(on_grass_[mark])});
            }
        }
        return found;
    }

private:
    static constexpr int KEPT = 30, MAX_POINTS = 30, NONE = -1;

    void start_mark(int wheel, BatchVec here, bool on_grass) {
        const int mark = oldest_;
        oldest_ = (oldest_ + 1) % KEPT;
        for (int other = 0; other < WHEELS; other++) {
            if (mark_of_[other] != mark) continue;
            const int unseen = mark_of_[other] = KEPT + other;
            lengths_[unseen] = lengths_[mark], on_grass_[unseen] = on_grass_[mark];
        }
        points_[mark][0] = points_[mark][1] = {here.x, here.y};
        lengths_[mark] = 2, on_grass_[mark] = on_grass, mark_of_[wheel] = mark;
    }

    // A ring of the newest marks. After it, each wheel has a place to finish one that was dropped.
    template <class T> using EachMark = std::array<T, KEPT + WHEELS>;
    EachMark<std::array<std::array<float, 2>, MAX_POINTS>> points_{};
    EachMark<int32_t> lengths_{};
    EachMark<bool> on_grass_{};
    int32_t oldest_ = 0;
    EachWheel<int32_t> mark_of_{NONE, NONE, NONE, NONE};
    EachWheel<bool> slipping_{};
};

}  // namespace leakfree::car_racing
