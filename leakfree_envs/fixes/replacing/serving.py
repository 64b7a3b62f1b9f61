"""The ids for which no stock env can be made. The batch engine serves them by itself."""

import dataclasses
import pkgutil
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from leakfree_envs.fixes.replacing.notices import say
from leakfree_envs.fixes.replacing.stock import PACKAGE, TASKS, Task
from leakfree_envs.registration import BATCH_SPECS

_AS_NEW = "each episode is that of a newly made env"
_V2_TASKS = {
    BATCH_SPECS[f"{task.name}-v2"].entry_point: task
    for task in TASKS.values()
    if f"{task.name}-v2" in BATCH_SPECS
}


def register_missing_ids() -> None:
    """With no vector entry point, as in Gymnasium: with one, `make_vec` takes no wrappers."""
    for env_id, spec in BATCH_SPECS.items():
        entry_point = spec.entry_point
        if entry_point not in _V2_TASKS:
            # Stock's, so that a saved spec names no class of ours.
            entry_point = next(name for name, task in TASKS.items() if env_id.startswith(task.name))
            if not TASKS[entry_point].is_installed:  # a dropped id may be left to raise an error
                gym.registry.pop(env_id, None)
        served = dataclasses.replace(
            spec,
            id=env_id,
            entry_point=entry_point,
            vector_entry_point=None,
            kwargs={**spec.kwargs},
        )
        gym.registry.setdefault(env_id, served)


def v2_creator(entry_point: str) -> Callable[..., Any] | None:
    if task := _V2_TASKS.get(entry_point):
        return _creator(entry_point, task, f"{task.name}-v2", "Gymnasium no longer has it")
    return None


def creator_in_place_of(entry_point: str, error: Exception) -> Callable[..., Any] | None:
    """For one of Gymnasium's classes, whose import has raised `error`."""
    for name, task in TASKS.items():
        if entry_point in (name, f"{PACKAGE}:{task.name}"):
            if task.is_installed and task.reason_to_distrust:
                say(f"{task.name} is not replaced, because {task.reason_to_distrust}.")
                return None
            ours = str(BATCH_SPECS[f"{task.name}-v3"].entry_point)
            return _creator(ours, task, task.name, f"Gymnasium's can't be imported ({error})")
    return None


def _creator(entry_point: str, task: Task, name: str, reason: str) -> Callable[..., Any]:
    our_class = pkgutil.resolve_name(entry_point)

    def create(**arguments: Any) -> Any:
        if change := task.change_since_import():
            raise gym.error.Error(
                f"{name} can't follow the program's change to {change}, and there is no env of "
                "Gymnasium's to take over: pass physics={...}, or make the v3 id"
            )
        env = our_class(**arguments)
        say(f"{name} runs on our batch engine, as {reason}.")
        differences = task.differences(env.render_mode)
        for difference in [_AS_NEW] * (name == "LunarLander-v2") + differences:
            say(f"{name} runs on our env: {difference}.")
        return env

    create.metadata = our_class.metadata  # type: ignore[attr-defined]
    return create
