"""Other libraries' environments, driven as the scenarios drive them."""

import gc
import json
import sys
import weakref
from typing import ClassVar

import gymnasium as gym
import numpy as np
import pytest

from leakfree_envs import soak
from leakfree_envs.cli.main import main
from leakfree_envs.diagnosis.soak import adapters, targets
from tests.support import run_python

MULTIWALKER = "pettingzoo.sisl.multiwalker_v10:parallel_env"


def play(factory, steps, **kwargs):
    """Take random actions, and return the adapter and how many episodes ended."""
    env, episodes = targets.make(factory, kwargs), 0
    env.action_space.seed(0)
    env.reset(seed=0)
    for _ in range(steps):
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if not adapters.resets_itself(env) and (terminated or truncated):
            episodes += 1
            env.reset(seed=None)
    return env, episodes


class OneDoor(gym.Env):
    """Two of its ten actions are allowed, other ones at each step. Any other raises."""

    observation_space = gym.spaces.Discrete(1)

    def __init__(self, place="info", start=0):
        self.action_space = gym.spaces.Discrete(10, start=start)
        self.place, self.taken = place, set()
        if place == "method":
            self.action_masks = lambda: self.mask.astype(bool)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe()

    def step(self, action):
        assert self.mask[action - self.action_space.start]
        self.taken.add(int(action))
        observation, info = self.observe()
        return observation, 0.0, False, False, info

    def observe(self):
        self.mask = self.np_random.permutation(np.int8([1, 1] + [0] * 8))
        told = {"action_mask": self.mask}
        return told if self.place == "observation" else 0, told if self.place == "info" else {}


@pytest.mark.parametrize("place", ["info", "observation", "method"])
def test_a_gymnasium_env_gets_only_allowed_actions(place):
    env, _ = play(lambda: gym.wrappers.TimeLimit(OneDoor(place, start=-3), 50), 200)
    assert env.unwrapped.taken == set(range(-3, 7))


def test_a_gymnasium_vector_gets_only_allowed_actions_and_resets_itself():
    makers = [lambda: gym.wrappers.TimeLimit(OneDoor(), 5)] * 3
    env, episodes = play(lambda: gym.vector.SyncVectorEnv(makers), 100)
    assert episodes == 0
    assert len(env.envs[2].unwrapped.taken) == 10


def test_a_mask_of_another_size_is_ignored():
    def make():
        env = gym.make("CartPole-v1").unwrapped
        env.action_masks = lambda: np.zeros(7)
        return env

    assert play(make, 200)[1] > 1


def test_an_adapter_puts_its_env_in_no_cycle():
    gc.disable()
    try:
        env = weakref.ref(play(OneDoor, 3)[0].unwrapped)
        assert env() is None
    finally:
        gc.enable()


def test_anything_else_is_told_how_to_adapt():
    with pytest.raises(targets.TargetError, match=r"returned dict.*gymnasium\.Env.*--call"):
        targets.make(dict, {})


def test_an_aec_game_is_played_to_its_end_with_legal_moves():
    pytest.importorskip("pettingzoo")
    from pettingzoo.classic.tictactoe.tictactoe import raw_env  # which raises at an illegal move

    _, games = play(raw_env, 50)
    assert 10 <= games <= 16  # a game has three to five rounds


def test_a_parallel_env_takes_one_step_per_step_while_its_agents_leave():
    pettingzoo = pytest.importorskip("pettingzoo")
    calls = []

    class Race(pettingzoo.ParallelEnv):
        """Agent n leaves at step n, and may take only action n."""

        possible_agents, render_mode = (1, 2, 3), None

        def action_space(self, agent):
            return gym.spaces.Discrete(4)

        def reset(self, seed=None, options=None):
            self.agents = list(self.possible_agents)
            return dict.fromkeys(self.agents, 0), self.infos()

        def step(self, actions):
            calls.append(dict(actions))
            zeros, infos = dict.fromkeys(self.agents, 0), self.infos()
            leaving = self.agents.pop(0)
            return zeros, zeros, {agent: agent == leaving for agent in zeros}, zeros, infos

        def infos(self):
            return {agent: {"action_mask": np.eye(4)[agent]} for agent in self.agents}

    assert play(Race, 6)[1] == 2
    assert calls == [{1: 1, 2: 2, 3: 3}, {2: 2, 3: 3}, {3: 3}] * 2


@pytest.mark.slow
def test_multiwalker_leaks_and_is_flat_when_patched():
    pytest.importorskip("pettingzoo")
    code = f"""
        import leakfree_envs
        for _ in ("stock", "patched"):
            (result,) = leakfree_envs.soak("{MULTIWALKER}", scenarios="reset")
            print(result.verdict, result.bytes_per_op)
            leakfree_envs.patch("box2d")
    """
    (stock, lost), (patched, _) = map(str.split, run_python(code).splitlines())
    assert (stock, patched) == ("leak", "flat")
    assert 10_000 < float(lost) < 30_000


def test_a_dm_env_gets_actions_that_its_specs_accept():
    dm_env = pytest.importorskip("dm_env")
    from dm_env import specs

    spec = {
        "gear": specs.DiscreteArray(3),
        "arms": [specs.BoundedArray((2,), np.float32, -1, [1, 2]), specs.Array((), np.float64)],
        "keys": specs.BoundedArray((3,), np.int8, 0, 5),
    }
    gears = set()

    class Machine(dm_env.Environment):
        def action_spec(self):
            return spec

        def observation_spec(self):
            return ()

        def reset(self):
            self.steps = 0
            return dm_env.restart(())

        def step(self, action):
            parts = [(spec[name], action[name]) for name in ("gear", "keys")]
            for part, value in [*parts, *zip(spec["arms"], action["arms"], strict=True)]:
                part.validate(value)
            gears.add(int(action["gear"]))
            self.steps += 1
            return (dm_env.truncation if self.steps == 5 else dm_env.transition)(0.0, ())

    env, episodes = play(Machine, 50)
    assert (episodes, gears, env.render()) == (10, {0, 1, 2}, None)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["DummyVecEnv", "SubprocVecEnv"])
def test_an_sb3_vector_gets_only_allowed_actions(kind):
    vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
    makers = [lambda: gym.wrappers.TimeLimit(OneDoor("method"), 5)] * 2
    options = {"start_method": "fork"} if kind == "SubprocVecEnv" else {}
    env, episodes = play(lambda: vec_env.VecMonitor(getattr(vec_env, kind)(makers, **options)), 100)
    try:
        assert episodes == 0
        assert env.get_attr("taken") == [set(range(10))] * 2
    finally:
        targets.close(env)


class WrittenForOldGym:
    """As envs were written before gym 0.22, here with no base class."""

    action_space = gym.spaces.Discrete(2)
    metadata: ClassVar = {"render.modes": ["human", "rgb_array"]}

    def __init__(self, leak=0):
        self.leak, self.kept, self.seeds = leak, [], []

    def seed(self, seed):
        self.seeds[:] = [seed]

    def reset(self):
        self.steps = 0
        if self.leak:
            self.kept.append(bytes(self.leak))
        return 0

    def step(self, action):
        self.steps += 1
        return 0, 0.0, self.steps == 4, {}

    def render(self, mode="human"):
        return mode


def test_the_old_api_is_seeded_and_never_opens_a_window():
    env, episodes = play(WrittenForOldGym, 12)
    assert (episodes, env.seeds, env.render()) == (3, [0], "rgb_array")


@pytest.mark.slow
@pytest.mark.parametrize(("leak", "verdict"), [(0, "flat"), (1000, "leak")])
def test_an_adapted_env_is_judged_like_any_other(leak, verdict):
    (result,) = soak(WrittenForOldGym, kwargs={"leak": leak}, scenarios="render", duration=2)
    assert result.verdict == verdict, result


@pytest.mark.simulators
def test_the_real_gym_package():
    import gym as old_gym

    env, episodes = play(old_gym.make, 200, id="CartPole-v1")
    assert len(env.unwrapped.step(0)) == 4
    assert episodes > 3
    assert np.array_equal(env.reset(seed=1), env.reset(seed=1))
    assert env.render().shape == (400, 600, 3)


@pytest.mark.simulators
def test_the_real_dm_control():
    code = f"""
        from dm_control import suite
        from {__name__} import play
        env, episodes = play(suite.load, 1001, domain_name="cartpole", task_name="balance")
        starts = [env.reset(seed=seed)[0]["position"].tolist() for seed in (1, 1, 2)]
        print(episodes, starts[0] == starts[1] != starts[2], env.render().shape)
    """
    assert run_python(code, env={"MUJOCO_GL": "egl"}).strip() == "1 True (240, 320, 3)"


@pytest.mark.simulators
def test_the_real_robosuite():
    import robosuite

    settings = {"has_offscreen_renderer": False, "use_camera_obs": False, "horizon": 3}
    env, episodes = play(robosuite.make, 7, env_name="Lift", robots="Panda", **settings)
    assert (episodes, env.render()) == (2, None)
    targets.close(env)


UPDATES = """
kept = []

def keeps_its_batch():
    kept.append(bytes(500))

def returns_its_batch():
    return bytes(500)
"""


@pytest.mark.slow
def test_call_soaks_any_function(tmp_path, capsys):
    (tmp_path / "train.py").write_text(UPDATES)
    names = [f"{tmp_path / 'train.py'}:{name}_its_batch" for name in ("keeps", "returns")]
    saved = tmp_path / "soak.json"
    assert main(["soak", "--call", *names, "--duration=1.5", f"--json={saved}"]) == 1
    leaky, clean = json.loads(saved.read_text())["results"]
    assert (leaky["scenario"], leaky["verdict"], clean["verdict"]) == ("call", "leak", "flat")
    assert leaky["bytes_per_op"] == pytest.approx(550, rel=0.1)
    assert "per call" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [([], "--call needs a function"), (["a.py:f", "--scenario=step"], "not allowed with")],
)
def test_call_refuses_what_makes_no_sense(arguments, complaint, capsys):
    with pytest.raises(SystemExit, match="2"):
        sys.exit(main(["soak", "--call", *arguments]))
    assert complaint in capsys.readouterr().err
