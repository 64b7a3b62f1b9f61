"""All that a fresh interpreter needs to make the env that this process would have made."""

import contextlib
import pickle
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from leakfree_envs.fixes import registry as fixes
from leakfree_envs.recycling.packing import dumps
from leakfree_envs.recycling.settings import LoadState, SaveState, Settings

EnvFactory = str | EnvSpec | Callable[[], gym.Env[Any, Any]]


@dataclass(frozen=True)
class Blueprint:
    """The user's objects stay pickled until the worker is fit to import what they need."""

    argv: list[str]
    fixes: list[str]
    specs: list[bytes]
    factory_and_hooks: bytes

    @classmethod
    def draw(cls, factory: EnvFactory, settings: Settings, specs: list[bytes]) -> "Blueprint":
        if isinstance(factory, gym.Env) or not (
            isinstance(factory, str | EnvSpec) or callable(factory)
        ):
            raise TypeError(
                "a worker makes its own env, so it needs an id, a class or a function that "
                f"returns one, such as `lambda: gym.make(...)`; got {factory!r}"
            )
        maker = getattr(factory, "func", factory)  # inside functools.partial
        _send_whole_unless_importable(getattr(maker, "__module__", None) or "__main__")
        try:
            pickled = dumps((factory, settings.save_state, settings.load_state))
        except Exception as error:
            raise TypeError(
                f"the env factory or a hook can't be sent to a worker: {error}. "
                "Create that object inside the function."
            ) from error
        return cls(list(sys.argv), fixes.in_force(), specs, pickled)

    def build(self) -> tuple[gym.Env[Any, Any], SaveState | None, LoadState | None]:
        """In the worker: the env and the hooks."""
        sys.argv[:] = self.argv
        if self.fixes:
            fixes.patch(*self.fixes)
        # Importing a package registers its ids once more, over the copies that we brought.
        warnings.filterwarnings("ignore", message=".*Overriding environment")
        specs = _loadable(self.specs)
        gym.registry.update(specs)
        factory, save_state, load_state = pickle.loads(self.factory_and_hooks)
        gym.registry.update(specs)
        env = gym.make(factory) if isinstance(factory, str | EnvSpec) else factory()
        if not isinstance(env, gym.Env):
            raise TypeError(f"the env factory returned {env!r}, which is not a gymnasium.Env")
        return env, save_state, load_state


def registered_specs() -> list[bytes]:
    """Every id of this process that can be pickled."""
    _send_whole_unless_importable("__mp_main__")  # the script, in a child of multiprocessing
    specs = []
    for spec in list(gym.registry.values()):
        with contextlib.suppress(Exception):
            entry_points: dict[str, Any] = {
                name: _LazyEntryPoint(dumps(entry_point))
                for name in ("entry_point", "vector_entry_point")
                if callable(entry_point := getattr(spec, name))
            }
            specs.append(dumps(replace(spec, **entry_points)))
    return specs


def _send_whole_unless_importable(module_name: str) -> None:
    """No worker could import a module that was loaded from a path under a made-up name."""
    module, package = sys.modules.get(module_name), module_name.partition(".")[0]
    if module is None or module.__name__ != module_name or module_name == "__main__":
        return
    finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
    if not any(finder.find_spec(package, None) for finder in finders):
        cloudpickle.register_pickle_by_value(module)


def _loadable(pickled_specs: list[bytes]) -> dict[str, EnvSpec]:
    specs = {}
    for pickled in pickled_specs:
        with contextlib.suppress(Exception):  # a broken id matters only to whoever makes it
            spec = pickle.loads(pickled)
            specs[spec.id] = spec
    return specs


class _LazyEntryPoint:
    """A registered class or function that isn't imported unless the worker makes its id."""

    def __init__(self, pickled: bytes, in_worker: bool = False) -> None:
        self._pickled = pickled
        self._in_worker = in_worker

    def __call__(self, **kwargs: Any) -> Any:
        return pickle.loads(self._pickled)(**kwargs)

    @property
    def metadata(self) -> Any:
        return pickle.loads(self._pickled).metadata

    def __reduce__(self) -> tuple[Any, ...]:
        # On its way back, in the env's spec, it becomes the real thing again.
        if self._in_worker:
            return pickle.loads, (self._pickled,)
        return _LazyEntryPoint, (self._pickled, True)
