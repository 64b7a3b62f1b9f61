"""What a program does to one of our envs has Gymnasium's effect, or is refused."""

import copy
import json
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ClosedEnvironmentError, ResetNeeded

from leakfree_envs.envs import bipedal_walker, lunar_lander
from tests.envs import meddling
from tests.envs.twins import both_engines, our_id, twins
from tests.envs.vectors import assert_equal, closing, play, vector

LANDER, WALKER, CAR = "LunarLander-v3", "BipedalWalker-v3", "CarRacing-v3"
WAY = r'reset\(options=\{"level"'


@pytest.mark.parametrize("stock_id", meddling.ARGUMENTS)
@pytest.mark.parametrize(
    ("engine", "count"),
    [("batch", 25), *(pytest.param(e, 120, marks=pytest.mark.slow) for e in ("batch", "box2d"))],
)
def test_generated_programs_give_stocks_outcome_or_an_error(stock_id, engine, count):
    chosen = meddling.sample(stock_id, count)
    taken, faults = meddling.differences_on_our_id(our_id(stock_id, engine), stock_id, chosen)
    assert faults == []
    assert 0 < len(taken) < count


def test_the_comparison_notices_an_ignored_assignment():
    stock_id = "LunarLanderContinuous-v3"
    chosen = [meddling.Program(operation, ("wind_power",)) for operation in ("read", "assign")]
    assert not meddling.agree(*meddling.outcomes(stock_id, stock_id, chosen))


@both_engines
def test_other_ways_to_design_the_ground_name_the_right_one(engine):
    with gym.make(our_id(WALKER, engine)).unwrapped as env:
        env.reset(seed=0)
        kind = type(env)

        class Mixin:
            def _generate_terrain(self, hardcore): ...

        for attempt in (
            lambda: env.terrain_y.__setitem__(slice(None), [1.0] * 200),
            lambda: env.terrain[0].fixtures[0].shape.vertices.reverse(),
            lambda: setattr(env, "terrain_y", [1.0] * 200),
            lambda: setattr(env, "level", {}),
            lambda: setattr(env, "_generate_terrain", print),
            lambda: setattr(kind, "_generate_terrain", print),
            lambda: type("Mine", (Mixin, kind), {}),
            lambda: type("Mine", (kind,), {"hardcore": property(bool, print)}),
            lambda: type("Mine", (kind,), {"physics": {"friction": 1}}),
            lambda: env.fd_edge,
            lambda: env.world.CreateStaticBody,
        ):
            with pytest.raises((TypeError, AttributeError), match=WAY):
                attempt()
        for options in ({"terrain": [1.0] * 200}, {"randomize": False}):
            with pytest.raises(ValueError, match=r"no reset option .*it has level, physics\."):
                env.reset(options=options)
        with pytest.raises(ValueError, match="must be a dict"):
            env.reset(options=[1])
        old = env.terrain_y
        env.reset()
        old.append(1.0)  # its episode is over
    with pytest.raises(AttributeError, match="pass physics="):
        lunar_lander.MAIN_ENGINE_POWER = 26.0


@both_engines
def test_changes_that_go_round_the_attributes_are_noticed(engine, monkeypatch):
    from gymnasium.envs.box2d import car_dynamics

    with gym.make(our_id(CAR, engine)).unwrapped as env:
        with pytest.raises(TypeError, match=r"assign env\.physics ="):
            env.physics.update(engine_power=1)
        assert json.loads(json.dumps(env.physics)) == pickle.loads(pickle.dumps(env.physics))
        monkeypatch.setattr(car_dynamics, "ENGINE_POWER", 5.0)
        with pytest.warns(UserWarning, match="ENGINE_POWER has been changed.*pass physics="):
            env.reset()
        vars(env).update(domain_randomize=True)
        with pytest.raises(AttributeError, match="domain_randomize was put in the env's __dict__"):
            env.reset()


def test_a_vectors_settings_are_set_for_all_envs_or_for_none():
    with vector(LANDER, 3) as envs:
        envs.set_attr("physics", {"gravity": [-3, -4, -5]})
        envs.set_attr("physics", [{"leg_h": 9}, {}, {"gravity": -6}])
        with pytest.raises(ValueError, match="env 2: leg_h must be"):
            envs.set_attr("physics", [{"leg_h": 5}, {}, {"leg_h": -1}])
        now = [(each["gravity"], each["leg_h"]) for each in envs.get_attr("physics")]
        assert now == [(-3, 9), (-4, 8), (-6, 8)]
        for name in ("main_engine_power", "max_episode_steps"):
            with pytest.raises(AttributeError, match="to heed: set"):
                envs.set_attr(name, 5)
        for name in ("physics", "gravity", "leg_h", "autoreset_mode", "max_episode_steps"):
            with pytest.raises(AttributeError, match=r"set_attr\(\)|make_vec\(\)"):
                setattr(envs, name, 5)


@both_engines
def test_a_subclass_may_override_what_is_called(engine):
    class Mine(type(gym.make(our_id(WALKER, engine)).unwrapped)):
        def step(self, action):
            self.count = getattr(self, "count", 0) + 1
            return super().step(action)

    with Mine() as env:
        env.reset()
        assert env.count == 1  # as stock's reset takes a step


@both_engines
def test_parts_keep_their_identity_for_an_episode(engine):
    with gym.make(our_id(CAR, engine)).unwrapped as env:
        env.reset(seed=0)
        car, under, color = env.car, env.car.wheels[0].tiles, env.road[8].color
        first, tinted = under.copy(), color.copy()
        assert car is env.car
        assert isinstance(under, set)
        assert all(tile is env.road[tile.idx] for tile in under)
        play(env, [[0, 1, 0]] * 60)
        assert under.isdisjoint(first)
        assert color.tolist() == [102] * 3 != tinted.tolist()
        env.reset()
        assert car != env.car


@both_engines
def test_colours_are_ordinary_arrays(engine):
    with twins(CAR, engine) as pair:
        pictures = []
        for env in pair:
            env.reset(seed=0)
            mine = env.unwrapped.bg_color = np.array([10, 10, 10])
            mine[2] = 200
            np.copyto(env.unwrapped.grass_color[:2], 0)
            pictures.append(env.step(np.zeros(3))[0].mean(axis=(0, 1)))
        np.testing.assert_allclose(*pictures, atol=2)
        pair[0].unwrapped.road_color[0] = 999
        with pytest.raises(ValueError, match="road_color cannot be"):
            pair[0].step(np.zeros(3))


def test_a_vector_refuses_rules_that_it_would_not_run(monkeypatch):
    with vector(WALKER, 2) as envs:
        envs.reset()
        with pytest.raises(AttributeError, match='vectorization_mode="sync"'):
            envs.set_attr("step", print)
        with pytest.raises(ValueError, match="no reset option 'terrain'"):
            envs.reset(options={"terrain": 1})
        monkeypatch.setattr(bipedal_walker.BipedalWalker, "step", print)
        with pytest.raises(TypeError, match='vectorization_mode="sync"'):
            envs.step(np.zeros((2, 4)))
        monkeypatch.undo()
        with copy.deepcopy(envs.get_attr("unwrapped")[1]) as alone:
            assert_equal(alone.step(np.ones(4))[0], envs.step(np.ones((2, 4)))[0][1])


@pytest.mark.parametrize("through", ["the wrappers", "the bare env"])
def test_restoring_rewinds_the_time_limit(through):
    with gym.make(our_id(LANDER, "batch"), max_episode_steps=12) as env:
        env.reset(seed=0)
        truncated = []
        for _ in range(12):
            state = env.unwrapped.clone_state()
            for _ in range(2):
                play(env.unwrapped if through == "the bare env" else env, [2] * 20)
                env.unwrapped.restore_state(state)
            with copy.deepcopy(env) as clone:
                truncated.append(env.step(2)[3])
                assert clone.step(2)[3] == truncated[-1]
        assert truncated == [False] * 11 + [True]


@pytest.mark.parametrize(("given", "limit"), [(None, 1000), (-1, None), (7, 7)])
def test_a_vectors_time_limit_and_spec_are_gymnasiums(given, limit):
    arguments = {"max_episode_steps": given, "disable_env_checker": True, "gravity": [-1e-3, -2e-3]}
    adrift = {"initial_random": 0, "enable_wind": True, "wind_power": 0}
    with vector(LANDER, 2, physics=adrift, **arguments) as envs:
        envs.reset(seed=0)
        truncated = play(envs, np.zeros((1001, 2), int))[3][:, 0]
        assert (np.flatnonzero(truncated)[:1] + 1).tolist() == [limit] * bool(limit)
        spec = envs.get_attr("spec")[1]
        assert (spec.id, spec.max_episode_steps) == (envs.spec.id, limit)
        with gym.make(spec) as alone:
            assert_equal(alone.reset(seed=1)[0], envs.reset(seed=0)[0][1])
        envs.set_attr("_max_episode_steps", [2, 3])
        with closing(copy.deepcopy(envs)) as clone:
            assert play(clone, np.zeros((3, 2), int))[3].argmax(axis=0).tolist() == [1, 2]


def test_an_old_pickle_of_a_vector_with_no_limit_has_none():
    with vector(LANDER, 1, max_episode_steps=None) as envs:
        state = envs.__getstate__()
        del state["time_limits"], state["levels"]
        old = object.__new__(type(envs))
        old.__setstate__(state)
        with closing(old):
            assert old.get_attr("_max_episode_steps") == (None,)


def test_a_vector_collects_frames_and_takes_generators_as_gymnasiums_does():
    arguments = {"render_mode": "rgb_array_list", "max_episode_steps": 3}
    with (
        vector(LANDER, 2, **arguments) as ours,
        closing(gym.make_vec(our_id(LANDER, "batch"), 2, "sync", **arguments)) as theirs,
    ):
        assert ours.render_mode == theirs.render_mode
        for envs in (ours, theirs):
            for index, env in enumerate(envs.get_attr("unwrapped")):
                env.np_random = np.random.default_rng(index)
            envs.reset()
        for steps in (1, 4, 0):
            assert_equal(*((play(e, [[2, 1]] * steps), e.render()) for e in (ours, theirs)))
        first, second = ours.np_random
        with pytest.raises(ValueError, match="cannot share"):
            ours.set_attr("np_random", np.random.default_rng())
        assert ours.np_random == (first, second)
        ours.set_attr("np_random", [second, first])
        assert ours.np_random_seed == (-1, -1)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_on_box2d_keeps_its_physics_and_names_the_id_that_goes_on(duplicate):
    with gym.make(our_id(LANDER, "box2d"), physics={"leg_h": 12}) as env:
        env.reset(seed=0, options={"physics": {"main_engine_power": 26.0, "gravity": -3}})
        with duplicate(env) as clone:
            assert clone.unwrapped.physics == env.unwrapped.physics
            with pytest.raises(ResetNeeded, match="LeakFreeBatch/LunarLander-v3"):
                clone.step(2)
            assert_equal(*((e.reset(seed=1), play(e, [2] * 9)) for e in (clone, env)))


def test_what_is_held_of_a_closed_vector_raises():
    with vector(CAR, 2) as envs:
        envs.reset()
        env, car, _ = (envs.get_attr(name)[1] for name in ("unwrapped", "car", "road_color"))
    for attempt in (lambda: env.reward, lambda: env.level, lambda: car.hull, envs.readings):
        with pytest.raises((ClosedEnvironmentError, ReferenceError)):
            attempt()
