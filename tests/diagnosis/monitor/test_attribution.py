"""Who is charged with growth. Each leak adds 4,000 B a step for 5,000 steps, unless it says."""

import json
import re

import pytest

from leakfree_envs.units import parse_size
from tests.support import run_python
from tests.test_allocators import LIBRARIES, preloading

LEAKED = 20e6
LEAKING_ENVS = {
    "leaks in reset": "reset",
    "leaks in step": "step",
    "leaks in render": "render",
    "leaks now and then": "step",
    "leaks mappings": "step",
    "keeps observations": "step",
}
CLEAN_ENVS = ["clean", "holds its state", "stacks frames", "returns views", "grows until reset"]
LEAKING_TRAINERS = ["keeps everything", "keeps copies", "leaks in bursts"]
FILLING_TRAINERS = ["fills zeros", "fills a ring"]


def case(*envs, trainer="clean", size=4000, warn_above="4MB"):
    return envs, trainer, size, warn_above


TINY_LEAK = case("leaks in step", size=16, warn_above="50KB")
TINY_KEPT = case("holds its state", trainer="keeps observations", size=16, warn_above="50KB")
TINY_COPIES = case("clean", trainer="keeps copies", size=16, warn_above="50KB")
ONE_OF_THREE = case("clean", "leaks in step", "clean")
TWO_CLEAN = case("clean", "clean", trainer="keeps observations")
BOTH = case("leaks in step", trainer="keeps observations")
BESIDE_A_BUFFER = [case(env, trainer="makes a buffer") for env in LEAKING_ENVS]
BESIDE_A_BLOCK = [case("leaks beside a block", warn_above=size) for size in ("4MB", None)]
SCENE_DROPPED = case("drops its scene", trainer="keeps observations")
SILENCED = case("leaks in step", warn_above=None)
CASES = [
    *(case(env) for env in [*LEAKING_ENVS, *CLEAN_ENVS]),
    *(case(env, trainer="keeps observations") for env in CLEAN_ENVS),
    *(case("clean", trainer=trainer) for trainer in LEAKING_TRAINERS + FILLING_TRAINERS),
    *(TINY_LEAK, TINY_KEPT, TINY_COPIES, ONE_OF_THREE, TWO_CLEAN, BOTH, SILENCED),
    *(*BESIDE_A_BUFFER, *BESIDE_A_BLOCK, SCENE_DROPPED),
]


def run(cases, steps=5000, env=None, prelude=""):
    code = f"{prelude}\nfrom tests.diagnosis.monitor.runs import *; train_each({cases}, {steps})"
    return dict(zip(cases, map(json.loads, run_python(code, env).splitlines()), strict=True))


@pytest.fixture(scope="module")
def outcomes():
    return run(CASES)


def in_env(figures):
    return figures["memory/reset"] + figures["memory/step"] + figures["memory/render"]


@pytest.mark.parametrize(("habit", "kind"), LEAKING_ENVS.items())
def test_a_leak_is_charged_to_its_call_and_warned_of_once(outcomes, habit, kind):
    [figures], [warning] = outcomes[case(habit)]
    assert f"in the env's {kind}()" in warning
    strikes_always = habit not in ("leaks now and then", "leaks mappings")
    assert figures[f"memory/{kind}"] == pytest.approx(LEAKED, rel=0.2 if strikes_always else 0.7)


@pytest.mark.parametrize("habit", CLEAN_ENVS)
def test_a_clean_env_is_not_warned_of(outcomes, habit):
    [figures], warnings = outcomes[case(habit)]
    assert warnings == []
    assert in_env(figures) < (5e6 if habit == "grows until reset" else 1e5)


@pytest.mark.parametrize("habit", CLEAN_ENVS)
def test_an_observation_that_the_trainer_keeps_is_the_trainers(outcomes, habit):
    [figures], [warning] = outcomes[case(habit, trainer="keeps observations")]
    assert "outside the env" in warning
    if habit != "grows until reset":  # whose estimate is as noisy as its episodes are large
        assert figures["memory/outside"] == pytest.approx(LEAKED, rel=0.15)
        assert in_env(figures) < LEAKED / 10


@pytest.mark.parametrize("habit", LEAKING_TRAINERS)
def test_a_trainers_leak_is_outside_the_env(outcomes, habit):
    [figures], [warning] = outcomes[case("clean", trainer=habit)]
    assert "outside the env" in warning
    assert figures["memory/outside"] > 0.8 * LEAKED
    assert in_env(figures) < LEAKED / 10


@pytest.mark.parametrize("habit", FILLING_TRAINERS)
def test_a_buffer_of_fixed_size_is_not_warned_of(outcomes, habit):
    [figures], warnings = outcomes[case("clean", trainer=habit)]
    assert warnings == []
    assert in_env(figures) < 1e5


def test_the_warning_tells_the_pace_of_an_uneven_leak():
    # The clock counts steps, so that the pace in seconds is known.
    clock = "import time; time.perf_counter = lambda: Env.all_steps / 1000"
    counted = "Env.all_steps = 0; step = Env.step\n"
    counted += "def count(env, action): Env.all_steps += 1; return step(env, action)\n"
    prelude = f"from tests.diagnosis.monitor.runs import Env\n{counted}Env.step = count\n{clock}"
    [(_, [warning])] = run([case("leaks now and then")], prelude=prelude).values()
    told = parse_size(re.search(r"steadily by (.*?)/h", warning)[1])
    assert told == pytest.approx(4000 * 1000 * 3600, rel=0.15)


def test_the_allocators_caches_do_not_shift_small_leaks(outcomes):
    assert "in the env's step()" in outcomes[TINY_LEAK][1][0]
    assert "outside the env" in outcomes[TINY_KEPT][1][0]
    assert "outside the env" in outcomes[TINY_COPIES][1][0]


def test_one_envs_leak_is_not_outside_its_neighbours(outcomes):
    (first, leaking, third), [warning] = outcomes[ONE_OF_THREE]
    assert "in the env's step(), in 1 of the 3 envs" in warning
    assert in_env(leaking) == pytest.approx(LEAKED, rel=0.2)
    assert max(in_env(clean) + clean["memory/outside"] for clean in (first, third)) < LEAKED / 4


def test_a_trainer_with_several_envs_is_warned_once(outcomes):
    _, [warning] = outcomes[TWO_CLEAN]
    assert "outside the env" in warning


def test_two_leaks_are_split(outcomes):
    [figures], _ = outcomes[BOTH]
    assert figures["memory/step"] == pytest.approx(LEAKED, rel=0.2)
    assert figures["memory/outside"] == pytest.approx(LEAKED, rel=0.2)


@pytest.mark.parametrize("which", BESIDE_A_BUFFER, ids=LEAKING_ENVS)
def test_a_buffer_made_once_is_not_charged_to_a_leaking_env(outcomes, which):
    [figures], _ = outcomes[which]
    assert in_env(figures) < 3 * LEAKED


@pytest.mark.parametrize("which", BESIDE_A_BLOCK)
def test_a_block_that_each_episode_takes_and_frees_hides_no_leak(outcomes, which):
    [figures], _ = outcomes[which]
    assert in_env(figures) == pytest.approx(LEAKED, rel=0.1)


def test_no_call_is_named_alone_where_another_frees_its_block(outcomes):
    _, [warning] = outcomes[BESIDE_A_BLOCK[0]]
    assert "in the env, whose step() allocates more than its reset() frees" in warning


def test_a_scene_that_the_last_step_drops_is_not_charged_to_the_reset(outcomes):
    [figures], _ = outcomes[SCENE_DROPPED]
    assert in_env(figures) < LEAKED / 10


def test_the_stock_landers_leak_is_in_the_env():
    pytest.importorskip("Box2D")
    code = """
import gymnasium as gym, leakfree_envs
env = leakfree_envs.MemoryMonitor(gym.make("LunarLander-v3"))
env.reset()
for _ in range(30_000):
    if any(env.step(0)[2:4]):
        env.reset()
print(env.memory_growth["outside"] / sum(env.memory_growth.values()))
"""
    assert float(run_python(code)) < 0.3


def test_the_warning_can_be_turned_off(outcomes):
    [figures], warnings = outcomes[SILENCED]
    assert warnings == []
    assert figures["memory/step"] == pytest.approx(LEAKED, rel=0.2)


def test_eight_leaking_envs_get_one_warning_that_puts_the_growth_in_them():
    [(figures, [warning])] = run([case(*["leaks in reset"] * 8)], steps=1500).values()
    assert int(re.search(r"(\d+)% of it in the env's reset\(\), in 8 of the 8", warning)[1]) > 85
    assert max(env["memory/outside"] for env in figures) < sum(map(in_env, figures)) / 4


@pytest.mark.slow
@pytest.mark.parametrize("allocator", list(LIBRARIES)[1:])
def test_growth_is_placed_under_other_allocators(allocator):
    # Each of them rounds this size up by a fifth or more.
    cases = [case("leaks in step"), case("clean", trainer="keeps observations", size=4200)]
    env, trainer, clean = run([*cases, case("clean")], 2500, preloading(allocator)).values()
    assert "in the env's step()" in env[1][0]
    assert env[0][0]["memory/outside"] < LEAKED / 10
    assert "outside the env" in trainer[1][0]
    assert in_env(trainer[0][0]) < LEAKED / 40
    assert clean[1] == []


def test_a_blind_meter_blames_nobody():
    no_count = "import psutil; del psutil.heap_info"  # as on musl
    leaking, clean = run([case("leaks bytes"), case("clean")], prelude=no_count).values()
    [figures], [warning] = leaking
    assert "cannot be told whether in the env or outside" in warning
    assert figures["memory/outside"] < LEAKED / 10
    assert clean[1] == []
