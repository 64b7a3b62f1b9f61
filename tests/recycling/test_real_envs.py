"""Real simulators give the plain env's episodes through replacements and a kill."""

import copy
import functools
import importlib
import os
import random
import warnings

import gymnasium as gym
import numpy as np
import pytest

from leakfree_envs import Recycled
from tests.metadrive_offline import go_offline
from tests.recycling.envs import kill
from tests.recycling.programs import plain

OURS = [name for name in gym.registry if name.startswith("LeakFree") and "Meta" not in name]
slow = pytest.mark.slow


class Located(gym.Wrapper):
    def pid(self):
        return os.getpid()


class Counted(gym.Wrapper):
    episodes = 0

    def reset(self, *, seed=None):
        self.episodes += 1
        return self.env.reset(seed=seed)


def make(env_id, module=None, **options):
    warnings.simplefilter("ignore")
    if module is not None:
        importlib.import_module(module)
    return gym.make(env_id, **options)


def trace(env, *, steps=25, seeds=(0, *[None] * 5), options=None, dtype=None):
    seen = []
    with env:
        actions = copy.deepcopy(env.action_space)  # highway-env makes a new one at each reset
        actions.seed(0)
        for number, seed in enumerate(seeds):
            seen.append(env.reset(seed=seed, options=None if number else options))
            seen[-1][1].pop("action", None)  # and samples that, unseeded
            for step in range(steps):
                if isinstance(env, Recycled) and (number, step) == (3, 1):
                    kill(env.pid())
                action = actions.sample()
                seen.append(env.step(action if dtype is None else dtype(action)))
                if seen[-1][2] or seen[-1][3]:
                    break
        if isinstance(env, Recycled):
            assert env.recycling_stats.resumes == 1 <= env.recycling_stats.recycles
    return [plain(each) for each in seen]


def assert_same_as_plain(factory, **how):
    def both(wrap):
        np.random.seed(0)
        random.seed(0)
        return trace(wrap(lambda: Located(factory())), **how)

    expected = both(lambda factory: factory())
    got = both(functools.partial(Recycled, max_episodes=2, resume=True))
    assert [index for index, each in enumerate(expected) if each != got[index]] == []


@pytest.mark.parametrize(
    "env_id", [pytest.param(name, marks=[slow] * ("Lander-v0" not in name)) for name in OURS]
)
def test_ours(env_id, caplog):
    assert_same_as_plain(functools.partial(make, env_id))
    assert "stays behind" not in caplog.text


def test_physics_that_a_reset_was_given_stays():
    options = {"physics": {"main_engine_power": 26.0}}
    assert_same_as_plain(functools.partial(make, "LeakFreeLunarLander-v0"), options=options)


def test_one_of_ours_that_the_factory_seeds_repeats_no_episode():
    def seeded():
        env = gym.make("LeakFreeBatch/BipedalWalker-v3")
        env.reset(seed=0)
        return env

    with Recycled(seeded, max_episodes=2) as env:
        assert len({env.reset()[0].tobytes() for _ in range(6)}) == 6


@slow
@pytest.mark.parametrize(
    ("env_id", "module"),
    [
        ("LunarLander-v3", "Box2D"),
        ("Ant-v5", "mujoco"),
        ("Reacher-v5", "mujoco"),
        ("MiniGrid-Dynamic-Obstacles-8x8-v0", "minigrid"),
        ("BabyAI-GoToLocal-v0", "minigrid"),
        ("highway-fast-v0", "highway_env"),
        ("HopperBulletEnv-v0", "pybullet_envs_gymnasium"),  # which loads at its first reset
    ],
)
def test_other_peoples(env_id, module):
    pytest.importorskip(module)
    assert_same_as_plain(functools.partial(make, env_id, module), steps=10)


@pytest.mark.metadrive
@pytest.mark.parametrize("is_ours", [False, True])
def test_metadrive(is_ours, caplog):
    def factory():
        config = {**go_offline(), "num_scenarios": 20, "traffic_density": 0.2, "map": 2}
        stock = importlib.import_module("metadrive").MetaDriveEnv
        env = gym.make("LeakFreeMetaDrive-v0", config=config) if is_ours else stock(config)
        return Counted(env)

    def drive(**budget):
        with Recycled(factory, **budget) as env:
            steps = ([env.reset(seed=seed), *map(env.step, [[0, 0.8]] * 30)] for seed in range(6))
            return np.array([[each[0] for each in episode] for episode in steps]), env.episodes

    expected, _ = drive(max_memory=None, prewarm=False)
    got, count = drive(max_episodes=2)
    # Its Bullet world keeps traces: with no recycling, other earlier episodes move these by 2e-4.
    assert np.allclose(got, expected, rtol=0, atol=1e-3)
    assert count == 6
    assert caplog.text.count("metadrive keeps records of its native objects") == 1


@slow
def test_arrays_of_mujocos_that_the_trainer_holds():
    pytest.importorskip("mujoco")

    def play(env):
        with env:
            masses, positions, seen = env.unwrapped.model.body_mass, env.unwrapped.data.qpos, []
            for seed in range(4):
                masses[1] += 1
                env.reset(seed=seed)
                seen.append(plain([env.step(np.ones(3)), positions]))
        return seen

    assert play(Recycled("Hopper-v5", max_episodes=2)) == play(gym.make("Hopper-v5"))


def test_a_view_of_mujocos_data_that_a_later_reset_has_made(caplog):
    mujoco = pytest.importorskip("mujoco")
    scene = "<mujoco><worldbody><body><joint/><geom size='1'/></body></worldbody></mujoco>"

    def factory():
        class Reloading(gym.Env):
            observation_space = action_space = gym.spaces.Discrete(9)
            episodes = 0

            def reset(self, *, seed=None, options=None):
                self.episodes += 1
                if self.episodes <= 2:
                    self.data = mujoco.MjData(mujoco.MjModel.from_xml_string(scene))
                    self.angle = self.data.qpos[:1]
                self.data.qpos[0] = self.episodes
                return int(self.angle[0]), {}

        return Reloading()

    with Recycled(factory, max_episodes=2) as env:
        assert [env.reset()[0] for _ in range(4)] == [1, 2, 3, 4]
    assert caplog.text == ""


@slow
def test_panda_gym():
    pytest.importorskip("panda_gym")
    # Each reset with no seed takes one from the system. In the tasks that have an object, a used
    # Bullet world gives other episodes than a new one, with no recycling at all.
    assert_same_as_plain(functools.partial(make, "PandaReach-v3", "panda_gym"), seeds=range(6))


@slow
@pytest.mark.parametrize("usual", ["gymnasium", "stable_baselines3"])
def test_atari_with_its_usual_wrappers(usual):
    pytest.importorskip("ale_py")
    pytest.importorskip(usual)

    def breakout():
        env = make("ALE/Breakout-v5", "ale_py", frameskip=1)
        if usual == "gymnasium":
            env = gym.wrappers.AtariPreprocessing(env, terminal_on_life_loss=True)
        else:  # no-ops, lives as episodes, firing and skipping
            env = importlib.import_module(f"{usual}.common.atari_wrappers").AtariWrapper(env)
        return gym.wrappers.FrameStackObservation(env, 4)

    assert_same_as_plain(breakout, steps=60)


@slow
@pytest.mark.parametrize("name", ["ArrayConversion", "JaxToNumpy", "JaxToTorch", "NumpyToTorch"])
def test_other_kinds_of_array(name):
    torch = pytest.importorskip("torch")
    pytest.importorskip("jax")
    pytest.importorskip("array_api_compat")

    def converted():
        env = make("Pendulum-v1")
        if name.startswith("Jax"):
            env = gym.wrappers.ArrayConversion(env, np, importlib.import_module("jax.numpy"))
        arrays = (np, importlib.import_module("torch")) if name == "ArrayConversion" else ()
        return getattr(gym.wrappers, name)(env, *arrays)

    assert_same_as_plain(converted, steps=4, dtype=None if name == "JaxToNumpy" else torch.tensor)
