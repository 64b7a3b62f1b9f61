"""An env that keeps its state in every sort of place, and all of whose results depend on it."""

import collections
import csv
import ctypes
import dataclasses
import enum
import itertools
import json
import random
import types

import gymnasium as gym
import numpy as np
from gymnasium import spaces

WEATHER = {}
LIBC = ctypes.CDLL(None)


class Season(enum.Enum):
    DRY = 1
    WET = 2


@dataclasses.dataclass(slots=True)
class Bed:
    name: str
    harvests: int = 0


class Curriculum:
    def __init__(self):
        self.level, self.history = 0, collections.deque(maxlen=3)

    def advance(self, by=1):
        self.level += by
        self.history.append(self.level)
        return self.level


def counter():
    count = 0

    def next_count():
        nonlocal count
        count += 1
        return count

    return next_count


class Garden(gym.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 200}  # noqa: RUF012
    resets = 0

    def __init__(self, folder, sight="vector", is_discrete=False):
        self.render_mode, self.sight, self.folder = "rgb_array", sight, folder
        self.observation_space = {
            "vector": spaces.Box(-1, 1, (4,), np.float32),
            "image": spaces.Box(0, 255, (16, 16, 3), np.uint8),
            "dict": spaces.Dict(a=spaces.Box(-1, 1, (2,)), b=spaces.Box(-1, 1, (2,))),
        }[sight]
        self.action_space = spaces.Discrete(3) if is_discrete else spaces.Box(-1, 1, (1,))
        self.config = {"rain": 0, "soil": {"depth": 1.0}}
        self.tasks, self.curriculum = [1], Curriculum()
        self.sim = types.SimpleNamespace(gravity=1.0)
        self.beds = [Bed("north"), Bed("south"), Bed("west")]
        self.bed, self.season = self.beds[0], Season.DRY
        self.table = np.zeros((90, 90))  # large enough to be saved apart
        self.row = self.table[3]
        self.visits, self.rewards = collections.Counter(), [0.0] * 2000
        self.streams = [np.random.default_rng(1), {"old": np.random.RandomState(2)}]
        self.dice, self.goals = random.Random(3), spaces.Dict(g=spaces.Discrete(99), seed=4)
        self.order, self.turns, self.count = itertools.count(), iter(range(9999)), counter()
        self.weeds = set(range(0, 900, 7))  # whose order depends on its history
        self.level, self._speed = 0, 1.0
        Garden.resets, WEATHER["wind"], WEATHER["days"] = 0, np.random.default_rng(5), 0
        LIBC.srand(6)
        self.log = open(folder / "steps.csv", "w", newline="")  # noqa: SIM115
        self.rows = csv.writer(self.log)
        self.rows.writerow(["episode", "reward"])
        (folder / "status.json").write_text("{}")

    @property
    def speed(self):
        return self._speed

    @speed.setter
    def speed(self, value):
        self._speed, self.level = value, int(value)

    def set_level(self, level):
        self.level, self.season = level, Season(1 + level % 2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        Garden.resets += 1
        WEATHER["days"] += 1
        self.config.update(options or {})
        self.bed = self.beds[self.np_random.integers(3)]
        self.weeds -= set(range(200 * Garden.resets))
        self.weeds.update(self.dice.sample(range(2000), 9))
        self.steps_left = int(self.np_random.integers(2, 6))
        if not hasattr(self, "late"):
            self.late = types.SimpleNamespace(stream=np.random.default_rng(7))
        with open(self.folder / "resets.txt", "a") as file:
            print(Garden.resets, file=file)
        return self._observe(), {"counts": [next(self.order), next(self.turns), self.weeds.pop()]}

    def step(self, action):
        self.steps_left -= 1
        self.bed.harvests += 1
        self.row[self.steps_left % 90] += 1
        self.visits[self.bed.name, self.season] += 1
        known = (
            *(self.level, self.speed, self.config["rain"], self.config["soil"]["depth"]),
            *(sum(self.tasks), self.curriculum.level, self.sim.gravity, self.table.sum()),
            *(self.beds[1].harvests, max(self.visits.values()), self.count(), WEATHER["days"]),
        )
        reward = float(np.sum(action) + np.dot(known, np.arange(1, 13)) / 1000)
        self.rewards.append(reward)
        self.rows.writerow([Garden.resets, reward])
        if has_ended := self.steps_left <= 0:
            (self.folder / "status.json").write_text(json.dumps({"rewards": len(self.rewards)}))
        return self._observe(), reward, has_ended, False, {}

    def render(self):
        return np.full((16, 16, 3), 20 * self.steps_left % 256, np.uint8)

    def close(self):
        self.rows.writerow(["the end"])
        self.log.close()

    def _observe(self):
        sources = (self.streams[0], self.streams[1]["old"], self.dice, self.late.stream)
        draws = np.array([source.random() for source in sources], np.float32)
        shared = np.random.random() + random.random() + WEATHER["wind"].random()
        draws = (draws + shared + LIBC.rand() / 2**31 + self.goals.sample()["g"] / 99) % 1
        if self.sight == "image":
            return np.resize(255 * draws, (16, 16, 3)).astype(np.uint8)
        draws = draws.astype(np.float32)
        return {"a": draws[:2], "b": draws[2:]} if self.sight == "dict" else draws
