"""What was asked of a worker in this episode, so that another can be taken to the same point."""

from typing import Any

import numpy as np

from leakfree_envs.processes.pickling import dumps, unpack
from leakfree_envs.processes.worker_process import WorkerLost, WorkerProcess
from leakfree_envs.recycling.messages import merge
from leakfree_envs.recycling.packing import unflatten
from leakfree_envs.recycling.settings import Settings
from leakfree_envs.recycling.state.checkpoints import Checkpoint
from leakfree_envs.recycling.tasks import Task
from leakfree_envs.units import format_size

LARGEST = 32_000_000  # bytes of the trainer's memory, for each env

_ENTRY_OVERHEAD, _PART_OVERHEAD = 220, 80  # bytes of Python's objects
_SHORT_REPLY = 1024  # bytes: to keep it is quicker than to digest it
_WHOLE_ARRAY = 1024  # bytes: of a larger one, a digest takes a sample
_SAMPLE = 256  # bytes
_PLAIN = frozenset({type(None), bool, int, float, str})
_CONTAINERS = (tuple, list, dict)

# A request's name, the request, and its reply or the digest of that.
_Entry = tuple[str, list[Any], list[Any] | int]


class CannotResume(Exception):
    """The message says why."""


class Journal:
    """It runs from the end of the last episode, or the start of the worker, to now.

    A finished episode stays in it until the next reset, as the trainer may still ask about it.
    """

    def __init__(self, start: Checkpoint, settings: Settings) -> None:
        self._settings = settings
        self._begin(start, [])

    def _begin(self, start: Checkpoint, entries: list[_Entry]) -> None:
        self._start: Checkpoint | None = dict(start)  # None once the record has grown too large
        self._entries = entries
        self._size = sum(sum(map(len, entry[1])) + _ENTRY_OVERHEAD for entry in entries)
        self._ending: tuple[Checkpoint, int] | None = None
        self._deaths: list[int] = []  # where workers were lost, since the last one that answered

    def __bool__(self) -> bool:
        return bool(self._entries) or self._start is None

    @property
    def start(self) -> Checkpoint:
        return dict(self._start or {})

    def record(self, name: str, request: list[Any], packed_reply: list[Any], reply: Any) -> None:
        if self._deaths:
            self._deaths.clear()
        if self._start is None and self._ending is None:
            return
        if len(request) > 1:  # the caller may write to those arrays again
            request = [request[0], *map(bytearray, request[1:])]
            self._size += sum(map(len, request[1:]))
        witness: list[Any] | int = packed_reply
        size = len(packed_reply[0])
        if len(packed_reply) > 1:
            image = reply[1][0][2] if name == "step" and reply[0] is None else None
            size = sum([len(part) if part is not image else _SAMPLE for part in packed_reply])
            if size <= _SHORT_REPLY:
                witness = [_sample(part) if part is image else part[:] for part in packed_reply]
        if size <= _SHORT_REPLY:
            self._size += size + _PART_OVERHEAD * len(packed_reply)
        else:
            witness = _outcome(name, reply)
        self._entries.append((name, request, witness))
        self._size += len(request[0]) + _ENTRY_OVERHEAD
        if self._size > LARGEST:
            self._start, self._ending, self._entries, self._size = None, None, [], 0

    def end_episode(self, state: Checkpoint) -> None:
        self._ending = dict(state), len(self._entries)

    def begin_episode(self, state: Checkpoint) -> None:
        """Forget the last one. What was called since its end may be a part of this one."""
        start, first = self._ending or (state if self._start is None else self._start, 0)
        self._begin(start, self._entries[first:])

    def note_death(self) -> None:
        """Of a worker that was given the request after the last one here."""
        self._deaths.append(len(self._entries))

    def check_replayable(self) -> None:
        if self._start is None:
            raise CannotResume(f"the record of its actions passed {format_size(LARGEST)}")
        if len(set(self._deaths)) < len(self._deaths):
            raise CannotResume("a second worker was lost at the same point")

    def replay(self, worker: WorkerProcess, state: Checkpoint, observation: Any) -> Task[None]:
        """Take a worker that has `start` to the latest `observation`, and `state` along with it."""
        reached, steps = None, 0
        for position, (name, request, witness) in enumerate(self._entries):
            steps += name == "step"
            limits = self._settings
            try:
                worker.send_packed(
                    request, limits.step_timeout if name == "step" else limits.reset_timeout
                )
                yield
                error, result, news = reply = worker.receive()
            except WorkerLost:
                self._deaths.append(position)
                raise
            merge(state, news.get("update", {}))
            if name not in ("reset", "step") and reached is None:
                continue  # it may have been a question about an episode that this worker never had
            expected = witness if isinstance(witness, int) else _outcome(name, unpack(witness))
            if _outcome(name, reply) != expected:
                where = f"step {steps}" if name == "step" else f"a {name} after {steps} steps"
                raise CannotResume(f"the replay gave another result at {where}")
            if name in ("reset", "step") and error is None:
                reached = result[0]
        if reached is not None and _digest(unflatten(reached), True) != _digest(observation, True):
            raise CannotResume("the replay arrived at another observation")


def _outcome(name: str, reply: Any) -> int:
    """What must be the same again. Infos and methods' results may hold times and process ids."""
    error, result, _ = reply
    if error is None and name in ("reset", "step"):
        return _digest(result[:-1])
    return int(error is None)


def _sample(data: Any) -> Any:
    """A copy of evenly spaced bytes. A sample is short enough to be its own sample."""
    return data[:: 1 if len(data) <= _WHOLE_ARRAY else len(data) // _SAMPLE | 1]


def _digest(value: Any, whole: bool = False) -> int:
    """Equal for equal values, NaNs included, in this process."""
    kind = type(value)
    if kind in _PLAIN:
        return hash(repr(value))
    if kind is bytearray or kind is memoryview:
        return hash(bytes(value if whole else _sample(value)))
    if isinstance(value, _CONTAINERS):
        items = value.items() if isinstance(value, dict) else value
        return hash(tuple([repr(v) if type(v) in _PLAIN else _digest(v, whole) for v in items]))
    if isinstance(value, np.generic):
        return hash(value.tobytes())
    if hasattr(value, "detach"):  # a tensor's pickle holds its address
        value = value.detach().cpu().double().numpy()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        data = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
        return hash((value.shape, value.dtype.str, _digest(data.data, whole)))
    return hash(dumps(value))
