"""`sb3.learn`, interrupted again and again, against `model.learn` itself."""

import contextlib
import csv
import signal
import sys
import threading

import gymnasium as gym
import numpy as np
import pytest

sb3 = pytest.importorskip("stable_baselines3")

import torch  # noqa: E402
from stable_baselines3.common import callbacks, logger, noise, vec_env  # noqa: E402
from stable_baselines3.common.env_util import make_vec_env  # noqa: E402
from stable_baselines3.common.envs import BitFlippingEnv  # noqa: E402
from stable_baselines3.common.monitor import load_results  # noqa: E402
from stable_baselines3.common.torch_layers import FlattenExtractor  # noqa: E402

from leakfree_envs import CheckpointError, Checkpoints, MemoryMonitor  # noqa: E402
from leakfree_envs.sb3 import BatchVecEnv, RecycledVecEnv, learn  # noqa: E402
from tests.support import ROOT  # noqa: E402

LANDER, CONTINUOUS = "LeakFreeBatch/LunarLander-v3", "LeakFreeBatch/LunarLanderContinuous-v3"
SMALL = {"seed": 0, "device": "cpu", "learning_rate": lambda left: 1e-3 * left}
NET = {"net_arch": [8]}
ON = {**SMALL, "n_steps": 16, "policy_kwargs": NET}
OFF = {**SMALL, "buffer_size": 150, "learning_starts": 70, "batch_size": 8, "train_freq": 8}


class Killed(Exception):
    pass


class Killer(callbacks.BaseCallback):
    steps_left = None

    def _on_step(self):
        if Killer.steps_left is not None:
            Killer.steps_left -= 1
            if Killer.steps_left < 0:
                raise Killed
        return True


class Normed(FlattenExtractor):
    def __init__(self, space):
        super().__init__(space)
        self.flatten = torch.nn.BatchNorm1d(space.shape[0])


def lander(env_id=LANDER):
    envs = vec_env.VecMonitor(BatchVecEnv(env_id, 2, max_episode_steps=25))
    return vec_env.VecNormalize(vec_env.VecFrameStack(envs, 2))


def ou():
    return noise.OrnsteinUhlenbeckActionNoise(np.zeros(2), np.ones(2))


MODELS = {
    "PPO": lambda: sb3.PPO("MlpPolicy", lander(), batch_size=16, n_epochs=2, **ON),
    "PPO, gSDE": lambda: sb3.PPO(
        "MlpPolicy", lander(CONTINUOUS), batch_size=32, use_sde=True, **ON
    ),
    "A2C, CartPole": lambda: sb3.A2C("MlpPolicy", make_vec_env("CartPole-v1", 2), **ON),
    "A2C, lone batch envs": lambda: sb3.A2C(
        "MlpPolicy", make_vec_env(LANDER, 2, wrapper_class=MemoryMonitor), **ON
    ),
    "DQN, batch norm": lambda: sb3.DQN(
        "MlpPolicy",
        lander(),
        target_update_interval=20,
        policy_kwargs={**NET, "features_extractor_class": Normed},
        **OFF,
    ),
    "SAC": lambda: sb3.SAC("MlpPolicy", lander(CONTINUOUS), policy_kwargs={**NET}, **OFF),
    "TD3, noise": lambda: sb3.TD3(
        "MlpPolicy", lander(CONTINUOUS), action_noise=ou(), policy_kwargs={**NET}, **OFF
    ),
    "DQN, HER": lambda: sb3.DQN(
        "MultiInputPolicy",
        make_vec_env(lambda: BitFlippingEnv(4), 2),
        replay_buffer_class=sb3.HerReplayBuffer,
        policy_kwargs=NET,
        **OFF,
    ),
}


def interrupted(launch, folder, steps=320, **options):
    """Kill it in mid-rollout until it finishes. Returns the last model and the launches."""
    for launches in range(1, 50):
        model, callback = launch()
        Killer.steps_left = 37
        try:
            with contextlib.suppress(Killed):
                learn(model, steps, folder, every=0, callback=[Killer(), *callback], **options)
                return model, launches
        finally:
            Killer.steps_left = None
            model.env.close(), model.logger.close()
    raise AssertionError("it makes no progress")


def weights(model):
    return [tensor.tolist() for tensor in model.policy.state_dict().values()]


@pytest.mark.parametrize("name", MODELS)
def test_it_ends_as_model_learn_does(name, tmp_path, caplog):
    plain = MODELS[name]().learn(320)
    model, launches = interrupted(lambda: (MODELS[name](), []), tmp_path)
    assert launches >= 5 and caplog.text == ""
    assert type(model) is type(plain) and weights(model) == weights(plain)
    assert [one["r"] for one in model.ep_info_buffer] == [one["r"] for one in plain.ep_info_buffer]
    again = MODELS[name]()
    policy, env = again.policy, again.env
    learn(again, 320, tmp_path, callback=[Killer()])
    assert again.policy is policy and again.env is env and weights(again) == weights(plain)
    if isinstance(env, vec_env.VecNormalize):
        assert env.obs_rms.mean.tolist() == plain.env.obs_rms.mean.tolist()


class Scaled(gym.RewardWrapper):
    def __init__(self, env, curriculum):
        super().__init__(env)
        self.curriculum = curriculum

    def reward(self, reward):
        return reward * self.curriculum["level"] * self.curriculum["noise"].random()


class WarmingUp(FlattenExtractor):
    calls = 0

    def forward(self, observations):
        self.calls += 1
        return observations * min(self.calls / 150, 1)


def test_what_the_script_and_the_parts_share_stays_shared(tmp_path, caplog):
    held = {}

    def launch():
        class Teacher:
            def __init__(self, curriculum):
                self.curriculum, self.rate, self.scores = curriculum, 1e-3, np.zeros(2)

            def __call__(self, scope, _):
                nonlocal steps
                steps += 1
                self.curriculum["level"], self.rate = 1 + steps // 20, self.rate * 0.99
                self.scores += 1
                self.curriculum["ragged"].append([steps])
                scope["self"].policy.action_net.requires_grad_(steps < 50)
                return True

        steps, ragged = 0, [[0] for _ in range(len(held) % 3)]  # not alike in each launch
        curriculum = {"level": 1, "noise": np.random.default_rng(0), "ragged": ragged}
        teacher = Teacher(curriculum)
        envs = make_vec_env("CartPole-v1", 2, wrapper_class=lambda env: Scaled(env, curriculum))
        network = {**NET, "features_extractor_class": WarmingUp}
        settings = {**ON, "learning_rate": lambda _: teacher.rate, "policy_kwargs": network}
        model = sb3.A2C("MlpPolicy", envs, **settings)
        model.policy.value_net.weight.register_hook(lambda gradient: gradient * teacher.rate)
        held[len(held)] = curriculum, teacher.scores, model.policy.action_net.weight, lambda: steps
        return model, [callbacks.ConvertCallback(teacher)]

    plain, callback = launch()
    plain.learn(320, callback)
    model, _ = interrupted(launch, tmp_path)
    assert weights(model) == weights(plain) and caplog.text == ""
    curriculum, scores, weight, steps = held[len(held) - 1]
    assert (curriculum["level"], scores[0], steps()) == (9, 160, 160)
    assert curriculum["ragged"] == [[0], *held[0][0]["ragged"]]
    assert weight is model.policy.action_net.weight and not weight.requires_grad


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 75), (signal.SIGINT, -2)])
def test_a_signal_to_the_whole_job_spares_the_workers_until_it_has_saved(program, number, status):
    program.write(f"""
        from stable_baselines3 import A2C
        from stable_baselines3.common.env_util import make_vec_env
        from stable_baselines3.common.vec_env import SubprocVecEnv
        from leakfree_envs.sb3 import learn

        def interrupt(scope, _):
            return scope["self"].num_timesteps != 12 or not os.killpg(0, {int(number)})

        envs = make_vec_env("CartPole-v1", vec_env_cls=lambda makers: SubprocVecEnv(makers, "fork"))
        learn(A2C("MlpPolicy", envs, n_steps=50), 10**6, "run", callback=interrupt)
    """)
    program.run(status=status)
    assert Checkpoints.peek(program.folder / "run")["parts"]["model"]["num_timesteps"] == 50


class Recorder(callbacks.BaseCallback):
    def __init__(self, steps, path):
        super().__init__()
        self.steps, self.path, self.lock = steps, path, threading.Lock()

    def _on_training_start(self):
        self.total, self.file, self.actor = 0, self.path.open("w"), self.model.policy.action_net

    def _on_step(self):
        self.total += self.actor.bias.sum().item()
        self.steps.append(self.num_timesteps), print(self.total, file=self.file, flush=True)
        return True


def rows(path, *unequal):
    with path.open() as file:
        found = csv.DictReader(line for line in file if not line.startswith("#"))
        return [{k: v for k, v in row.items() if k not in unequal} for row in found]


def test_logs_and_callbacks_go_on(tmp_path, caplog):
    steps = []

    def launch(folder):
        envs = vec_env.VecMonitor(BatchVecEnv(LANDER, 2, max_episode_steps=25), f"{folder}/a")
        model = sb3.PPO("MlpPolicy", envs, batch_size=32, n_epochs=1, **ON)
        model.set_logger(logger.configure(str(folder), ["csv", "json"]))
        judge = vec_env.VecMonitor(BatchVecEnv(LANDER, max_episode_steps=5))
        judge.seed(1), steps.clear()
        paths = {"log_path": str(folder), "best_model_save_path": str(folder)}
        evaluation = callbacks.EvalCallback(judge, eval_freq=50, verbose=0, **paths)
        return model, [evaluation, Recorder(steps, folder / "totals")]

    plain, ours = tmp_path / "plain", tmp_path / "ours"
    model, callback = launch(plain)
    model.learn(320, callback, log_interval=3)
    interrupted(lambda: launch(ours), tmp_path / "run", log_interval=3)
    assert steps == list(range(2, 322, 2)) and "callback[2].lock" in caplog.text
    clocks = ("t", "time/fps", "time/time_elapsed")
    for name in ("progress.csv", "a.monitor.csv", "totals"):
        assert rows(ours / name, *clocks) == rows(plain / name, *clocks) != []
    assert len((ours / "progress.json").read_text().splitlines()) == 6
    results = [np.load(folder / "evaluations.npz")["results"].tolist() for folder in (plain, ours)]
    assert results[0] == results[1]
    assert weights(sb3.PPO.load(ours / "best_model")) == weights(sb3.PPO.load(plain / "best_model"))


def test_tensorboard_shows_one_run(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.plugin_event_accumulator")

    def launch():
        return sb3.DQN("MlpPolicy", lander(), tensorboard_log=str(tmp_path / "tb"), **OFF), []

    interrupted(launch, tmp_path / "run", log_interval=1, progress_bar=True)
    [folder] = (tmp_path / "tb").iterdir()
    (run := events.EventAccumulator(str(folder), {"tensors": 0})).Reload()
    steps = [event.step for event in run.Tensors("rollout/ep_rew_mean")]
    assert steps == [step for step in range(50, 320, 50) for _ in range(2)]


@pytest.mark.parametrize(
    ("env_id", "vector", "words"),
    [
        ("LunarLander-v3", vec_env.DummyVecEnv, "only its arguments"),
        ("CartPole-v1", RecycledVecEnv, "can't be pickled"),
        ("CartPole-v1", lambda makers: vec_env.SubprocVecEnv(makers, "fork"), "can't be pickled"),
    ],
)
def test_an_env_that_cannot_be_saved_begins_new_episodes(env_id, vector, words, tmp_path, caplog):
    def launch():
        options = {"monitor_dir": str(tmp_path), "env_kwargs": {"max_episode_steps": 7}}
        envs = make_vec_env(env_id, 1, vec_env_cls=vector, **options)
        return sb3.DQN("MlpPolicy", envs, **{**OFF, "buffer_size": 500}), []

    model, launches = interrupted(launch, tmp_path / "run", steps=64)
    assert launches == 2 and words in caplog.text and "begins new episodes" in caplog.text
    buffer = model.replay_buffer
    ends = [6, 13, 20, 27, 31, 38, 45, 52, 59]
    assert buffer.dones.nonzero()[0].tolist() == buffer.timeouts.nonzero()[0].tolist() == ends
    assert len(np.unique(buffer.observations[:64], axis=0)) == 64
    assert len(load_results(tmp_path)) == len(ends) - 1


def test_an_env_whose_world_is_in_a_native_library_is_not_trusted(tmp_path, caplog):
    pytest.importorskip("pybullet")
    from examples import pybullet_leaky

    [env] = [
        v for v in vars(pybullet_leaky).values() if isinstance(v, type) and issubclass(v, gym.Env)
    ]
    learn(sb3.A2C("MlpPolicy", env(), **ON), 16, tmp_path).env.close()
    assert "begins new episodes" in caplog.text


def test_another_training_is_refused_and_a_longer_one_goes_on(tmp_path):
    def model(envs=None, **changes):
        return sb3.PPO("MlpPolicy", envs or lander(), **{**ON, "batch_size": 32, **changes})

    first = learn(model(), 64, tmp_path)
    for other, words in [
        (first, r"the steps before learn\(\) was 0 and is 64"),
        (model(gamma=0.5, clip_range=0.1), "clip_range was 0.2 and is 0.1, gamma was"),
        (model(policy_kwargs={"net_arch": [4]}), "the network's shapes was"),
        (model(lander().venv), "VecNormalize at model.env, and this one has VecFrameStack"),
    ]:
        with pytest.raises(CheckpointError, match=words):
            learn(other, 64, tmp_path)
    assert learn(model(), 96, tmp_path)._n_updates == 30
    assert "action_net.bias" in Checkpoints.peek(tmp_path)["parameters"]["policy"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "undisturbed"),
    [
        ("relaunch_ppo.py --updates 40", "--folder plain"),
        ("relaunch_sb3.py ppo --steps 40000", "--folder none"),
        ("relaunch_sb3.py dqn --steps 40000", "--folder none"),
    ],
)
def test_the_examples_end_with_the_same_weights(program, example, undisturbed):
    script, *arguments = example.split()
    command = [sys.executable, ROOT / "examples" / script, *arguments]
    expected = program.run(command=[*command, *undisturbed.split()])
    assert program.run("--max-memory 560MB", command=[*command, "--leak", "45"]) == expected
    assert program.relaunches >= 5 and expected.startswith("weights: ")
