"""A task's episodes: their seeds, values and snapshots. One env is a batch of one."""

import inspect
import json
import pkgutil
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ClosedEnvironmentError, ResetNeeded
from gymnasium.utils import seeding
from numpy.typing import NDArray

from leakfree_envs.engines.batch import envelope
from leakfree_envs.worlds._ledger import Ledger
from leakfree_envs.worlds.fixed import Fixed
from leakfree_envs.worlds.infos import Infos
from leakfree_envs.worlds.spaces import Array, require_array_space
from leakfree_envs.worlds.streams import Streams
from leakfree_envs.worlds.task import PerWorld, Task, per_world
from leakfree_envs.worlds.worlds import SNAPSHOT_FORMAT, Worlds

Flags = NDArray[np.bool_]
Rows = NDArray[np.intp]

_GIVEN_TO_TASKS = ("worlds", "random", "steps", "options")


def task_class(task: Any) -> type[Task]:
    found = pkgutil.resolve_name(task) if isinstance(task, str) else task
    if not (isinstance(found, type) and issubclass(found, Task)):
        raise TypeError(f'task must be a subclass of Task, or its "module:name", not {task!r}')
    return found


class Episodes:
    def __init__(self, kind: type[Task], arguments: dict[str, Any], count: int) -> None:
        task = kind(**arguments)
        self.task, self.count, self.name = task, count, type(task).__name__
        for name in ("scene", "observation_space", "action_space"):
            if not hasattr(task, name):
                raise TypeError(f"{self.name}.__init__ must set self.{name}")
        for name in _GIVEN_TO_TASKS:
            if hasattr(task, name):
                raise TypeError(f"{self.name} must leave the name {name} to the env")
        require_array_space("observation_space", task.observation_space)
        require_array_space("action_space", task.action_space)

        self._declared, self._fixed = _declared_in(task), Fixed(task, arguments)
        self._steps_taken = self._next_check = 0
        self.per_world = {
            name: np.repeat(each.initial[np.newaxis], count, axis=0)
            for name, each in self._declared.items()
        }
        space: Any = task.observation_space
        self.observations = np.zeros((count, *space.shape), space.dtype)
        self.everyone = np.ones(count, np.bool_)
        self.worlds = Worlds(task.scene, count)
        self.random = Streams(self.worlds._kernel.active)
        self.closed = False
        steps = self.per_world["steps"].view()
        steps.flags.writeable = False
        vars(task).update(self.per_world, _rows=self.per_world, steps=steps)
        vars(task).update(worlds=self.worlds, random=self.random, options=None)
        self.ledger = Ledger(task, self.worlds._kernel, self.per_world, self._declared)
        self.running, self.ended = self.ledger.running, self.ledger.ended

    def seed(self, rows: Rows, seeds: Sequence[int | None]) -> None:
        """Those with a seed, and those that never had one. A bad seed changes none."""
        streams = self.random
        made = [
            (row, *seeding.np_random(seed))
            for row, seed in zip(rows.tolist(), seeds, strict=True)
            if seed is not None or streams._generators[row] is None
        ]
        for row, generator, seed in made:
            streams._use(row, generator, seed)

    def begin(self, chosen: Flags, options: dict[str, Any] | None = None) -> Infos:
        attributes = vars(self.task)
        attributes["options"] = options
        try:
            return self.ledger.reset(chosen)
        finally:
            attributes["options"] = None  # they were meant for these worlds alone

    def step(
        self, actions: Array, resting: Flags | None = None, limit: int = 0
    ) -> tuple[Array, Flags, Flags, Infos, int]:
        if self._steps_taken == self._next_check:
            self._next_check = self._fixed.check(self._steps_taken)
        self._steps_taken += 1
        return self.ledger.step(actions, resting, limit)

    def observe(self, chosen: Flags | None = None) -> None:
        observed = self.ledger.observe(chosen, self.observations)
        if chosen is None:
            self.observations = observed
        else:
            self.observations[chosen] = observed[chosen]

    def require_open(self) -> None:
        if self.closed:
            raise ClosedEnvironmentError(f"this env of {self.name} was closed")

    def require_running(self, chosen: Flags | Rows) -> None:
        self.require_open()
        if np.count_nonzero(self.running) < self.count and not self.running[chosen].all():
            first = np.arange(self.count)[chosen][~self.running[chosen]][0]
            whose = "the env" if self.count == 1 else f"env {first}"
            raise ResetNeeded(f"{whose} has no episode: call reset() first")

    def close(self) -> None:
        self.worlds.close()
        self.closed = True

    def snapshot(self, row: int) -> bytes:
        """In the envelope: a row of each array, little-endian, and then the kernel's bytes."""
        arrays = b"".join(_little_endian(each[row]).tobytes() for each in self._arrays().values())
        return envelope.seal(
            SNAPSHOT_FORMAT,
            self.name,
            self.random._generators[row].bit_generator,
            arrays + self.worlds._kernel.save(row),
            seed=self.random._seeds[row],
            arrays=self._layout(),
            arguments=self._fixed.arguments,
        )

    def restore(self, rows: Rows, snapshots: Sequence[bytes], are_own: bool = False) -> None:
        """If one is refused, no env has changed."""
        self.require_open()
        opened = {}  # a planner gives the same one to many
        for row, snapshot in zip(rows.tolist(), snapshots, strict=True):
            if id(snapshot) not in opened:
                try:
                    opened[id(snapshot)] = self._open(snapshot, are_own)
                except ValueError as error:
                    whose = f" for env {row}" if self.count > 1 else ""
                    raise ValueError(f"cannot restore the snapshot{whose}: {error}") from None
        for row, snapshot in zip(rows.tolist(), snapshots, strict=True):
            (_, header, kind, world), values = opened[id(snapshot)]
            self.worlds._kernel.load(row, world)
            for array, value in zip(self._arrays().values(), values, strict=True):
                array[row] = value
            generator = self.random._generators[row]
            if generator is None or type(generator.bit_generator) is not kind:
                generator = np.random.Generator(kind(0))
            generator.bit_generator.state = header["random"]
            self.random._use(row, generator, header["seed"])
            self.running[row] = True

    def carried(self) -> dict[str, Any]:
        """All that a copy needs, of the envs with an episode and of those without."""
        rows = np.flatnonzero(self.running & (not self.closed)).tolist()
        return {
            "snapshots": {row: self.snapshot(row) for row in rows},
            "streams": list(zip(self.random._generators, self.random._seeds, strict=True)),
            "lasting": self.lasting(),
        }

    def lasting(self) -> dict[str, Array]:
        return {name: self.per_world[name] for name, each in self._declared.items() if each.lasting}

    def carry_on(self, carried: dict[str, Any]) -> None:
        for row, (generator, seed) in enumerate(carried["streams"]):
            if generator is not None:
                self.random._use(row, generator, seed)
        for name, values in carried["lasting"].items():
            self.per_world[name][...] = values
        snapshots = carried["snapshots"]
        self.restore(np.array(list(snapshots), np.intp), list(snapshots.values()), are_own=True)

    def _arrays(self) -> dict[str, Array]:
        return {
            "(observation)": self.observations,
            "(ended)": self.ended,
            **dict(sorted(self.per_world.items())),
        }

    def _layout(self) -> list[Any]:
        return [
            [name, each.dtype.name, list(each.shape[1:])] for name, each in self._arrays().items()
        ]

    def _open(self, snapshot: bytes, is_own: bool) -> tuple[envelope.Opened, list[Array]]:
        opened = envelope.unseal(snapshot, SNAPSHOT_FORMAT, self.name)
        theirs, ours = opened.header.get("arguments"), self._fixed.arguments
        if theirs != ours and not is_own:
            raise ValueError(
                f"apart from defaults, its task's arguments are {json.dumps(theirs)}, and this "
                f"env's {json.dumps(ours)}"
            )
        if (found := opened.header.get("arrays")) != self._layout():
            raise ValueError(
                f"its arrays are {json.dumps(found)}, and this env's {json.dumps(self._layout())}"
            )
        if not isinstance(opened.header.get("seed", ""), int | None):
            raise ValueError("its header is damaged")
        values, start = [], 0
        for array in self._arrays().values():
            like = _little_endian(array[0])
            values.append(
                np.frombuffer(opened.state, like.dtype, like.size, start).reshape(like.shape)
            )
            start += like.nbytes
        self.worlds._kernel.load(-1, opened.state[start:])
        return opened._replace(state=opened.state[start:]), values


def _little_endian(values: Any) -> Array:
    return np.asarray(values, values.dtype.newbyteorder("<"))


def _declared_in(task: Task) -> dict[str, PerWorld]:
    found = {name: inspect.getattr_static(task, name, None) for name in dir(task)}
    declared = {name: each for name, each in found.items() if isinstance(each, PerWorld)}
    return declared | {"steps": per_world(np.int64(0))}
