"""The state that passes from one worker to the next."""

import pickle
import random
from typing import Any

import gymnasium as gym
import numpy as np

from leakfree_envs.recycling import attributes
from leakfree_envs.recycling.packing import dumps
from leakfree_envs.recycling.settings import LoadState, SaveState

# Pickles by name. The trainer's process merges them, newest over oldest, and opens none.
Checkpoint = dict[str, bytes]

_ATTRIBUTE = "attribute "
_BULKY = 64 * 1024  # bytes: too much to send again with every episode


class Carrier:
    """Takes checkpoints of one env, and restores those of its predecessor."""

    def __init__(
        self, env: gym.Env[Any, Any], save_state: SaveState | None, load_state: LoadState | None
    ) -> None:
        self._env = env
        self._save_state = save_state
        self._load_state = load_state
        self._attribute_sizes: dict[str, int] = {}

    @property
    def has_hooks(self) -> bool:
        return self._save_state is not None

    def set_attribute(self, name: str, value: object) -> Checkpoint:
        """Set it, and carry it from now on."""
        pickled = dumps(value)
        attributes.write(self._env, name, value)
        self._attribute_sizes[name] = len(pickled)
        return {_ATTRIBUTE + name: pickled}

    def checkpoint(self, *, complete: bool = False) -> Checkpoint:
        """The state as it is now. Only a `complete` one has the parts that are slow to take."""
        saved: Checkpoint = {}
        for name, size in self._attribute_sizes.items():
            if complete or size < _BULKY:
                try:
                    pickled = dumps(attributes.read(self._env, name))
                except Exception:  # it has become unpicklable, so its last good value stands
                    continue
                saved[_ATTRIBUTE + name] = pickled
                self._attribute_sizes[name] = len(pickled)
        if self._save_state is not None:
            saved["hooks"] = dumps(self._save_state(self._env))
        core = self._env.unwrapped
        saved["np_random"] = pickle.dumps((core._np_random, core._np_random_seed))
        if complete:
            saved["global generators"] = pickle.dumps((random.getstate(), np.random.get_state()))
        return saved

    def restore(self, saved: Checkpoint) -> None:
        for key, pickled in saved.items():
            if key.startswith(_ATTRIBUTE):
                self.set_attribute(key.removeprefix(_ATTRIBUTE), pickle.loads(pickled))
        if self._load_state is not None and "hooks" in saved:
            self._load_state(self._env, pickle.loads(saved["hooks"]))
        # The generators come last, because a setter or a hook may have drawn from them.
        if "np_random" in saved:
            core = self._env.unwrapped
            core._np_random, core._np_random_seed = pickle.loads(saved["np_random"])
        if "global generators" in saved:
            pythons, numpys = pickle.loads(saved["global generators"])
            random.setstate(pythons)
            np.random.set_state(numpys)
