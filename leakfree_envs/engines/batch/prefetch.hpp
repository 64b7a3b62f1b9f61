// A batch outgrows the CPU's cache, so each world is fetched while those before it are worked on.
#pragma once

namespace batch {

inline void prefetch([[maybe_unused]] const void* first, [[maybe_unused]] const void* end) {
#ifdef __GNUC__
    for (auto line = static_cast<const char*>(first); line < end; line += 64) {
        __builtin_prefetch(line);
        __asm__ volatile("");  // or GCC drops the loop, as having no effect
    }
#endif
}

template <class Items> void prefetch(const Items& items) {
    prefetch(items.data(), items.data() + items.size());
}

}  // namespace batch
