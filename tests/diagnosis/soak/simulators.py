"""Leaks and look-alikes modelled on what real simulators do, each in another place.

As in `specimens`, a leak and its clean twin are one class.
"""

import atexit
import collections
import concurrent.futures
import contextlib
import ctypes
import functools
import gc
import logging
import mmap
import os
import secrets
import socket
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

from tests.diagnosis.soak.specimens import KEPT, Plain, libc


class Simulator(Plain):
    """Takes a millisecond to reset, and seeds itself as Gymnasium asks."""

    reset_seconds = 0.001

    def __init__(self, leak=False):
        super().__init__(leak)
        self.tidy = contextlib.ExitStack()

    def reset(self, *, seed=None, options=None):
        gym.Env.reset(self, seed=seed)
        time.sleep(self.reset_seconds)
        return super().reset(seed=seed)

    def close(self):
        self.tidy.close()

    def folder_in_memory(self):
        # Soaks that run at once must not take each other's files for the same family.
        prefix = "".join(secrets.choice("ghijklmnopqrstuvwxyz") for _ in range(3))
        return Path(self.tidy.enter_context(tempfile.TemporaryDirectory("", prefix, "/dev/shm")))


class Curriculum(Simulator):
    """Remembers each level since it was last seeded. The twin remembers twenty."""

    size = 100_000

    def on_reset(self, seed):
        if seed is not None:
            self.levels = collections.deque(maxlen=None if self.leak else 20)
        self.levels.append(os.urandom(self.size))


class ShortCurriculum(Curriculum):
    size = 300


class RandomLevels(Simulator):
    """Given a seed it loads a stored level. Otherwise it builds one, which it loses."""

    def on_reset(self, seed):
        if seed is None:
            self.allocate(2000)


class LazyRenderer(Simulator):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(self, leak=False, render_mode=None):
        super().__init__(leak)
        self.render_mode = render_mode

    def render(self):
        self.allocate(100_000)
        return np.zeros((2, 2, 3), np.uint8)


class LazySolver(Simulator):
    def on_step(self):
        if self.steps == 1:
            self.allocate(20_000)


class Wreckage(Simulator):
    """Loses the debris of a crash, so only when an episode runs to its end."""

    def on_step(self):
        if self.steps == self.episode_steps:
            self.allocate(2000)


class LogHandler(Simulator):
    def __init__(self, leak=False):
        super().__init__(leak)
        logging.getLogger("simulator").addHandler(handler := logging.StreamHandler())
        if not leak:
            self.tidy.callback(logging.getLogger("simulator").removeHandler, handler)


class ExitHook(Simulator):
    """Its context is freed at exit, by a closure that holds it until then."""

    def __init__(self, leak=False):
        super().__init__(leak)
        context = bytearray(4000)
        (atexit.register if leak else self.tidy.callback)(context.clear)


class CachedMethod(Simulator):
    """A cache on a method is keyed by `self`, and so keeps every env."""

    def on_reset(self, seed):
        self.mesh = self.cached_mesh() if self.leak else bytes(5000)

    @functools.cache  # noqa: B019
    def cached_mesh(self):
        return bytes(5000)


class ContactArray(Simulator):
    """Its array of contacts doubles whenever it is full."""

    def __init__(self, leak=False):
        super().__init__(leak)
        self.contacts, self.count = np.ones(512, np.uint8), 0

    def on_reset(self, seed):
        self.count = self.count + 400 if self.leak else 400
        if self.count > len(self.contacts):
            self.contacts = np.resize(self.contacts, 2 * len(self.contacts))


class PhysicsThread(Simulator):
    """Its physics runs in a thread, which has a heap of its own."""

    def __init__(self, leak=False):
        super().__init__(leak)
        self.physics = self.tidy.enter_context(concurrent.futures.ThreadPoolExecutor(1))

    def on_reset(self, seed):
        self.physics.submit(self.allocate, 5000).result()


class BlockAllocator(Simulator):
    """Takes a megabyte at a time from the kernel, and parcels it out itself."""

    block = None

    def on_reset(self, seed):
        if self.block is None or self.block.tell() > 2**20 - 20_000:
            KEPT.append(block := mmap.mmap(-1, 2**20, mmap.MAP_PRIVATE))
            self.block = block
        self.block.write(b"x" * 20_000)
        if not self.leak:
            self.block.seek(0)


class VirtualMachine(Simulator):
    """Reserves its whole heap at the start and commits it as it goes, as Java and Go do."""

    def __init__(self, leak=False):
        super().__init__(leak)
        libc.mmap.restype = ctypes.c_void_p
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        self.top = libc.mmap(None, ctypes.c_size_t(2**34), 0, flags, -1, 0)

    def on_reset(self, seed):
        libc.mprotect(ctypes.c_void_p(self.top), 32_768, mmap.PROT_READ | mmap.PROT_WRITE)
        ctypes.memset(self.top, 1, 32_768)
        self.top += 32_768 * self.leak


class OldScenes(Simulator):
    """Each scene refers to itself, and outlives the young collections."""

    size = 2_000_000

    def on_reset(self, seed):
        if not self.leak:
            getattr(self, "scene", {}).clear()
        self.scene = {"pixels": np.ones(self.size, np.uint8)}
        self.scene["self"] = self.scene
        gc.collect(1)


class SlowOldScenes(OldScenes):
    """Its buildup is still small when the run ends."""

    size, reset_seconds = 400_000, 0.01


class RecordedClips(Simulator):
    """Each episode's frames go into a clip that refers to itself. Few objects hold much."""

    def on_reset(self, seed):
        if not self.leak:
            getattr(self, "clip", []).clear()
        self.clip = []
        self.clip.append(self.clip)

    def on_step(self):
        self.clip.append(np.ones(100_000, np.uint8))


class LoaderThreads(Simulator):
    """Threads take turns to load a scene, and each one's heap keeps the room that it took."""

    def __init__(self, leak=False):
        super().__init__(leak)
        pools = [concurrent.futures.ThreadPoolExecutor(1) for _ in range(14 if leak else 1)]
        self.loaders, self.pins = collections.deque(map(self.tidy.enter_context, pools)), {}
        libc.mallopt(-8, 32)  # as many heaps as a machine with four cores allows
        for _ in pools:
            self.on_reset(None)

    def on_reset(self, seed):
        self.loaders.rotate()
        self.loaders[0].submit(self.load, self.loaders[0]).result()

    def load(self, loader):
        meshes = [b"x" * 100_000 for _ in range(300)]
        self.pins.setdefault(loader, meshes[-1])


class BodiesInCycles(Simulator):
    """Most of its scenes die young. Each one that is in use at the wrong moment waits for good."""

    def on_reset(self, seed):
        if not self.leak:
            getattr(self, "scene", []).clear()
        self.scene = [np.ones(5_000_000, np.uint8)]
        self.scene += [[self.scene] for _ in range(100)]


class Clients(Simulator):
    """Each episode's client refers to itself, and leaves its sockets to the collector."""

    def on_reset(self, seed):
        if not self.leak:
            getattr(self, "client", []).clear()
        self.client = [socket.socket(socket.AF_UNIX)]
        self.client.append(self.client)
        time.sleep(0.01)
        gc.collect(1)


class EpisodeLog(gym.vector.VectorWrapper):
    """Empties its log in `reset`, which a trainer calls only once on a vector."""

    def __init__(self, leak=False):
        super().__init__(gym.make_vec("CartPole-v1", 2, "sync"))
        self.log = collections.deque(maxlen=None if leak else 10)

    def reset(self, **arguments):
        self.log.clear()
        return super().reset(**arguments)

    def step(self, actions):
        self.log.append(os.urandom(1000))
        return super().step(actions)


class YoungScenes(Simulator):
    """Its scenes are in cycles, but small and short-lived."""

    def on_reset(self, seed):
        self.scene = {"pixels": np.ones(20_000, np.uint8)}
        self.scene["self"] = self.scene


class OldButSmall(Simulator):
    """Its old scenes are so many objects that Python soon collects them."""

    def on_reset(self, seed):
        self.scene = [[] for _ in range(1000)]
        self.scene.append(self.scene)


class Planner(Simulator):
    """It refers to itself, so closed ones wait for a young collection: some 100 MB of them."""

    def __init__(self):
        super().__init__()
        self.grid, self.callback = np.ones(500_000, np.uint8), self.on_step


class CollectsItself(OldScenes):
    def __init__(self):
        super().__init__(leak=True)

    def on_reset(self, seed):
        super().on_reset(seed)
        gc.collect()


class LargeWorkingSet(Simulator):
    """Takes 300 MB for each scene, which glibc keeps for the next."""

    def on_reset(self, seed):
        meshes = [b"x" * 100_000 for _ in range(3000)]
        KEPT[:] = KEPT or meshes[-1:]


class TextureCache(Simulator):
    """Its scenes differ in size, by a generator of its own, and it keeps the last few."""

    def __init__(self):
        super().__init__()
        self.textures, self.own_generator = collections.deque(maxlen=4), np.random.default_rng()

    def on_reset(self, seed):
        if seed is not None:
            self.own_generator = np.random.default_rng(seed)
        self.textures.append(b"x" * self.own_generator.integers(100_000))
