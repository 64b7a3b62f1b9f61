"""The objects of a training, and how their state goes into those of the next launch.

They are filled in place, as the script holds on to them: it saves its `VecNormalize` at the end.
"""

import ctypes
import functools
import importlib.machinery
import inspect
import logging
import os
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.buffers import BaseBuffer, RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import (
    CSVOutputFormat,
    HumanOutputFormat,
    JSONOutputFormat,
    Logger,
)
from stable_baselines3.common.monitor import Monitor, ResultsWriter
from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnv

from leakfree_envs.recycling.state.origins import Origin, origin_of
from leakfree_envs.relaunching.arrays import Arrays
from leakfree_envs.relaunching.errors import CheckpointError
from leakfree_envs.relaunching.pickling import Pickler, refusal
from leakfree_envs.sb3 import logs
from leakfree_envs.sb3.originals import Originals, contents_of, fill

_ENVS = (VecEnv, gym.Env)
_OUTPUTS = (CSVOutputFormat, HumanOutputFormat, JSONOutputFormat, ResultsWriter)
_PARTS = (*_ENVS, *_OUTPUTS, BaseCallback, BaseBuffer, Logger)
# The attributes that stay as each launch has made them.
_OF_THE_LAUNCH: dict[Any, set[str]] = {
    BaseBuffer: {"device"},
    BaseCallback: {"locals", "globals", "verbose"},
    Logger: {"dir", "level", "output_formats"},
    VecEnv: {"class_attributes"},
    _OUTPUTS: {"file", "file_handler", "logger", "own_file"},
}
_OF_THE_MODELS_LAUNCH = {
    *("device", "verbose", "tensorboard_log", "start_time"),
    *("_custom_logger", "_logger", "_total_timesteps", "_vec_normalize_env"),
}

_log = logging.getLogger("leakfree_envs.checkpoints")


class Parts:
    """A model's envs and wrappers, its buffer, its callbacks and its logs, each by its path.

    Attributes:
        originals: Those that exist before the training starts, and all that they lead to.
    """

    def __init__(self, model: Any, callback: object) -> None:
        self._model, self._env = model, model.env
        self._parts: dict[str, Any] = {}
        self._told: set[str] = set()
        self.find(callback)
        self._parts = {p: v for p, v in self._parts.items() if not p.startswith("model._logger")}
        self._bare, self.originals = Originals(self._parts), Originals(self._parts)
        # The envs come last, so that what they share goes on even if they can't.
        for path in sorted(self._parts, key=lambda path: isinstance(self._parts[path], _ENVS)):
            part = self._parts[path]
            state = None if isinstance(part, BaseBuffer) else self._state_of(path)
            if isinstance(state, dict) and not _has_own(part, "__setstate__"):
                is_env, obstacle = isinstance(part, _ENVS), functools.partial(_obstacle, self._bare)
                self.originals.search(path, state.items(), obstacle, is_env=is_env)
        for path, reason in self.originals.opaque.items():
            self._leave_out(path, reason)

    def find(self, callback: object) -> None:
        self._parts = {"model": self._model}
        for name, value in vars(self._model).items():
            self._add(f"model.{name}", value)
        self._add("callback", callback)

    def state(self) -> dict[str, Any]:
        if self._model.env is not self._env:
            raise CheckpointError("set_env() was called during the training, which can't be saved")
        states = {path: self._state_of(path) for path in self._parts}
        parts = {path: state for path, state in states.items() if state is not None}
        fillable = self.originals.fillable.items()
        contents = {p: contents_of(one) for p, (part, one) in fillable if part in parts or not part}
        return {
            "parts": {path: self._picklable(path, state) for path, state in parts.items()},
            "contents": self._picklable("", contents),
            "classes": {path: part.__class__.__name__ for path, part in self._parts.items()},
            "parameters": self._model.get_parameters(),  # which shares the contents' memory
            "logs": {path: logs.content_of(log) for path, log in self._logs()},
            "workers' logs": logs.of_workers(),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self._check_shape(saved["classes"])
        for path, log in self._logs():
            if path in saved["logs"]:
                logs.rewrite(log, saved["logs"][path])
        for path, contents in saved["contents"].items():
            if path in self.originals.fillable:
                fill(self.originals.fillable[path][1], contents)
        for path, state in saved["parts"].items():
            if _has_own(part := self._parts.get(path), "__setstate__"):
                part.__setstate__(state)  # type: ignore[union-attr]
            elif part is not None:
                vars(part).update(state)
        logs.keep_beside(saved["workers' logs"], self._model.num_timesteps)
        self._reset_envs([path for path in self._env_paths() if path not in saved["parts"]])

    def vectors_of_workers(self) -> list[SubprocVecEnv]:
        return [part for part in self._parts.values() if isinstance(part, SubprocVecEnv)]

    def _add(self, path: str, value: Any) -> None:
        if isinstance(value, list | tuple):
            for index, item in enumerate(value):
                if isinstance(item, _PARTS):
                    self._add(f"{path}[{index}]", item)
        elif isinstance(value, _PARTS) and id(value) not in map(id, self._parts.values()):
            self._parts[path] = value
            for name, attribute in _attributes(value).items():
                self._add(f"{path}.{name}", attribute)

    def _env_paths(self) -> list[str]:
        return [path for path, part in self._parts.items() if isinstance(part, _ENVS)]

    def _logs(self) -> Iterator[tuple[str, Any]]:
        for path, part in self._parts.items():
            attributes = _attributes(part).items()
            yield from ((f"{path}.{name}", log) for name, log in attributes if logs.is_log(log))

    def _state_of(self, path: str) -> Any:
        """None for an env that can't be saved."""
        part = self._parts[path]
        if isinstance(part, RolloutBuffer):  # each rollout begins by emptying it
            return {}
        if isinstance(part, _ENVS) and refusal(part):
            return self._leave_out(path, "its pickle holds only its arguments")
        state = part.__getstate__() if _has_own(part, "__getstate__") else _attributes(part)
        if not _has_own(part, "__setstate__"):
            state = self._without_the_launchs(part, state)
        if isinstance(part, _ENVS) and (reason := _obstacle(self._bare, state, type(part).__mro__)):
            return self._leave_out(path, reason)
        return state

    def _without_the_launchs(self, part: Any, state: dict[str, Any]) -> dict[str, Any]:
        names = {n for kind, own in _OF_THE_LAUNCH.items() if isinstance(part, kind) for n in own}
        names |= _OF_THE_MODELS_LAUNCH if part is self._model else set()
        parts = set(map(id, self._parts.values()))

        def is_made_anew(value: Any) -> bool:
            items = value if isinstance(value, list | tuple) and value else [value]
            return logs.is_log(value) or all(id(item) in parts for item in items)

        return {name: v for name, v in state.items() if name not in names and not is_made_anew(v)}

    def _picklable(self, path: str, state: Any) -> Any:
        """Less what the training has put there since its start and can't be saved, as a figure."""
        is_checked = isinstance(self._parts.get(path), (*_ENVS, BaseBuffer))
        if is_checked or not isinstance(state, dict) or not _obstacle(self.originals, state):
            return state
        reasons = {name: _obstacle(self.originals, value) for name, value in state.items()}
        for name in filter(reasons.get, reasons):
            self._leave_out(f"{path}.{name}".lstrip("."), reasons[name])
        return {name: value for name, value in state.items() if not reasons[name]}

    def _leave_out(self, path: str, reason: str) -> None:
        part = self._parts.get(path)
        if (kind := type(part).__name__ if part else path) not in self._told:
            self._told.add(kind)
            result = "begins new episodes" if part else "has it as the script makes it"
            name = f"the {kind} at {path}" if part else path
            _log.warning("Checkpoints leave out %s, as %s. A relaunch %s.", name, reason, result)

    def _check_shape(self, classes: dict[str, str]) -> None:
        """Callbacks and logs may come and go."""
        now = {path: part.__class__.__name__ for path, part in self._parts.items()}
        for path in sorted({*classes, *now}):
            before, here = classes.get(path), now.get(path)
            if before != here and (path.startswith("model.env") or (before and here)):
                raise CheckpointError(
                    f"the checkpoint is of another training: it has {before or 'nothing'} at"
                    f" {path}, and this one has {here or 'nothing'}"
                )

    def _reset_envs(self, unsaved: list[str]) -> None:
        """With new seeds, or each launch would repeat the first one's episodes."""
        vectors = [path for path in self._env_paths() if isinstance(self._parts[path], VecEnv)]
        seed, steps = self._model.seed, self._model.num_timesteps
        seeds = np.random.default_rng(None if seed is None else [seed, steps])
        for path in vectors:
            is_outermost = not any(path.startswith(f"{other}.") for other in vectors)
            if is_outermost and any(f"{one}.".startswith(f"{path}.") for one in unsaved):
                self._parts[path].seed(int(seeds.integers(2**30)))
                if self._parts[path] is self._env:
                    self._begin_new_episodes()

    def _begin_new_episodes(self) -> None:
        model = self._model
        for path, part in self._parts.items():
            if isinstance(part, Monitor) and path.startswith("model.env"):
                part.needs_reset = True
        model._last_obs = self._env.reset()
        model._last_episode_starts = np.ones(self._env.num_envs, bool)
        if model._vec_normalize_env is not None:
            model._last_original_obs = model._vec_normalize_env.get_original_obs()
        buffer: Any = getattr(model, "replay_buffer", None)
        if hasattr(buffer, "truncate_last_trajectory"):
            buffer.truncate_last_trajectory()
        elif buffer is not None and buffer.size():  # as if they had met a time limit
            last = buffer.pos - 1
            if buffer.handle_timeout_termination:
                buffer.timeouts[last] = np.maximum(buffer.timeouts[last], 1 - buffer.dones[last])
            if buffer.handle_timeout_termination or buffer.optimize_memory_usage:
                buffer.dones[last] = 1


def _attributes(part: object) -> dict[str, Any]:
    """Under `--replace`, asking an env for its `__dict__` would hand it over to Gymnasium's."""
    return {} if refusal(part) else dict(vars(part))


def _has_own(part: object, method: str) -> bool:
    """Those of a `VecNormalize` or a buffer are for a file of their own, and leave things out."""
    found = getattr(type(part), method, None)
    return isinstance(part, gym.Env | BaseCallback) and found is not getattr(object, method, None)


def _obstacle(anchors: Originals, state: Any, env_classes: tuple[type, ...] = ()) -> str:
    """Why it can't be saved, if it can't."""
    with open(os.devnull, "wb") as nowhere:
        pickler = Pickler(nowhere, Arrays(), anchors)
        try:
            pickler.dump(state)
        except Exception:
            return f"a {pickler.last.__class__.__name__} can't be pickled"
    modules = {cls.__module__ for cls in (*env_classes, *pickler.classes)}
    native = next(filter(None, map(_native_library, modules)), "") if env_classes else ""
    return native and f"its world may be in {native}, which no pickle holds"


def _native_library(module: str) -> str:
    """One that this module has imported, and that may be a simulator."""
    if module.startswith(("leakfree_envs", "stable_baselines3")) or module not in sys.modules:
        return ""
    for value in list(vars(sys.modules[module]).values()):
        if isinstance(value, ctypes.CDLL):
            return str(value._name)
        name = value.__module__ if inspect.isbuiltin(value) else None
        found = value if type(value) is ModuleType else sys.modules.get(name or "")
        is_native = isinstance(
            getattr(found, "__loader__", None), importlib.machinery.ExtensionFileLoader
        )
        if found and is_native and origin_of(found.__name__) in (Origin.INSTALLED, Origin.USER):
            return found.__name__
    return ""
