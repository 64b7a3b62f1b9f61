"""RLlib on a real local Ray, in a network namespace that has only loopback."""

import os
import re
import subprocess
import sys
import tempfile

import pytest

from tests.support import ROOT, require_programs

pytestmark = pytest.mark.ray

# Starts the script only once the namespace has proved to be closed.
ISOLATED = """
import runpy, socket, subprocess, sys
assert [name for _, name in socket.if_nameindex()] == ["lo"], socket.if_nameindex()
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""

RUNNERS = """
import os, signal
import psutil, ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner
from ray.tune.registry import register_env
import gymnasium as gym
import leakfree_envs

class Leaky(gym.Wrapper):
    def __init__(self):
        super().__init__(gym.make("CartPole-v1"))
        self.kept, self.pid = [], os.getpid()

    def reset(self, **kwargs):
        self.kept.append(b"x" * 4_000_000)
        return super().reset(**kwargs)

    def step(self, action):
        *outcome, info = super().step(action)
        return *outcome, {"pid": self.pid, "own": psutil.Process().memory_full_info().uss}

def runner_for(env):
    config = PPOConfig().environment(env).env_runners(num_envs_per_env_runner=2)
    runner = ray.remote(SingleAgentEnvRunner).remote(config=config, worker_index=1)
    return runner, lambda steps: ray.get(runner.sample.remote(num_timesteps=steps))

def step_infos(episodes):
    return [info for episode in episodes for info in episode.get_infos() if info]

ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=100_000_000)

runner, sample = runner_for("leakfree_envs:LeakFreeLunarLander-v0")
assert sum(map(len, sample(100))) >= 100
ray.kill(runner)

register_env("leaky", lambda config: leakfree_envs.Recycled(Leaky, max_memory="100MB"))
runner, sample = runner_for("leaky")
infos = step_infos(sample(1500))
assert len({info["pid"] for info in infos}) >= 4
assert max(info["own"] for info in infos) < 105e6

def workers(runner):
    return runner.env.unwrapped.get_attr("pid")

lost = []
while not lost:  # a kill between two episodes loses none
    os.kill(ray.get(runner.apply.remote(workers))[0], signal.SIGKILL)
    lost = [each for each in sample(100) if "worker_failure" in each.get_infos(-1)]
assert [(each.is_truncated, each.is_terminated) for each in lost] == [(True, False)]

below = psutil.Process(ray.get(runner.apply.remote(lambda _: os.getpid()))).children(recursive=True)
assert len(below) >= 6
ray.kill(runner)
assert psutil.wait_procs(below, timeout=60)[1] == []
ray.shutdown()
print("all held")
"""


BATCHES = """
import gymnasium as gym
import ray
from ray.rllib.algorithms.ppo import PPOConfig

ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=100_000_000)
algorithm = (
    PPOConfig()
    .environment("leakfree_envs:LeakFreeBatch/LunarLander-v3", env_config={"enable_wind": True})
    .env_runners(
        num_env_runners=1, num_envs_per_env_runner=8, gym_env_vectorize_mode="vector_entry_point"
    )
    .training(train_batch_size_per_learner=1024, num_epochs=1)
    .build_algo()
)

def sample(runner):
    episodes, envs = runner.sample(num_timesteps=8 * 150), runner.env.unwrapped
    return episodes, type(envs).__name__, envs.np_random_seed

# The episodes that RLlib records are those that stock gives for the same seeds and actions.
runners = algorithm.env_runner_group
[(episodes, kind, seeds)] = runners.foreach_env_runner(sample, local_env_runner=False)
assert (kind, len(seeds)) == ("LunarLanderVector", 8)
for seed in seeds:
    stock = gym.make("LunarLander-v3", enable_wind=True)
    first = stock.reset(seed=seed)[0].tolist()
    [episode] = [each for each in episodes if each.get_observations(0).tolist() == first]
    steps = [stock.step(int(action)) for action in episode.get_actions()]
    assert [step[1] for step in steps] == list(episode.get_rewards())
    assert steps[-1][0].tolist() == episode.get_observations(-1).tolist()
    assert steps[-1][2] == episode.is_terminated

assert algorithm.train()["env_runners"]["episode_return_mean"] < 0
algorithm.stop()
ray.shutdown()
print("all held")
"""


def run_isolated(script, *args):
    pytest.importorskip("ray.rllib")
    require_programs("unshare", "ip")  # which keep Ray off the network
    # With process ids of its own too, no Ray daemon can outlive the test.
    unshare = ["unshare", "--net", "--pid", "--kill-child", "--mount-proc"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")
    init = ["sh", "-c", '"$@"; exit', "sh"]  # the first process has to reap orphans
    variables = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    with tempfile.TemporaryDirectory() as folder:  # short enough for Ray's socket paths
        finished = subprocess.run(
            [*unshare, *init, sys.executable, "-c", ISOLATED, script, *args],
            cwd=folder,
            env={**variables, "RAY_USAGE_STATS_ENABLED": "0", "RAY_TMPDIR": folder, "HOME": folder},
            capture_output=True,
            text=True,
            timeout=500,
        )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def test_our_ids_and_recycled_envs_work_in_env_runners(tmp_path):
    (tmp_path / "runners.py").write_text(RUNNERS)
    assert "all held" in run_isolated(tmp_path / "runners.py")


def test_rllib_samples_and_trains_on_a_batch(tmp_path):
    (tmp_path / "batches.py").write_text(BATCHES)
    assert "all held" in run_isolated(tmp_path / "batches.py")


def test_the_example_trains_while_its_workers_are_replaced():
    printed = run_isolated(ROOT / "examples" / "rllib_ppo.py", "--max-episodes", "2")
    assert re.search(r"iteration 2: 2048 steps, mean return -\d+\.\d", printed), printed
