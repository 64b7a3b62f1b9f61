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

    void sort(const Islands&);
    // Leaves the tickets of the islands that need more position iterations.
    void run(Islands&, Stage, int iterations_done, int iterations);
    void add(const Islands&, const Island&);
    void place(std::vector<Slot>&, const Link* links, int count, int row_count);
    void order(std::vector<Slot>&);
    uint32_t solve(const Width*);

    std::vector<uint64_t> tickets;  // an island's place in the order, and below that its index
    std::vector<uint64_t> sorted;
    Pack pack;
    std::vector<void*> bodies;
    std::vector<Slot> joints, contacts;
    std::vector<const Slot*> ordered;
    std::vector<Block> memory;
};

}  // namespace batch
