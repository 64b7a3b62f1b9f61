"""Around an env of the real old gym, our wrappers are such envs too, with the same results."""

import copy
import logging
import os
import pickle
import signal

import gymnasium
import numpy as np
import pytest

import leakfree_envs
from leakfree_envs import MemoryMonitor, ReclaimMemory, Recycled, RecycledVectorEnv
from leakfree_envs.diagnosis.soak.adapters import adapt
from tests.old_gym.loops import exact, frame, is_0_21, make, play, start
from tests.support import run_python

pytestmark = [pytest.mark.old_gym, pytest.mark.filterwarnings("ignore::DeprecationWarning:gym")]

TOOLS = {
    "Recycled": lambda factory: Recycled(factory, max_episodes=2),
    "MemoryMonitor": lambda factory: MemoryMonitor(factory()),
    "ReclaimMemory": lambda factory: ReclaimMemory(factory(), after_growth=1),
    "all": lambda factory: Recycled(
        lambda: MemoryMonitor(ReclaimMemory(factory())), max_episodes=2
    ),
}
each_tool = pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
each_wrapper = pytest.mark.parametrize("wrapper", [MemoryMonitor, ReclaimMemory])


def cart_pole():
    return make("CartPole", frames=True)


def without_figures(results):
    for result in results:
        if isinstance(result, tuple):
            for key in [key for key in result[-1] if key.startswith("memory/")]:
                del result[-1][key]
    return exact(results)


def handmade(leak=0, fatal_step=None):
    """It has the API from before 0.22 under any gym, and a pair for an observation."""
    import gym

    class Handmade(gym.Env):
        action_space = gym.spaces.Discrete(2)
        observation_space = gym.spaces.Tuple(
            [gym.spaces.Discrete(9), gym.spaces.Dict({"level": gym.spaces.Discrete(9)})]
        )
        reward_range = (0, 1)

        def __init__(self):
            self.lost = []

        def reset(self, level=0):
            self.time, self.level = 0, level
            self.lost.append(np.ones(leak, np.uint8))
            return 0, {"level": level}

        def step(self, action):
            self.time += 1
            if self.time == fatal_step and self.level == 0:
                os.kill(os.getpid(), signal.SIGKILL)
            return (self.time, {"level": self.level}), 1.0, self.time == 3, {}

    return Handmade()


@each_tool
def test_it_is_an_env_of_the_old_gym(tool):
    import gym

    with tool(cart_pole) as env, cart_pole() as plain:
        assert isinstance(env, gym.Env) and isinstance(env.unwrapped, gym.Env)
        assert not isinstance(env, gymnasium.Env)
        assert isinstance(env.action_space, gym.spaces.Discrete)
        assert env.observation_space == plain.observation_space
        assert (env.spec.id, env.metadata) == (plain.spec.id, plain.metadata)
        assert hasattr(env, "seed") == is_0_21()
        assert env.gravity == 9.8


@each_tool
def test_a_trainer_and_its_wrappers_get_the_same(tool):
    import gym

    def run(env):
        with gym.wrappers.NormalizeReward(env) as outer:
            first = play(outer, 1, episodes=3, frames=True)
            outer.unwrapped.gravity = 3.0
            return without_figures(first + play(outer, 2, episodes=4))

    def factory():
        return gym.wrappers.NormalizeObservation(gym.wrappers.TimeLimit(cart_pole(), 18))

    assert run(tool(factory)) == run(factory())


@each_tool
def test_the_oldest_api_works_under_any_gym(tool):
    with tool(handmade) as env:
        assert env.reward_range == (0, 1)
        for level in range(3):
            assert env.reset(level) == env.reset(level=level) == (0, {"level": level})
            assert env.step(0) == ((1, {"level": level}), 1.0, False, {})


@each_tool
def test_the_soak_drives_it_as_the_plain_env(tool):
    def run(env):
        with env:
            adapted = adapt(env)
            return exact([adapted.reset(seed=4), adapted.step(1), adapted.render()])

    assert run(tool(cart_pole)) == run(cart_pole())


def test_a_recycled_env_passes_the_old_gyms_checker():
    from gym.utils.env_checker import check_env

    with Recycled(lambda: make("CartPole"), max_episodes=3) as env:
        env.reset()  # 0.21's begins with a step
        check_env(env)


def with_a_new_world_each_episode(name):
    import Box2D
    import gym

    class NewWorld(gym.Wrapper):
        def reset(self, **kwargs):
            core = self.unwrapped
            core._destroy()
            core.world = Box2D.b2World(gravity=tuple(core.world.gravity))
            return self.env.reset(**kwargs)

    return NewWorld(make(name))


@pytest.mark.parametrize("name", ["LunarLander", "LunarLanderContinuous", "BipedalWalker"])
def test_box2d_episodes_go_on_from_worker_to_worker(name, caplog):
    with with_a_new_world_each_episode(name) as plain:
        expected = exact(play(plain, 3, episodes=12, steps=200))
    with Recycled(lambda: with_a_new_world_each_episode(name), max_episodes=2) as env:
        assert exact(play(env, 3, episodes=12, steps=200)) == expected
        assert env.stats.recycles >= 5
    assert [each.message for each in caplog.records if each.levelno >= logging.WARNING] == []


def test_a_world_that_is_used_again_is_warned_of(caplog):
    with Recycled(lambda: make("LunarLander")) as env:
        play(env, 0, episodes=2)
    assert caplog.text.count("env.world is a Box2D world that is used for every episode") == 1


def test_car_racings_episodes_go_on_from_worker_to_worker():
    with make("CarRacing", frames=True) as plain:
        expected = exact(play(plain, 3, episodes=3, steps=20, frames=True))
    with Recycled(lambda: make("CarRacing", frames=True), max_episodes=1) as env:
        assert exact(play(env, 3, episodes=3, steps=20, frames=True)) == expected
        assert env.stats.recycles == 2


def test_what_the_trainer_set_in_the_envs_module_reaches_the_worker(monkeypatch):
    from gym.envs.box2d import lunar_lander

    def first_episode(env):
        with env:
            return exact(play(env, 0, episodes=1))

    stock = first_episode(make("LunarLander"))
    monkeypatch.setattr(lunar_lander, "MAIN_ENGINE_POWER", 30.0)
    recycled = first_episode(Recycled(lambda: make("LunarLander")))
    assert recycled == first_episode(make("LunarLander")) != stock


def test_a_lost_episode_ends_as_at_a_time_limit():
    with Recycled(lambda: handmade(fatal_step=1)) as env:
        first = env.reset()
        observation, reward, done, info = env.step(0)
        assert (observation, reward, done, info["TimeLimit.truncated"]) == (first, 0, True, True)
        assert "during step" in info["worker_failure"]
        env.reset(level=1)
        assert env.step(0) == ((1, {"level": 1}), 1.0, False, {})


@pytest.mark.parametrize("resume", [False, True])
def test_a_killed_worker_leaves_the_loop_working(resume):
    import gym

    class Traceable(gym.Wrapper):
        def pid(self):
            return os.getpid()

    with Recycled(lambda: Traceable(cart_pole()), resume=resume) as env, cart_pole() as plain:
        assert exact([start(env, 0), env.step(0)]) == exact([start(plain, 0), plain.step(0)])
        os.kill(env.pid(), signal.SIGKILL)
        outcome, expected = env.step(1), plain.step(1)
        assert len(outcome) == len(expected)
        if resume:
            assert exact([outcome, frame(env)]) == exact([expected, frame(plain)])
        else:
            assert outcome[-2] is True and "worker_failure" in outcome[-1]


def test_the_monitor_finds_a_leak_in_reset():
    def growth(leak):
        with MemoryMonitor(handmade(leak), warn_above=None) as env:
            for _ in range(41):
                env.reset()
                *_, info = [env.step(0) for _ in range(3)][-1]
        return info["memory/reset"]

    assert growth(0) < 1e6
    assert growth(1_000_000) == pytest.approx(40e6, rel=0.2)


def test_old_scenes_are_reclaimed():
    code = """
        import gc, gym, numpy as np, psutil, leakfree_envs

        class Cyclic(gym.Env):
            def reset(self):
                self.scene = [np.ones(10_000_000, np.uint8)]
                self.scene.append(self.scene)

        gc.collect()
        env, before = {}(Cyclic()), psutil.Process().memory_info().rss
        for _ in range(30):
            env.reset()
        print(psutil.Process().memory_info().rss - before)
    """
    wrapper = "(lambda env: leakfree_envs.ReclaimMemory(env, '20MB'))"
    assert int(run_python(code.format(wrapper))) < 80e6 < 250e6 < int(run_python(code.format("")))


@each_wrapper
def test_a_wrapper_is_copied_and_opens_in_another_process(wrapper, tmp_path):
    env = wrapper(make("CartPole"))
    start(env, 0)
    (tmp_path / "env").write_bytes(stored := pickle.dumps(env))
    assert b"leakfree_envs." not in stored
    printed = run_python(f"""
        import pickle
        print(pickle.load(open({str(tmp_path / "env")!r}, "rb")).step(0))
    """)
    assert printed.strip() == str(copy.deepcopy(env).step(0)) == str(env.step(0))


@each_wrapper
def test_an_old_vector_is_refused(wrapper):
    import gym

    with pytest.raises(TypeError, match="wrap each env inside it"):
        wrapper(gym.vector.SyncVectorEnv([cart_pole]))


@pytest.mark.parametrize("cls", [MemoryMonitor, ReclaimMemory, Recycled])
def test_a_subclass_is_refused(cls):
    with pytest.raises(TypeError, match="old gym, but its subclass Mine can't"):
        type("Mine", (cls,), {})(cart_pole if cls is Recycled else cart_pole())


def test_our_vector_names_a_line_that_works():
    import gym

    def make_env():
        return make("CartPole")

    def run(envs):
        if is_0_21():
            envs.seed(0)
        results = [envs.reset() if is_0_21() else envs.reset(seed=0)]
        results += [envs.step([0, 1]) for _ in range(60)]
        envs.close()
        return repr(results)

    with pytest.raises(TypeError, match="old gym") as refusal:
        RecycledVectorEnv([make_env])
    line = str(refusal.value).partition("as in ")[2]
    line = line.replace("* 8", "* 2").replace("(make_env)", "(make_env, max_episodes=2)")
    envs = eval(line, {"gym": gym, "leakfree_envs": leakfree_envs, "make_env": make_env})
    assert run(envs) == run(gym.vector.AsyncVectorEnv([make_env] * 2))
