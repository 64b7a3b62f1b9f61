// CarRacing's rules: actions, rewards, endings and observations.
#pragma once

#include "leakfree_envs/drawing/frames.hpp"
#include "leakfree_envs/envs/car_racing/layout.hpp"
#include "leakfree_envs/envs/car_racing/road.hpp"
#include "leakfree_envs/envs/runner/task.hpp"

namespace leakfree::car_racing {

// What pictures are made into, and how often. See pixels.py.
struct Pixels {
    bool gray;
    int width, height;
    int stack;       // frames in an observation
    int skip;        // frames in a step
    int max_frames;  // in an episode, or 0 for no limit
};

class Race final : public Task {
public:
    using Report = void (*)(int failed_tracks, int tiles);

    Car car;
    Road road;

    // `digits` must outlast the task and its copies.
    Race(const Pixels& pixels, const drawing::Digits& digits, Report report)
        : pixels_(pixels),
          photographer_(digits),
          report_(report),
          format_(std::make_shared<drawing::FrameFormat>(
              PICTURE_SIZE, pixels.gray, drawing::Size{pixels.width, pixels.height})) {}

    std::unique_ptr<Task> copy() const override { return std::make_unique<Race>(*this); }
    const char* name() const override { return "CarRacing"; }
    const char* info_key() const override { return "lap_finished"; }
    size_t observation_bytes() const override { return pixels_.stack * format_->bytes(); }
    const char* reward_terms() const override { return "tiles time ending"; }
    const char* endings() const override { return "lap_finished left_field"; }

    ActionSpace action_space() const override {
        return {continuous_ ? 3 : 0, int(std::size(DISCRETE_CONTROLS)), true};
    }

    void fields(Fields& fields) override {
        fields.option("continuous", continuous_);
        fields.option("verbose", verbose_);
        fields.option("v2", v2_);
        fields.option("keep_colors", keep_colors_);
        fields.state("domain_randomize", domain_randomize_);
        fields.state("lap_complete_percent", lap_complete_percent_);
        fields.physics("track_width", track_width_, 0.5, 11);  // wider tiles would fold in bends
        car.fields(fields);
        road.fields(fields);
        fields.state("road_color", road_color_, 0, 255);
        fields.state("bg_color", ground_color_, 0, 255);
        fields.state("grass_color", grass_color_, 0, 255);
        fields.state("reward", reward_);
        fields.state("prev_reward", paid_);
        fields.state("shown_reward", shown_reward_);
        fields.state("t", seconds_);
        fields.state("tile_visited_count", visits_, -1e9, 1e9);
        fields.state("new_lap", new_lap_);
        fields.state("frames", frames_, 0, 1e15);
        fields.state("stack_format", stack_format_);
        fields.list("stack", stack_, MAX_OBSERVATION_BYTES);
        fields.state("newest_frame", newest_, 0, MAX_OBSERVATION_BYTES);
        if (fields.format == 1) {
            layout_ = {};
            road.track.sharp_turn = layout_.sharp_turn();
            lap_share_ = lap_complete_percent_;
            return;
        }
        layout_.fields(fields);
        fields.state("sharp_turn", road.track.sharp_turn);
        fields.state("lap_share", lap_share_);
    }

    void restored(const World& world, int) override {
        if (!world.has_figure(1 + WHEELS)) throw std::invalid_argument("its car is incomplete");
        road.restored(world);
        starting_ = false, repeats_ = owed_frames_ = 0;
        if (pixels_.stack == 1) return empty_stack();
        if (stack_format_ != stack_format() || stack_.size() != observation_bytes() ||
            newest_ >= pixels_.stack)
            throw std::invalid_argument(
                "it lacks the past frames that this env stacks: it comes from one with another "
                "grayscale, observation_size or frame_stack");
    }

    void progress(Fields& fields) override {
        car.progress(fields);
        road.progress(fields);
        fields.state("reward", reward_);
        fields.state("prev_reward", paid_);
        fields.state("t", seconds_);
        fields.state("tile_visited_count", visits_, -1e9, 1e9);
        fields.state("new_lap", new_lap_);
        fields.state("frames", frames_, 0, 1e15);
        fields.state("starting", starting_);
        fields.items("stack", stack_);
        fields.state("newest_frame", newest_, 0, pixels_.stack - 1);
    }

    size_t progress_room() const override {
        constexpr size_t TILES = 900, EACH_TILE = 1 + 2 * sizeof(drawing::Color);  // with a kerb
        const size_t stack = pixels_.stack > 1 ? observation_bytes() : 0;
        return 512 + TILES * EACH_TILE + stack + motion_room(1 + WHEELS, 4 + WHEELS, 160, 0);
    }

    void check(Level& level) const override { check_track(level); }

    void begin(World world, Random random, const Level& level) override {
        if (domain_randomize_ && !keep_colors_) randomize_colors(random);
        keep_colors_ = false;
        road.reserve();
        const int failures = draw_track(random, layout_, road.track.centre_line);
        if (level[POINTS].given) follow_level(level, layout_, road.track.centre_line);
        if (verbose_) report_(failures, road.track.tiles());
        road.track.half_width = track_width_;
        road.track.sharp_turn = layout_.sharp_turn();
        lap_share_ = lap_complete_percent_;
        world.clear(world_gravity);
        road.lay(world, road_color_);
        const Waypoint start = road.track.centre_line[0];
        car.build(world, {start.x, start.y}, start.heading);
        reward_ = paid_ = seconds_ = frames_ = visits_ = repeats_ = 0;
        new_lap_ = false, starting_ = true;
        empty_stack();
    }

    void act(World world, const Action& action, Random) override {
        if (action.given) {
            const Controls controls =
                continuous_ ? Controls{-action.values[0], action.values[1], action.values[2]}
                            : DISCRETE_CONTROLS[action.choice];
            car.steer(controls.left), car.gas(controls.gas), car.brake(controls.brake);
        }
        for (int wheel = 0; wheel < WHEELS; wheel++)
            car.roll(world, wheel, road.on_grass(wheel), road.friction(wheel));
    }

    bool react(const World& world, const Action& action, Outcome& outcome) override {
        score_tiles(world);
        seconds_ += TIME_STEP;
        shown_reward_ = reward_;  // the picture is taken before the step is paid for
        if (action.given) judge(world.body(HULL).pose.position, outcome);
        if (!starting_) {
            frames_++;
            outcome.truncated |= pixels_.max_frames && frames_ >= pixels_.max_frames;
            if (++repeats_ < pixels_.skip && !outcome.terminated && !outcome.truncated) return true;
        }
        owed_frames_ = starting_ ? pixels_.stack : 1;  // an episode's first fills the whole stack
        repeats_ = 0, starting_ = false;
        return false;
    }

    void observe(const World& world, void* observation) override {
        uint8_t* out = static_cast<uint8_t*>(observation);
        thread_local drawing::Painter painter;
        thread_local drawing::FrameFormat::Scratch scratch;
        painter.fetch_meanwhile({out, observation_bytes()}, {stack_.data(), stack_.size()});
        auto paint = [&](uint8_t* rgb) {
            photographer_.paint(painter, shot(world), on_dashboard(shown_reward_), rgb);
        };
        if (pixels_.stack == 1) return format_->make(paint, scratch, out);

        const size_t bytes = format_->bytes();
        for (const uint8_t* frame = nullptr; owed_frames_ > 0; owed_frames_--) {
            newest_ = (newest_ + 1) % pixels_.stack;
            uint8_t* place = &stack_[newest_ * bytes];
            if (frame) std::copy_n(frame, bytes, place);
            else format_->make(paint, scratch, place);
            frame = place;
        }
        const auto oldest = stack_.begin() + (newest_ + 1) * bytes;
        std::rotate_copy(stack_.begin(), oldest, stack_.end(), out);
    }

    Shot shot(const World& world) const {
        return Shot(world, car, road.paving, ground_color_, grass_color_, seconds_);
    }

    Shot* new_shot(const World& world) const { return new Shot(shot(world)); }  // for Cython

    // v2 drops the fraction, and has no minus zero.
    double on_dashboard(double score) const { return v2_ ? std::trunc(score) + 0.0 : score; }

    void randomize_colors(Random random) {
        for (Rgb* color : {&road_color_, &ground_color_})
            for (double& level : *color) level = random.uniform(0, 210);
        grass_color_ = ground_color_;
        grass_color_[random.integers(0, 3)] += 20;
    }

    static constexpr int MAX_OBSERVATION_BYTES = 1 << 24;

private:
    enum { LAP_FINISHED, LEFT_FIELD };
    enum { TILES, TIME, ENDING };  // the reward's terms

    struct Controls {
        double left, gas, brake;
    };
    // For nothing, right, left, gas and brake.
    static constexpr Controls DISCRETE_CONTROLS[] = {
        {0, 0, 0}, {-0.6, 0, 0}, {0.6, 0, 0}, {0, 0.2, 0}, {0, 0, 0.8}};

    void score_tiles(const World& world) {
        bool reached_first = false;
        for (const BatchEvent& event : world.events()) {
            if (!road.touch(event, road_color_)) continue;
            reward_ += 1000.0 / road.track.tiles();
            visits_++;
            reached_first |= event.ground == 0;
        }
        // Of the tiles reached in one step, a new Gymnasium env counts the first tile last.
        if (reached_first && double(visits_) / road.track.tiles() > lap_share_) new_lap_ = true;
    }

    void judge(BatchVec position, Outcome& outcome) {
        const double reached = reward_ - paid_;
        reward_ -= 0.1;
        const double earned = reward_ - std::exchange(paid_, reward_);
        const bool left_field =
            std::abs(position.x) > PLAYFIELD || std::abs(position.y) > PLAYFIELD;
        outcome.reward += left_field ? -100 : earned;
        outcome.terms[TILES] += left_field ? 0 : reached;
        outcome.terms[TIME] -= left_field ? 0 : 0.1;
        outcome.terms[ENDING] -= left_field ? 100 : 0;
        const bool lap_finished = new_lap_ || visits_ == road.track.tiles();
        if (left_field) outcome.end(LEFT_FIELD);
        else if (lap_finished) outcome.end(LAP_FINISHED);
        if (v2_) outcome.terminated = left_field, outcome.truncated = lap_finished;
        else if (outcome.terminated) outcome.info = !left_field;
    }

    std::array<int32_t, 4> stack_format() const {
        return {pixels_.gray, pixels_.width, pixels_.height, pixels_.stack};
    }

    void empty_stack() {
        stack_.resize(pixels_.stack > 1 ? observation_bytes() : 0);
        stack_format_ = stack_format(), newest_ = 0;
    }

    Pixels pixels_;
    Photographer photographer_;
    Report report_;
    std::shared_ptr<const drawing::FrameFormat> format_;

    bool continuous_ = true, verbose_ = false, domain_randomize_ = false;
    bool v2_ = false;           // a finished lap truncates the episode
    bool keep_colors_ = false;  // for the next reset only
    double lap_complete_percent_ = 0.95, lap_share_ = 0.95;  // as set, and as this episode began
    Layout layout_;
    double track_width_ = 40 / SCALE;  // on each side of the centre line
    Rgb road_color_{102, 102, 102}, ground_color_{102, 204, 102}, grass_color_{102, 230, 102};

    double reward_ = 0, paid_ = 0, shown_reward_ = 0, seconds_ = 0;
    double frames_ = 0;  // since the reset
    int32_t visits_ = 0;
    bool new_lap_ = false;
    bool starting_ = false;  // in the reset's own step
    int repeats_ = 0;        // frames so far in this step

    std::vector<uint8_t> stack_;  // a ring of frames
    std::array<int32_t, 4> stack_format_{};
    int32_t newest_ = 0;
    int owed_frames_ = 0;  // that `observe`, which follows every step, must add to the stack
};

}  // namespace leakfree::car_racing
