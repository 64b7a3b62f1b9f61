"""A number that names something native never goes to another process. The others do."""

import ctypes
import math
import os
import random
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from leakfree_envs import Recycled
from tests.recycling.envs import kill
from tests.support import require_programs

libc = ctypes.CDLL(None)
libc.malloc.restype, libc.malloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
libc.free.argtypes = [ctypes.c_void_p]
libc.getenv.restype = ctypes.c_char_p


def allocate():
    """A block that holds the id of its process. No two processes give the same addresses."""
    address = libc.malloc(64 + 16 * (os.getpid() % 64))
    ctypes.c_int.from_address(address).value = os.getpid()
    return address


def is_ours(address):
    return ctypes.c_int.from_address(address).value == os.getpid()


class Simulator(gym.Env):
    """It observes its count of episodes, or 0 if it finds a block that is another process's."""

    observation_space = action_space = gym.spaces.Discrete(1000)
    episodes = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episodes += 1
        self.load()
        return self.observe(), {}

    def step(self, action):
        self.act()
        return self.observe(), 0.0, True, False, {}

    def observe(self):
        return self.episodes * all(map(is_ours, self.blocks()))

    def load(self):
        pass

    def act(self):
        pass

    def pid(self):
        return os.getpid()


class MadeByTheFactory(Simulator):
    def __init__(self):
        self.block = allocate()

    def blocks(self):
        return [self.block]


class LoadedAtTheFirstReset(MadeByTheFactory):
    def __init__(self):
        self.is_loaded = False

    def load(self):
        if not self.is_loaded:
            self.block, self.is_loaded = allocate(), True


class MadeAtEachReset(MadeByTheFactory):
    def load(self):
        libc.free(self.block)
        self.block = allocate()


class ManyAtEachReset(Simulator):
    obstacles = ()

    def load(self):
        for each in self.obstacles:
            libc.free(each)
        self.obstacles = [allocate() for _ in range(self.np_random.integers(1, 6))]

    def blocks(self):
        return self.obstacles


class MadeInSteps(Simulator):
    def __init__(self):
        self.things = {"bullets": [], "shots": 0}

    def act(self):
        bullet = allocate()
        self.things["bullets"].append(bullet)
        self.things["shots"] += 1

    def load(self):
        assert self.things["shots"] == self.episodes - 1
        while self.things["bullets"]:
            libc.free(self.things["bullets"].pop())

    def blocks(self):
        return self.things["bullets"]


class Body:
    def __init__(self, name, address):
        self.name, self.address, self.uses = name, address, 0

    def is_whole(self):
        return is_ours(self.address)


class InObjects(Simulator):
    def __init__(self):
        self.bodies = [Body(name, allocate()) for name in "abc"]
        self.first, self.target = self.bodies[0].address, self.bodies[0]

    def load(self):
        self.target = self.bodies[self.episodes % 3]
        self.target.uses += 1
        assert sum(body.uses for body in self.bodies) == self.episodes
        assert self.bodies[0].address == self.first

    def blocks(self):
        return [self.target.address]


class LoadedAtTheFirstStep(Simulator):
    """It has no handle: only a flag, and a name, that say what the process has loaded."""

    has_sound, town = False, None

    def act(self):
        if not self.has_sound:
            self.start_sound()

    def start_sound(self):
        libc.setenv(b"SOUND", b"on", 1)
        self.has_sound = True

    def load(self):
        wanted = f"town {self.episodes // 3}"
        if self.town != wanted:
            libc.setenv(b"TOWN", wanted.encode(), 1)
            self.town = wanted

    def observe(self):
        has_town = libc.getenv(b"TOWN") == self.town.encode()
        return self.episodes * (has_town and bool(libc.getenv(b"SOUND")) == self.has_sound)


class InATemporaryFolder(Simulator):
    def __init__(self):
        self.folder = tempfile.TemporaryDirectory()
        self.scene = Path(self.folder.name) / "scene"
        self.scene.write_text(str(os.getpid()))

    def observe(self):
        return self.episodes * (self.scene.read_text() == str(os.getpid()))


@pytest.mark.parametrize(
    "simulator",
    [
        MadeByTheFactory,
        LoadedAtTheFirstReset,
        MadeAtEachReset,
        ManyAtEachReset,
        MadeInSteps,
        InObjects,
        LoadedAtTheFirstStep,
        InATemporaryFolder,
    ],
)
def test_handles_stay_and_counts_go_on(simulator, caplog):
    with Recycled(simulator, max_episodes=2) as env:
        for number in range(1, 7):
            assert (env.reset(seed=number)[0], env.step(0)[0]) == (number, number)
            if number == 3:
                kill(env.pid())
        assert env.stats.failures == 1
    assert "stays behind" not in caplog.text


def test_a_number_that_differs_in_each_new_simulator_stays_and_is_named(caplog):
    class Owned(Simulator):
        def __init__(self):
            self.owner = os.getpid() + 1

        def observe(self):
            return self.episodes * (self.owner - 1 == os.getpid())

    with Recycled(Owned, max_episodes=1) as env:
        assert [env.reset()[0] for _ in range(3)] == [1, 2, 3]
    assert caplog.text.count("Owned.owner differs in each new env") == 1


def test_the_name_under_which_a_native_object_is_filed_stays_and_is_named(caplog):
    class Filing(Simulator):
        def __init__(self):
            self.bodies, self.player = {}, None

        def load(self):
            if self.player is not None:
                libc.free(self.bodies.pop(self.player).address)
            self.player = f"car {self.episodes}"
            self.bodies[self.player] = Body("car", allocate())

        def blocks(self):
            assert list(self.bodies) == [self.player]
            return [body.address for body in self.bodies.values() if body.is_whole()]

    with Recycled(Filing, max_episodes=3) as env:
        assert [env.reset()[0] for _ in range(7)] == list(range(1, 8))
    assert caplog.text.count("Filing.player holds the name of a native object") == 1


def test_a_reading_and_a_flag_that_the_episode_sets_go_on():
    class Scored(MadeByTheFactory):
        score, has_won, level = 0, False, 0

        def act(self):
            self.score, self.has_won = libc.abs(-self.episodes), True

        def load(self):
            if self.has_won:
                libc.getpid()
                self.has_won, self.level = False, self.level + self.score

    with Recycled(Scored, max_episodes=1) as env:
        for _ in range(4):
            env.reset()
            env.step(0)
        assert env.level == 1 + 2 + 3


def test_a_setter_reaches_each_new_simulator_and_a_command_is_named(caplog):
    class Tuned(MadeByTheFactory):
        gravity = property(
            lambda self: float(libc.getenv(b"GRAVITY")),
            lambda self, value: libc.setenv(b"GRAVITY", b"%f" % value, 1),
        )

        def set_wind(self, value):
            libc.setenv(b"WIND", b"%f" % value, 1)

    with Recycled(Tuned, max_episodes=1) as env:
        env.gravity = 3.5
        assert [env.reset() and env.gravity for _ in range(3)] == [3.5] * 3
        assert caplog.text == ""
        env.set_wind(1)
        env.set_wind(2)
    assert caplog.text.count("what set_wind() does through setenv() is native") == 1
    assert "save_state" in caplog.text


def test_a_native_generator_that_reset_seeds_is_named_and_repeats_no_episodes(caplog):
    class Seeded(gym.Env):
        observation_space = action_space = gym.spaces.Discrete(2**31)

        def reset(self, *, seed=None, options=None):
            if seed is not None:
                libc.srand48(seed)
            return libc.lrand48(), {}

    with Recycled(Seeded, max_episodes=2) as env:
        assert len({env.reset(seed=None if number else 0)[0] for number in range(8)}) == 8
    assert caplog.text.count("the generator that srand48() seeds") == 1


def test_a_view_of_memory_that_was_freed_is_never_read():
    class Dangling(MadeByTheFactory):
        def load(self):
            address = libc.malloc(10**8)
            self.stale = np.ctypeslib.as_array((ctypes.c_char * 10**8).from_address(address))
            libc.free(address)

    with Recycled(Dangling, max_episodes=1) as env:
        assert [env.reset()[0] for _ in range(3)] == [1, 2, 3]
        assert env.stats.failures == 0


def test_handles_of_a_compiled_module(tmp_path):
    require_programs("gcc")
    source = """
    #include <Python.h>
    static long next, alive[100];
    static PyObject *spawn(PyObject *m, PyObject *a) {
        alive[++next] = 1;
        return PyLong_FromLong(next);
    }
    static PyObject *destroy(PyObject *m, PyObject *id) {
        if (!alive[PyLong_AsLong(id)]--) abort();
        Py_RETURN_NONE;
    }
    static PyMethodDef all[] = {{"spawn", spawn, METH_NOARGS}, {"destroy", destroy, METH_O}, {0}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "tiny", 0, -1, all};
    PyMODINIT_FUNC PyInit_tiny(void) { return PyModule_Create(&module); }
    """
    include = f"-I{sysconfig.get_path('include')}"
    build = ["gcc", "-shared", "-fPIC", include, "-xc", "-", "-o", tmp_path / "tiny.so"]
    subprocess.run(build, input=source, text=True, check=True)

    class Counted(Simulator):
        body = None

        def load(self):
            sys.path.append(str(tmp_path))
            import tiny

            if self.body is not None:
                tiny.destroy(self.body)
            self.body = tiny.spawn()  # it goes up by one each time, just as the count does

        def observe(self):
            return self.episodes

    with Recycled(Counted, max_episodes=3) as env:
        assert [env.reset()[0] for _ in range(7)] == list(range(1, 8))
        assert env.stats.failures == 0


def test_what_numpy_and_the_standard_library_compute_is_no_handle():
    class Drawing(gym.Env):
        observation_space = action_space = gym.spaces.Discrete(1)

        def __init__(self):
            self.dice, self.coin = np.random.default_rng(0), random.Random(0)
            self.old = np.random.RandomState(0)
            self.draw()

        def draw(self):
            self.a, self.b = int(self.dice.integers(999)), self.old.randint(999)
            self.c, self.d = np.random.randint(999), self.coin.getrandbits(9)
            self.e, self.f = np.argmax(self.dice.random(99)), math.floor(999 * self.coin.random())
            self.g, self.h = self.dice.permutation(9), np.random.default_rng(self.a).integers(999)

        def reset(self, *, seed=None, options=None):
            last = [self.a, self.b, self.c, self.d, self.e, self.f, self.g, self.h]
            self.draw()
            return 0, {"last": repr(last)}

    def play(make):
        np.random.seed(0)
        with make() as env:
            return [env.reset() for _ in range(5)]

    assert play(lambda: Recycled(Drawing, max_episodes=2)) == play(Drawing)
