"""What the trainers' adapters share: a batch from its id, and an info for each of its envs."""

import importlib
from typing import Any

import gymnasium as gym
import numpy as np

Info = dict[str, Any]

_OF_MAKE_VEC = ("num_envs", "autoreset_mode", "vectorization_mode", "vector_kwargs", "wrappers")


def make_batch(
    caller: str, env_id: Any, count: int, autoreset_mode: str, arguments: dict[str, Any]
) -> Any:
    """A vector of ours, of envs with one agent. Never one that steps them one by one."""
    _check_id(caller, env_id)
    if given := [name for name in _OF_MAKE_VEC if name in arguments]:
        raise ValueError(f"{caller} arranges the vector itself: leave out {given[0]}")
    envs: Any = gym.make_vec(env_id, count, autoreset_mode=autoreset_mode, **arguments)
    if getattr(getattr(envs, "task", None), "reward_shape", ()):
        envs.close()
        raise ValueError(f"{caller} is for one agent, and {env_id} rewards several")
    return envs


def spread(columns: Info, infos: list[Info]) -> None:
    """From Gymnasium's array for each key, with a mask under `_key`, to a dict for each env."""
    for key, values in columns.items():
        if isinstance(values, dict):
            inner: list[Info] = [{} for _ in infos]
            spread(values, inner)
            values = inner
        for index in np.flatnonzero(columns.get(f"_{key}", False)):
            value = values[index]
            infos[index][key] = value.item() if isinstance(value, np.generic) else value


def _check_id(caller: str, env_id: Any) -> None:
    module, _, name = env_id.rpartition(":") if isinstance(env_id, str) else ("", "", "")
    if module:
        importlib.import_module(module)
    batch_ids = [
        known
        for known, spec in gym.registry.items()
        if str(spec.vector_entry_point).startswith("leakfree_envs.")
    ]
    if name in batch_ids:
        return
    # Not swapped for the user: its pixels, or a walker's later episodes, aren't quite Gymnasium's.
    if (twin := f"LeakFreeBatch/{name}") in batch_ids:
        raise ValueError(f"{caller} takes a batch's id: write {twin!r} in place of {name!r}")
    raise ValueError(
        f"{caller} takes one of {', '.join(batch_ids)}, or the id of a registered Task with one "
        f"agent, not {env_id!r}. For other envs, keep the trainer's own vector"
    )
