"""In a worker: the env, and one public method for each request that the trainer can make."""

import collections
import contextlib
import inspect
import itertools
import pickle
import sys
from collections.abc import Collection
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from leakfree_envs.processes import randomness
from leakfree_envs.processes.factory import Parcel
from leakfree_envs.processes.randomness import LIBRARIES, States
from leakfree_envs.processes.throttle import Throttle
from leakfree_envs.recycling import attributes, files, log_relay, resetting
from leakfree_envs.recycling.loans import Statement, WorkersLedger, routes_into
from leakfree_envs.recycling.messages import ONLY_WHOLE_AT_HAND_OVER, OWN_STATS, Enclosures, News
from leakfree_envs.recycling.packing import Flat, flatten, unflatten
from leakfree_envs.recycling.presets import Presets, apply_on_import
from leakfree_envs.recycling.remote_object import OPERATIONS
from leakfree_envs.recycling.state import loading, threads
from leakfree_envs.recycling.state.calls import methods_of
from leakfree_envs.recycling.state.checkpoints import Checkpoint
from leakfree_envs.recycling.state.env_state import EnvState, Route
from leakfree_envs.recycling.state.kind import KINDS, attributes_of
from leakfree_envs.recycling.state.origins import Origin, origin_of
from leakfree_envs.recycling.state.simulators import Atari
from leakfree_envs.recycling.state.sorting import kind_of
from leakfree_envs.recycling.streams import DrawWatch
from leakfree_envs.wrapping import is_old_gym, old_gym_class

SPACES = ("observation_space", "action_space")
MIRRORED = (*SPACES, "metadata", "render_mode", "spec")
LENDING = ("get", "set", "call", "use")  # the requests whose values and results are loans

_SAVED_RESETS = 50  # of a worker, before more are saved only as time allows
_SAVED_CALLS = 3  # of one method in an episode, before more are saved only as time allows
_THOROUGH_CALLS = 8  # of one method, after which large data is looked at only at its own pace


class Brief(NamedTuple):
    """What every worker of one env is made from.

    Attributes:
        generators: The global ones, so that each factory makes the same draws.
        modules: Those that the trainer has imported.
        shares_streams: The trainer wants to hear of every draw from those.
    """

    parcel: Parcel
    generators: States
    entropy: int
    modules: frozenset[str]
    presets: Presets
    log_levels: dict[str, int]
    shares_streams: bool
    resume: bool


class Host:
    """Of a Gymnasium env."""

    def __init__(self, brief: Brief, is_first: bool) -> None:
        self._brief = brief
        self._draws = DrawWatch(brief.generators, brief.shares_streams)
        files.watch()
        log_relay.start(brief.log_levels)
        notes: dict[str, str] = {}
        apply_on_import(brief.presets, notes)
        if not is_first:
            files.mute(files.Muted.FACTORY)
        with (
            randomness.imports_without_draws(brief.modules),
            randomness.same_entropy(brief.entropy),
        ):
            factory, hooks = brief.parcel.open()
            self._env: Any = gym.make(factory) if isinstance(factory, str | EnvSpec) else factory()
        self._check_kind()
        self._state = EnvState(self._env, notes, **hooks)
        files.note_made_by_factory()
        self._ledger = WorkersLedger(self._state.lent, self._must_stay)
        self._is_open, self._is_at_work = True, is_first
        self._was_reset = self._is_playing = False
        self._last_request = ""
        self._news: News = {}
        self._told: set[str] = set()
        self._spaces: list[Any] = []
        self._staying: dict[type, bool] = {}
        self._requests: collections.Counter[str] = collections.Counter()
        self._requests_in_episode: collections.Counter[str] = collections.Counter()
        self._throttle = Throttle(0.002)
        self._resets = 0
        self._due: bool | None = None  # a checkpoint, and whether a thorough one
        self._route: Route | None = None  # to the result

    def answer(self, name: str, enclosures: Enclosures | None, *args: Any) -> tuple[Any, ...]:
        """An exception or None, the result, and `News`."""
        error = result = statement = self._due = self._route = None
        self._news = {}
        self._last_request = name
        try:
            if enclosures is not None:
                statement = Statement(*enclosures[1]) if enclosures[1] else None
                args += tuple(self._open_enclosures(name, enclosures[0], statement))
            result = getattr(self, name)(*args)
        except Exception as raised:
            error = raised
        if statement is not None:
            results, result, args = ([result], None, ()) if name in LENDING else ([], result, ())
            error = self._reply_to(statement, results) or error
        if self._due is not None and self._is_open:
            try:
                with self._throttle if name != "step" else contextlib.nullcontext():
                    self._save(is_urgent=self._due)
            except Exception as raised:  # a hook's
                error = error or raised
        if (self._draws.steps_left or name != "step") and (drawn := self._draws.report()):
            self._news["draws"] = drawn
        if log_relay.waiting:
            self._news["log"] = log_relay.taken()
        if self._brief.resume:  # a replay writes nothing, so nothing may be lost in a buffer
            files.flush()
        return error, result, self._news

    def describe(self) -> dict[str, Any]:
        self._due = True
        self._note_native_files()
        self._news["update"]["makes drafts"] = files.has_made_drafts()
        return self._description()

    def reset(self, seed: int | None, options: Any, entropy: int, room: float) -> Any:
        core, self._state.room = self._state.layers[-1], room
        # The end of the last episode is saved, so a small env can do without this checkpoint.
        self._resets += 1
        is_plain = (
            seed is None and options is None and not self._is_playing and self._state.is_small
        )
        is_saved = not is_plain or self._resets <= _SAVED_RESETS or self._throttle.is_due
        before = _stream_of(core) if is_saved else None
        lines, reached = self._state.loading_lines, set[loading.Line]()
        tracing = loading.noting(lines, reached) if lines else contextlib.nullcontext()
        with randomness.same_entropy(entropy), tracing:
            observation, info = resetting.reset(self._env, seed, options)
        if not self._was_reset:
            self._was_reset = True
            self._state.note_first_reset(seed)
            self._note_native_files()
        if reached:
            self._news["loaded"] = frozenset(reached)
        self._is_playing = True
        self._requests_in_episode.clear()
        if is_saved:
            with self._throttle:
                self._save(after_reset=True)
            if _stream_of(core) != before:
                self._news["reset_drew"] = True
        return flatten(self._observed(observation)), info

    def step(self, action: Flat) -> Any:
        observation, reward, terminated, truncated, info = self._env.step(unflatten(action))
        if terminated or truncated:
            self._end_episode()
        return flatten(observation), reward, terminated, truncated, info

    def checkpoint(self, room: float, is_thorough: bool) -> None:
        self._state.room, self._due = room, is_thorough

    def hand_over(self, room: float) -> None:
        """The most thorough checkpoint, after which only a reset or the end may come."""
        threads.let_threads_finish(self._state.queues())
        self._state.note_caches()
        files.flush()
        self._note_native_files()
        self._state.room, Atari.may_play = room, True
        try:
            self._save(is_urgent=True)
        finally:
            Atari.may_play = False

    def restore(self, saved: Checkpoint, generation: int, after_loss: bool, room: float) -> None:
        """It stays muted until `take_over`, as a replay may follow."""
        files.mute(files.Muted.REPLAY)
        self._state.room, self._was_reset = room, loading.REHEARSALS in saved
        self._state.restore(saved, generation, after_loss)
        self._ledger.start_over()
        self._draws.pass_over(LIBRARIES)
        self._due = True

    def take_over(self) -> None:
        self._is_at_work = True
        files.unmute(keeps_own_paths=self._state.keeps_own_paths)
        threads.wake_threads(self._state.queues())

    def move_on(self, spare_np_random: bool, libraries: Collection[str]) -> None:
        """Reseed the generators, so that what a lost worker drew doesn't come again."""
        spared = getattr(self._state.layers[-1], "_np_random", None) if spare_np_random else None
        for generator in self._state.generators():
            if generator is not spared:
                randomness.move_on(generator, 0)
        randomness.reseed_rand()
        self.part_streams(0, libraries)

    def part_streams(self, salt: int, libraries: Collection[str]) -> None:
        for generator in map(randomness.global_generator, libraries):
            if generator is not None:
                randomness.move_on(generator, salt)
        self._due = False

    def has(self, name: str) -> bool:
        return attributes.exists(self._env, name)

    def get(self, name: str) -> Any:
        """`NotImplemented` for a method, which has to be called here."""
        layer, value = attributes.read(self._env, name)
        if kind_of(value).name == "Lock":  # to wait for it would hang the worker
            raise TypeError(f"{name!r} can't leave the env's worker process: it is a lock")
        self._route = layer, name
        return NotImplemented if inspect.isroutine(value) else value

    def set(self, name: str, home: attributes.Home, value: object) -> None:
        layer = attributes.layer_to_set(self._env, name, home)
        setattr(self._state.layers[layer], name, value)
        self._state.note_write(self._state.layers[layer], (layer, name), value)
        self._due = True

    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call it if it is callable, and otherwise get it, as Gymnasium's vector envs do."""
        layer, value = attributes.read(self._env, name)
        if not callable(value):
            self._route = layer, name
            return value
        self._note_call(name, value)
        return value(*args, **kwargs)

    def use(self, operation: str, target: Any, *args: Any) -> Any:
        """On behalf of a `RemoteObject`."""
        route = self._state.routes.get(self._ledger.number(target))
        if route is not None and operation[1:] in ("etattr", "etitem"):
            route = (*route, args[0] if operation.endswith("attr") else (args[0],))
        if operation == "call":
            self._note_call(getattr(target, "__qualname__", operation), target)
        elif operation.startswith(("set", "del", "next", "i")) and operation not in ("int", "iter"):
            self._due = True
        result = OPERATIONS[operation](target, *args)
        if operation in ("setattr", "setitem"):
            self._state.note_write(target, route, args[1])
        elif operation in ("getattr", "getitem"):
            self._route = route
        return result

    def render(self, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None) -> Any:
        result = self._env.render(*args, **kwargs or {})
        if not self._is_playing:  # a wrapper may have handed over its frames
            self._due = False
        return result

    def wrapper_classes(self) -> list[tuple[str, str]]:
        """The module and name of every class that some wrapper is an instance of."""
        wrappers = self._state.layers[:-1]
        return [(cls.__module__, cls.__name__) for each in wrappers for cls in type(each).__mro__]

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._env.close()

    def _retire(self) -> None:
        """Release the simulator. The files, and what wrappers have yet to write, are another's."""
        if not self._is_open:
            return
        why = files.Muted.SIMULATORS_CLOSE if self._state.has_simulator else files.Muted.CLOSE
        files.mute(why if self._is_at_work else files.Muted.SPARES_CLOSE)
        files.mute_open_files()
        layers = self._state.layers
        for wrapper, inner in reversed(list(itertools.pairwise(layers))):
            if (
                isinstance(wrapper, (gym.Wrapper, old_gym_class("Wrapper")))
                and origin_of(type(wrapper).close.__module__) is Origin.FRAMEWORK
            ):
                vars(wrapper).update(close=inner.close, recorded_frames=[])
        with contextlib.suppress(Exception):  # it may miss the files that it was kept from
            self.close()
        if not self._is_at_work:
            files.remove_strays()

    def leave(self) -> None:
        """The trainer has hung up. If it did so by dying, this env is the last."""
        self.close() if self._is_at_work and self._last_request != "hand_over" else self._retire()

    def _open_enclosures(
        self, name: str, generators: States, statement: Statement | None
    ) -> list[Any]:
        if generators:
            self._draws.take(generators)
        if statement is None:
            return []
        lent = self._state.lent
        changed = [
            KINDS[record[0]] for number, record in statement.changed.items() if number in lent
        ]
        if not all(kind.is_generator for kind in changed):
            self._due = True
        elif changed and not self._is_playing and name != "reset":
            self._due = False  # a wrapper outside may draw at every step, which a loss makes moot
        return self._ledger.receive(statement)

    def _reply_to(self, statement: Statement, results: list[Any]) -> Exception | None:
        state, news = self._state, self._news
        try:
            reply = self._ledger.reply(statement, results)
            news["statement"] = tuple(reply)
        except Exception as error:
            news["statement"] = tuple(Statement(0, set(), {}, set(), [None]))
            return TypeError(f"the result can't leave the env's worker process: {error}")
        routes = {number: route for number, route in state.routes.items() if number in state.lent}
        if self._route is not None:
            routes |= routes_into(reply, self._route)
        if routes != state.routes:
            state.routes = routes
            news.setdefault("update", {})["routes"] = routes
        return None

    def _note_call(self, name: str, method: Any) -> None:
        self._requests[name] += 1
        if self._requests[name] == 1:
            self._state.note_call(method)
        if self._is_worth_saving(name) or self._state.has_hooks:
            self._due = self._due or self._requests[name] <= _THOROUGH_CALLS

    def _is_worth_saving(self, name: str) -> bool:
        self._requests_in_episode[name] += 1
        is_rare = self._requests_in_episode[name] <= _SAVED_CALLS
        return is_rare or not self._is_playing or self._throttle.is_due

    def _end_episode(self) -> None:
        self._is_playing, self._due = False, bool(self._due)

    def _save(self, *, after_reset: bool = False, is_urgent: bool = False) -> None:
        state, news = self._state, self._news
        update = state.checkpoint(after_reset=after_reset, is_urgent=is_urgent or bool(self._due))
        news["update"] = update = news.get("update", {}) | update
        self._due = None
        # Not hasattr() of the layer itself, which would run a property in every episode.
        if any(
            hasattr(type(e), "stats") or "stats" in (attributes_of(e) or ()) for e in state.layers
        ):
            update[OWN_STATS] = True
        if Atari.is_sticky:
            update[ONLY_WHOLE_AT_HAND_OVER] = True
        if untold := state.notes.keys() - self._told:
            self._told |= untold
            news["notes"] = {name: state.notes[name] for name in untold}
        self._draws.look_for_torch()
        spaces, self._spaces = self._spaces, self._spaces_now()
        if any(a is not b and a != b for a, b in zip(spaces, self._spaces, strict=False)):
            news["has_new_spaces"] = True

    def _note_native_files(self) -> None:
        self._news.setdefault("update", {})["native files"] = files.held_by_native_code()

    def _must_stay(self, value: Any) -> bool:
        """It is a layer, or has methods that call the simulator or change globals."""
        if (cls := type(value)) not in self._staying:
            methods = list(methods_of(value))
            calls = self._state.handles.calls if methods else None
            self._staying[cls] = hasattr(cls, "unwrapped") or (
                calls is not None and (calls.reach_native(methods) or calls.reach_globals(methods))
            )
        return self._staying[cls]

    def _observed(self, observation: Any) -> Any:
        return observation

    def _spaces_now(self) -> list[Any]:
        return [getattr(self._env, name) for name in SPACES]

    def _description(self) -> dict[str, Any]:
        return {name: getattr(self._env, name) for name in MIRRORED}

    def _check_kind(self) -> None:
        if is_old_gym(self._env):
            raise TypeError(
                f"the env factory returned {self._env!r}, an env of the old gym, and this vector"
                " has Gymnasium's API. Put recycled envs in your trainer's own vector, as in"
                " gym.vector.AsyncVectorEnv([lambda: leakfree_envs.Recycled(make_env)] * 8)"
            )
        if not isinstance(self._env, gym.Env):
            hint = ": use leakfree_envs.pettingzoo.RecycledParallelEnv" * is_parallel(self._env)
            raise TypeError(
                f"the env factory returned {self._env!r}, which is not a gymnasium.Env{hint}"
            )


def is_parallel(env: object) -> bool:
    return "pettingzoo" in sys.modules and isinstance(env, sys.modules["pettingzoo"].ParallelEnv)


def _stream_of(core: Any) -> object:
    bits = getattr(getattr(core, "_np_random", None), "bit_generator", None)
    return bits and pickle.dumps(bits.state)
