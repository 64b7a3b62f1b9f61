"""What `--explain` lists, and what it leaves out."""

import atexit
import copy
import ctypes
import gc
import linecache
import sys

import gymnasium as gym
import pytest

from leakfree_envs.diagnosis.reports.soak_result import Result, from_document, to_document
from leakfree_envs.diagnosis.soak.explaining import explained
from tests.diagnosis.soak.specimens import PythonObjects
from tests.diagnosis.soak.test_runner import run
from tests.diagnosis.soak.test_specimens import soaked
from tests.test_allocators import preloading

CELL = """\
class Arm(Still):
    def on_reset(self):
        self.kept.append(bytearray(3000))
"""


class Still(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self):
        self.kept = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.on_reset()
        return 0, {}

    def step(self, action):
        return 0, 0.0, True, False, {}


class Contexts(Still):
    """As in dm_control: a small leak, beside far larger scenes that ignore the seed."""

    def on_reset(self):
        self.size = getattr(self, "size", 1) * 48271 % 2147483647
        self.scene = bytearray(self.size % 500_000)
        atexit.register(lambda: None)


class OldScenes(Still):
    def on_reset(self):
        self.scene = {"pixels": b"x" * (2_000_000 + len(self.kept))}
        self.scene["self"] = self.scene
        gc.collect(1)


@pytest.mark.parametrize("tracer", ["memray", pytest.param("tracemalloc", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_notebooks_function_line_and_holder_are_named(tracer, monkeypatch):
    pytest.importorskip(tracer)
    name = "/tmp/ipykernel_1/2.py"  # no such file: IPython keeps a cell's source in linecache
    monkeypatch.setitem(linecache.cache, name, (len(CELL), None, CELL.splitlines(True), name))
    exec(compile(CELL, name, "exec"), cell := {"Still": Still, "__name__": "__main__"})
    arm = cell["Arm"]

    def make():
        if tracer != "memray":
            sys.modules["memray"] = None
        return arm()

    evidence = soaked(make, "reset", explain=True).evidence
    assert f"at {name}:3 in on_reset  self.kept.append(bytearray(3000))" in evidence
    assert "env.unwrapped.kept (list) → bytearray" in evidence


@pytest.mark.slow
def test_scenes_of_uneven_size_are_not_listed():
    evidence = soaked(Contexts, "reset", explain=True).evidence
    assert "atexit.register(" in evidence
    assert "native code: Contexts.on_reset.<locals>.<lambda>" in evidence
    assert "self.scene =" not in evidence


@pytest.mark.slow
def test_garbage_is_named_with_its_cycle():
    evidence = soaked(OldScenes, "reset", seconds=3, explain=True).evidence
    assert "garbage in cycles: dict['self'] → dict, with bytes" in evidence


@pytest.mark.slow
def test_objects_that_python_reuses_are_named_by_their_holder_alone():
    (result,) = run(PythonObjects, kwargs={"leak": True}, explain=True)
    (holder,) = result.holders  # and none of the tracer's own garbage
    assert holder.path.startswith("env.unwrapped.chain[")
    assert not any("--duration" in note for note in result.notes)
    traced = sum(site.per_op for site in result.sites)
    assert traced > result.bytes_per_op / 3 or "go by who holds them" in result.notes[-1]


def test_a_site_that_does_not_fit_the_measured_pace_is_left_out():
    leak = Result("env", "reset", "leak", bytes_per_op=400, high=450, meter="heap")
    holder = {"path": "env.kept", "count": 9, "bytes": 4000, "garbage": False, "capacity": None}
    holder |= {"habit": None}
    found = {
        "ops": 10,
        "handles": [],
        "native": True,
        "sites": [
            {"per_part": size, "own": None, "python": [("env.py", size, "reset")], "habit": None}
            for size in (6400, 390, 3)
        ],
        "objects": {"holders": [{**holder, "opaque": False, "types": []}], "types": []},
    }
    result = explained(leak, found)
    assert ([site.per_op for site in result.sites], result.notes) == ([390], [])
    assert from_document(to_document([result])) == [result]


libc = ctypes.CDLL(None)  # at import, as a binding's module does
libc.malloc.restype = ctypes.c_void_p


class Mallocs(Still):
    def on_reset(self):
        libc.malloc(2000)


@pytest.mark.slow
def test_a_ctypes_function_that_was_made_at_import_is_traced():
    pytest.importorskip("memray")
    assert "libc.malloc(2000)" in soaked(Mallocs, "reset", explain=True).evidence


@pytest.mark.slow
@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc", "mimalloc"])
def test_cpps_new_is_traced_under_a_malloc_that_has_its_own(allocator, monkeypatch):
    pytest.importorskip("memray")
    monkeypatch.setenv("LD_PRELOAD", preloading(allocator)["LD_PRELOAD"])
    assert "lunar_lander.py" in soaked("LunarLander-v3", "reset", explain=True).evidence


@pytest.mark.slow
@pytest.mark.parametrize("tracer", ["memray", "tracemalloc"])
def test_the_users_own_line_is_named_however_deep_the_library_goes(tracer):
    pytest.importorskip(tracer)
    nested, kept = [[bytearray(3000)]], []
    for _ in range(40):
        nested = [nested]

    def update():
        if tracer != "memray":
            sys.modules["memray"] = None
        kept.append(copy.deepcopy(nested))

    assert "kept.append(copy.deepcopy(nested))" in soaked(update, "call", explain=True).evidence


@pytest.mark.slow
def test_compiling_in_a_loop_gets_its_line_and_its_remedy():
    pytest.importorskip("jax"), pytest.importorskip("memray")
    kept = []

    def update():
        import jax

        kept.append(jax.jit(lambda x: x + len(kept)))
        kept[-1](1.0)

    evidence = soaked(update, "call", 8, explain=True).evidence
    assert "kept[-1](1.0)" in evidence
    assert "The usual remedy: JAX compiles again" in evidence
