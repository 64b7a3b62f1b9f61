"""The state that passes from one worker to the next."""

import pickle
from typing import Any

from leakfree_envs.processes.pickling import dumps
from leakfree_envs.recycling import attributes
from leakfree_envs.recycling.generators import Generators
from leakfree_envs.recycling.settings import LoadState, SaveState

# Pickles by name. The trainer's process merges them, newest over oldest, and opens none.
Checkpoint = dict[str, bytes]

_ATTRIBUTE = "attribute "
_OWN_STATS = "has stats"
_BULKY = 64 * 1024  # bytes: too much to send again with every episode


def shows_own_stats(saved: Checkpoint) -> bool:
    """Whether the env had an attribute `stats`, which a proxy's own must not hide."""
    return _OWN_STATS in saved or _ATTRIBUTE + "stats" in saved


class Checkpointer:
    """Takes checkpoints of one env, and restores those of its predecessor."""

    def __init__(
        self,
        env: Any,
        generators: Generators,
        save_state: SaveState | None,
        load_state: LoadState | None,
    ) -> None:
        self._env = env
        self._layers = attributes.layers(env)
        self._generators = generators
        self._save_state = save_state
        self._load_state = load_state
        self._attributes: dict[str, tuple[int, int]] = {}  # the layer and the size of each

    @property
    def has_hooks(self) -> bool:
        return self._save_state is not None

    def set_attribute(self, name: str, value: object, layer: int) -> Checkpoint:
        """Set it, and carry it from now on."""
        pickled = dumps((value, layer))
        setattr(self._layers[layer], name, value)
        self._attributes[name] = layer, len(pickled)
        return {_ATTRIBUTE + name: pickled}

    def checkpoint(self, *, complete: bool = False) -> Checkpoint:
        """What may have changed. Only a `complete` one has the parts that are slow to take."""
        saved: Checkpoint = {}
        for name, (layer, size) in self._attributes.items():
            if complete or size < _BULKY:
                try:
                    pickled = dumps((getattr(self._layers[layer], name), layer))
                except Exception:  # it has become unpicklable, so its last good value stands
                    continue
                saved[_ATTRIBUTE + name] = pickled
                self._attributes[name] = layer, len(pickled)
        if self._save_state is not None:
            saved["hooks"] = dumps(self._save_state(self._env))
        # Not hasattr() of the layer itself, which would run a property in every episode.
        if any("stats" in vars(layer) or hasattr(type(layer), "stats") for layer in self._layers):
            saved[_OWN_STATS] = b""
        if complete:
            self._generators.search(self._env)
        return saved | self.random_state()

    def random_state(self) -> Checkpoint:
        seed = getattr(self._layers[-1], "_np_random_seed", None)
        return {"seed": pickle.dumps(seed), **self._generators.changes()}

    def restore(self, saved: Checkpoint) -> None:
        for key, pickled in saved.items():
            if key.startswith(_ATTRIBUTE):
                self.set_attribute(key.removeprefix(_ATTRIBUTE), *pickle.loads(pickled))
        if self._load_state is not None and "hooks" in saved:
            self._load_state(self._env, pickle.loads(saved["hooks"]))
        # The generators come last, because a setter or a hook may have drawn from them.
        self._generators.restore(saved)
        if "seed" in saved and (seed := pickle.loads(saved["seed"])) is not None:
            self._layers[-1]._np_random_seed = seed
