"""`leakfree run --replace` gives what the program would get without it."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import gymnasium as gym
import pytest

from tests.envs import meddling
from tests.fixes.stock_uses import USES
from tests.support import FLAT, ROOT

REPLACED = [sys.executable, "-m", "leakfree_envs", "run", "--replace", "--"]
# The uses that our envs play to the end. Stock takes over in the others.
AT_OUR_SPEED = """
    a_bad_argument a_constant_for_one_episode a_crash_by_decree a_curriculum_turns_hardcore
    a_heavier_hull a_higher_pad a_position_kept_from_the_last_step a_push a_saved_spec
    a_score_and_clock_set a_tag_on_the_env a_velocity_scaled_in_place an_icy_road copies
    engine_power engine_power_after_make gravity_before_every_episode gravity_that_a_reset_undoes
    grip grip_after_make ground_friction ground_friction_after_make guarded_gravity kinds motors
    motors_after_make off_the_road one_component own_generator slippery_ground the_centre_of_mass
    an_old_car_and_an_old_position another_of_the_envs_type options_that_only_ours_would_heed
    a_constant_of_the_envs_own_module closed_after_each_episode the_types_of_rewards_and_rays
    a_start_pose leg_size leg_size_after_make one_component_of_the_position
    the_ground_if_there_is_one the_pedals the_road the_same_value the_same_value_after_make
    the_speed the_terrain_ahead the_tiles_under_a_wheel weather_for_each_episode
"""


def python(*arguments, prefix=REPLACED, **variables):
    variables |= {"SDL_VIDEODRIVER": "dummy", "PYGAME_HIDE_SUPPORT_PROMPT": "1"}
    finished = subprocess.run(
        [*prefix, sys.executable, *map(textwrap.dedent, arguments)],
        cwd=ROOT,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    return finished


@pytest.fixture(scope="module")
def outcomes():
    alone, replaced = (python("-m", "tests.fixes.stock_uses", prefix=p) for p in ([], REPLACED))
    assert "did not replay" not in replaced.stderr
    return json.loads(alone.stdout), json.loads(replaced.stdout)


def test_every_use_gives_what_it_gives_alone(outcomes):
    alone, replaced = ({name: run[name]["result"] for name in USES} for run in outcomes)
    assert [name for name in USES if "raised" in str(alone[name])] == []
    assert replaced == alone
    assert {name for name in USES if outcomes[1][name]["ours"]} == set(AT_OUR_SPEED.split())


def test_stock_takes_over_with_one_notice_that_no_filter_or_try_hides():
    script = """
        import warnings, gymnasium as gym
        warnings.simplefilter("ignore")
        for _ in range(3):
            with gym.make("LunarLander-v3") as env:
                env.reset()
                print(hasattr(env.unwrapped, "drawlist"))
    """
    finished = python("-c", script)
    assert finished.stdout.split() == ["True"] * 3
    [notice] = [line for line in finished.stderr.splitlines() if "leakfree" in line]
    assert "LunarLander runs on Gymnasium's own env" in notice
    assert "asked for drawlist" in notice


def test_an_edited_copy_of_gymnasium_runs_as_edited(tmp_path):
    shutil.copytree(Path(gym.__file__).parent, tmp_path / "gymnasium")
    source = tmp_path / "gymnasium/envs/box2d/lunar_lander.py"
    source.write_text(source.read_text().replace("reward = -100", "reward = -7"))
    script = """
        import gymnasium as gym
        env = gym.make("LunarLander-v3")
        env.reset(seed=0)
        print([env.step(0)[1] for _ in range(100)].count(-7) > 0)
        print(type(gym.make("BipedalWalker-v3").unwrapped).__module__.partition(".")[0])
    """
    finished = python("-c", script, PYTHONPATH=str(tmp_path))
    assert finished.stdout.split() == ["True", "leakfree_envs"]
    assert "lunar_lander.py is not the file" in finished.stderr


def test_an_endless_episode_keeps_a_bounded_journal_and_says_when_that_matters():
    script = """
        import gymnasium as gym
        from leakfree_envs.fixes.replacing import journal
        journal.MOST_ENTRIES = 20
        env = gym.make("LunarLander-v3").unwrapped
        env.reset()
        for _ in range(30):
            env.step(0)
        print(len(env._replacement._journal._entries))
        try:
            env.drawlist
        except gym.error.Error as error:
            print(error)
    """
    finished = python("-c", script)
    assert finished.stdout.startswith("20\n")
    assert "too late in an episode" in finished.stdout
    assert "too late in an episode" in finished.stderr


@pytest.mark.slow
def test_replaced_envs_are_flat_where_stock_leaks():
    script = """
        import gymnasium as gym
        from tests.support import heap_per_op

        def episode(env):
            env.reset(seed=0)
            env.step(0)
            return env.unwrapped.lander.position.x

        def life():
            with gym.make("LunarLander-v3") as env:
                episode(env)

        kept = gym.make("LunarLander-v3")
        print(heap_per_op(lambda: episode(kept), ops=100), heap_per_op(life, ops=100))
    """
    assert max(map(float, python("-c", script).stdout.split())) < FLAT
    assert min(map(float, python("-c", script, prefix=[]).stdout.split())) > 1000


@pytest.mark.slow
def test_a_closed_env_that_stock_takes_over_is_freed():
    script = """
        import gc, weakref, gymnasium as gym
        with gym.make("CarRacing-v3").unwrapped as env:
            env.reset()
            len(env.car.wheels[0].tiles)
        watched = weakref.ref(env)
        print(type(env.road[0].userData).__name__, watched() is env)
        del env
        gc.collect()
        print(watched())
    """
    assert python("-c", script).stdout.split() == ["b2Body", "True", "None"]


@pytest.mark.parametrize("stock_id", meddling.ARGUMENTS)
@pytest.mark.parametrize("count", [8, pytest.param(50, marks=pytest.mark.slow)])
def test_generated_programs_give_stocks_outcome(stock_id, count):
    assert meddling.differences_under_replace(stock_id, meddling.sample(stock_id, count)) == []


def notices(finished):
    return [
        line.split("Warning: ")[1] for line in finished.stderr.splitlines() if "--replace" in line
    ]


def test_what_always_differs_is_said_once_at_the_first_make():
    script = """
        import gymnasium as gym
        for env_id in ["LunarLander-v3", "BipedalWalker-v3", "CarRacing-v3"] * 2:
            gym.make(env_id).close()
        gym.make("LunarLander-v3", render_mode="rgb_array_list").close()
        gym.make_vec("BipedalWalker-v3", 2, "async", {"context": "spawn"}).close()
    """
    walker, car, lander = notices(python("-c", script))
    assert walker.startswith("BipedalWalker runs on our env: each episode is that of a newly made")
    assert car.startswith("CarRacing runs on our env: the pixels")
    assert lander.startswith("LunarLander runs on our env: its rendered frames")


def test_a_program_whose_envs_cannot_be_replaced_is_told(tmp_path):
    # The old gym needs an older NumPy, so this has only the function through which it makes envs.
    (tmp_path / "gym/envs").mkdir(parents=True)
    (tmp_path / "gym/envs/registration.py").write_text("load = len\nmake = lambda id: load(id)")
    script = """
        import sys, gymnasium as gym
        from gym.envs import registration
        from gymnasium.envs.box2d import LunarLander
        print("imported", file=sys.stderr)
        registration.make("LunarLander-v2"), registration.make("CarRacing-v0")
        gym.make("CartPole-v1"), gym.make("LeakFreeLunarLander-v0"), LunarLander()
    """
    finished = python("-c", script, PYTHONPATH=str(tmp_path))
    old, other, called = notices(finished)
    assert finished.stderr.index("imported") < finished.stderr.index("old gym")
    assert "old gym's envs are not replaced" in old
    assert "CartPoleEnv is not replaced" in other
    assert "calls or subclasses that class itself" in called


@pytest.mark.slow
@pytest.mark.parametrize("stock_from", [None, 1, 4])
def test_a_recycled_env_keeps_its_state_on_ours_and_after_stock_takes_over(stock_from):
    script = f"""
        import gymnasium as gym, leakfree_envs

        class Meddler(gym.Wrapper):
            episodes, sky = 0, [[(0, 0)]]

            def reset(self, **arguments):
                core, self.episodes = self.unwrapped, self.episodes + 1
                core.gravity, core.tag = core.gravity * 0.9, getattr(core, "tag", 0) + 1
                observation, last = self.env.reset(**arguments)[0], self.sky[0][0]
                self.sky = core.sky_polys
                if self.episodes == {stock_from}:
                    core.drawlist
                return observation, dict(tag=core.tag, last=float(last[1]))

        make = lambda: Meddler(gym.make("LunarLander-v3"))
        with leakfree_envs.Recycled(make, max_episodes=2) as env:
            for episode in range(7):
                print(env.reset(seed=None if episode else 0), env.step(2)[0])
            print(env.stats.recycles)
    """
    replaced = python("-c", script)
    assert replaced.stdout == python("-c", script, prefix=[]).stdout
    assert replaced.stdout.endswith("\n3\n")
    assert bool(notices(replaced)) == bool(stock_from)
