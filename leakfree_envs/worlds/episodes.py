"""Runs a task's rules in the worlds that each is meant for. One env is a batch of one."""

import json
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from gymnasium.error import ClosedEnvironmentError, ResetNeeded
from gymnasium.utils import seeding
from numpy.typing import NDArray

from leakfree_envs.engines.batch import envelope
from leakfree_envs.worlds.spaces import Array, for_each_world, require_array_space
from leakfree_envs.worlds.streams import Streams
from leakfree_envs.worlds.task import PerWorld, Task, per_world
from leakfree_envs.worlds.worlds import SNAPSHOT_FORMAT, Worlds

T = TypeVar("T")
Flags, Rows = NDArray[np.bool_], NDArray[np.intp]

_GIVEN_TO_TASKS = ("worlds", "random", "steps", "options")


class Outcome(NamedTuple):
    rewards: NDArray[np.float64]
    terminated: Flags
    truncated: Flags
    infos: dict[str, Array]


def task_class(task: Any) -> type[Task]:
    found = pkgutil.resolve_name(task) if isinstance(task, str) else task
    if not (isinstance(found, type) and issubclass(found, Task)):
        raise TypeError(f'task must be a subclass of Task, or its "module:name", not {task!r}')
    return found


class Episodes:
    def __init__(self, task: Task, count: int) -> None:
        self.task, self.count, self.name = task, count, type(task).__name__
        for name in ("scene", "observation_space", "action_space"):
            if not hasattr(task, name):
                raise TypeError(f"{self.name}.__init__ must set self.{name}")
        for name in _GIVEN_TO_TASKS:
            if hasattr(task, name):
                raise TypeError(f"{self.name} must leave the name {name} to the env")
        require_array_space("observation_space", task.observation_space)
        require_array_space("action_space", task.action_space)

        self._declared = _declared_in(task)
        self._rows = {
            name: np.repeat(each.initial[np.newaxis], count, axis=0)
            for name, each in self._declared.items()
        }
        space: Any = task.observation_space
        self.observations = np.zeros((count, *space.shape), space.dtype)
        self.running, self.ended = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
        self.everyone = np.ones(count, np.bool_)
        self.worlds = Worlds(task.scene, count)
        self.random = Streams(self.worlds._kernel.active)
        self.closed = False
        vars(task).update(
            self._rows, _rows=self._rows, worlds=self.worlds, random=self.random, options=None
        )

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

    def begin(self, chosen: Flags, options: dict[str, Any] | None = None) -> None:
        self.require_open()
        rows = chosen.nonzero()[0]
        for name, each in self._declared.items():
            if not each.lasting:
                self._rows[name][rows] = each.initial
        vars(self.task)["options"] = options
        self._run(chosen, self._reset, rows)
        self.running[rows], self.ended[rows] = True, False

    def step(self, chosen: Flags, actions: Array) -> Outcome:
        """What it gives for the worlds that were not chosen means nothing."""
        return self._run(chosen, self._step, actions)

    def observe(self, chosen: Flags) -> None:
        observed = self._run(chosen, self._observe)
        if chosen is self.everyone:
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
        )

    def restore(self, rows: Rows, snapshots: Sequence[bytes]) -> None:
        """If one is refused, no env has changed."""
        self.require_open()
        opened = {}  # a planner gives the same one to many
        for row, snapshot in zip(rows.tolist(), snapshots, strict=True):
            if id(snapshot) not in opened:
                try:
                    opened[id(snapshot)] = self._open(snapshot)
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
            "lasting": {name: self._rows[name] for name, v in self._declared.items() if v.lasting},
        }

    def carry_on(self, carried: dict[str, Any]) -> None:
        for row, (generator, seed) in enumerate(carried["streams"]):
            if generator is not None:
                self.random._use(row, generator, seed)
        for name, values in carried["lasting"].items():
            self._rows[name][...] = values
        snapshots = carried["snapshots"]
        self.restore(np.array(list(snapshots), np.intp), list(snapshots.values()))

    def _run(self, chosen: Flags, rule: Callable[..., T], *arguments: Any) -> T:
        """A rule that fails leaves its episodes half way, so they are over."""
        active = self.worlds._kernel.active
        is_partial = chosen is not self.everyone
        if is_partial:
            active[:] = chosen
            others = ~chosen
            kept = [(array.T, array.T.copy("K")) for array in self._rows.values()]
        try:
            return rule(*arguments)
        except BaseException:
            self.running[chosen] = False
            raise
        finally:
            if is_partial:
                active[:] = True
                for array, values in kept:
                    np.copyto(array, values, where=others)

    def _reset(self, rows: Rows) -> None:
        builds = self.worlds._kernel.builds
        before = builds[rows]
        self.task.reset(rows.copy())
        if np.count_nonzero(builds[rows] == before):
            raise RuntimeError(
                f"{self.name}.reset(which) must call self.worlds.reset(changes, which)"
            )

    def _step(self, actions: Array) -> Outcome:
        self._rows["steps"] += 1
        result = self.task.step(actions)
        if not isinstance(result, tuple) or not 2 <= len(result) <= 4:
            raise TypeError(
                f"{self.name}.step() must return rewards and terminated, and may add truncated "
                "and infos. The observations come from observe()"
            )
        rewards, terminated, truncated, infos = (*result, *(False, {})[len(result) - 2 :])
        if not isinstance(infos, dict):
            raise TypeError(f"the infos must be a dict of arrays, not {infos!r}")
        return Outcome(
            for_each_world("the rewards", rewards, self.count, np.float64),
            self._flags("terminated", terminated),
            self._flags("truncated", truncated),
            {key: for_each_world(f"info {key!r}", each, self.count) for key, each in infos.items()},
        )

    def _flags(self, name: str, given: Any) -> Flags:
        flags = for_each_world(name, given, self.count)
        if flags.ndim != 1 or flags.dtype != np.bool_:
            raise ValueError(
                f"{name} must be a boolean for each world, not {flags.dtype} of shape {flags.shape}"
            )
        return flags

    def _observe(self) -> Array:
        observed = np.array(self.task.observe(), self.observations.dtype, order="C")
        if observed.shape != self.observations.shape:
            raise ValueError(
                f"{self.name}.observe() must give the shape {self.observations.shape}, with a row "
                f"for each world, not {observed.shape}"
            )
        return observed

    def _arrays(self) -> dict[str, Array]:
        return {
            "(observation)": self.observations,
            "(ended)": self.ended,
            **dict(sorted(self._rows.items())),
        }

    def _layout(self) -> list[Any]:
        return [
            [name, each.dtype.name, list(each.shape[1:])] for name, each in self._arrays().items()
        ]

    def _open(self, snapshot: bytes) -> tuple[envelope.Opened, list[Array]]:
        opened = envelope.unseal(snapshot, SNAPSHOT_FORMAT, self.name)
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
    """Also freezes the task's other arrays: no snapshot would carry a change to one."""
    declared = {"steps": per_world(np.int64(0))}
    for holder in (*reversed(type(task).__mro__), task):
        for name, value in list(vars(holder).items()):
            if isinstance(value, PerWorld):
                declared[name] = value
            elif isinstance(value, np.ndarray) and getattr(task, name) is value:
                frozen = vars(task)[name] = value.view()
                frozen.flags.writeable = False
    return declared
