"""An env's attributes, through all of its wrappers, alike on every version of Gymnasium."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym

_MISSING = object()


def layers(env: gym.Env[Any, Any]) -> Iterator[gym.Env[Any, Any]]:
    """The wrappers from the outside in, then the env itself."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    yield env


def read(env: gym.Env[Any, Any], name: str) -> Any:
    *wrappers, core = layers(env)
    for wrapper in wrappers:
        if (value := getattr(wrapper, name, _MISSING)) is not _MISSING:
            return value
    return getattr(core, name)


def exists(env: gym.Env[Any, Any], name: str) -> bool:
    return any(hasattr(layer, name) for layer in layers(env))


def write(env: gym.Env[Any, Any], name: str, value: object) -> None:
    """Set it on the outermost layer that has it; a new one goes on the env itself."""
    *wrappers, core = layers(env)
    for wrapper in wrappers:
        descriptor = getattr(type(wrapper), name, None)
        only_forwards = isinstance(descriptor, property) and descriptor.fset is None
        if hasattr(wrapper, name) and not only_forwards:
            setattr(wrapper, name, value)
            return
    setattr(core, name, value)
