"""Our make_vec_env gives what Stable-Baselines3's own gives, from one call of the batch."""

import contextlib
import json
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest

sb3 = pytest.importorskip("stable_baselines3")

from stable_baselines3.common import env_util  # noqa: E402
from stable_baselines3.common.callbacks import EvalCallback  # noqa: E402
from stable_baselines3.common.evaluation import evaluate_policy  # noqa: E402
from stable_baselines3.common.logger import configure  # noqa: E402
from stable_baselines3.common.monitor import Monitor, load_results  # noqa: E402
from stable_baselines3.common.vec_env import SubprocVecEnv  # noqa: E402

from leakfree_envs.sb3 import make_vec_env  # noqa: E402
from tests.relaunching.test_sb3 import ON, interrupted, weights  # noqa: E402
from tests.test_sb3_batch import assert_same  # noqa: E402

LANDER = "LeakFreeBatch/LunarLander-v3"
WINDY = {"max_episode_steps": 90, "enable_wind": True}
MAKERS = {"ours": (make_vec_env, LANDER), "theirs": (env_util.make_vec_env, "LunarLander-v3")}


@contextlib.contextmanager
def both(folder=None, ids=None, **arguments):
    with contextlib.ExitStack() as stack:
        pair = []
        for index, (name, (make, env_id)) in enumerate(MAKERS.items()):
            np.random.seed(0)  # where SB3 finds a seed, if given none
            envs = make(
                ids[index] if ids else env_id,
                3,
                monitor_dir=folder and str(folder / name),
                **arguments,
            )
            pair.append(stack.enter_context(contextlib.closing(envs)))
        yield pair


def play(ours, theirs, steps):
    """Compare each step, and return the last info of each episode."""
    ends = []
    for _ in range(steps):
        found, wanted = (
            envs.step(np.array([envs.action_space.sample() for _ in range(3)]))
            for envs in (ours, theirs)
        )
        assert_same(found[:3], wanted[:3])
        for info, expected, done in zip(found[3], wanted[3], found[2], strict=True):
            if done:
                assert info["episode"].pop("t") > 0 < expected["episode"].pop("t")
                ends.append(info)
            assert_same(info, expected)
    return ends


def test_steps_statistics_and_files_equal_those_of_stock_envs(tmp_path):
    with both(tmp_path, seed=5, start_index=2, env_kwargs=WINDY) as pair:
        assert_same(*(envs.reset() for envs in pair))
        ends = play(*pair, 200)
        assert {info["TimeLimit.truncated"] for info in ends} == {False, True}
        assert_same(*(envs.env_method("reset", seed=1, indices=[-1]) for envs in pair))
        ends += play(*pair, 95)
        assert_same(*(envs.reset() for envs in pair))  # which drops the unfinished episodes
        ends += play(*pair, 90)
        for name in ("get_episode_rewards", "get_episode_lengths", "get_total_steps"):
            assert pair[0].env_method(name) == pair[1].env_method(name)
        for name in ("episode_returns", "render_mode", "enable_wind"):
            assert pair[0].get_attr(name, [2, 0]) == pair[1].get_attr(name, [2, 0])
        for wrapper in (Monitor, gym.wrappers.ClipAction):
            assert pair[0].env_is_wrapped(wrapper) == pair[1].env_is_wrapped(wrapper)
        assert pair[0].render().shape == pair[1].render().shape

    files = sorted(file.name for file in (tmp_path / "ours").iterdir())
    assert files == sorted(file.name for file in (tmp_path / "theirs").iterdir())
    header = (tmp_path / "ours" / "2.monitor.csv").read_text().splitlines()[0]
    assert json.loads(header[1:])["env_id"] == LANDER
    ours, theirs = (load_results(tmp_path / name)[["r", "l"]].values.tolist() for name in MAKERS)
    assert sorted(ours) == sorted(theirs) and len(ours) == len(ends)


def test_without_a_seed_it_draws_the_same_one():
    with both() as pair:
        assert_same(*(envs.reset() for envs in pair))


def test_the_monitors_arguments_are_heeded():
    arguments = {
        "env_kwargs": {"lap_complete_percent": 0.001, "max_episode_steps": 4},
        "monitor_kwargs": {"info_keywords": ("lap_finished",), "allow_early_resets": False},
    }
    with both(ids=("LeakFreeBatch/CarRacing-v3", "LeakFreeCarRacing-v0"), seed=0, **arguments) as p:
        for envs in p:
            envs.reset()
            for car in envs.get_attr("car"):
                car.hull.position = (400, 0)
        assert [info["episode"]["lap_finished"] for info in play(*p, 1)] == [False] * 3
        for envs in p:
            with pytest.raises(RuntimeError, match="allow_early_resets"):
                envs.reset()


def test_a_pickle_goes_on_with_the_statistics_and_names_no_private_module():
    with both(seed=0, env_kwargs=WINDY) as (ours, theirs):
        ours.reset(), theirs.reset(), play(ours, theirs, 30)
        stored = pickle.dumps(ours)
        assert b"sb3.monitored" not in stored
        with contextlib.closing(pickle.loads(stored)) as copy:
            assert play(copy, theirs, 60)


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ({"env_id": "CarRacing-v3"}, "write 'LeakFreeBatch/CarRacing-v3'"),
        ({"env_id": "CartPole-v1"}, "make_vec_env takes one of .* the trainer's own vector"),
        ({"env_id": lambda: gym.make(LANDER)}, "the trainer's own vector"),
        ({"env_id": "LeakFreeBatch/Multiwalker-v10"}, "one agent"),
        ({"wrapper_class": gym.wrappers.ClipAction}, "VecEnvWrapper"),
        ({"wrapper_kwargs": {"size": 4}}, "VecEnvWrapper"),
        ({"vec_env_cls": SubprocVecEnv}, "num_threads"),
        ({"vec_env_kwargs": {"start_method": "fork"}}, "leave out start_method"),
        ({"env_kwargs": {"vectorization_mode": "sync"}}, "leave out vectorization_mode"),
        ({"env_kwargs": {"num_envs": 9}}, "leave out num_envs"),
    ],
)
def test_what_a_batch_cannot_do_is_refused_with_the_remedy(arguments, remedy):
    with pytest.raises(ValueError, match=remedy):
        make_vec_env(**{"env_id": LANDER, "n_envs": 2, **arguments})


@pytest.mark.ci
def test_ppo_learns_logs_and_evaluates_as_on_stock_with_no_warning(tmp_path):
    results = []
    for name, (make, env_id) in MAKERS.items():
        threads = {"vec_env_kwargs": {"num_threads": 2}} if name == "ours" else {}
        envs = make(env_id, 4, env_kwargs=WINDY, **threads)
        judge = make(env_id, 2, seed=1, env_kwargs=WINDY)
        model = sb3.PPO("MlpPolicy", envs, n_steps=128, n_epochs=2, seed=0, device="cpu")
        model.set_logger(configure(str(tmp_path / name), ["json"]))
        with warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)
            model.learn(1024, EvalCallback(judge, n_eval_episodes=2, eval_freq=128, verbose=0))
            scores = evaluate_policy(model, judge, 2, return_episode_rewards=True)
        rows = map(json.loads, (tmp_path / name / "progress.json").read_text().splitlines())
        logged = [item for row in rows for item in row.items() if not item[0].startswith("time/")]
        assert {"rollout/ep_rew_mean", "eval/mean_reward"} <= set(dict(logged))
        results.append((weights(model), scores, logged))
        envs.close(), judge.close(), model.logger.close()
    assert results[0] == results[1]


@pytest.mark.ci
def test_checkpoints_keep_the_statistics_and_the_files(tmp_path, caplog):
    def launch(name):
        arguments = {"monitor_dir": tmp_path / name, "env_kwargs": {"max_episode_steps": 25}}
        envs = make_vec_env(LANDER, 2, **arguments)
        return sb3.PPO("MlpPolicy", envs, batch_size=32, n_epochs=1, **ON), []

    plain = launch("plain")[0].learn(160)
    plain.env.close()
    model, launches = interrupted(lambda: launch("ours"), tmp_path / "run", 160)
    assert launches > 1 and weights(model) == weights(plain) and "leave out" not in caplog.text
    ours, theirs = (sorted(load_results(tmp_path / name)["r"]) for name in ("ours", "plain"))
    assert ours == theirs != []
