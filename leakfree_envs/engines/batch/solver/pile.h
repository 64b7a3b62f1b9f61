// A list for the hottest loops: room is made ahead, and adding neither checks nor clears.
#pragma once

#include <stddef.h>

#include <vector>

namespace batch {

template <class T> class Pile {
  public:
    void make_room(size_t more) {
        if (count + more <= room) return;
        items.resize(2 * (count + more));
        room = items.size();
    }
    T& add() { return items[count++]; }
    void clear() { count = 0; }

    size_t size() const { return count; }
    T* data() { return items.data(); }
    const T* data() const { return items.data(); }
    T& operator[](size_t i) { return items[i]; }
    const T& operator[](size_t i) const { return items[i]; }

  private:
    std::vector<T> items;
    size_t count = 0, room = 0;
};

}  // namespace batch
