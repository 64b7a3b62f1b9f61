"""The supervisors of envs that start, work and close together."""

import os
import warnings
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box
from gymnasium.vector.utils import concatenate, create_empty_array

from leakfree_envs.recycling import worker
from leakfree_envs.recycling.blueprint import Blueprint, EnvFactory, registered_specs
from leakfree_envs.recycling.crew import Crew
from leakfree_envs.recycling.launcher import Launcher
from leakfree_envs.recycling.settings import Settings
from leakfree_envs.recycling.supervisor import Supervisor
from leakfree_envs.recycling.tasks import Batch, run


class Team:
    """Starts one worker for each factory, all at once. If one can't start, none is left."""

    def __init__(
        self, factories: Iterable[EnvFactory], settings: Settings, largest_share: float = 1.0
    ) -> None:
        _check_this_process()
        if isinstance(factories, str) or not isinstance(factories, Iterable):
            raise TypeError(f"give a list with one factory for each env, like [{factories!r}] * 8")
        factories = list(factories)
        if not factories:
            raise ValueError("give at least one env factory")
        specs, launcher = registered_specs(), Launcher(settings.hard_memory_limit)
        crews = [
            Crew(Blueprint.draw(factory, settings, specs), launcher, settings)
            for factory in factories
        ]
        # It also runs when the team is collected, and when the program exits.
        self._disband = weakref.finalize(self, _disband, crews, launcher, os.getpid())
        self._complain = weakref.finalize(self, _complain, _name(factories[0]), os.getpid())
        self._complain.atexit = False
        self.members = [
            Supervisor(
                _name(factory) + (f"[{index}]" if len(factories) > 1 else ""),
                crews[index],
                settings,
                first_share=largest_share * (1 - index / len(factories)),
            )
            for index, factory in enumerate(factories)
        ]
        try:
            descriptions = Batch(member.start() for member in self.members).results()
            _check_alike(descriptions)
            for member in self.members:
                member.prewarm()
        except BaseException:
            self.close()
            raise
        self.description = descriptions[0]

    def request(self, name: str, *args: Any, indices: Iterable[int] | None = None) -> list[Any]:
        """Each member's answer to one request, or that of the members at `indices`."""
        if indices is None:
            return Batch(member.request(name, *args) for member in self.members).results()
        # A worker takes one request at a time, and an index may be there twice.
        chosen = [self.members[index] for index in indices]
        if len(set(chosen)) < len(chosen):
            return [run(member.request(name, *args)) for member in chosen]
        return Batch(member.request(name, *args) for member in chosen).results()

    def observations(self) -> Any:
        """Each member's latest observation, in a new batch."""
        space = self.description["observation_space"]
        latest = [member.observation for member in self.members]
        if type(space) is Box:  # a tenth of the general way's cost
            batch: Any = np.array(latest)
            if batch.dtype == space.dtype and batch.shape[1:] == space.shape:
                return batch
        batch = create_empty_array(space, len(latest), fn=np.empty)
        return concatenate(space, latest, batch)

    def close(self) -> None:
        """End every process, even if an env's close() raises."""
        self._complain.detach()
        try:
            Batch(member.close() for member in self.members).results()
        finally:
            self._disband()


def _disband(crews: list[Crew], launcher: Launcher, owner: int) -> None:
    if os.getpid() != owner:  # a fork's copy must leave the workers alone
        return
    try:
        for crew in crews:
            crew.dismiss_all()
        for crew in crews:
            crew.clear_away(wait=True)
    finally:
        launcher.close()


def _complain(name: str, owner: int) -> None:
    if os.getpid() == owner:
        warnings.warn(f"{name} was never closed", ResourceWarning, stacklevel=1)


def _check_this_process() -> None:
    if os.name != "posix":
        raise NotImplementedError("recycled workers need a POSIX system; on Windows, use WSL")
    if worker.is_this_process:
        raise RuntimeError(
            "a recycled env can't be made inside the worker of another. If the factory's module "
            'makes one when it is imported, move that under `if __name__ == "__main__":`.'
        )


def _check_alike(descriptions: Sequence[dict[str, Any]]) -> None:
    first = descriptions[0]
    for index, other in enumerate(descriptions[1:], start=1):
        for space in ("observation_space", "action_space"):
            if other[space] != first[space]:
                raise ValueError(
                    f"every env needs the same {space}, but env 0 has {first[space]} "
                    f"and env {index} has {other[space]}"
                )


def _name(factory: EnvFactory) -> str:
    if isinstance(factory, str | EnvSpec):
        return f"Recycled({getattr(factory, 'id', factory)})"
    return f"Recycled({getattr(factory, '__name__', type(factory).__name__)})"
