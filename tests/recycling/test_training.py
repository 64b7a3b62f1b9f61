"""Trainers learn the same weights, and leave the same logs, with and without recycling."""

import contextlib
import functools

import gymnasium as gym
import numpy as np
import pytest

from leakfree_envs import RecycledVectorEnv
from tests.recycling.programs import files_in

pytestmark = pytest.mark.slow


def make_env(index, folder):
    """The wrappers of CleanRL's PPO for continuous actions."""
    env = gym.make("Pendulum-v1", max_episode_steps=8, render_mode=None if index else "rgb_array")
    if index == 0:
        env = gym.wrappers.RecordVideo(env, str(folder))
    env = gym.wrappers.RecordEpisodeStatistics(gym.wrappers.FlattenObservation(env))
    env = gym.wrappers.NormalizeObservation(gym.wrappers.ClipAction(env))
    env = gym.wrappers.TransformObservation(env, lambda seen: np.clip(seen, -10, 10), None)
    env = gym.wrappers.NormalizeReward(env, gamma=0.99)
    return gym.wrappers.TransformReward(env, lambda reward: np.clip(reward, -10, 10))


def policy_gradient(envs):
    """As in CleanRL, it seeds the global generators and then draws from them."""
    torch = pytest.importorskip("torch")
    np.random.seed(1)
    torch.manual_seed(1)
    policy = torch.nn.Linear(3, 1)
    optimizer = torch.optim.Adam(policy.parameters(), 0.01)
    observations, _ = envs.reset(seed=1)
    for _ in range(6):
        terms = []
        for _ in range(16):
            choices = torch.distributions.Normal(policy(torch.tensor(observations).float()), 1)
            actions = choices.sample()
            observations, rewards, *_ = envs.step(actions.numpy())
            terms.append(-choices.log_prob(actions)[:, 0] * torch.tensor(rewards))
        optimizer.zero_grad()
        torch.cat(terms)[np.random.permutation(32)[:16]].mean().backward()
        optimizer.step()
    return [each.tolist() for each in policy.parameters()]


def test_cleanrls_make_env(tmp_path):
    pytest.importorskip("moviepy")

    def train(vector, folder):
        factories = [functools.partial(make_env, index, folder) for index in range(2)]
        with contextlib.closing(vector(factories)) as envs:
            weights = policy_gradient(envs)
            assert not hasattr(envs, "stats") or envs.stats.recycles >= 4
        return weights, files_in(folder)

    expected = train(gym.vector.SyncVectorEnv, tmp_path / "plain")
    assert len(expected[1]) == 3
    assert (
        train(functools.partial(RecycledVectorEnv, max_episodes=3), tmp_path / "ours") == expected
    )


def test_sb3s_make_vec_env_with_a_monitor_folder(tmp_path):
    sb3 = pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.env_util import make_vec_env

    from leakfree_envs.sb3 import RecycledVecEnv

    def train(folder, **options):
        envs = make_vec_env("CartPole-v1", 2, seed=0, monitor_dir=str(folder), **options)
        with contextlib.closing(envs):
            model = sb3.PPO("MlpPolicy", envs, n_steps=128, n_epochs=2, seed=0).learn(512)
            assert not options or envs.stats.recycles >= 4
        return model.policy.parameters_to_vector().tolist(), files_in(folder)

    expected = train(tmp_path / "plain")
    assert len(expected[1]) == 2
    options = {"vec_env_cls": RecycledVecEnv, "vec_env_kwargs": {"max_episodes": 4}}
    assert train(tmp_path / "ours", **options) == expected
