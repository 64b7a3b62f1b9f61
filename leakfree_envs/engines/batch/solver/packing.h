// Puts islands side by side in lanes, and hands them to a width.
//
// A pack is a list of slots that holds each island's links in an order that gives its own result:
// two links may trade places unless they share a body. Islands that are alike share most slots.
// Sorting only brings those together, so no result depends on it.
#pragma once

#include "islands.h"

namespace batch {

class Packer {
  public:
    // Takes every island through a whole step.
    void step(Islands&);
    // Takes every island through one stage of an impact.
    void push_out(Islands&);
    void rebound(Islands&);

  private:
    struct alignas(128) Block {
        char bytes[128];
    };

    void fly(const Pile<Flier>&);
    void sort(const Islands&);
    // Leaves in the queue the islands that need more position iterations.
    void run(Islands&, Stage, int iterations_done, int iterations);
    int fill(const Islands&, const int* waiting, int most);
    void order(std::vector<Slot>&);
    uint32_t solve(const Width*);

    std::vector<int> queue;  // of islands
    std::vector<std::pair<uint64_t, int>> kinds;  // each with its last island,
    std::vector<int> earlier, by_hash;            // and each island with the one before it
    Pack pack;
    std::vector<void*> bodies;
    std::vector<Slot> joints, contacts;
    std::vector<const Slot*> ordered;
    std::vector<Block> memory;
};

}  // namespace batch
