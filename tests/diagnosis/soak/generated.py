"""A target for each seed: half of them leak, and the others are clean twins or look-alikes."""

import collections
import ctypes
import dataclasses
import gc
import math
import mmap
import os
import random
import subprocess
import sys
import threading
import time

import gymnasium as gym
import numpy as np

from tests.diagnosis.soak.specimens import libc

# The least that one strike loses. A handle is one, whatever the size.
MEMORIES = {
    **dict.fromkeys(("malloc", "bytes", "array", "doubling array"), 64),
    **dict.fromkeys(("objects", "mmap", "memfd", "child"), 4096),
    **dict.fromkeys(("descriptor", "thread"), 0),
    "old cycles": 2_000_000,
}
TRIGGERS = ("each op", "rare action", "episode's end", "late in an episode", "every Nth")
LOOK_ALIKES = ("cache", "ring", "flush", "reserved buffer", "young cycles", "warm-up")
NOISES = ("none", "none", "scenes", "rollout", "warm-up", "young cycles")
CHILD = """
import sys
kept = []
for line in sys.stdin:
    size, keeps = map(int, line.split())
    kept[len(kept) * keeps :] = [b"x" * size]
    print(flush=True)
"""


@dataclasses.dataclass(frozen=True)
class Design:
    """`kind` is one of the memories or look-alikes. `period` is in operations."""

    seed: int
    scenario: str
    op_seconds: float
    episode_steps: int
    kind: str
    leaks: bool
    trigger: str
    period: int
    size: int
    noise: str
    noise_size: int

    @property
    def group(self):
        if self.leaks:
            return f"leak: {self.trigger}"
        return f"clean: {self.kind if self.kind in LOOK_ALIKES else 'twin of a leak'}"


def design(seed):
    rng = random.Random(seed)

    def between(low, high):
        return math.exp(rng.uniform(math.log(low), math.log(high)))

    def ops(low, high):  # so many seconds' worth
        return max(round(between(low, high) / op_seconds), 2)

    scenario, op_seconds = rng.choice(("step", "step", "reset")), between(0.0005, 0.02)
    episode_steps = ops(0.05, 3) if scenario == "step" else 1000
    noise, noise_size = rng.choice(NOISES), round(between(1e4, 5e6))
    role = rng.choices(("leak", "twin", "look-alike"), (5, 1.5, 3.5))[0]
    if role == "look-alike":
        kind, trigger = rng.choice(LOOK_ALIKES), "each op"
        period = ops(0.1, 4) if kind in ("flush", "young cycles") else ops(1, 15)
        size = round(between(1e5, 5e7) / period) + 1
    else:
        kind = rng.choice(list(MEMORIES))
        triggers = [one for one in TRIGGERS if scenario == "step" or "episode" not in one]
        trigger = rng.choice(triggers)
        periods = {"each op": 1, "rare action": ops(0.05, 3), "every Nth": ops(0.05, 12)}
        period = periods.get(trigger, episode_steps)
        # A leak loses 1 KB to 3 MB a second, and at least as much as its noise in half a minute.
        least = max(1000, noise_size / 30 * (noise in ("scenes", "rollout")))
        size = max(round(between(least, 3e6) * period * op_seconds), MEMORIES[kind])
    fields = (kind, role == "leak", trigger, period, size, noise, noise_size)
    return Design(seed, scenario, op_seconds, episode_steps, *fields)


class Generated(gym.Env):
    observation_space = action_space = gym.spaces.Box(0, 1, (1,))

    def __init__(self, seed):
        self.design = plan = design(seed)
        self.rng, self.ops, self.steps = random.Random(seed), 0, 0
        self.rollout_ops = max(round(self.rng.uniform(0.1, 2) / plan.op_seconds), 2)
        self.kept, self.rollout, self.levels, self.used = [], [], {}, 0
        self.ring = collections.deque(maxlen=plan.period)
        self.array = np.ones(64, np.uint8)
        if plan.kind == "reserved buffer":
            self.array = np.zeros(2**30, np.uint8)
        if plan.kind == "memfd":
            self.file = os.fdopen(os.memfd_create("frames"), "wb", 0)
        if plan.kind == "child":
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self.child = subprocess.Popen([sys.executable, "-S", "-c", CHILD], **pipes)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        plan, self.steps = self.design, 0
        if plan.noise == "scenes":  # by a generator that no seed reaches
            self.scene = b"x" * self.rng.randrange(plan.noise_size)
        if plan.kind == "cache":  # as many levels as episodes in its period
            count = max(plan.period // (plan.episode_steps if plan.scenario == "step" else 1), 2)
            level = b"x" * (plan.size * plan.period // count)
            self.levels.setdefault(int(self.np_random.integers(count)), level)
        if plan.scenario == "reset":
            self.operate(self.rng.random())
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        if self.design.scenario == "step":
            self.operate(action[0])
        return np.zeros(1, np.float32), 0.0, self.steps >= self.design.episode_steps, False, {}

    def operate(self, action):
        plan = self.design
        time.sleep(plan.op_seconds)
        self.ops += 1
        self.make_noise()
        is_due = {
            "each op": True,
            "rare action": action < 1 / plan.period,
            "episode's end": self.steps == plan.episode_steps,
            "late in an episode": self.steps == math.ceil(0.9 * plan.episode_steps),
            "every Nth": self.ops % plan.period == 0,
        }
        if plan.kind in LOOK_ALIKES:
            self.look_alike(plan.kind, plan.size)
        elif is_due[plan.trigger]:
            self.strike(plan.kind, plan.size, plan.leaks)

    def make_noise(self):
        noise, size = self.design.noise, self.design.noise_size // self.rollout_ops + 1
        if noise == "rollout" and len(self.rollout) == self.rollout_ops:
            self.rollout.clear()
        if noise in ("rollout", "warm-up") and len(self.rollout) < self.rollout_ops:
            self.rollout.append(b"x" * size)
        if noise == "young cycles":
            self.look_alike(noise, min(size, 20_000))

    def look_alike(self, kind, size):
        if kind == "ring" or (kind == "warm-up" and self.ops <= self.design.period / 4):
            self.ring.append(b"x" * size)
        elif kind == "flush":
            self.kept[len(self.kept) % self.design.period :] = [b"x" * size]
        elif kind == "reserved buffer":
            self.array[self.used : self.used + size] = 1
            self.used = (self.used + size) % len(self.array)
        elif kind == "young cycles":
            cycle = [b"x" * min(size, 100_000)]
            cycle.append(cycle)

    def strike(self, kind, size, leaks):
        if kind == "malloc":
            ctypes.memset(block := libc.malloc(size), 1, size)
            leaks or libc.free(block)
        elif kind == "doubling array":
            self.used = self.used * leaks + size
            if self.used > len(self.array):
                self.array = np.ones(2 ** self.used.bit_length(), np.uint8)
        elif kind == "memfd":
            leaks or self.file.seek(0)
            self.file.write(bytes(size))
        elif kind == "child":
            print(size, int(leaks), file=self.child.stdin, flush=True)
            self.child.stdout.readline()
        elif kind == "descriptor":
            descriptor = os.open(os.devnull, os.O_RDONLY)
            leaks or os.close(descriptor)
        elif kind == "thread":
            thread = threading.Thread(target=time.sleep, args=[3600 * leaks], daemon=True)
            thread.start()
            leaks or thread.join()
        elif kind == "old cycles":  # each outlives the young collections
            leaks or self.kept.clear()
            self.kept = [b"x" * size]
            self.kept.append(self.kept)
            gc.collect(1)
        else:
            self.kept[len(self.kept) * leaks :] = [self.make(kind, size)]

    def make(self, kind, size):
        if kind == "mmap":
            (region := mmap.mmap(-1, size, mmap.MAP_PRIVATE)).write(b"x" * size)
            return region
        if kind == "objects":
            return [os.urandom(200) for _ in range(size // 248)]
        return b"x" * size if kind == "bytes" else np.ones(size, np.uint8)
