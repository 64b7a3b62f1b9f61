"""The real robosuite with a camera, in a user's plain loop. Each run needs a fresh process."""

import functools
import gc
import hashlib
import json
import warnings

import gymnasium as gym
import numpy as np
import psutil
import pytest

import leakfree_envs
from tests.patches.harness import PATCHES, patched_copy
from tests.support import run_python

pytestmark = pytest.mark.simulators


def digest(*observations):
    parts = (np.asarray(part).tobytes() for seen in observations for part in seen.values())
    return hashlib.sha256(b"".join(parts)).hexdigest()


def play(resets, wrap=lambda env: env, after_reset=lambda: None, seed=0):
    """RSS after each episode of a new Lift, and a digest of each episode's observations."""
    import robosuite

    options = {} if seed is None else {"seed": seed}  # new in 1.5.2
    lift = robosuite.make("Lift", robots="Panda", camera_heights=32, camera_widths=32, **options)
    env, sizes, seen = wrap(lift), [], []
    for _ in range(resets):
        first = env.reset()
        after_reset()
        seen.append(digest(first, env.step(np.full(lift.action_dim, 0.5))[0]))
        sizes.append(psutil.Process().memory_info().rss)
    lift.close()
    gc.collect()  # so that nothing of this env is freed in the middle of the next
    return {"sizes": sizes, "seen": seen}


class AsGymnasium(gym.Env):
    def __init__(self, env):
        self.step, self._reset = env.step, env.reset

    def reset(self, **_):
        return self._reset()


def run(function):
    code = f"import json, {__name__} as runs; print(json.dumps(runs.{function.__name__}()))"
    return json.loads(run_python(code).splitlines()[-1])


def stock_runs():
    gc.disable()  # or a collection would spoil a picture now and then
    return {
        "plain": play(4),
        "reclaimed": play(4, wrap=lambda env: leakfree_envs.ReclaimMemory(AsGymnasium(env))),
        "collected": play(2, after_reset=gc.collect),
    }


def patched_runs():
    from robosuite.wrappers import DomainRandomizationWrapper

    leakfree_envs.patch("robosuite")
    # Its changes of colour need a MuJoCo older than the one that robosuite installs.
    randomized = functools.partial(DomainRandomizationWrapper, randomize_color=False)
    return {
        "plain": play(30),
        "collected": play(2, after_reset=gc.collect),
        "randomized": play(3, wrap=randomized),
    }


def patched_then_stock():
    import robosuite

    gc.disable()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fixes = leakfree_envs.patch("robosuite")
    patched = rise(play(5, seed=None))
    leakfree_envs.unpatch()
    return [robosuite.__version__, fixes, patched, rise(play(5, seed=None))]


@pytest.fixture(scope="module")
def stock():
    return run(stock_runs)


@pytest.fixture(scope="module")
def patched():
    return run(patched_runs)


def rise(episodes):
    return max(episodes["sizes"][1:]) - episodes["sizes"][1]


def test_thirty_resets_stay_level_and_give_the_same_observations(stock, patched):
    assert rise(patched["plain"]) < 300e6 < rise(stock["plain"])
    assert patched["plain"]["seen"][:4] == stock["plain"]["seen"]


def test_a_collection_spoils_the_pictures_only_without_the_fix(stock, patched):
    assert stock["collected"]["seen"] != stock["plain"]["seen"][:2]
    assert patched["collected"]["seen"] == stock["plain"]["seen"][:2]


def test_reclaim_memory_bounds_it_too_and_spoils_no_picture(stock):
    assert rise(stock["reclaimed"]) < 300e6
    assert stock["reclaimed"]["seen"] == stock["plain"]["seen"]


def test_domain_randomization_can_still_read_the_old_model(patched):
    assert rise(patched["randomized"]) < 300e6


def test_any_release_is_level_with_the_fix_and_gets_no_warning():
    """noxfile.py runs this on older releases too."""
    version, fixes, with_the_fix, without = run(patched_then_stock)
    assert fixes == ["robosuite"]
    assert with_the_fix < 300e6
    assert (without > 300e6) == version.startswith("1.5")


def test_a_copy_that_is_mended_already_is_left_alone_in_silence(tmp_path):
    diff = (PATCHES / "robosuite/fix.diff").read_text()
    code = """
        import warnings, robosuite, leakfree_envs
        warnings.simplefilter("error")
        print(leakfree_envs.patch("robosuite"))
    """
    mended = {"PYTHONPATH": str(patched_copy("robosuite", diff, tmp_path))}
    assert run_python(code, env=mended).splitlines()[-1] == "[]"
