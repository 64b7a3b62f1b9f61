"""An env's attributes, through all of its wrappers, alike on every version of Gymnasium."""

import inspect
from typing import Any, Literal

import gymnasium as gym

# Where a name goes if no layer has it yet. "surface" is the outermost layer, whichever has it.
Home = Literal["core", "outermost", "surface"]

# The layer to which Gymnasium's set_wrapper_attr() gives a new name.
GYMNASIUMS_CHOICE: Home = "core" if gym.__version__.startswith("1.0.") else "outermost"

_MISSING = object()


def layers(env: Any) -> list[Any]:
    """The wrappers, of Gymnasium or PettingZoo, from the outside in; then the env itself."""
    found = [env]
    while isinstance(env, gym.Wrapper) or (
        not isinstance(env, gym.Env) and env.unwrapped is not env
    ):
        env = env.env if isinstance(env, gym.Wrapper) else _inside(env)
        found.append(env)
    return found


def read(env: Any, name: str) -> tuple[int, Any]:
    """The index of the outermost layer that has it, and its value there."""
    *wrappers, core = layers(env)
    for index, wrapper in enumerate(wrappers):
        if (value := getattr(wrapper, name, _MISSING)) is not _MISSING:
            return index, value
    return len(wrappers), getattr(core, name)


def exists(env: Any, name: str) -> bool:
    return any(hasattr(layer, name) for layer in layers(env))


def layer_to_set(env: Any, name: str, home: Home) -> int:
    """The index of the outermost layer that has it, and doesn't merely pass on another's."""
    if home == "surface":
        return 0
    *wrappers, _ = layers(env)
    for index, wrapper in enumerate(wrappers):
        own = inspect.getattr_static(wrapper, name, _MISSING)
        only_forwards = own is _MISSING or (isinstance(own, property) and own.fset is None)
        if not only_forwards:
            return index
    return len(wrappers) if home == "core" or exists(env, name) else 0


def _inside(wrapper: Any) -> Any:
    return vars(wrapper).get("aec_env", vars(wrapper).get("env", wrapper.unwrapped))
