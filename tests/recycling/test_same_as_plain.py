"""A recycled env gives the plain env's results, attributes and files."""

import gymnasium as gym
import pytest
from hypothesis import HealthCheck, Phase, given, settings

from leakfree_envs.recycling.state.graft import Graft
from tests.recycling import programs
from tests.recycling.programs import CHANGES, HEAVY, LIGHT, WRAPPERS, Program, differences

seeded = settings(
    derandomize=True,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
A_BIT_OF_EVERYTHING = [("play", 7), ("kill",), ("play", 2), ("kill",), ("render",), ("play", 7)] * 2
# The tests of real envs have these, as they need Atari or other kinds of array.
ELSEWHERE = {"AtariPreprocessing", "ArrayConversion", "JaxToNumpy", "JaxToTorch", "NumpyToTorch"}


@settings(seeded, max_examples=3)
@given(programs.programs(LIGHT))
def test_a_few_generated_programs(program):
    assert differences(program) is None


@pytest.mark.slow
@settings(seeded, max_examples=12)
@given(programs.programs(LIGHT))
def test_many_generated_programs(program):
    assert differences(program) is None


@pytest.mark.slow
@settings(seeded, max_examples=4)
@given(programs.programs([*HEAVY, "NormalizeReward", "RecordEpisodeStatistics", "Autoreset"]))
def test_generated_programs_with_wrappers_that_write_files(program):
    pytest.importorskip("stable_baselines3")
    pytest.importorskip("moviepy")
    assert differences(program) is None


def test_no_wrapper_is_left_out():
    assert set(gym.wrappers.__all__) - {"vector"} <= {*WRAPPERS, *ELSEWHERE}


@pytest.mark.slow
@pytest.mark.parametrize("name", WRAPPERS)
def test_each_wrapper(name):
    if name in HEAVY:
        pytest.importorskip("stable_baselines3")
        pytest.importorskip("moviepy")
    base = WRAPPERS[name][0]
    assert programs.suitable(base, [name]) == [name]
    assert differences(Program(base, [name], A_BIT_OF_EVERYTHING, 2, resume=True)) is None


@pytest.mark.parametrize("resume", [False, True])
def test_each_change_outlives_a_replacement_and_a_kill(resume):
    changes = [("change", index, 3) for index in range(len(CHANGES))]
    held = [("hold",), ("play", 7), ("kill",), ("use held",), ("play", 7), ("use held",)]
    instructions = [("play", 1), *changes, ("kill",), *held, *changes, ("kill",), ("play", 7)]
    assert differences(Program("vector", [], instructions, 2, resume)) is None


def test_the_comparison_notices_state_that_is_lost(monkeypatch):
    make = programs.make

    def forgetful(*arguments):
        Graft.whole = lambda self: None  # in the worker
        return make(*arguments)

    monkeypatch.setattr(Graft, "whole", Graft.whole)
    monkeypatch.setattr(programs, "make", forgetful)
    assert differences(Program("pendulum", [], [("play", 7)] * 2, 1, resume=False)) is not None
