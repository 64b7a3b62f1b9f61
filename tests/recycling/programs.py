"""Generated programs, run on a plain env and on a recycled one. benchmarks/ runs many more."""

import collections
import dataclasses
import enum
import functools
import os
import random
import re
import tempfile
import types
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers
from hypothesis import strategies as st

from leakfree_envs import Recycled
from tests.recycling.envs import kill
from tests.recycling.garden import Garden

BASES = {
    "vector": Garden,
    "discrete": lambda folder: Garden(folder, is_discrete=True),
    "image": lambda folder: Garden(folder, "image", is_discrete=True),
    "dict": lambda folder: Garden(folder, "dict"),
    "pendulum": lambda folder: gym.make("Pendulum-v1", max_episode_steps=4),
    "lake": lambda folder: gym.make("FrozenLake-v1", max_episode_steps=5),
}


def wrapper(name, *args, on="vector", **kwargs):
    return name, (on, lambda env, folder: getattr(wrappers, name)(env, *args, **kwargs))


def sb3s(name, *args, on="vector"):
    def wrap(env, folder):
        from stable_baselines3.common import atari_wrappers

        return getattr(atari_wrappers, name)(env, *args)

    return name, (on, wrap)


def monitor(env, folder):
    from stable_baselines3.common.monitor import Monitor

    return Monitor(env, str(folder / f"{len(list(layers(env)))}"))


def record_video(env, folder):
    place = str(folder / f"videos{len(list(layers(env)))}")
    return wrappers.RecordVideo(env, place, episode_trigger=lambda number: number % 2 == 0)


def human_rendering(env, folder):
    os.environ["SDL_VIDEODRIVER"] = "dummy"
    return wrappers.HumanRendering(env)


# By name: an env that it suits, and how to apply it.
LIGHT = dict(
    [
        wrapper("AddRenderObservation", render_only=False),
        wrapper("AddWhiteNoise", 0.5),
        wrapper("Autoreset"),
        wrapper("ClipAction"),
        wrapper("ClipReward", -0.5, 0.5),
        wrapper("DelayObservation", 2),
        wrapper("DiscretizeAction", 3),
        wrapper("DiscretizeObservation", 4),
        wrapper("DtypeObservation", np.float64),
        wrapper("FilterObservation", ["a"], on="dict"),
        wrapper("FlattenObservation", on="dict"),
        wrapper("FrameStackObservation", 3),
        wrapper("GrayscaleObservation", on="image"),
        wrapper("MaxAndSkipObservation", 2, on="image"),
        wrapper("NormalizeObservation"),
        wrapper("NormalizeReward"),
        wrapper("ObstructView", 0.3, 2),
        wrapper("OrderEnforcing"),
        wrapper("PassiveEnvChecker"),
        wrapper("RecordEpisodeStatistics", 3),
        wrapper("RenderCollection", reset_clean=False),
        wrapper("RepeatAction", 2),
        wrapper("RescaleAction", np.float32(0), np.float32(2)),
        wrapper("RescaleObservation", np.float32(0), np.float32(2)),
        wrapper("ReshapeObservation", (2, 2)),
        wrapper("StickyAction", 0.5),
        wrapper("TimeAwareObservation", on="pendulum"),
        wrapper("TimeLimit", 3),
        wrapper("TransformAction", lambda action: -action, None),
        wrapper("TransformObservation", lambda observation: observation, None),
        wrapper("TransformReward", lambda reward: 2 * reward),
    ]
)
# Each new worker takes a second or so to import what these need.
HEAVY = dict(
    [
        ("HumanRendering", ("vector", human_rendering)),
        ("Monitor", ("vector", monitor)),
        ("RecordVideo", ("vector", record_video)),
        wrapper("ResizeObservation", (8, 8), on="image"),
        sb3s("ClipRewardEnv"),
        sb3s("MaxAndSkipEnv", 2, on="image"),
        sb3s("WarpFrame", 8, 8, on="image"),
    ]
)
WRAPPERS = {
    name: recipe
    for name, recipe in (LIGHT | HEAVY).items()
    if name in HEAVY or hasattr(wrappers, name)
}

CHANGES = [
    lambda env, n: setattr(env, "level", n),
    lambda env, n: setattr(env, "speed", n / 2),
    lambda env, n: setattr(env, "tasks", [n, n]),
    lambda env, n: setattr(env, "novelty", {"n": [n]}),
    lambda env, n: env.set_level(n),
    lambda env, n: env.config.update(rain=n),
    lambda env, n: env.config["soil"].update(depth=n / 3),
    lambda env, n: env.tasks.append(n),
    lambda env, n: env.beds.reverse(),
    lambda env, n: env.curriculum.advance(n),
    lambda env, n: setattr(env.sim, "gravity", n),
    lambda env, n: setattr(env.bed, "harvests", n),
    lambda env, n: np.add(env.table, n, out=env.table).sum(),
    lambda env, n: env.streams[0].random(n),
    lambda env, n: env.goals.seed(n),
    lambda env, n: env.np_random.random(),
    lambda env, n: env.count(),
    lambda env, n: np.random.seed(n),
    lambda env, n: random.random(),
]

numbers = st.integers(0, 9)
instructions = st.one_of(
    st.tuples(st.just("play"), st.integers(1, 7)),
    st.tuples(st.just("play"), st.just(7)),
    st.tuples(st.just("reset"), st.none() | numbers, st.none() | st.just({"rain": 5})),
    st.tuples(st.just("change"), st.integers(0, len(CHANGES) - 1), numbers),
    st.tuples(st.sampled_from(["kill", "render", "hold", "use held"])),
)


@dataclasses.dataclass
class Program:
    base: str
    stack: list
    instructions: list
    max_episodes: int
    resume: bool


def programs(names):
    return st.builds(
        Program,
        st.sampled_from(list(BASES)),
        st.lists(st.sampled_from([name for name in names if name in WRAPPERS]), max_size=5),
        st.lists(instructions, min_size=10, max_size=25),
        st.integers(1, 3),
        st.booleans(),
    )


def layers(env):
    yield env
    if isinstance(env, gym.Wrapper):
        yield from layers(env.env)


class Inspected(gym.Wrapper):
    def pid(self):
        return os.getpid()

    def everything(self):
        return [plain(vars(layer)) for layer in layers(self.env)]


def make(base, stack, folder):
    warnings.simplefilter("ignore")
    env = BASES[base](folder)
    for name in stack:
        env.observation_space.seed(0)  # some wrappers sample it
        env = WRAPPERS[name][1](env, folder)
    return Inspected(env)


def suitable(base, stack):
    """Without the wrappers that don't work on what is inside them."""
    kept = []
    for name in stack:
        with tempfile.TemporaryDirectory() as folder:
            try:
                with make(base, [*kept, name], Path(folder)) as env:
                    env.reset(seed=0)
                    env.step(env.action_space.sample())
            except Exception:
                continue
        kept.append(name)
    return kept


_TIMES = {"t", "t_start", "episode_start_time", "episode_times", "time_queue"}
_PLACES = {"folder", "video_folder", "_saved_kwargs", "env", "_cached_spec"}


def plain(value):
    """In a form that compares, without times and paths."""
    if isinstance(value, dict):
        return [(plain(k), plain(v)) for k, v in value.items() if k not in _TIMES | _PLACES]
    if isinstance(value, list | tuple | set | collections.deque):
        return type(value).__name__, [plain(each) for each in value]
    if isinstance(value, np.random.Generator):
        return plain(value.bit_generator.state)
    if isinstance(value, np.random.RandomState):
        return plain(value.get_state())
    if isinstance(value, random.Random):
        return value.getstate()
    if hasattr(type(value), "__array__"):
        return type(value).__name__, str(value.dtype), np.asarray(value).tobytes()
    if dataclasses.is_dataclass(value):
        return plain([getattr(value, field.name) for field in dataclasses.fields(value)])
    if isinstance(value, int | float | str | enum.Enum | None):
        return repr(value)
    is_data = isinstance(value, spaces.Space | types.SimpleNamespace)
    if is_data or type(value).__name__ in ("Curriculum", "RunningMeanStd"):
        return sorted(plain(vars(value)), key=lambda item: item[0])
    return type(value).__name__


def files_in(folder):
    found = {}
    for path in sorted(folder.rglob("*.*")):
        found[str(path.relative_to(folder))] = data = path.read_bytes()
        if path.name.endswith("monitor.csv"):
            found[str(path.relative_to(folder))] = re.sub(rb"[\d.e-]+(?=\r|, )", b"time", data)
    return found


def trace(env, program, folder):
    """All that the program sees, and what it leaves."""
    is_recycled, core = isinstance(env, Recycled), env.unwrapped
    is_garden, seen, held = program.base not in ("pendulum", "lake"), [], None
    with env:
        env.action_space.seed(0)
        seen.append(plain(env.reset(seed=0)))
        has_ended = False
        for verb, *arguments in [*program.instructions, ("play", 7)]:
            result = None
            if verb == "reset":
                options = arguments[1] if is_garden else None
                result, has_ended = env.reset(seed=arguments[0], options=options), False
            elif verb == "play":
                result = [plain(env.reset())] if has_ended else []
                for _ in range(arguments[0]):
                    result.append(plain(step := env.step(env.action_space.sample())))
                    if has_ended := step[2] or step[3]:
                        break
            elif verb == "kill":
                if is_recycled and (has_ended or program.resume):
                    kill(env.pid())
            elif not is_garden:
                pass
            elif verb == "change":
                result = CHANGES[arguments[0]](core, arguments[1])
            elif verb == "render":
                result = env.render()
            elif verb == "hold":
                held = core.beds, core.curriculum, core.config["soil"], core.row
            elif held:
                result = plain(held), held[1].advance(), held[2].update(depth=7)
            seen.append((verb, plain(result)))
        seen.append(env.everything())
    return [*seen, plain(np.random.get_state()), random.getstate(), files_in(folder)]


def differences(program):
    """The first thing that the recycled env gives otherwise than the plain one, if any."""
    with warnings.catch_warnings():
        stack, traces = suitable(program.base, program.stack), []
        for is_recycled in (False, True):
            with tempfile.TemporaryDirectory() as folder:
                factory = functools.partial(make, program.base, stack, Path(folder))
                np.random.seed(0)
                random.seed(0)
                budget = {"max_episodes": program.max_episodes, "resume": program.resume}
                env = Recycled(factory, **budget) if is_recycled else factory()
                traces.append(trace(env, program, Path(folder)))
    return _first_difference(*traces)


def _first_difference(expected, got):
    if expected == got:
        return None
    if type(expected) is type(got) is dict and expected.keys() == got.keys():
        expected, got = list(expected.items()), list(got.items())
    if type(expected) is type(got) in (list, tuple) and len(expected) == len(got):
        index = next(index for index, each in enumerate(expected) if each != got[index])
        label = expected[0] if index and isinstance(expected[0], str) else index
        return f"{label} > {_first_difference(expected[index], got[index])}"
    return f"{expected!r:.300} != {got!r:.300}"
