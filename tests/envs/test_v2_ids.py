"""LunarLander-v2 and CarRacing-v2. The tests marked `old_gym` compare them with gym 0.26's own."""

import copy
import importlib
import pickle

import gymnasium as gym
import numpy as np
import pytest

import leakfree_envs  # noqa: F401
from tests.envs import drivers
from tests.envs.twins import assert_same, motion, pixel_error, play_both
from tests.public.stock_episodes import renew_world

pytestmark = pytest.mark.filterwarnings("ignore:.*is out of date")
LANDER, CAR = "LeakFreeBatch/LunarLander-v2", "LeakFreeBatch/CarRacing-v2"


def seeded(make, *args, **kwargs):
    """And the next number of NumPy's global stream."""
    np.random.seed(1)
    return make(*args, **kwargs), np.random.random()


def v2_twins(stock_id, **arguments):
    old_gym = importlib.import_module("gym")
    ours, after_ours = seeded(gym.make, f"LeakFreeBatch/{stock_id}", **arguments)
    stock, after_stock = seeded(old_gym.make, stock_id, disable_env_checker=True, **arguments)
    assert after_ours == after_stock
    return ours, stock


@pytest.mark.old_gym
@pytest.mark.parametrize("stock_id", ["LunarLander-v2", "LunarLanderContinuous-v2", "CarRacing-v2"])
def test_the_spaces_and_limits_are_stocks(stock_id):
    ours, stock = v2_twins(stock_id)
    assert repr(ours.observation_space) == repr(stock.observation_space)
    assert repr(ours.action_space) == repr(stock.action_space)
    for name in ("max_episode_steps", "reward_threshold"):
        assert getattr(ours.spec, name) == getattr(stock.spec, name)


@pytest.mark.old_gym
@pytest.mark.parametrize("stock_id", ["LunarLander-v2", "LunarLanderContinuous-v2"])
@pytest.mark.parametrize("arguments", [{}, {"enable_wind": True, "gravity": -8.0}])
@pytest.mark.parametrize("piloted", [False, True])
def test_a_landers_episodes_are_stocks_in_a_new_world(stock_id, arguments, piloted):
    ours, stock = v2_twins(stock_id, **arguments)
    continuous, dice = "Continuous" in stock_id, np.random.default_rng(0)

    def policy(observation):  # in float64, which v2 rounds
        if piloted:
            action = drivers.land(observation, continuous)
            return action + dice.normal(0, 0.01, 2) if continuous else action
        return dice.uniform(-1.5, 1.5, 2) if continuous else int(dice.integers(4))

    last_rewards = set()
    for seed in range(100):
        renew_world(stock.unwrapped)
        last_rewards.add(play_both(ours, stock, seed, policy)[1])
    assert (100 if piloted else -100) in last_rewards


@pytest.mark.old_gym
def test_few_of_stocks_episodes_feel_that_its_world_is_used():
    def last_observation(env, seed):
        observation, ended = env.reset(seed=seed)[0], False
        while not ended:
            observation, _, *endings, _ = env.step(drivers.land(observation, False))
            ended = any(endings)
        return observation.tobytes()

    twins = v2_twins("LunarLander-v2")
    differ = [len({last_observation(env, seed) for env in twins}) - 1 for seed in range(200)]
    assert differ[0] == 0 < sum(differ) < 20


@pytest.mark.old_gym
def test_the_worlds_gravity_outlasts_a_reset_as_in_stock():
    ours, stock = v2_twins("LunarLander-v2", gravity=-9.0)
    for env in (ours, stock):
        env.unwrapped.world.gravity = (0.5, env.unwrapped.gravity / 2)
    for seed in range(2):
        play_both(ours, stock, seed)
    assert ours.unwrapped.gravity == stock.unwrapped.gravity == -9


@pytest.mark.old_gym
@pytest.mark.parametrize("piloted", [False, True])
def test_a_cars_episodes_are_stocks(piloted):
    ours, stock = v2_twins("CarRacing-v2")
    stock.unwrapped._render = lambda mode: None
    stock.action_space.seed(0)
    lengths = []
    for seed in range(10):
        ours.reset(seed=seed), stock.reset(seed=seed)
        result = None, 0, False, False
        while not (result[2] or result[3]):
            action = drivers.race(stock) if piloted else stock.action_space.sample()
            result = stock.step(action)
            assert ours.step(action)[1:] == result[1:]
            assert motion(ours.unwrapped.car.hull) == motion(stock.unwrapped.car.hull)
        lengths.append(stock._elapsed_steps)
    assert (min(lengths) < 1000) == piloted


@pytest.mark.old_gym
def test_a_cars_pictures_are_nearly_stocks_and_its_score_is_cut_as_there():
    ours, stock = v2_twins("CarRacing-v2")
    v3 = gym.make("LeakFreeBatch/CarRacing-v3")
    for env in (ours, stock, v3):
        env.reset(seed=0)
    errors = []
    for _ in range(100):
        action = drivers.race(stock)
        mine, theirs, newer = (env.step(action)[0] for env in (ours, stock, v3))
        scores = [pixel_error(each[84:, :13], theirs[84:, :13]) for each in (mine, newer)]
        errors.append([pixel_error(mine, theirs), *scores])
    picture, score, score_of_v3 = np.max(errors, axis=0)
    assert picture < 1
    assert score < 0.5 < score_of_v3


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_vector_of_landers_has_the_winds_and_gravities_of_envs_made_in_turn(mode):
    gravities = [-10.0, -7.0, -4.0]
    arguments = {"enable_wind": True, "max_episode_steps": 40}
    batch, after_batch = seeded(
        gym.make_vec, LANDER, 3, autoreset_mode=mode, gravity=gravities, **arguments
    )
    envs, after_envs = seeded(lambda: [gym.make(LANDER, gravity=g, **arguments) for g in gravities])
    assert after_batch == after_envs
    assert batch.get_attr("gravity") == tuple(gravities)
    assert batch.single_observation_space == envs[0].observation_space
    batch.reset(seed=0)
    seen = np.array([batch.step(np.full(3, 2))[0] for _ in range(60)])
    for index, env in enumerate(envs):
        env.reset(seed=index)
        alone = [env.step(2)[0] for _ in range(40)]
        alone[40 - (mode == "SameStep") :] = [env.reset()[0]]
        alone += [env.step(2)[0] for _ in range(60 - len(alone))]
        assert np.array_equal(seen[:, index], alone)


@pytest.mark.parametrize("many", [False, True])
def test_a_copy_goes_on_alike_and_leaves_the_global_stream_alone(many):
    arguments = {"enable_wind": True, "physics": {"gravity": -6.0}}
    env = gym.make_vec(LANDER, 2, **arguments) if many else gym.make(LANDER, **arguments).unwrapped
    action = np.array([2, 2]) if many else 2
    before_a_reset, after_copy = seeded(copy.deepcopy, env)
    assert after_copy == seeded(list)[1]
    assert_same(before_a_reset.reset(seed=0), env.reset(seed=0))
    twin = pickle.loads(pickle.dumps(env))
    assert np.array_equal(twin.step(action)[0], env.step(action)[0])
    assert_same(twin.reset(), env.reset())
    assert (twin.get_attr("gravity") if many else (twin.gravity,) * 2) == (-6, -6)


def test_gravity_is_changed_through_the_world_or_physics_and_its_attribute_refuses():
    env = gym.make(LANDER).unwrapped
    with pytest.raises(AttributeError, match=r"set world\.gravity"):
        env.gravity = -5.0
    env.reset(seed=0, options={"physics": {"gravity": -5.0}})
    assert_same(env.reset(seed=0), gym.make(LANDER, gravity=-5.0).reset(seed=0))
    env.world.gravity = (0.0, -3.0)
    assert_same(env.reset(seed=0), gym.make(LANDER, gravity=-3.0).reset(seed=0))


def test_a_finished_lap_truncates_in_a_vector_that_skips_frames():
    envs = gym.make_vec(CAR, 2, frame_skip=4)
    envs.reset(seed=0)
    envs.set_attr("new_lap", [True, False])
    _, _, terminated, truncated, infos = envs.step(np.zeros((2, 3)))
    assert (terminated.tolist(), truncated.tolist(), infos) == ([False] * 2, [True, False], {})
    assert envs.readings()["endings"]["lap_finished"].tolist() == [True, False]


def test_both_of_a_cars_pictures_drop_the_fraction_of_its_score():
    def pictures(env_id, score):
        with gym.make(env_id, render_mode="rgb_array") as env:
            env.reset(seed=0)
            env.unwrapped.reward = score
            return env.step(np.zeros(3))[0].tobytes(), env.render().tobytes()

    v3 = "LeakFreeBatch/CarRacing-v3"
    assert pictures(CAR, 7.9) == pictures(v3, 7.2) != pictures(v3, 7.9)
    assert pictures(CAR, -0.7) == pictures(v3, 0.2)
