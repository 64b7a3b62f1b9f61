"""Small envs and trainers, each leaking in a known place or not at all."""

import collections
import ctypes
import json
import mmap
import os
import traceback
import warnings

import gymnasium as gym
import numpy as np

from leakfree_envs import MemoryMonitor

EPISODE = 50
_libc = ctypes.CDLL(None)
_libc.malloc.restype = ctypes.c_void_p


def malloc(size):
    ctypes.memset(_libc.malloc(size), 1, size)


class Env(gym.Env):
    """`habit` names what it does with memory."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    render_mode = "rgb_array"
    action_space = gym.spaces.Discrete(2)

    def __init__(self, habit="clean", size=4000):
        self.observation_space = gym.spaces.Box(0, 255, (size,), np.uint8)
        self.habit, self.size = habit, size
        self.kept, self.episode_state, self.steps = [], [], 0
        self.frames = collections.deque(maxlen=4 if habit == "stacks frames" else 1)

    def reset(self, *, seed=None, options=None):
        self.episode_state = []
        if self.habit in ("leaks in reset", "leaks beside a block"):
            malloc(self.size * EPISODE)
        elif self.habit == "drops its scene":
            self.episode_state.append(bytearray(self.size * EPISODE * 10))
        return self.observe(), {}

    def step(self, action):
        self.steps += 1
        if self.habit == "leaks in step":
            malloc(self.size)
        elif self.habit == "leaks bytes":
            self.kept.append(b"x" * self.size)
        elif self.habit == "leaks now and then" and self.steps % 97 == 0:
            malloc(97 * self.size)
        elif self.habit == "leaks mappings" and self.steps % 4 == 0:
            self.kept.append(mmap.mmap(-1, 4 * 4096))
            self.kept[-1].write(bytes(4 * 4096))
        elif self.habit == "grows until reset":
            self.episode_state.append(bytearray(20 * self.size))
        elif self.habit == "leaks beside a block" and self.steps % EPISODE == 37:
            self.episode_state.append(bytearray(self.size * EPISODE * 10))
        ended = self.steps % EPISODE == 0
        if ended and self.habit == "drops its scene":
            self.episode_state.clear()
        return self.observe(), self.steps / 7, ended, False, {"speed": self.steps / 3}

    def render(self):
        if self.habit == "leaks in render":
            malloc(self.size)
        return np.ones((30, 40, 3), np.uint8)

    def observe(self):
        observation = np.ones(self.size, np.uint8)
        if self.habit in ("holds its state", "stacks frames"):
            self.frames.append(observation)
        elif self.habit == "keeps observations":
            self.kept.append(observation)
        return observation[::-1] if self.habit == "returns views" else observation


def train(envs, habit="clean", steps=5000, warn_above="4MB"):
    """Returns the last figures of each env, and the warnings."""
    envs = [MemoryMonitor(env, warn_above) for env in envs]
    kept, figures = [], [None] * len(envs)
    ring = collections.deque(maxlen=300)
    replay = np.zeros((steps, 4000), np.uint8)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for env in envs:
            env.reset()
        if habit == "makes a buffer":
            kept.append(np.zeros(400_000_000, np.uint8))
        for step in range(steps):
            for index, env in enumerate(envs):
                observation, reward, ended, _, info = env.step(0)
                frame = env.render()
                if habit == "keeps observations":
                    kept.append(observation)
                elif habit == "keeps everything":
                    kept.append((observation, reward, info, frame))
                elif habit == "keeps copies":
                    kept.append((observation.copy(), reward * 2))
                elif habit == "leaks in bursts" and step % 128 == 0:
                    malloc(128 * 4000)
                elif habit == "fills zeros":
                    replay[step] = observation
                elif habit == "fills a ring":
                    ring.append(observation)
                if ended:
                    figures[index] = info
                    env.reset()
    for env in envs:
        env.close()
    return figures, [str(warning.message) for warning in caught]


def train_each(cases, steps=5000):
    """Print a line of JSON for each case, run in a process of its own so that none sees another."""
    for env_habits, trainer_habit, size, warn_above in cases:
        if pid := os.fork():
            os.waitpid(pid, 0)
            continue
        try:
            envs = [Env(habit, size) for habit in env_habits]
            outcome = train(envs, trainer_habit, steps, warn_above)
        except Exception:
            outcome = [], [traceback.format_exc()]
        print(json.dumps(outcome), flush=True)
        os._exit(0)
