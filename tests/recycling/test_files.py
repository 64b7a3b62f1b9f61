"""No spare or new worker empties, overwrites or repeats what an earlier one wrote."""

import csv
import ctypes
import gzip
import json
import logging
import os
import shutil
import subprocess
import time

import gymnasium as gym
import numpy as np
import pytest

from leakfree_envs import Recycled
from tests.recycling.envs import kill


class Writer(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(1)
    episodes = 0

    def __init__(self, folder):
        self.folder = folder
        self.open()

    def reset(self, *, seed=None, options=None):
        self.episodes += 1
        return 0, {}

    def step(self, action):
        self.write()
        return 0, 0.0, bool(action), False, {}

    def open(self):
        pass

    def pid(self):
        return os.getpid()


class Unflushed(Writer):
    def open(self):
        self.file = (self.folder / "steps.json").open("w")
        self.file.write("[0")

    def write(self):
        self.file.write(f", {self.episodes}")

    def close(self):
        self.file.write("]")
        self.file.close()


class OpenedLate(Writer):
    rows = None

    def write(self):
        if self.rows is None:
            self.file = open(self.folder / "steps.csv", "x", newline="")  # noqa: SIM115
            self.rows = csv.DictWriter(self.file, ["episode"], delimiter=";")
            self.rows.writeheader()
        self.rows.writerow({"episode": self.episodes})

    def close(self):
        self.file.close()


class Logged(Writer):
    def open(self):
        self.log = logging.Logger("steps")
        self.log.addHandler(logging.FileHandler(self.folder / "steps.log", "w"))
        self.log.warning("start")

    def write(self):
        self.log.warning("episode %d", self.episodes)

    def close(self):
        self.log.handlers[0].close()


class StartingAfresh(Writer):
    def open(self):
        shutil.rmtree(self.folder / "run", ignore_errors=True)
        os.makedirs(self.folder / "run")
        self.write()

    def write(self):
        np.save(self.folder / "run" / "latest.npy", np.full(3, self.episodes))
        (self.folder / "run" / f"{self.episodes}.txt").write_text("seen")
        (self.folder / "draft").write_text(json.dumps(self.episodes))
        os.replace(self.folder / "draft", self.folder / "run" / "status.json")

    def close(self):
        with open(self.folder / "summary.txt", "a") as file:
            print(self.episodes, file=file)


class Tabulating(Writer):
    def open(self):
        np.savetxt(self.folder / "table.txt", [0])

    def write(self):
        if self.episodes == 1:
            np.savetxt(self.folder / "table.txt", [1])


class Mapped(Writer):
    def open(self):
        self.counts = np.memmap(self.folder / "counts.bin", np.int64, "w+", shape=9)

    def write(self):
        self.counts[self.episodes] = self.episodes


class Zipped(Unflushed):
    def open(self):
        self.file = gzip.open(self.folder / "steps.gz", "wt")  # noqa: SIM115
        self.file.write("[0")


class Reading(Unflushed):
    def open(self):
        super().open()
        (self.folder / "levels.txt").write_text("".join(f"{n}\n" for n in range(99)))
        self.levels = open(self.folder / "levels.txt")  # noqa: SIM115

    def write(self):
        self.file.write(f", {next(self.levels)}")

    def close(self):
        super().close()
        self.levels.close()


def contents(folder):
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    read = {".gz": lambda path: gzip.decompress(path.read_bytes())}
    return {p.relative_to(folder): read.get(p.suffix, type(p).read_bytes)(p) for p in paths}


def play(env, kills=()):
    with env:
        for episode in range(6):
            env.reset()
            for action in (0, 1):
                env.step(action)
                if (episode, action) in kills:
                    kill(env.pid())


@pytest.mark.parametrize(
    "writer", [Unflushed, OpenedLate, Logged, StartingAfresh, Tabulating, Mapped, Zipped, Reading]
)
@pytest.mark.parametrize("resume", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_files_are_those_of_the_plain_env(tmp_path, writer, resume, caplog):
    plain, recycled = tmp_path / "plain", tmp_path / "recycled"
    plain.mkdir(), recycled.mkdir()
    play(writer(plain))
    env = Recycled(lambda: writer(recycled), max_episodes=2, resume=resume)
    play(env, kills=[(2, 1), (5, 1), *[(3, 0)] * resume])
    assert contents(recycled) == contents(plain)
    assert "stays behind" not in caplog.text


def test_a_file_that_is_named_by_the_time_is_one_file(tmp_path):
    class Stamped(Unflushed):
        def open(self):
            self.file = open(self.folder / f"{time.time_ns()}.json", "w")  # noqa: SIM115
            self.file.write("[0")

    play(Recycled(lambda: Stamped(tmp_path), max_episodes=2))
    (written,) = contents(tmp_path).values()
    assert json.loads(written) == [0, *sorted([*range(1, 7)] * 2)]


def test_the_output_of_each_workers_child_is_kept(tmp_path):
    class Launching(Writer):
        def open(self):
            with open(self.folder / "player.log", "wb") as log:
                subprocess.run(["echo", "started"], stdout=log, check=True)

    with Recycled(lambda: Launching(tmp_path), max_episodes=1, prewarm=False) as env:
        for _ in range(3):
            env.reset()
    assert (tmp_path / "player.log").read_text() == "started\n" * 3


def test_a_file_that_native_code_writes_is_named_and_none_of_it_is_lost(tmp_path, caplog):
    class Native(Writer):
        def open(self):
            self.libc = ctypes.CDLL(None)
            self.descriptor = self.libc.creat(os.fsencode(self.folder / "steps.bin"), 0o644)

        def write(self):
            self.libc.write(self.descriptor, b"%d" % self.episodes, 1)

    env = Recycled(lambda: Native(tmp_path), max_episodes=2)
    assert "steps.bin is written by native code" in caplog.text
    play(env)
    kept = {str(name): data for name, data in contents(tmp_path).items()}
    assert kept == {"steps.1.bin": b"1122", "steps.2.bin": b"3344", "steps.bin": b"5566"}
