"""One of our envs at work for a dormant stock env, and the way back to that one."""

import inspect
from collections.abc import Callable
from operator import methodcaller
from typing import Any

import gymnasium as gym
import numpy as np

from leakfree_envs.fixes.replacing.aliases import alias, set_type
from leakfree_envs.fixes.replacing.binding import FORWARDER, bind
from leakfree_envs.fixes.replacing.journal import Call, Journal, follow, random_state_of, written
from leakfree_envs.fixes.replacing.namespaces import Namespaces
from leakfree_envs.fixes.replacing.notices import say, say_stock_runs
from leakfree_envs.fixes.replacing.stock import Task, named

_UNCHANGING_ACTIONS = (int, np.integer, type(None))
_NARROW = (np.float16, np.float32)  # stock goes on computing in the precision that it is given


class Replacement:
    """Plays the episodes of `env` on ours, and keeps a journal from which stock can take over.

    It is also the deputy of our env's views, which are what the program holds.
    """

    def __init__(self, env: Any, task: Task, arguments: dict[str, Any]) -> None:
        self.task, self.arguments = task, arguments
        self.stock_class: Any = type(env)
        self.ours: Any = task.our_class(**arguments)
        self.handed_over = self.generator_is_shared = False
        self._env, self._host = env, self.ours._host
        self._host.deputy = self
        self._dormant = dict(vars(env))
        self._journal = Journal()
        self._closed = False
        self._namespaces: Namespaces = task.namespaces()  # as the episode began
        self._physics_of: Namespaces | None = None
        self._usual_physics = {
            name: value
            for name, value in self.ours.physics.items()
            if task.has_constant(name.upper())
        }
        self._at_make = task.changed_constants()

    def take_changes(self) -> str | None:
        """Give ours the constants that the program has changed, or say why it can't have them."""
        if name := self.task.changed_definition():
            return f"the program changed {name}"
        namespaces = self.task.namespaces()
        if namespaces is self._physics_of:
            return None
        constants = dict(self._usual_physics)
        for (owner, name), value in self.task.changed_constants().items():
            is_constant = inspect.ismodule(owner) and isinstance(value, int | float)
            if not is_constant or name.lower() not in self._usual_physics:
                return f"the program changed {named(owner, name)}"
            if name not in self.task.read_at_make:
                constants[name.lower()] = value
        for (_, name), value in self._at_make.items():
            if name in self.task.read_at_make:
                constants[name.lower()] = value
        try:
            self.ours.physics = constants
        except ValueError as error:
            return f"ours refuses a constant ({error})"
        self._physics_of = namespaces
        return None

    def reset(self, seed: int | None, options: Any) -> Any:
        reason, ours = self.take_changes(), self.ours
        heeded = options if isinstance(options, dict) else {}  # stock ignores all others
        heeded = {name: heeded[name] for name in ours._own_options if name in heeded}
        settings = self._settings()
        gravity = Call(
            ("world",), "__setattr__", ("gravity", tuple(ours._slot.read("world_gravity").tolist()))
        )
        if reason is None:
            start = random_state_of(ours), Call((), "reset", (), {"seed": seed, "options": heeded})
            result = ours.reset(seed=seed, options=heeded)
        self._dormant.update(settings)
        self._namespaces, self._closed = self._physics_of or self._namespaces, False
        self._host.forget_episode()
        if reason is not None:
            self._journal = Journal(gravity)
            return self.hand_over(reason).reset(seed=seed, options=options)
        self._journal = Journal(gravity, *start)
        return result

    def step(self, action: Any) -> Any:
        if isinstance(action, np.generic | np.ndarray) and action.dtype.kind == "u":
            self.hand_over("its arithmetic on an unsigned action wraps round")
        elif self.for_this_moment() is self.ours:
            if self.generator_is_shared:
                self._journal.note(random_state_of(self.ours))
            try:
                result = self.ours.step(action)
            except (ValueError, gym.error.Error) as error:  # raised before anything moves
                self.hand_over(f"ours refuses a step ({error})")
            else:
                action = action if isinstance(action, _UNCHANGING_ACTIONS) else np.array(action)
                self._journal.note(methodcaller("step", action))
                observation, reward, terminated, truncated, info = result
                self._journal.last_reward = reward
                if terminated and abs(reward) == 100:
                    reward = int(reward)
                elif self.task.reward_type is not None:
                    reward = self.task.reward_type(reward)
                return observation, reward, terminated, truncated, info
        return self._env.step(action)

    def render(self) -> Any:
        env = self.for_this_moment()
        frame = env.render()
        if env is self.ours:
            self._journal.note(methodcaller("render"))  # stock's sparks fade as they are drawn
        return frame

    def close(self) -> None:
        if (self.stock_class, "close") in self.task.changed_constants():
            self.hand_over("the program changed its close()").close()
        else:
            self.ours.close()
            self._closed = True

    def for_this_moment(self) -> Any:
        """The env to step or draw: stock, if the program has just changed Gymnasium or Box2D."""
        if not self._namespaces.still_current(True) and (changes := self._namespaces.changes()):
            return self.hand_over(f"the program changed {named(*changes[0])} during an episode")
        return self.ours

    def get(self, name: str) -> Any:
        """One of the stock env's attributes."""
        if not self.ours._started and self._dormant.get(name) is None:
            if name not in self._dormant:
                raise AttributeError(f"{self.task.name!r} object has no attribute {name!r}")
            if name not in self.task.settings:
                return None
        if name in self.task.settings or not (self._closed or name.startswith("_")):
            try:
                return getattr(self.ours, name)
            except Exception:
                pass
        return getattr(self.hand_over(f"the program asked for {name}"), name)

    def set(self, name: str, value: Any) -> None:
        call = Call((), "__setattr__", (name, value))
        if name in self.task.settings and self._attempt(call, lambda: call(self.ours)):
            self._dormant.setdefault(name, value)
        else:
            call(self.hand_over(f"the program {call}"))

    def read(self, view: Any, name: str, refusal: Exception) -> Any:
        if self._is_current(view):
            self.hand_over(f"the program asked for {written((*view._path, name))}")
        if view._stock is not None:
            return getattr(view._stock, name)
        if isinstance(refusal, ReferenceError) and hasattr(view.__class__, "lengthSquared"):
            # In stock it would point to freed memory, which the next episode's bodies reuse.
            return getattr(follow(self._env, view._path), name)
        raise refusal

    def call(self, shown: Any, name: str, ours: Callable[[], Any], args: Any, kwargs: Any) -> Any:
        call = Call(shown._path, name, args, kwargs)
        if self._is_current(shown):
            if not self._closed and (results := self._attempt(call, ours)):
                return results[0]
            self.hand_over(f"the program {call}")
        return ours() if shown._stock is None else FORWARDER.call(shown, name, ours, args, kwargs)

    def hash_of(self, view: Any) -> int:
        """Stock's bodies hash by an address that none has yet, and a set would not find them."""
        if self._is_current(view):
            self.hand_over(f"the program put {written(view._path)} in a set or a dict")
        return id(view) if view._stock is None else hash(view._stock)

    def adopt(self, view: Any) -> None:
        if stock_class := self.task.class_named(view._stands_for or view.__class__.__name__):
            own_class: Any = type(view)
            set_type(view, alias(stock_class, own_class))

    def hand_over(self, reason: str) -> Any:
        """Turn the program's env back into the stock one, at this point of this episode."""
        if self.handed_over:
            return self._env
        name, ours, env = self.task.name, self.ours, self._env
        if self._journal.is_full:
            message = (
                f"{name} can't go on: {reason}, too late in an episode to replay it. "
                "Drop --replace."
            )
            say(message)
            raise gym.error.Error(message)
        say_stock_runs(name, reason)
        self._journal.note(random_state_of(ours))
        # The very arrays, which the program may hold.
        arrays = {
            key: getattr(ours, key) for key in self.task.settings if np.ndim(getattr(ours, key))
        }
        set_type(env, self.stock_class)
        self.handed_over = True
        own = {key: value for key, value in vars(env).items() if key != "_replacement"}
        env.__dict__ = dict(self._dormant)
        try:
            with self._namespaces.restored():
                if not self._journal.replay(env):
                    say(f"{name} did not replay its episode exactly. Drop --replace.")
            bind(self._host.shown, env)
        finally:
            vars(env).update(own | arrays)
            self._journal = Journal()
            ours.close()
        return env

    def _settings(self) -> dict[str, Any]:
        """Those that last from one episode to the next, and that stock would have by now."""
        names = self.task.settings if self.ours._started else self.task.settings & {*self._dormant}
        values = self.ours._settings(self.ours._slot)
        return {name: values[name] for name in names & values.keys()}

    def _is_current(self, shown: Any) -> bool:
        """Whether it is of the episode that ours has, or had when it was closed."""
        if self.handed_over:
            return False
        is_live = shown._episode in (None, self._host.slot.episode)
        return is_live or (self._closed and any(each is shown for each in self._host.shown))

    def _attempt(self, call: Call, ours: Callable[[], Any]) -> list[Any]:
        """The result of ours in a list, which is empty if it refuses."""
        if any(isinstance(each, _NARROW) for each in (*call.args, *call.kwargs.values())):
            return []
        try:
            noted = call.frozen()
            result = ours()
        except Exception:
            return []
        if not call.method.startswith("Get"):
            self._journal.note(noted)
        return [result]
