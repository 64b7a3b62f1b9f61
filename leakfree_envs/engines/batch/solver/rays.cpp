// Rays go in lanes, against the fixtures whose fat boxes are near those that go together.
#include <algorithm>

#include "../prefetch.hpp"
#include "world.h"

namespace batch {

void cast_rays(const World& world, const Vec* starts, const Vec* ends, size_t count, unsigned mask,
               BatchHit* hits) {
    constexpr size_t MOST_TARGETS = 128;  // in one call of a width
    for (size_t first = 0, size; first < count; first += size) {
        const Width& width = chosen_width().fitted_to(count - first);
        size = std::min(count - first, size_t(width.lanes));
        Rays<float> rays[MOST_LANES];
        void* lanes[MOST_LANES] = {};
        Box bounds = EMPTY_BOX;
        for (size_t i = 0; i < size; ++i) {
            const Vec start = starts[first + i], end = ends[first + i];
            lanes[i] = &(rays[i] = {start, end, 1, {0, 0}, BATCH_MAX_FIXTURES});
            bounds = bounds.joined(Box::between(start, start)).joined(Box::between(end, end));
        }

        Target targets[MOST_TARGETS];
        size_t target_count = 0;
        for (const bool ground : {true, false}) {
            const Fixtures& fixtures = ground ? world.ground : world.moving;
            const bool is_placed = !ground || world.placements.size() > 1;
            fixtures.fat_boxes.near(bounds, [&](int district, unsigned bits) {
                const int low = district * Boxes::DISTRICT + __builtin_ctz(bits);
                const int high = district * Boxes::DISTRICT + 31 - __builtin_clz(bits);
                prefetch(&fixtures.materials[low], &fixtures.materials[high] + 1);
                prefetch(&fixtures.forms[low], &fixtures.forms[high] + 1);
                for (; bits; bits &= bits - 1) {
                    const int i = district * Boxes::DISTRICT + __builtin_ctz(bits);
                    const BatchFixture& material = fixtures.materials[i];
                    if (!(material.category & mask)) continue;
                    const Shape shape = fixtures.shape(i);
                    prefetch(shape.fours, shape.fours + 1);
                    targets[target_count++] = {is_placed ? &world.pose_of(material.body) : nullptr,
                                               reinterpret_cast<const float*>(shape.fours),
                                               shape.count, shape.radius, float(ground ? ~i : i)};
                    if (target_count < MOST_TARGETS) continue;
                    width.cast(lanes, targets, target_count);
                    target_count = 0;
                }
            });
        }
        width.cast(lanes, targets, target_count);
        for (size_t i = 0; i < size; ++i) {
            hits[first + i] = {rays[i].fraction, rays[i].normal, int32_t(rays[i].name)};
        }
    }
}

}  // namespace batch
