"""A task as one env and as a vector."""

import contextlib
import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ClosedEnvironmentError, InvalidAction, ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence

import leakfree_envs
from leakfree_envs.worlds import WorldsEnv, WorldsVectorEnv, per_world
from tests.support import run_python
from tests.worlds.tasks import Careless

ID = "Careless-v0"
HAS_MODES = hasattr(gym.vector, "AutoresetMode")
MODES = ["NextStep", "SameStep", "Disabled"] if HAS_MODES else ["NextStep"]


def vector(count=4, **arguments):
    return contextlib.closing(gym.make_vec(ID, count, **arguments))


def actions_for(envs, steps):
    envs.action_space.seed(0)
    return [envs.action_space.sample() for _ in range(steps)]


def assert_same(ours, theirs):
    assert data_equivalence(ours, theirs, exact=True), (ours, theirs)


@pytest.mark.parametrize("mode", MODES)
def test_a_vector_gives_what_separate_envs_give(mode):
    keywords = {"autoreset_mode": gym.vector.AutoresetMode(mode)} if HAS_MODES else {}
    with (
        vector(6, **keywords) as ours,
        vector(6, vectorization_mode="sync", vector_kwargs=keywords) as theirs,
    ):
        assert_same(*(envs.reset(seed=5, options={"height": 1}) for envs in (ours, theirs)))
        seen = np.zeros(2, int)
        for actions in actions_for(ours, 150):
            result = ours.step(actions)
            assert_same(result, theirs.step(actions))
            seen += result[2].sum(), result[3].sum()
            if mode == "Disabled" and (ended := result[2] | result[3]).any():
                with pytest.raises(ResetNeeded, match="autoreset is disabled"):
                    ours.step(actions)
                assert_same(*(envs.reset(options={"reset_mask": ended}) for envs in (ours, theirs)))
        assert seen.min() > 3


def test_draws_are_those_of_the_envs_own_generator():
    with gym.make(ID) as env:
        observation, _ = env.reset(seed=7)
        task, generator = env.unwrapped.task, np.random.default_rng(7)
        generator.uniform((-1, 2), (1, 3)), generator.uniform(0.2, 0.4)
        assert task.wind[0].tolist() == generator.normal(0, 0.1, 2).tolist()
        assert task.total[0] == generator.integers(1, 9) + generator.exponential()
        assert observation[3] == generator.normal()
        assert (env.np_random.random(), env.np_random_seed) == (generator.random(), 7)


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_an_env_passes_gymnasiums_checks_and_opens_again_after_closing():
    class Forgetful(Careless):
        def __init__(self):
            super().__init__()
            self.total = per_world(0.0)

    with WorldsEnv(Forgetful, "rgb_array") as env:
        check_env(env, skip_render_check=True, skip_close_check=True)
        first = env.reset(seed=1)
        env.close()
        with pytest.raises(ClosedEnvironmentError):
            env.step(0)
        assert_same(env.reset(seed=1), first)


def test_a_snapshot_continues_anywhere_with_its_time_limit():
    with gym.make(ID) as env, gym.make(ID, height=2) as other, vector(3) as envs:
        env.reset(seed=1, options={"height": 60}), other.reset(seed=2)
        for _ in range(12):
            env.step(1)
        state = env.unwrapped.clone_state()
        other.unwrapped.restore_state(state)
        envs.restore_state(state)
        for step in range(13, 21):
            result = env.step(-1)
            assert result[3] == (step == 20)
            assert_same(other.step(-1), result)
            for mine, theirs in zip(envs.step([-1] * 3)[:4], result, strict=False):
                np.testing.assert_array_equal(mine[2], theirs)


def test_a_bad_snapshot_changes_no_env():
    class Other(Careless):
        pass

    with (
        vector(2) as envs,
        WorldsEnv(Other) as other,
        WorldsEnv(Careless, height=3) as higher,
        gym.make("LeakFreeBatch/LunarLander-v3") as lander,
    ):
        for each in (envs, other, higher, lander):
            each.reset(seed=0)
        first, _ = envs.clone_state()
        envs.step([0, 0])
        before = envs.clone_state()
        for bad, cause in [
            (first[:-3], "damaged"),
            (other.clone_state(), "is of 'Other'"),
            (higher.clone_state(), '{"height": "3"}, and this env\'s {}'),
            (lander.unwrapped.clone_state(), "is of 'LunarLander'"),
            (envs.task.worlds.clone_state()[0], "is of 'Worlds'"),
        ]:
            with pytest.raises(ValueError, match=f"env 1: .*{cause}"):
                envs.restore_state([first, bad])
        assert envs.clone_state() == before


@pytest.mark.parametrize(
    "make", [lambda: gym.make(ID), lambda: gym.make_vec(ID, 3)], ids=["one", "vector"]
)
def test_copies_go_on_through_resets(make):
    env = make()
    env.reset(seed=0)
    actions = actions_for(env, 70)
    for action in actions[:17]:
        env.step(action)
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    for step, action in enumerate(actions):
        results = [each.reset() if step == 30 else each.step(action) for each in (env, *copies)]
        assert_same(results[1:], [results[0]] * 2)
    for each in (env, *copies):
        each.close()


def test_a_recycled_env_keeps_its_stream_and_lasting_values():
    with gym.make(ID) as plain, leakfree_envs.Recycled(make_careless, max_episodes=1) as recycled:
        for seed in (3, None, None, None):
            assert_same(recycled.reset(seed=seed), plain.reset(seed=seed))
            assert_same(recycled.step(1), plain.step(1))
        assert recycled.stats.workers_started > 2


def make_careless():
    return gym.make(ID)


@pytest.mark.parametrize("actions", [[0, 0, 2], [0, 0], [0.0, 0.0, 0.0], "left", None], ids=str)
def test_a_bad_action_changes_nothing(actions):
    with vector(3) as envs:
        with pytest.raises(ResetNeeded):
            envs.step([0, 0, 0])
        envs.reset(seed=0)
        before = envs.clone_state()
        with pytest.raises(InvalidAction, match="action"):
            envs.step(actions)
        assert envs.clone_state() == before


MISTAKES = {
    "declare it there": {"step": lambda task, _: setattr(task, "score", 1)},
    "read-only": {"step": lambda task, _: task.weights.fill(0)},
    "made bounces int64": {"step": lambda task, _: setattr(task, "bounces", 0.5)},
    "must call self.worlds.reset": {
        "reset": lambda task, which: task.worlds.reset(which=which[:1])
    },
    "must return rewards and terminated": {"step": lambda *_: 0.0},
    "a row for each of 2": {"step": lambda *_: (np.zeros(3), False)},
    "terminated must be a boolean": {"step": lambda task, _: (task.total, task.total)},
    r"rewards must have the shape \(2,\)": {"step": lambda task, _: (task.wind, False)},
    "infos come fourth": {"step": lambda *_: (0, False, {})},
    "only read self.steps": {"step": lambda task, _: setattr(task, "steps", 0)},
    r"self.random\[world\].choice": {"step": lambda task, _: task.random.choice([1, 2])},
    "must keep the size": {
        "step": lambda task, _: task.looks.resize(1, refcheck=False) or (0, False),
        "observe": lambda _: np.zeros((2, 7)),
    },
    r"shape \(2, 7\)": {"observe": lambda task: task.total},
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_in_a_rule_is_named_and_ends_the_episodes(cause):
    with contextlib.closing(
        WorldsVectorEnv(type("Wrong", (Careless,), MISTAKES[cause]), 2)
    ) as envs:
        with pytest.raises((TypeError, ValueError, AttributeError, RuntimeError), match=cause):
            envs.reset(seed=0), envs.step([0, 0]), envs.reset()
        with pytest.raises(ResetNeeded):
            envs.step([0, 0])


def test_stable_baselines3_steps_it_as_a_dummy_vec_env_would():
    vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
    from leakfree_envs.sb3 import BatchVecEnv

    ours, theirs = BatchVecEnv(ID, 3), vec_env.DummyVecEnv([make_careless] * 3)
    for envs in (ours, theirs):
        envs.seed(4)
        envs.set_options([{"height": 1}, {}, {"height": 5}])
    assert_same(ours.reset(), theirs.reset())
    for actions in np.random.default_rng(0).integers(-1, 2, (60, 3)):
        found, wanted = ours.step(actions), theirs.step(actions)
        assert_same(found[:3], wanted[:3])
        np.testing.assert_equal(found[3], wanted[3])
        np.testing.assert_equal(ours.reset_infos, theirs.reset_infos)
    ours.close(), theirs.close()
    with pytest.raises(ValueError, match="one agent"):
        BatchVecEnv("LeakFreeBatch/Multiwalker-v10")


def test_a_picture_shows_each_world_where_its_bodies_are():
    class Framed(Careless):
        frame_size, background = (120, 80), (255, 255, 255)

        def view(self, world):
            return -3, 0, 3, 4

        def scenery(self, world):
            yield [(-3, 3), (-2, 3), (-2, 4), (-3, 4)], (0, 200 * world, 0)

    with contextlib.closing(WorldsVectorEnv(Framed, 2, render_mode="rgb_array")) as envs:
        envs.reset(seed=0)
        envs.task.worlds.place(envs.task.cart, [(-1, 1), (2, 1)])
        first, second = envs.render()
    assert (first.shape, first.dtype) == ((80, 120, 3), np.uint8)
    assert first[60, 40].tolist() == second[60, 100].tolist() == [0, 0, 255]
    assert first[60, 100].tolist() == [255, 255, 255]
    assert (first[10, 10].tolist(), second[10, 10].tolist()) == ([0, 0, 0], [0, 200, 0])


def test_a_window_shows_the_picture_and_is_given_back(display):
    from tests.engines.test_pyglet import PRELUDE

    program = """
        import tests.worlds.tasks
        with gym.make("Careless-v0", render_mode="human") as env:
            env.reset(seed=0)
            picture = env.unwrapped._picture
            print(np.abs(on_screen(picture._window, env.render) - picture.frame(0)).mean())
        print(_pool("Careless", (600, 400)).stats.idle)
    """
    error, idle = run_python(PRELUDE + program, env={"DISPLAY": display}).split()
    assert float(error) < 1
    assert idle == "1"
