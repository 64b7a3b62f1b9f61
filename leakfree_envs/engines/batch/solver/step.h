// Steps many worlds at once.
#pragma once

#include <memory>
#include <new>

#include "impacts.h"
#include "packing.h"

// What a thread works in. It grows to the largest step that it has seen, and then stays.
struct BatchScratch {
    batch::Islands islands, rebounds;
    batch::Packer packer;
    std::vector<std::unique_ptr<batch::Impacts>> impacts;  // those that have paused come first
};

namespace batch {

void step(BatchWorld* const* worlds, size_t count, BatchScratch&);

// Runs `work` on a sound world. What goes wrong becomes the world's fault, and gives false.
template <class Work> bool attempt(World& world, Work work) noexcept {
    if (world.fault) return false;
    try {
        work();
    } catch (const Fault& fault) {
        world.fault = fault.kind;
    } catch (const std::bad_alloc&) {
        world.fault = BATCH_NO_MEMORY;
    }
    return !world.fault;
}

}  // namespace batch
