"""One of our envs at work for a dormant stock env, and the way back to that one."""

import copy
import warnings
from collections.abc import Callable
from operator import methodcaller
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator

from leakfree_envs.fixes.replacing.stock import Namespaces, Task

Path = tuple[str | int, ...]  # attribute names and indices, from the env down

# Far more than an episode under a time limit makes. It bounds the memory of one that never ends.
_MOST_CALLS = 50_000
_UNCHANGING_ACTIONS = (int, np.integer, type(None))
_said: set[str] = set()


class Call(NamedTuple):
    """Something that the program did, to the env or to one of its parts."""

    path: Path
    method: str
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = {}  # noqa: RUF012

    def on(self, env: Any) -> Any:
        return getattr(follow(env, self.path), self.method)(*self.args, **self.kwargs)


def follow(value: Any, path: Path) -> Any:
    for step in path:
        value = getattr(value, step) if isinstance(step, str) else value[step]
    return value


def say(task: Task, message: str) -> None:
    """Once for each message, and past the filters: many training scripts ignore all warnings."""
    text = f"{task.name} {message}"
    if text not in _said:
        _said.add(text)
        warnings.showwarning(text, RuntimeWarning, "leakfree run --replace", 0, line="")


def say_stock_runs(task: Task, reason: str) -> None:
    say(task, f"runs on Gymnasium's own env, mended but no faster, because {reason}.")


def _written(owner: Any, name: str) -> str:
    return f"{owner.__name__.rpartition('.')[2]}.{name}"


class Replacement:
    """Plays the episodes of `env` on ours, and keeps a journal from which stock can take over.

    Attributes:
        active: The env that has the episode: ours, and after `hand_over` the stock one.
        shown: The proxies and lists that the program has been given in this episode.
    """

    def __init__(self, env: Any, task: Task, arguments: dict[str, Any]) -> None:
        self.task, self.arguments, self.stock_class = task, arguments, type(env)
        our_class = load_env_creator(f"leakfree_envs.envs.{task.modules[0]}:{task.name}")
        self.active: Any = our_class(**arguments)
        self.shown: dict[Path, Any] = {}
        self.handed_over = self.generator_is_shared = False
        self._env = env
        self._dormant = dict(vars(env))
        self._journal: list[Callable[[Any], Any]] = []
        self._lasting: dict[Any, Call] = {}
        self._last_reward: Any = None
        self._namespaces: Namespaces = task.namespaces()
        self._usual_physics = dict(getattr(self.active, "physics", {}))
        self._physics_of: Namespaces | None = None
        self._at_make = self._constants()

    def take_changes(self) -> str | None:
        """Give ours the constants that the program has changed, or say why it can't have them."""
        if name := self.task.changed_definition():
            return f"the program changed {name}"
        namespaces = self.task.namespaces()
        if namespaces is self._physics_of:
            return None
        physics = dict(self._usual_physics)
        for (owner, name), value in self._constants().items():
            if name.lower() not in physics or not isinstance(value, int | float):
                return f"the program changed {_written(owner, name)}"
            if name not in self.task.read_at_make:
                physics[name.lower()] = value
        for (_, name), value in self._at_make.items():
            if name in self.task.read_at_make:
                physics[name.lower()] = value
        try:
            if physics:
                self.active.physics = physics
        except ValueError as error:
            return f"ours refuses a constant ({error})"
        self._physics_of = namespaces
        return None

    def reset(self, seed: int | None, options: Any) -> Any:
        namespaces, reason = self.task.namespaces(), self.take_changes()
        if isinstance(options, dict) and "physics" in options:
            reason = "the program passed an option that only ours would heed"
        kept = {
            name: copy.copy(getattr(self.active, name))
            for name in self.task.settings | self.task.kept
            if hasattr(self.active, name)
        }
        if reason:
            self._begin_journal(kept, namespaces)
            return self.hand_over(reason).reset(seed=seed, options=options)
        generator = self._generator_now()
        result = self.active.reset(seed=seed, options=options)
        self._begin_journal(kept, namespaces)
        reset = Call((), "reset", (), {"seed": seed, "options": copy.copy(options)})
        self._journal += [generator, reset.on]
        return result

    def for_this_moment(self) -> Any:
        """The env to step or draw: stock, if the program has just changed Gymnasium's modules."""
        if not self._namespaces.still_current() and (changes := self._namespaces.changes()):
            self.hand_over(f"the program changed {_written(*changes[0])} during an episode")
        return self.active

    def step(self, action: Any) -> Any:
        if self.for_this_moment() is self._env:
            return self._env.step(action)
        if self.generator_is_shared:
            self._note(self._generator_now())
        result = self.active.step(action)
        action = action if isinstance(action, _UNCHANGING_ACTIONS) else np.array(action)
        self._note(methodcaller("step", action))
        self._last_reward = result[1]
        return result

    def attempt(self, call: Call, what: str) -> Any:
        """Make `call` on ours if it takes it, and otherwise on stock."""
        if not self.handed_over:
            try:
                noted = copy.deepcopy(call)
                result = call.on(self.active)
            except Exception:
                self.hand_over(f"the program {what}")
            else:
                if not call.method.startswith("Get"):
                    self._note(noted.on)
                if call.path == ("world",) and call.method == "__setattr__":
                    self._lasting[call.args[0]] = noted
                return result
        return call.on(self.active)

    def hand_over(self, reason: str) -> Any:
        """Turn the program's env back into the stock one, at this point of this episode."""
        if self.handed_over:
            return self._env
        if len(self._journal) >= _MOST_CALLS:
            message = f"can't go on: {reason}, too late in an episode to replay it. Drop --replace."
            say(self.task, message)
            raise gym.error.Error(f"{self.task.name} {message}")
        say_stock_runs(self.task, reason)
        ours, env = self.active, self._env
        object.__dict__["__class__"].__set__(env, self.stock_class)
        self.active, self.handed_over = env, True
        own = {name: value for name, value in vars(env).items() if name != "_replacement"}
        env.__dict__ = dict(self._dormant)
        try:
            self._replay(self._generator_now(ours))
        finally:
            vars(env).update(own)
            ours.close()
        return env

    def _constants(self) -> dict[tuple[Any, str], Any]:
        changes = self.task.as_imported.changes()
        return {(owner, name): vars(owner).get(name) for owner, name in changes}

    def _replay(self, generator: Callable[[Any], None]) -> None:
        reward = None
        with self._namespaces.restored():
            for entry in self._journal:
                result = entry(self._env)
                if isinstance(result, tuple) and len(result) == 5:
                    reward = result[1]
        generator(self._env)
        self._journal = []
        if reward != self._last_reward:
            say(self.task, "did not replay its episode exactly. Drop --replace.")

    def _begin_journal(self, kept: dict[str, Any], namespaces: Namespaces) -> None:
        self._dormant.update(kept)
        self._journal = [call.on for call in self._lasting.values()]
        self._namespaces, self._last_reward = namespaces, None
        self.shown.clear()

    def _note(self, entry: Callable[[Any], Any]) -> None:
        if len(self._journal) < _MOST_CALLS:
            self._journal.append(entry)

    def _generator_now(self, source: Any = None) -> Callable[[Any], None]:
        """A function that gives an env this very generator, in its present state."""
        source = source or self.active
        generator, seed = source.np_random, source.np_random_seed
        state = generator.bit_generator.state

        def restore(env: Any) -> None:
            generator.bit_generator.state = state
            env._np_random, env._np_random_seed = generator, seed

        return restore
