"""The process in which the real env lives."""

import faulthandler
import inspect
import os
import signal
from collections.abc import Callable
from typing import Any

import numpy as np

from leakfree_envs.recycling import attributes
from leakfree_envs.recycling.blueprint import Blueprint
from leakfree_envs.recycling.carrying import Carrier, Checkpoint
from leakfree_envs.recycling.channel import Channel
from leakfree_envs.recycling.errors import ErrorReport
from leakfree_envs.recycling.packing import Flat, flatten, pack, unflatten, unpack

MIRRORED = ("observation_space", "action_space", "metadata", "render_mode", "spec")

_EXIT_SECONDS = 3

is_this_process = False


class Host:
    """One public method for each request. A reply takes along whatever is `unsent`."""

    def __init__(self) -> None:
        self.unsent: Checkpoint | None = None
        self._open = False

    def build(self, blueprint: Blueprint) -> None:
        self._env, save_state, load_state = blueprint.build()
        self._open = True
        self._carrier = Carrier(self._env, save_state, load_state)

    def describe(self) -> dict[str, Any]:
        return {name: getattr(self._env, name) for name in MIRRORED}

    def reset(self, seed: int | None, options: dict[str, Any] | None) -> Any:
        # Some envs' reset() takes no options.
        extra = {} if options is None else {"options": options}
        observation, info = self._env.reset(seed=seed, **extra)
        self.checkpoint()
        return flatten(observation), info

    def step(self, action: Flat) -> Any:
        observation, reward, terminated, truncated, info = self._env.step(unflatten(action))
        if terminated or truncated:
            self.checkpoint()
        return flatten(observation), reward, terminated, truncated, info

    def checkpoint(self, complete: bool = False) -> None:
        self.unsent = self._carrier.checkpoint(complete=complete)

    def restore(self, saved: Checkpoint) -> None:
        self._carrier.restore(saved)

    def skip_draws(self, count: int) -> None:
        self._env.unwrapped.np_random.bit_generator.random_raw(count)

    def get_generator(self) -> np.random.Generator:
        return self._env.unwrapped.np_random

    def set_generator(self, generator: np.random.Generator, keep_seed: bool) -> None:
        core = self._env.unwrapped
        if keep_seed:  # in place, as the env may know its generator by other names too
            core.np_random.bit_generator.state = generator.bit_generator.state
        else:
            core.np_random = generator

    def has(self, name: str) -> bool:
        return attributes.exists(self._env, name)

    def get(self, name: str) -> tuple[bool, Any]:
        """Whether it is a method, which has to be called here, and otherwise its value."""
        value = attributes.read(self._env, name)
        return (True, None) if inspect.isroutine(value) else (False, value)

    def set(self, name: str, value: object) -> None:
        self.unsent = self._carrier.set_attribute(name, value)

    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call it if it is callable, and otherwise get it, as Gymnasium's vector envs do."""
        value = attributes.read(self._env, name)
        if not callable(value):
            return value
        result = value(*args, **kwargs)
        if self._carrier.has_hooks and name != "render":  # it may have moved a curriculum on
            self.checkpoint()
        return result

    def wrapper_classes(self) -> list[tuple[str, str]]:
        """The module and name of every class that some wrapper is an instance of."""
        *wrappers, _ = attributes.layers(self._env)
        return [(cls.__module__, cls.__name__) for each in wrappers for cls in type(each).__mro__]

    def close(self) -> None:
        if self._open:
            self._open = False
            self._env.close()


def _answer(host: Host, request: list[Any]) -> list[Any]:
    """The packed reply: an error or None, the result, and a checkpoint or None."""
    try:
        name, *args = unpack(request)
        method: Callable[..., Any] = getattr(host, name)
        result = method(*args)
        try:
            return pack((None, result, host.unsent), by_name=True)
        except Exception as error:
            what = repr(args[0]) if name in ("get", "call") else f"the result of {name}"
            raise TypeError(f"{what} can't leave the env's worker process: {error}") from error
    except Exception as error:
        return pack((ErrorReport(error), None, host.unsent))
    finally:
        host.unsent = None


def serve(*descriptors: int) -> None:
    """Answer the trainer's requests until it has no more."""
    global is_this_process
    is_this_process = True
    faulthandler.enable()
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    channel, host, worker = Channel(*descriptors), Host(), os.getpid()
    try:
        while True:
            channel.send(_answer(host, channel.receive()))
    except (EOFError, ConnectionError):  # dismissed, or the trainer has died
        pass
    finally:
        if os.getpid() == worker:  # and not a fork of the env's that is on its way out
            try:
                host.close()
            finally:  # a thread that the env has left running would hold up the exit for good
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(_EXIT_SECONDS)
