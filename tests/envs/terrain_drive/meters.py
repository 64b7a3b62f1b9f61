"""Growth per operation with a camera, on every meter. The tests and the benchmark both use it."""

import concurrent.futures
import ctypes
import itertools
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import psutil

from leakfree_envs.engines import panda3d as engine
from leakfree_envs.engines.panda3d import library
from tests.support import heap_in_use

SAMPLES = 20
LIBC = ctypes.CDLL(None)
LIBC.malloc.restype, LIBC.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]


class Growth(NamedTuple):
    """Per operation: three fitted slopes, and malloc's growth in the median batch."""

    heap: float  # in use by malloc and by Panda3D's own allocator
    rss: float
    states: float
    usual_heap: float  # blind to one-off growth, such as Python 3.10's cache for hot functions


def make(pipe, **options):
    return gym.make("LeakFreeTerrainDrive-v0", observation="camera", pipe=pipe, **options)


def cycles(count, pipe="software"):
    """Make, reset to one of five seeds, step and close."""
    seeds = itertools.cycle(range(5))

    def cycle():
        with make(pipe) as env:
            env.reset(seed=next(seeds))
            env.step([1, 1])

    return growth(cycle, count, pipe, warmup=50)


def new_seeds(count, pipe="software"):
    """Reset to a seed never seen before, from the time when the cache has turned over."""
    seeds = itertools.count(1000)
    engine.shutdown()
    with make(pipe) as env:
        turnover = 2 * engine.terrain_cache_stats().budget // 1_000_000  # a map is about 1 MB

        def cache_the_same_maps():
            # An OpenGL driver copies the tiles that were seen, which differ from map to map.
            for seed in range(turnover if pipe == "egl" else 0):
                env.reset(seed=seed)

        warmup = min(turnover, count) + 30
        return growth(lambda: env.reset(seed=next(seeds)), count, pipe, warmup, cache_the_same_maps)


def steps(count, pipe="software"):
    """Step round in circles."""
    with make(pipe, roughness=0, num_rocks=0, time_limit=100_000) as env:
        env.reset(seed=0)
        return growth(lambda: env.step([1, 0.2]), count, pipe, warmup=100)


def growth(operation, count, pipe, warmup, end_batch=lambda: None):
    batch = count // SAMPLES
    batches = [warmup] + [batch] * SAMPLES
    # Panda3D's allocator takes its pages with sbrk, and glibc's main arena counts them as its
    # own bytes in use, all at once, when it next grows. Another thread's arena never calls sbrk.
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        readings = thread.submit(sample, operation, batches, end_batch, pipe).result()
    slopes, _ = np.polyfit(batch * np.arange(SAMPLES + 1), readings - readings[0], 1)
    malloc, panda3d, rss, states = slopes.tolist()
    return Growth(malloc + panda3d, rss, states, np.median(np.diff(readings[:, 0])) / batch)


def sample(operation, batches, end_batch, pipe):
    """malloc's heap, Panda3D's, RSS and the number of states, after each batch of operations."""
    core, process = library.load("core"), psutil.Process()
    readings = np.zeros((len(batches), 4))
    for reading, operations in zip(readings, batches, strict=True):
        for _ in range(operations):
            operation()
        end_batch()
        # llvmpipe holds on to blocks for its last frames, so end every batch on the same ones.
        for _ in range(3):
            engine.render(core.NodePath(core.Camera("blank")), 84, pipe=pipe)
        fill_mallocs_cache()
        states = core.TransformState.get_num_states() + core.RenderState.get_num_states()
        reading[:] = heap_in_use(), panda3d_in_use(), process.memory_info().rss, states
    return readings


def fill_mallocs_cache():
    """glibc keeps 7 freed blocks of each small size and counts them as in use, so keep it full."""
    for size in range(24, 1033, 16):
        blocks = [LIBC.malloc(size) for _ in range(7)]
        for block in blocks:
            LIBC.free(block)


def panda3d_in_use():
    usage = library.load("core").MemoryUsage
    free_lists = usage.get_panda_mmap_size()  # where nodes and states live
    return usage.get_panda_heap_array_size() + usage.get_panda_heap_single_size() + free_lists
