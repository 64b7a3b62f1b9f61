"""Steps that each trainer collects per CPU-second: on a batch, and in its usual way on Gymnasium's.

Each runs its own collection loop, with a small policy that isn't trained. Name the trainers that
are installed; RLlib needs a virtual environment of its own.

    python benchmarks/trainers.py sb3 cleanrl torchrl tianshou
    python benchmarks/trainers.py rllib
"""

import argparse
from collections.abc import Callable

import gymnasium as gym
import torch
from timing import interleaved, ratios, spread

import leakfree_envs  # noqa: F401  (registers the ids)

STOCK, BATCH = "LunarLander-v3", "LeakFreeBatch/LunarLander-v3"
STEPS = 128  # of each env, in one rollout

Work = Callable[[], int]


def network() -> torch.nn.Module:
    """As SB3's and CleanRL's default actors."""
    linear, tanh = torch.nn.Linear, torch.nn.Tanh
    return torch.nn.Sequential(linear(8, 64), tanh(), linear(64, 64), tanh(), linear(64, 4))


def sb3(count: int, is_batch: bool) -> Work:
    from stable_baselines3 import PPO
    from stable_baselines3.common import env_util

    from leakfree_envs.sb3 import make_vec_env

    envs = make_vec_env(BATCH, count) if is_batch else env_util.make_vec_env(STOCK, count)
    model = PPO("MlpPolicy", envs, n_steps=STEPS, seed=0, device="cpu")
    _, callback = model._setup_learn(10**9)

    def work() -> int:
        model.collect_rollouts(envs, callback, model.rollout_buffer, STEPS)
        return count * STEPS

    return work


def cleanrl(count: int, is_batch: bool) -> Work:
    """CleanRL is scripts, so this loop stands for theirs: an actor, a critic and a sample."""
    from leakfree_envs.cleanrl import BatchEnvs

    if is_batch:
        envs = BatchEnvs(BATCH, count)
    else:
        statistics, mode = [gym.wrappers.RecordEpisodeStatistics], {"autoreset_mode": "SameStep"}
        envs = gym.make_vec(STOCK, count, "sync", mode, statistics)
    actor, critic, observations = network(), network(), envs.reset(seed=0)[0]

    @torch.no_grad()
    def work() -> int:
        nonlocal observations
        for _ in range(STEPS):
            seen = torch.as_tensor(observations)
            choice = torch.distributions.Categorical(logits=actor(seen))
            actions = choice.sample()
            choice.log_prob(actions), choice.entropy(), critic(seen)
            observations = envs.step(actions.numpy())[0]
        return count * STEPS

    return work


def torchrl(count: int, is_batch: bool) -> Work:
    """Against a `SyncVectorEnv`, which TorchRL steps faster than its own `SerialEnv`."""
    from tensordict.nn import TensorDictModule
    from torchrl.collectors import Collector
    from torchrl.envs import GymWrapper
    from torchrl.modules import OneHotCategorical, ProbabilisticActor

    mode = {"autoreset_mode": "Disabled"}
    envs = (
        gym.make_vec(BATCH, count, **mode) if is_batch else gym.make_vec(STOCK, count, None, mode)
    )
    env = GymWrapper(envs)
    env.set_seed(0)
    logits = TensorDictModule(network(), ["observation"], ["logits"])
    actor = ProbabilisticActor(logits, ["logits"], distribution_class=OneHotCategorical)
    batches = iter(Collector(env, actor, frames_per_batch=count * STEPS))
    return lambda: next(batches).numel()


def rllib(count: int, is_batch: bool) -> Work:
    """One env runner, in this process."""
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner

    config = PPOConfig().environment(BATCH if is_batch else STOCK).debugging(seed=0)
    config.env_runners(num_envs_per_env_runner=count)
    if is_batch:
        config.env_runners(gym_env_vectorize_mode="vector_entry_point")
    runner = SingleAgentEnvRunner(config=config)

    def work() -> int:
        episodes = runner.sample(num_timesteps=count * STEPS)
        runner.get_metrics()  # or it keeps every episode
        return sum(map(len, episodes))

    return work


def tianshou(count: int, is_batch: bool) -> Work:
    from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
    from tianshou.data import Collector, VectorReplayBuffer
    from tianshou.env import DummyVectorEnv
    from tianshou.utils.net.common import Net
    from tianshou.utils.net.discrete import DiscreteActor

    from leakfree_envs.tianshou import BatchVectorEnv

    singles = [lambda: gym.make(STOCK)] * count
    envs = BatchVectorEnv(BATCH, count) if is_batch else DummyVectorEnv(singles)
    envs.seed(0)
    net = Net(state_shape=8, hidden_sizes=[64, 64])
    actor = DiscreteActor(preprocess_net=net, action_shape=4, softmax_output=False)
    policy = DiscreteActorPolicy(actor=actor, action_space=envs.action_space[0])
    collector = Collector(policy, envs, VectorReplayBuffer(count * STEPS, count))
    collector.reset()

    def work() -> int:
        collector.reset_buffer(keep_statistics=True)
        return collector.collect(n_step=count * STEPS).n_collected_steps

    return work


TRAINERS = {each.__name__: each for each in (sb3, cleanrl, torchrl, rllib, tianshou)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("trainers", nargs="+", choices=TRAINERS)
    parser.add_argument("--envs", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    torch.set_num_threads(1)
    print(f"| {args.envs} envs of {STOCK} | usual way, steps per CPU-second | batch | × |")
    print("|---|---|---|---|")
    for name in args.trainers:
        peers = {}
        for way in ("usual", "batch"):
            torch.manual_seed(0)
            peers[way] = TRAINERS[name](args.envs, way == "batch")
        usual, batch = interleaved(peers, args.rounds).values()
        print(f"| {name} | {spread(usual)} | {spread(batch)} | {spread(ratios(batch, usual), 1)} |")


if __name__ == "__main__":
    main()
