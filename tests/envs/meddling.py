"""Programs that read, assign, change in place or override each thing that a stock env has.

The things are found by inspection. Each program runs in a fork, since some crash Box2D.
"""

import contextlib
import functools
import inspect
import json
import operator
import os
import random
import re
import signal
import subprocess
import sys
from typing import NamedTuple

import Box2D
import gymnasium as gym
import numpy as np

from tests.envs.twins import twins
from tests.support import ROOT

MENDED = [sys.executable, "-m", "leakfree_envs", "run"]
EXPLAINED = re.compile(r"patch\(\)|must be|cannot be|item assignment")
ARGUMENTS = {
    "LunarLanderContinuous-v3": {"enable_wind": True},
    "BipedalWalkerHardcore-v3": {},
    "CarRacing-v3": {"domain_randomize": True, "lap_complete_percent": 0.9},
}
NUMBERS = (int, float, np.number)
# SWIG's own, what holds a random stream, a time or pixels, and Gymnasium's descriptions of an env.
NOT_COMPARABLE = {"this", "thisown", "_np_random", "clock", "state", "action_space", "metadata"}


class Program(NamedTuple):
    operation: str
    path: tuple

    def __str__(self):
        return f"{self.operation} {'.'.join(map(str, self.path))}"


def follow(value, path):
    for step in path:
        value = getattr(value, step) if isinstance(step, str) else value[step]
    return value


def is_part(value):
    return type(value).__module__.startswith(("Box2D", "gymnasium.envs.box2d"))


def names_of(value):
    own = vars(type(value)) if "gymnasium" in type(value).__module__ else dir(value)
    found = {*own, *getattr(value, "__dict__", ())} - NOT_COMPARABLE
    return sorted(
        name for name in found if not name.startswith(("__", "_b2", "_leakfree", "_ezpickle"))
    )


def paths_below(value, ours, path):
    """Each attribute and the last item of each list, as deep as our env has them."""
    if isinstance(value, list | tuple):
        steps = range(len(value))[-1:]
    else:
        steps = names_of(value) if is_part(value) and not isinstance(value, Box2D.b2Vec2) else ()
    for step in steps:
        with contextlib.suppress(AttributeError):
            inner = follow(value, [step])
            yield (*path, step), inner
            yield from paths_below(inner, follow(ours, [step]), (*path, step))


@functools.cache
def programs(stock_id):
    found = []
    with twins(stock_id, "batch", **ARGUMENTS[stock_id]) as (ours, stock):
        for env in (ours, stock):
            env.reset(seed=1)
            play(env.unwrapped, 2)
        for path, value in paths_below(stock.unwrapped, ours.unwrapped, ()):
            if inspect.isroutine(value):
                operations = ["override", *(["subclass", "patch"] if len(path) == 1 else [])]
            else:
                operations = ["read", "hold", "assign"]
                operations += ["change"] * isinstance(value, list | set | np.ndarray | Box2D.b2Vec2)
                operations += ["scale"] * isinstance(value, np.ndarray | Box2D.b2Vec2)
            found += [Program(operation, path) for operation in operations]
    return found


def plain(value):
    """What can be compared of it."""
    if isinstance(value, Box2D.b2Vec2 | np.ndarray) or hasattr(value, "lengthSquared"):
        return np.array(value, float).tolist()
    if isinstance(value, set):
        return sorted(tile.idx for tile in value)
    if isinstance(value, list | tuple):
        return [len(value), *map(plain, value[:1] + value[-1:])]
    if isinstance(value, (*NUMBERS, np.bool_)):
        return float(value)
    return value if value is None or isinstance(value, str) else "an object"


def another(value):
    if isinstance(value, bool | np.bool_):
        return not value
    if isinstance(value, int | np.integer):
        return int(value) + 1
    if isinstance(value, NUMBERS):
        return float(value) * 0.5 + 0.25
    if hasattr(value, "lengthSquared"):
        return value[0] + 0.25, value[1] - 0.125
    if isinstance(value, np.ndarray):
        return np.array(value) * 0.5
    return value[::-1] if isinstance(value, list | tuple) else None


def change(value):
    if isinstance(value, list):
        value.reverse()
    elif isinstance(value, set):
        value.clear()
    else:
        value[0] = value[0] * 0.5 + 0.25


def counted(method, calls):
    """An override that shows if it is called."""

    def override(*args, **kwargs):
        calls.append(1)
        return method(*args, **kwargs)

    return override


def play(env, steps):
    """What is exact, and the mean colours of any pictures."""
    exact, colors = [], []
    action = np.array([0.7, 0.9, 0.1, -0.4])[: env.action_space.shape[0]]
    for _ in range(steps):
        observation, reward, terminated, _, _ = env.step(action)
        exact += [float(reward), bool(terminated)]
        if observation.ndim == 1:
            exact += observation.tolist()
        else:
            colors += observation.mean(axis=(0, 1)).tolist()
    hull = env.car.hull if colors else None
    return exact + ([*hull.position, hull.angle] if hull else []), colors


def outcome(env_id, arguments, program):
    """What the program sees, and the rest of this episode and the start of the next."""
    operation, (*inner, name) = program
    env, calls = gym.make(env_id, **arguments).unwrapped, []
    if operation == "subclass":
        override = counted(getattr(type(env), name), calls)
        env.close()
        env = type("Mine", (type(env),), {name: override})(**env.spec.kwargs)
    try:
        env.reset(seed=1)
        play(env, 2)
        holder = follow(env, inner)
        value = follow(holder, [name])
        seen = plain(value)
        if operation == "patch":
            setattr(type(env), name, counted(getattr(type(env), name), calls))
        elif operation in ("assign", "override"):
            new = another(value) if operation == "assign" else counted(value, calls)
            (setattr if isinstance(name, str) else operator.setitem)(holder, name, new)
        elif operation == "change":
            change(value)
        elif operation == "scale":
            value *= 2
        first = play(env, 3)
        after = plain(value if operation == "hold" else follow(env, program.path))
        env.reset()
        second = play(env, 1)
    finally:
        type(env).close(env)
    return {"exact": [seen, first[0], after, second[0], len(calls)], "colors": first[1] + second[1]}


def in_a_fork(function, *arguments):
    """Its result, or how it failed."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            signal.alarm(20)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            try:
                result = function(*arguments)
            except Exception as error:
                result = {"raised": type(error).__name__, "message": str(error)}
            os.write(writing, json.dumps(result).encode())
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        result = json.loads(pipe.read() or '{"crashed": true}')
    os.waitpid(child, 0)
    return result


def agree(ours, stock):
    if "exact" not in stock or "exact" not in ours:
        return "crashed" in stock or ours.get("raised") == stock.get("raised")
    same = json.dumps(ours["exact"]) == json.dumps(stock["exact"])
    return same and np.allclose(ours["colors"], stock["colors"], atol=3)


def sample(stock_id, count=None):
    everything = programs(stock_id)
    return random.Random(0).sample(everything, count) if count else everything


def outcomes(env_id, stock_id, chosen, prefix=()):
    """From a new process, so that the forks are small."""
    finished = subprocess.run(
        [*prefix, sys.executable, "-m", __spec__.name, env_id, stock_id],
        input=json.dumps(chosen),
        cwd=ROOT,
        env=os.environ | {"SDL_VIDEODRIVER": "dummy"},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout.splitlines()[-1])


def differences_on_our_id(env_id, stock_id, chosen):
    """The programs that it takes, and those of them whose outcome isn't stock's."""
    ours = dict(zip(chosen, outcomes(env_id, stock_id, chosen), strict=True))
    taken = [program for program in chosen if "raised" not in ours[program]]
    theirs = outcomes(stock_id, stock_id, taken)
    different = [
        str(p) for p, stock in zip(taken, theirs, strict=True) if not agree(ours[p], stock)
    ]
    unexplained = [
        f"{program}: {result}"
        for program, result in ours.items()
        if "raised" in result and not EXPLAINED.search(result["message"])
    ]
    return taken, different + unexplained


def differences_under_replace(stock_id, chosen):
    ways = [*MENDED, "--"], [*MENDED, "--replace", "--"]
    alone, replaced = (outcomes(stock_id, stock_id, chosen, prefix) for prefix in ways)
    each = zip(chosen, replaced, alone, strict=True)
    return [f"{program}: {ours}" for program, ours, stock in each if not agree(ours, stock)]


if __name__ == "__main__":
    env_id, stock_id = sys.argv[1:]
    with gym.make(env_id if env_id == stock_id else f"leakfree_envs:{env_id}") as env:
        env.reset()  # so that no fork has anything to import
    chosen = [Program(operation, tuple(path)) for operation, path in json.load(sys.stdin)]
    print(json.dumps([in_a_fork(outcome, env_id, ARGUMENTS[stock_id], each) for each in chosen]))
