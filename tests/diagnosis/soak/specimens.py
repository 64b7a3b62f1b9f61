"""Environments for the soak to judge: each leak beside its clean twin, and the look-alikes.

A leak and its twin are one class. They do the same work, and the twin gives everything back.
"""

import collections
import ctypes
import mmap
import os
import random
import subprocess
import sys
import threading
import time

import gymnasium as gym
import numpy as np

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.malloc.argtypes = [ctypes.c_size_t]
libc.free.argtypes = [ctypes.c_void_p]

KEPT = []


class Plain(gym.Env):
    """Does nothing, in about a microsecond."""

    observation_space = gym.spaces.Discrete(1)
    action_space = gym.spaces.Discrete(2)
    episode_steps = 20

    def __init__(self, leak=False):
        self.leak = leak
        self.steps = 0

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        self.on_reset(seed)
        return 0, {}

    def step(self, action):
        self.steps += 1
        self.on_step()
        return 0, 0.0, self.steps >= self.episode_steps, False, {}

    def on_reset(self, seed):
        pass

    def on_step(self):
        pass

    def allocate(self, size):
        block = libc.malloc(size)
        ctypes.memset(block, 1, size)
        if not self.leak:
            libc.free(block)


class Malloc(Plain):
    def on_reset(self, seed):
        self.allocate(40)


class MallocPerStep(Plain):
    def on_step(self):
        self.allocate(40)


class MallocPerFrame(Plain):
    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(self, leak=False, render_mode=None):
        super().__init__(leak)
        self.render_mode = render_mode

    def render(self):
        assert self.render_mode == "rgb_array"
        self.allocate(1000)
        return np.zeros((8, 8, 3), np.uint8)


class MallocPerMake(Plain):
    def close(self):
        self.allocate(1000)


class PythonObjects(Plain):
    """A chain of small objects, none of which malloc sees."""

    chain = None

    def on_reset(self, seed):
        self.chain = (self.chain if self.leak else None, random.random())


class Mmap(Plain):
    def on_reset(self, seed):
        region = mmap.mmap(-1, 64 * 1024)
        region.write(b"x" * len(region))
        KEPT.append(region) if self.leak else region.close()


class Descriptors(Plain):
    def on_reset(self, seed):
        descriptor = os.open(os.devnull, os.O_RDONLY)
        if not self.leak:
            os.close(descriptor)


class Threads(Plain):
    def on_reset(self, seed):
        done = threading.Event()
        thread = threading.Thread(target=done.wait, daemon=True)
        thread.start()
        if not self.leak:
            done.set()
            thread.join()


class Children(Plain):
    def on_reset(self, seed):
        child = subprocess.Popen(["sleep", "600"])
        if self.leak:
            KEPT.append(child)
        else:
            child.kill()
            child.wait()


class ChildMemory(Plain):
    """The simulator is another process, and the leak is there."""

    SERVER = """
import sys
kept = []
for line in sys.stdin:
    block = b"x" * 50_000
    if line == "True\\n":
        kept.append(block)
    print(flush=True)
"""

    def __init__(self, leak=False):
        super().__init__(leak)
        self.server = subprocess.Popen(
            [sys.executable, "-S", "-c", self.SERVER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def on_reset(self, seed):
        print(self.leak, file=self.server.stdin, flush=True)
        self.server.stdout.readline()

    def close(self):
        self.server.communicate()


class Intermittent(Plain):
    """Strikes on one reset in 300, at random."""

    def on_reset(self, seed):
        if random.random() < 1 / 300:
            self.allocate(30_000)


class SceneCache(Plain):
    """Keeps a scene for each seed, or only for the last few."""

    def __init__(self, leak=False):
        super().__init__(leak)
        self.scenes = {}

    def on_reset(self, seed):
        self.scenes.setdefault(seed, bytes(500))
        if not self.leak and len(self.scenes) > 8:
            del self.scenes[next(iter(self.scenes))]


class WarmUp(Plain):
    """Builds 20 MB of tables over its first steps."""

    def on_step(self):
        if len(KEPT) < 200:
            KEPT.append(b"x" * 100_000)


class RingBuffer(Plain):
    def __init__(self):
        super().__init__()
        self.frames = collections.deque(maxlen=200)

    def on_step(self):
        self.frames.append(np.ones(10_000))


class Sawtooth(Plain):
    """A rollout buffer, emptied whenever it is full."""

    def on_step(self):
        if len(KEPT) == 256:
            KEPT.clear()
        KEPT.append(np.ones(4000))


class LazyPages(Plain):
    """A replay buffer whose pages become resident one by one, to the end of the run."""

    def __init__(self):
        super().__init__()
        self.buffer = mmap.mmap(-1, 2**31)
        self.started = time.monotonic()
        self.filled = 0

    def on_step(self):
        while self.filled < min((time.monotonic() - self.started) * 20e6, len(self.buffer)):
            self.buffer[self.filled] = 1
            self.filled += mmap.PAGESIZE


class LazyZeros(LazyPages):
    def __init__(self):
        super().__init__()
        self.buffer = np.zeros(2**31, np.uint8)


class FreedButKept(Plain):
    """Frees blocks that lie under a live one, which glibc doesn't hand back to the kernel."""

    def on_reset(self, seed):
        blocks = [b"x" * 50_000 for _ in range(random.randrange(1, 200))]
        self.pin = blocks[-1]


class SceneBySeed(Plain):
    """Its scene's size depends on the seed, and it also holds on to the scene before."""

    scene = None

    def on_reset(self, seed):
        self.previous, self.scene = self.scene, bytes(random.Random(seed).randrange(50_000))


class Cycles(Plain):
    """Leaves its garbage to the collector."""

    def on_step(self):
        cycle = [bytes(2000)]
        cycle.append(cycle)


class LongEpisode(Plain):
    """Records an episode that outlasts the run."""

    episode_steps = 10**12
    spec = gym.envs.registration.EnvSpec("LongEpisode-v0", max_episode_steps=episode_steps)

    def on_reset(self, seed):
        self.history = []

    def on_step(self):
        self.history.append(bytes(50))
