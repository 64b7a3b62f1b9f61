"""Small envs that leak, crash and hang on demand."""

import ctypes
import os
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np

from tests.processes import is_gone, wait_for

MB = 1_000_000

_libc = ctypes.CDLL(None)
_libc.malloc.restype = ctypes.c_void_p


def leak(size):
    if size:  # even malloc(0) takes 32 bytes
        ctypes.memset(_libc.malloc(ctypes.c_size_t(size)), 1, size)


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: is_gone(pid))


def strike(fault):
    if fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    elif fault == "segfault":
        ctypes.string_at(8)
    elif fault == "hang":
        while True:
            ctypes.PyDLL(None).sleep(600)  # in native code, and holding the GIL
    elif fault == "exit":
        sys.exit(3)
    elif fault == "swell":
        leak(300 * MB)
        strike("hang")
    elif fault == "raise":
        raise ZeroDivisionError("the simulator objects")
    else:
        assert fault is None


def strike_once(token):
    """Commit the fault that the file names, in whichever worker takes the file first."""
    mine = Path(f"{token}.{os.getpid()}")
    try:
        Path(token).rename(mine)
    except FileNotFoundError:
        return
    strike(mine.read_text())


class Walk(gym.Env):
    """A random walk whose resets, steps and lengths all draw from `np_random`."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 7}  # noqa: RUF012

    def __init__(self, leak_per_reset=0, render_mode=None, token=None):
        self.observation_space = gym.spaces.Box(-1e3, 1e3, (3,), np.float32)
        self.action_space = gym.spaces.Discrete(3)
        self.render_mode = render_mode
        self.leak_per_reset = leak_per_reset
        self.token = token
        self.stride = 1.0
        self.level = 0
        self.fault_in_step = None

    @property
    def pid(self):
        return os.getpid()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if self.token:
            strike_once(self.token)
        strike((options or {}).get("fault"))
        leak(self.leak_per_reset)
        self.position = self.np_random.normal(size=3).astype(np.float32)
        self.steps_left = int(self.np_random.integers(2, 7))
        return self.position.copy(), {"steps": self.steps_left}

    def step(self, action):
        fault, self.fault_in_step = self.fault_in_step, None
        strike(fault)
        self.position += np.float32(self.stride * (action - 1) + self.np_random.normal())
        self.steps_left -= 1
        ended, won = self.steps_left == 0, bool(self.position[0] > 0)
        reward = float(self.position[0]) + self.level
        info = {"left": self.steps_left}
        return self.position.copy(), reward, ended and won, ended and not won, info

    def render(self):
        return np.full((48, 64, 3), self.steps_left, np.uint8)

    def arm(self, fault):
        """The call just before a fatal step is undone, so this doesn't pass to the next worker."""
        self.fault_in_step = fault

    def run(self, function, *args):
        return function(self, *args)


class WithHelpers(Walk):
    """Starts a child and a daemon, as a simulator with a separate player does."""

    def __init__(self):
        super().__init__()
        self.child = subprocess.Popen(["sleep", "600"])
        starter = ["sh", "-c", "sleep 600 >/dev/null 2>&1 & echo $!"]
        daemon = int(subprocess.check_output(starter, start_new_session=True))
        self.pids = [os.getpid(), self.child.pid, daemon]


class Echo(gym.Env):
    """Observes the action."""

    def __init__(self, space):
        self.observation_space = self.action_space = space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return action, 0.0, False, False, {"action": action}


class Bonus(gym.RewardWrapper):
    """Its reward tells which layer has an attribute that neither is made with."""

    def reward(self, reward):
        return reward + getattr(self, "bonus", 0) + 10 * getattr(self.unwrapped, "bonus", 0)


def play(env, seed=None):
    """One episode, as plain values."""
    observation, info = env.reset(seed=seed)
    record = [(observation.tolist(), info)]
    while True:
        observation, reward, terminated, truncated, info = env.step(len(record) % 3)
        record.append((observation.tolist(), reward, terminated, truncated, info))
        if terminated or truncated:
            return record


def episodes(env, count):
    return [play(env, seed=None if number else 5) for number in range(count)]


def workers_by_episode(env, count):
    pids = []
    for _ in range(count):
        env.reset()
        pids.append(env.pid)
    return pids
