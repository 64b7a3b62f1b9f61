"""Growth per operation with a camera, on every meter. The tests and the benchmark both use it."""

import itertools
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import psutil

from leakfree_envs.engines import panda3d as engine
from leakfree_envs.engines.panda3d import library
from tests.support import heap_in_use

SAMPLES = 20


class Growth(NamedTuple):
    """Per operation: three fitted slopes, and the heap's growth in the median batch."""

    heap: float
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
        return growth(
            lambda: env.reset(seed=next(seeds)), count, pipe, warmup=min(turnover, count) + 30
        )


def steps(count, pipe="software"):
    """Step round in circles."""
    with make(pipe, roughness=0, num_rocks=0, time_limit=100_000) as env:
        env.reset(seed=0)
        return growth(lambda: env.step([1, 0.2]), count, pipe, warmup=100)


def growth(operation, count, pipe, warmup):
    core, process = library.load("core"), psutil.Process()
    batch, readings = count // SAMPLES, np.zeros((SAMPLES + 1, 3))
    for reading, operations in zip(readings, [warmup] + [batch] * SAMPLES, strict=True):
        for _ in range(operations):
            operation()
        # llvmpipe holds on to blocks for its last frames, so end every batch on the same ones.
        for _ in range(3):
            engine.render(core.NodePath(core.Camera("blank")), 84, pipe=pipe)
        states = core.TransformState.get_num_states() + core.RenderState.get_num_states()
        reading[:] = heap_in_use(), process.memory_info().rss, states
    slopes, _ = np.polyfit(batch * np.arange(SAMPLES + 1), readings - readings[0], 1)
    return Growth(*slopes.tolist(), usual_heap=np.median(np.diff(readings[:, 0])) / batch)
