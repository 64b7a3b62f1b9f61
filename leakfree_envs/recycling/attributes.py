"""An env's attributes, through all of its wrappers, alike on every version of Gymnasium."""

import inspect
from typing import Any, Literal

import gymnasium as gym

# Where a name that no layer has yet goes.
NewHome = Literal["core", "outermost"]

# The layer to which Gymnasium's set_wrapper_attr() gives a new name.
GYMNASIUMS_CHOICE: NewHome = "core" if gym.__version__.startswith("1.0.") else "outermost"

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


def read(env: Any, name: str) -> Any:
    *wrappers, core = layers(env)
    for wrapper in wrappers:
        if (value := getattr(wrapper, name, _MISSING)) is not _MISSING:
            return value
    return getattr(core, name)


def exists(env: Any, name: str) -> bool:
    return any(hasattr(layer, name) for layer in layers(env))


def layer_to_set(env: Any, name: str, new_home: NewHome) -> int:
    """The index of the outermost layer that has it, and doesn't merely pass on another's."""
    *wrappers, _ = layers(env)
    for index, wrapper in enumerate(wrappers):
        own = inspect.getattr_static(wrapper, name, _MISSING)
        only_forwards = own is _MISSING or (isinstance(own, property) and own.fset is None)
        if not only_forwards:
            return index
    return len(wrappers) if new_home == "core" or exists(env, name) else 0


def _inside(wrapper: Any) -> Any:
    return vars(wrapper).get("aec_env", vars(wrapper).get("env", wrapper.unwrapped))
