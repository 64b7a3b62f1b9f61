"""State that is no attribute of the env: in classes, modules, threads and the process."""

import importlib
import logging
import os
import queue
import sys
import textwrap
import threading
import time

import gymnasium as gym
import numpy as np
import pytest

from leakfree_envs import Recycled
from tests.support import run_python

DAYS = [0]
MAZE = """
import ctypes, os
import gymnasium as gym

libc = ctypes.CDLL(None)
CONFIG, LEVELS, OWNER, is_open = {"size": 1}, None, libc.getpid(), False

def set_levels(levels):
    global LEVELS
    LEVELS = levels

class Maze(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(1)
    walls = 1

    def __init__(self, config=CONFIG):
        global is_open
        if not is_open:
            libc.setenv(b"MAZE", b"%d" % os.getpid(), 1)
            is_open = True
        self.size = config["size"]

    def reset(self, *, seed=None, options=None):
        libc.getenv.restype = ctypes.c_char_p
        assert OWNER == os.getpid() == int(libc.getenv(b"MAZE"))
        return 0, {"settings": (self.size, self.walls, LEVELS)}
"""


class Counting(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(99)

    def reset(self, *, seed=None, options=None):
        return self.count(), {}


class InItsClass(Counting):
    resets = 0

    def count(self):
        InItsClass.resets += 1
        return self.resets


class InAGlobal(Counting):
    def count(self):
        DAYS[0] += 1
        return DAYS[0]


class InADefault(Counting):
    def count(self, seen=[]):  # noqa: B006
        seen.append(None)
        return len(seen)


class InAVariable(Counting):
    def count(self):
        os.environ["RESETS"] = str(int(os.environ.get("RESETS", 0)) + 1)
        return int(os.environ["RESETS"])


class InItsThread(Counting):
    def __init__(self):
        self.own = threading.local()

    def count(self):
        self.own.resets = getattr(self.own, "resets", 0) + 1
        return self.own.resets


class InItsFolder(Counting):
    def count(self):
        os.mkdir("deeper")
        os.chdir("deeper")
        return os.getcwd().count("deeper")


@pytest.mark.parametrize(
    "counting", [InItsClass, InAGlobal, InADefault, InAVariable, InItsThread, InItsFolder]
)
def test_a_count_goes_on(counting, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Recycled(counting, max_episodes=2) as env:
        assert [env.reset()[0] for _ in range(5)] == [1, 2, 3, 4, 5]


@pytest.fixture
def maze(tmp_path, monkeypatch):
    (tmp_path / "maze.py").write_text(MAZE)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("maze")
    del sys.modules["maze"]


def test_what_the_trainer_has_set_in_a_module_reaches_the_worker_and_its_handles_do_not(maze):
    maze.CONFIG["size"], maze.Maze.walls = 5, 7
    maze.set_levels(["a"])
    expected = maze.Maze().reset()
    with Recycled(maze.Maze, max_episodes=1) as env:
        assert env.reset() == env.reset() == expected == (0, {"settings": (5, 7, ["a"])})


def test_a_setting_that_is_too_large_is_named(maze, caplog):
    maze.set_levels(np.zeros(1_000_000))
    Recycled(maze.Maze).close()
    assert "the trainer's maze.LEVELS is too large to copy" in caplog.text


def write_modules(folder, monkeypatch, **sources):
    for name, source in sources.items():
        (folder / f"{name}.py").write_text(textwrap.dedent(source))
    monkeypatch.syspath_prepend(folder)


def test_a_registry_is_filled_once_and_what_a_plain_env_has_used_up_stays_so(tmp_path, monkeypatch):
    tasks = """
        import itertools, numpy as np
        NAMES, IDS, DICE = [], itertools.count(), np.random.default_rng(0)
    """
    reach = """
        import tasks
        assert "reach" not in tasks.NAMES
        tasks.NAMES.append("reach")
    """
    write_modules(tmp_path, monkeypatch, tasks=tasks, reach=reach)

    class Task(Counting):
        def count(self):
            import tasks

            importlib.import_module("reach")
            return tasks.NAMES, next(tasks.IDS), tasks.DICE.random()

    draws = np.random.default_rng(0).random(4)
    Task().reset()
    with Recycled(Task, max_episodes=1) as env:
        assert [env.reset()[0] for _ in range(3)] == [(["reach"], n, draws[n]) for n in (1, 2, 3)]


def test_the_envs_log_reaches_the_trainers_handlers_once(caplog):
    class Chatty(Counting):
        def __init__(self):
            logging.getLogger("maze").info("made")

        def count(self):
            logging.getLogger("maze").info("reset %d", 7)
            logging.getLogger("maze").debug("unwanted")

    caplog.set_level("INFO", "maze")
    with Recycled(Chatty, max_episodes=1) as env:
        for _ in range(3):
            env.reset()
    assert caplog.messages == ["made", *["reset 7"] * 3]


def test_what_the_user_sets_on_a_librarys_object_that_holds_a_native_one():
    pygame = pytest.importorskip("pygame")

    class Scoring(Counting):
        def __init__(self):
            self.player = pygame.sprite.Sprite(pygame.sprite.Group())
            self.player.image, self.player.score = pygame.Surface((2, 2)), 0

        def count(self):
            self.player.score += 1
            return self.player.score

    with Recycled(Scoring, max_episodes=1) as env:
        assert [env.reset()[0] for _ in range(3)] == [1, 2, 3]


def test_a_constant_of_an_installed_env(monkeypatch):
    lake = importlib.import_module("gymnasium.envs.toy_text.frozen_lake")
    monkeypatch.setitem(lake.MAPS, "4x4", ["FS", "FG"])
    with Recycled("FrozenLake-v1") as env:
        assert env.reset()[0] == 1


def test_a_thread_writes_all_that_it_was_given(tmp_path):
    class Logging(Counting):
        def __init__(self):
            self.resets, self.lines, self.file = 0, queue.Queue(), (tmp_path / "log").open("w")
            self.writer = threading.Thread(target=self.write, daemon=True)
            self.writer.start()

        def write(self):
            while (line := self.lines.get()) is not None:
                time.sleep(0.03)
                self.file.write(line)

        def count(self):
            self.resets += 1
            self.lines.put(str(self.resets))

        def close(self):
            self.lines.put(None)
            self.writer.join()
            self.file.close()

    with Recycled(Logging, max_episodes=2) as env:
        for _ in range(6):
            env.reset()
    assert (tmp_path / "log").read_text() == "123456"


@pytest.mark.slow
def test_tensorboards_writer(tmp_path):
    boards = pytest.importorskip("torch.utils.tensorboard")
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")

    class Charted(Counting):
        def __init__(self):
            self.resets, self.writer = 0, boards.SummaryWriter(tmp_path)

        def count(self):
            self.resets += 1
            self.writer.add_scalar("resets", self.resets, self.resets)

        def close(self):
            self.writer.close()

    with Recycled(Charted, max_episodes=2) as env:
        for _ in range(3):
            env.reset()
    logged = events.EventAccumulator(str(tmp_path)).Reload().Scalars("resets")
    assert [each.step for each in logged] == [1, 2, 3]


def test_a_log_that_the_first_reset_sets_up(tmp_path):
    class Logged(Counting):
        log = None

        def count(self):
            if self.log is None:
                self.log = logging.getLogger("maze")
                self.log.addHandler(logging.FileHandler(tmp_path / "log", "w"))
            self.log.warning("reset")

    with Recycled(Logged, max_episodes=2) as env:
        for _ in range(5):
            env.reset()
    assert (tmp_path / "log").read_text() == "reset\n" * 5


def test_a_spare_leaves_no_folder_of_its_own(tmp_path):
    class Stamped(Counting):
        def __init__(self):
            self.folder = tmp_path / str(time.time_ns())
            self.folder.mkdir()

        def count(self):
            (self.folder / str(time.time_ns())).touch()

    with Recycled(Stamped, max_episodes=2) as env:
        for _ in range(3):
            env.reset()
    assert [len(list(folder.iterdir())) for folder in tmp_path.iterdir()] == [3]


def test_a_scripts_cached_functions_work_and_one_that_draws_is_named():
    code = """
        import functools, logging, sys
        import gymnasium as gym, numpy as np
        from leakfree_envs import Recycled

        @functools.cache
        def paths(n):
            return paths(n - 1) + paths(n - 2) if n > 1 else 1

        class Maze(gym.Env):
            observation_space = action_space = gym.spaces.Discrete(99)

            @functools.lru_cache(4)
            def level(self):
                return np.random.rand()

            def reset(self, *, seed=None, options=None):
                return paths(80) % 99, {"level": self.level()}

        logging.basicConfig(stream=sys.stdout)
        with Recycled(Maze, max_episodes=1) as env:
            assert env.reset()[0] == env.reset()[0] == paths(80) % 99
    """
    printed = run_python(code)
    assert printed.count("caches random draws") == printed.count("Maze.level() caches") == 1
