"""Each trainer steps the batch in one call, and collects what it does from single envs."""

import contextlib
import re

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.wrappers.utils import RunningMeanStd

from leakfree_envs.cleanrl import BatchEnvs
from leakfree_envs.envs.runner.vector import BatchVectorEnv as Vector
from leakfree_envs.tianshou import BatchVectorEnv
from tests.recycling.test_ray import run_isolated
from tests.support import ROOT

COUNT = 4
LANDER = "LeakFreeBatch/LunarLander-v3"
WINDY = {"max_episode_steps": 90, "enable_wind": True}  # some episodes crash, and some run out
CONTINUOUS, CAR = "LeakFreeBatch/LunarLanderContinuous-v3", "LeakFreeBatch/CarRacing-v3"
WALKER = "LeakFreeBatch/BipedalWalker-v3"
# Stock's pixels and a walker's later episodes differ, so those two are held to our envs on Box2D.
CASES = {
    "lander": (LANDER, "LunarLander-v3", WINDY, 200),
    "continuous": (CONTINUOUS, "LunarLanderContinuous-v3", {"max_episode_steps": 110}, 330),
    "walker": (WALKER, "LeakFreeBipedalWalker-v0", {"max_episode_steps": 70}, 150),
    "car": (CAR, "LeakFreeCarRacing-v0", {"max_episode_steps": 6, "domain_randomize": True}, 14),
    "laps": (CAR, "LeakFreeCarRacing-v0", {"lap_complete_percent": 0.001}, 6),  # with an info
}
each_case = pytest.mark.parametrize("case", CASES)


@pytest.fixture
def calls(monkeypatch):
    """How many envs each call of the batch has stepped."""
    sizes, step = [], Vector.step

    def counted(envs, actions):
        sizes.append(len(actions))
        return step(envs, actions)

    monkeypatch.setattr(Vector, "step", counted)
    return sizes


def assert_same(ours, theirs):
    assert data_equivalence(ours, theirs, exact=True), (ours, theirs)


def assert_endings_came(case, terminated, truncated):
    assert (terminated.any(), truncated.any()) == (case != "car", case != "laps")


def block_of(trainer):
    page = (ROOT / "docs" / "guides" / "trainers.md").read_text()
    return re.search(rf"^## {trainer}\n.*?^```python\n(.*?)^```", page, re.M | re.S)[1]


@pytest.mark.parametrize(
    "trainer",
    [
        "CleanRL",
        *(
            pytest.param(name, marks=pytest.mark.trainers)
            for name in ("Stable-Baselines3", "TorchRL", "Tianshou")
        ),
    ],
)
def test_the_guides_lines_step_the_batch(trainer, calls, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(block_of(trainer), {})
    assert len(calls) > 50 and set(calls) == {16}


def cleanrl_env(env_id, arguments, gamma):
    """With the wrappers of CleanRL's PPO scripts."""
    env = wrappers.RecordEpisodeStatistics(gym.make(env_id, **arguments))
    if gamma is None:
        return env
    env = wrappers.NormalizeObservation(wrappers.ClipAction(wrappers.FlattenObservation(env)))
    env.obs_rms = RunningMeanStd(shape=env.observation_space.shape)  # in float64, as in 0.29
    env = wrappers.TransformObservation(env, lambda each: each.clip(-10, 10), None)
    return wrappers.ClipReward(wrappers.NormalizeReward(env, gamma), -10, 10)


@pytest.mark.parametrize(
    ("case", "gamma"),
    [("lander", None), ("laps", None), ("continuous", 0.9), ("walker", 0.99), ("car", 0.99)],
)
def test_cleanrl_gets_what_its_wrappers_give(case, gamma, calls):
    env_id, reference, arguments, steps = CASES[case]
    ours = BatchEnvs(env_id, COUNT, gamma, **arguments)
    theirs = [cleanrl_env(reference, arguments, gamma) for _ in range(COUNT)]
    assert ours.single_observation_space.shape == theirs[0].observation_space.shape
    ours.action_space.seed(0)
    endings = []
    for seed, length in ((3, 7), (9, steps)):  # the second reset cuts the episodes short
        firsts = [env.reset(seed=seed + index)[0] for index, env in enumerate(theirs)]
        assert_same(ours.reset(seed=seed)[0], np.stack(firsts))
        for _ in range(length):
            actions = ours.action_space.sample() * (1 if gamma is None else 2)
            observations, rewards, terminated, truncated, infos = ours.step(actions)
            assert observations in ours.observation_space or gamma is None
            for index, env in enumerate(theirs):
                observation, *outcome, info = env.step(actions[index])
                assert [rewards[index], terminated[index], truncated[index]] == outcome
                last = infos.get("final_info", [None] * COUNT)[index]
                assert (last is not None) == any(outcome[1:])
                if last is not None:
                    assert_same(infos["final_observation"][index], observation)
                    assert last["episode"].pop("t") > 0 < info["episode"].pop("t")
                    # That wrapper adds a walker's rewards in their own type, which is float32.
                    assert last.pop("episode") == pytest.approx(info.pop("episode"), rel=1e-5)
                    assert last == info
                    endings.append(outcome[1:])
                    observation, _ = env.reset()
                assert_same(observations[index], observation)
    assert_endings_came(case, *np.array(endings).T)
    assert calls == [COUNT] * (7 + steps)
    for env in (ours, *theirs):
        env.close()


def test_misuse_of_an_adapter_is_a_clear_error():
    for adapter in (BatchEnvs, BatchVectorEnv):
        with pytest.raises(ValueError, match=f"write '{LANDER}'"):
            adapter("LunarLander-v3", 2)
        with pytest.raises(ValueError, match="leave out autoreset_mode"):
            adapter(LANDER, 2, autoreset_mode="Disabled")
    with pytest.raises(ValueError, match="continuous actions"):
        BatchEnvs(LANDER, 2, gamma=0.99)
    with pytest.raises(ValueError, match="from 0 to 1"):
        BatchEnvs(CONTINUOUS, 2, gamma=99)
    with pytest.raises(ValueError, match="no list of frames"):
        BatchVectorEnv(LANDER, 2, render_mode="rgb_array_list")
    with contextlib.closing(BatchEnvs(LANDER, 2)) as envs, pytest.raises(ValueError, match="all"):
        envs.reset(options={"reset_mask": np.array([True, False])})

    with contextlib.closing(BatchVectorEnv(LANDER, 2, max_episode_steps=1)) as envs:
        with pytest.raises(ResetNeeded, match=r"first call reset\(\)"):
            envs.reset(1)
        envs.reset()
        for ids in ([0, 0], [2], [-1], [], [0.0], [True, False]):
            with pytest.raises(ValueError, match="ids must differ"):
                envs.step([0] * len(ids), ids)
        with pytest.raises(ValueError, match=r"shape \(1,\) for 2 envs"):
            envs.step([0])
        envs.step([0], 1)
        with pytest.raises(ResetNeeded, match="env 1"):
            envs.step([0, 0])


@pytest.mark.trainers
@pytest.mark.parametrize(
    ("case", "mode"),
    # With "SameStep" and pixels, TorchRL resets an env twice, in Gymnasium's own vectors too.
    [*((case, "Disabled") for case in CASES), ("lander", "SameStep"), ("walker", "SameStep")],
)
def test_torchrl_collects_what_it_does_from_single_envs(case, mode, calls):
    import torch
    from tensordict.nn import TensorDictModule
    from torchrl.collectors import Collector
    from torchrl.envs import GymWrapper

    env_id, reference, arguments, steps = CASES[case]
    env = GymWrapper(gym.make_vec(env_id, COUNT, autoreset_mode=mode, **arguments))
    env.set_seed(3), torch.manual_seed(0), calls.clear()
    frames = {"frames_per_batch": COUNT * steps // 2, "total_frames": COUNT * steps}
    collector = Collector(env, env.rand_action, **frames)
    ours = torch.cat([batch.clone() for batch in collector], dim=1)
    collector.shutdown()
    assert calls == [COUNT] * steps
    assert_endings_came(case, ours["next", "terminated"], ours["next", "truncated"])

    for index, row in enumerate(ours):
        single = GymWrapper(gym.make(reference, **arguments))
        single.set_seed(3 + index)
        actions = iter(row["action"])
        policy = TensorDictModule(lambda rest=actions: next(rest), [], ["action"])
        theirs = single.rollout(steps, policy, break_when_any_done=False)
        single.close()
        seen = "pixels" if env_id == CAR else "observation"
        assert torch.equal(row["observation"], theirs[seen])
        assert torch.equal(row["next", "observation"], theirs["next", seen])
        for key in ("reward", "terminated", "truncated", "done"):
            assert torch.equal(row["next", key], theirs["next", key]), key


def tianshou_pair(env_id, reference, arguments):
    from tianshou.env import DummyVectorEnv

    ours = BatchVectorEnv(env_id, COUNT, **arguments)
    theirs = DummyVectorEnv([lambda: gym.make(reference, **arguments)] * COUNT)
    assert ours.seed(3) == theirs.seed(3)
    return ours, theirs


@pytest.mark.trainers
@pytest.mark.filterwarnings("ignore:n_episode=2 should be larger")
@each_case
def test_tianshou_collects_what_it_does_from_single_envs(case, calls):
    from tianshou.algorithm.algorithm_base import RandomActionPolicy
    from tianshou.data import Collector, VectorReplayBuffer

    *names, steps = CASES[case]
    results, returns = [], []
    for envs in tianshou_pair(*names):
        buffer = VectorReplayBuffer(COUNT * steps * 4, COUNT)
        collector = Collector(RandomActionPolicy(envs.action_space[0]), envs, buffer)
        collector.reset()
        collector.collect(n_step=COUNT * steps, random=True)
        if not results:
            assert calls == [COUNT] * steps
        # For so many episodes, it stops stepping some envs.
        stats = [collector.collect(n_episode=episodes, random=True) for episodes in (2, 6)]
        returns.append(np.concatenate([each.returns for each in stats]))
        kept = buffer[:]
        keys = ("obs", "act", "rew", "terminated", "truncated", "obs_next")
        results.append([*(kept[key] for key in keys), kept.info.env_id])
        collector.close()
    np.testing.assert_equal(*results)
    # Tianshou adds a single walker's rewards in their own type, which is float32.
    np.testing.assert_allclose(*returns, rtol=1e-5 if case == "walker" else 0)
    assert_endings_came(case, kept.terminated, kept.truncated)


@pytest.mark.trainers
@pytest.mark.parametrize("case", [*CASES, "own task"])
def test_any_order_of_tianshous_steps_and_resets_gives_the_same(case):
    if case == "own task":
        from tests.worlds.test_envs import ID

        names = ID, ID, {}
    else:
        names = CASES[case][:3]
    pair = tianshou_pair(*names)
    random, ended, endings = np.random.default_rng(0), np.zeros(COUNT, bool), 0
    for _ in range(120 if names[0] == CAR else 700):
        ids = random.permutation(COUNT)[: random.integers(1, COUNT + 1)]
        if ended[ids].any() or random.random() < 0.005:
            ids = ids[ended[ids]] if ended[ids].any() else ids
            seed = {"seed": int(random.integers(99))} if random.random() < 0.3 else {}
            np.testing.assert_equal(*([*map(list, envs.reset(ids, **seed))] for envs in pair))
            ended[ids] = False
            continue
        actions = np.array([pair[0].action_space[index].sample() for index in ids])
        ours, theirs = (envs.step(actions, ids) for envs in pair)
        np.testing.assert_equal([*map(list, ours)], [*map(list, theirs)])
        ended[ids] = ours[2] | ours[3]
        endings += ended[ids].sum()
    assert endings > COUNT
    ours, theirs = ([each.random() for each in envs.get_env_attr("np_random")] for envs in pair)
    assert ours == theirs
    for envs in pair:
        envs.close()


@pytest.mark.trainers
def test_tianshous_ppo_learns_the_very_weights_that_it_learns_on_stock():
    import torch
    from tianshou.algorithm import PPO
    from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
    from tianshou.algorithm.optim import AdamOptimizerFactory
    from tianshou.data import Collector, VectorReplayBuffer
    from tianshou.env import VectorEnvNormObs
    from tianshou.trainer import OnPolicyTrainerParams
    from tianshou.utils.net.common import Net
    from tianshou.utils.net.discrete import DiscreteActor, DiscreteCritic

    results, names = [], CASES["lander"][:3]
    for envs, judge in zip(tianshou_pair(*names), tianshou_pair(*names), strict=True):
        torch.manual_seed(0), np.random.seed(0)
        net = Net(state_shape=8, hidden_sizes=[16])
        actor = DiscreteActor(preprocess_net=net, action_shape=4, softmax_output=False)
        ppo = PPO(
            policy=DiscreteActorPolicy(actor=actor, action_space=envs.action_space[0]),
            critic=DiscreteCritic(preprocess_net=net),
            optim=AdamOptimizerFactory(),
        )
        buffer = VectorReplayBuffer(512, COUNT)
        result = ppo.run_training(
            OnPolicyTrainerParams(
                training_collector=Collector(ppo, VectorEnvNormObs(envs), buffer),
                test_collector=Collector(ppo, judge),
                max_epochs=2,
                epoch_num_steps=512,
                collection_step_num_env_steps=512,
                test_step_num_episodes=5,
                show_progress=False,
            )
        )
        results.append([result.best_reward, *(each.tolist() for each in ppo.parameters())])
        envs.close(), judge.close()
    assert results[0] == results[1]


RLLIB = """
import numpy as np
import torch
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner
from leakfree_envs.envs.runner.vector import BatchVectorEnv

calls, step = [], BatchVectorEnv.step
BatchVectorEnv.step = lambda envs, actions: calls.append(len(actions)) or step(envs, actions)

def collect(env_id, mode, arguments, steps):
    chosen = config.copy().environment(env_id, env_config=arguments).debugging(seed=3)
    runner = SingleAgentEnvRunner(config=chosen.env_runners(gym_env_vectorize_mode=mode))
    torch.manual_seed(0)
    episodes = [each for _ in range(2) for each in runner.sample(num_timesteps=8 * steps)]
    runner.stop()
    return [
        (e.is_terminated, e.is_truncated, e.get_observations(), e.get_actions(), e.get_rewards())
        for e in episodes
    ]

for env_id, reference, arguments, steps in CASES:
    calls.clear()
    ours = collect("leakfree_envs:" + env_id, config.gym_env_vectorize_mode, arguments, steps)
    assert set(calls) == {16} and steps <= len(calls) < steps + 10, calls
    np.testing.assert_equal(ours, collect(reference, "sync", arguments, steps))
    assert {(True, False), (False, True)} <= {each[:2] for each in ours}
print("all held")
"""


@pytest.mark.ray
def test_rllib_collects_what_it_does_from_single_envs(tmp_path):
    cases = [CASES[name] for name in ("lander", "continuous", "walker")]
    (tmp_path / "collect.py").write_text(f"{block_of('RLlib')}\nCASES = {cases!r}\n{RLLIB}")
    assert "all held" in run_isolated(tmp_path / "collect.py")
