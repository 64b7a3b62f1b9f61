// Text in a picture: numbers set from glyphs, and a gray image added to the finished pixels.
#pragma once

#include <string_view>

#include "leakfree_envs/drawing/scene.hpp"

namespace leakfree::drawing {

struct GrayImage {
    std::vector<uint8_t> levels;
    Size size{};
};

// The glyphs of one font size, set as pygame sets them. digits.py measures them.
struct Digits {
    static constexpr std::string_view CHARACTERS = "-0123456789";
    static constexpr int COUNT = CHARACTERS.size(), SUBPIXELS = 64;

    GrayImage glyphs[COUNT];
    // How far the pen moves from each character to each, or in the last column to the text's end.
    int advances[COUNT][COUNT + 1];

    // `number`, white on black. Anything but digits and a minus sign is left out.
    void set(std::string_view number, GrayImage& image) const {
        if (number.find_first_of(CHARACTERS) == number.npos) number = "-";
        Size size{0, 0};
        int end = place(number, [&](const GrayImage& glyph, int left) {
            size = {std::max(size.width, left + glyph.size.width),
                    std::max(size.height, glyph.size.height)};
        });
        size.width = std::max(size.width, end);
        image.size = size;
        image.levels.assign(size_t(size.width) * size.height, 0);
        place(number, [&](const GrayImage& glyph, int left) {
            const auto [columns, lines] = glyph.size;
            const uint8_t* source = glyph.levels.data();
            uint8_t* target = image.levels.data() + left;
            for (int line = 0; line < lines; line++, source += columns, target += size.width)
                for (int k = 0; k < columns; k++) target[k] |= source[k];  // margins may overlap
        });
    }

private:
    // Visits each glyph with its first column, and gives the column where the pen stops.
    template <class Visit> int place(std::string_view number, Visit visit) const {
        int pen = 0, previous = -1;
        for (char character : number) {
            const size_t index = CHARACTERS.find(character);
            if (index == CHARACTERS.npos) continue;
            if (previous >= 0) pen += advances[previous][index];
            visit(glyphs[index], pen / SUBPIXELS);
            previous = index;
        }
        return (pen + advances[previous][COUNT]) / SUBPIXELS;
    }
};

// A gray image that lies on black in the window, shrunk to the pixels of one size of picture.
// It is worth keeping while the text stays the same.
class Label {
public:
    // Finds the mean of the image over each pixel that it touches.
    void shrink(const GrayImage& image, Point corner, Point window, Size size, int darken) {
        const auto [columns, lines] = image.size;
        const double tall = window.y / size.height, wide = window.x / size.width;
        width_ = size.width;
        top_ = cell(corner.y / tall, size.height);
        bottom_ = cell((corner.y + lines) / tall + 1, size.height);
        left_ = cell(corner.x / wide, size.width);
        right_ = cell((corner.x + columns) / wide + 1, size.width);
        levels_.clear();
        for (int row = top_; row < bottom_; row++) {
            sums_.assign(columns, 0);
            double start = row * tall - corner.y;
            for (int line = cell(start, lines); line < cell(start + tall + 1, lines); line++) {
                const float share = overlap(line, start, tall);
                const uint8_t* source = image.levels.data() + size_t(line) * columns;
                float* __restrict sums = sums_.data();
                for (int k = 0; k < columns; k++) sums[k] += share * source[k];
            }
            for (int x = left_; x < right_; x++) {
                double light = 0;
                start = x * wide - corner.x;
                for (int k = cell(start, columns); k < cell(start + wide + 1, columns); k++)
                    light += overlap(k, start, wide) * sums_[k];
                levels_.push_back(clamp(light / (tall * wide) + 0.5 - darken * 0.75, 0, 255));
            }
        }
    }

    void add_to(uint8_t* picture) const {
        const uint8_t* level = levels_.data();
        for (int row = top_; row < bottom_; row++) {
            uint8_t* pixel = picture + 3 * (size_t(row) * width_ + left_);
            for (int x = left_; x < right_; x++, level++, pixel += 3)
                for (int k = 0; k < 3; k++) pixel[k] = std::min(pixel[k] + *level, 255);
        }
    }

private:
    static int cell(double position, int count) { return int(clamp(position, 0, count)); }

    // How much of cell `index` lies in the `length` from `start`.
    static double overlap(double index, double start, double length) {
        return std::max(std::min(index + 1, start + length) - std::max(index, start), 0.0);
    }

    int width_ = 0, top_ = 0, bottom_ = 0, left_ = 0, right_ = 0;
    std::vector<uint8_t> levels_;
    std::vector<float> sums_;
};

}  // namespace leakfree::drawing
