// From a painted picture to what a trainer feeds its network: gray, resized and stacked, in that
// order, as Gymnasium's wrappers would give it.
#pragma once

#include "leakfree_envs/drawing/gray.hpp"
#include "leakfree_envs/drawing/resize.hpp"

namespace leakfree::drawing {

// How a picture becomes a frame. Any number of threads may share one.
class FrameFormat {
public:
    // One thread's working memory.
    struct Scratch {
        std::vector<uint8_t> rgb, gray;
        std::vector<uint16_t> sums;
    };

    FrameFormat() = default;

    FrameFormat(Size picture, bool gray, Size size)
        : pixels_(size_t(picture.width) * picture.height),
          gray_(gray),
          resized_(size.width != picture.width || size.height != picture.height),
          bytes_(size_t(size.width) * size.height * (gray ? 1 : 3)) {
        if (resized_) resizer_ = Resizer(picture, size, gray ? 1 : 3);
    }

    size_t bytes() const { return bytes_; }

    // Writes a frame of the picture that `paint` puts where it is told to.
    template <class Paint>
    void make(Paint paint, Scratch& scratch, uint8_t* out, bool plain = false) const {
        if (!gray_ && !resized_) return paint(out);
        uint8_t* image = room(scratch.rgb, 3 * pixels_);
        paint(image);
        if (gray_) {
            uint8_t* gray = resized_ ? room(scratch.gray, pixels_) : out;
            to_gray(image, pixels_, gray, plain);
            image = gray;
        }
        if (resized_) resizer_.resize(image, out, room(scratch.sums, resizer_.sums()), plain);
    }

private:
    template <class T> static T* room(std::vector<T>& buffer, size_t count) {
        buffer.resize(std::max(buffer.size(), count + Resizer::OVERREAD));
        return buffer.data();
    }

    size_t pixels_ = 0;
    bool gray_ = false, resized_ = false;
    size_t bytes_ = 0;
    Resizer resizer_;
};

}  // namespace leakfree::drawing
