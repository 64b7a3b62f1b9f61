// Steps saved worlds with no Python, so that a build for another CPU can run under an emulator.
//
// Reads worlds from stdin, each as a 4-byte little-endian size and its bytes. For every width, it
// steps them all argv[1] times and writes them to stdout in the same way.
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "leakfree_envs/engines/batch/solver/table.h"

using batch::ENGINE;
using Bytes = std::vector<uint8_t>;

int main(int, char** arguments) {
    std::vector<Bytes> saved;
    for (uint32_t size; std::fread(&size, sizeof size, 1, stdin) == 1;) {
        if (std::fread(saved.emplace_back(size).data(), 1, size, stdin) != size) return 1;
    }
    BatchScratch* scratch = ENGINE.create_scratch();
    for (auto width = batch::usable_widths(); *width; ++width) {
        batch::choose_width(**width);
        std::fprintf(stderr, "%s, own sines: %d\n", (*width)->name, batch::polynomial_sines);
        std::vector<BatchWorld*> worlds;
        for (const Bytes& bytes : saved) {
            worlds.push_back(ENGINE.create_world());
            if (ENGINE.load(worlds.back(), bytes.data(), bytes.size())) return 1;
        }
        for (int steps = std::atoi(arguments[1]); steps > 0; --steps) {
            ENGINE.step(worlds.data(), worlds.size(), scratch);
        }
        for (BatchWorld* world : worlds) {
            const uint32_t size = uint32_t(ENGINE.save(world, nullptr, 0));
            Bytes bytes(size);
            ENGINE.save(world, bytes.data(), size);
            std::fwrite(&size, sizeof size, 1, stdout);
            std::fwrite(bytes.data(), 1, size, stdout);
            ENGINE.destroy_world(world);
        }
    }
    ENGINE.destroy_scratch(scratch);
}
