"""The supervisors of envs that start, work and close together."""

import errno
import functools
import itertools
import multiprocessing
import os
import secrets
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import psutil
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ClosedEnvironmentError
from gymnasium.spaces import Box
from gymnasium.vector.utils import concatenate, create_empty_array

from leakfree_envs.processes.factory import Parcel, bulkiest_globals, send_whole_unless_importable
from leakfree_envs.processes.fork_server import ForkServer
from leakfree_envs.processes.randomness import LIBRARIES
from leakfree_envs.processes.tree import BUDGET_VARIABLE
from leakfree_envs.recycling import log_relay, presets, worker
from leakfree_envs.recycling.budget import TooLargeAtStart
from leakfree_envs.recycling.fitting import Claim, fit
from leakfree_envs.recycling.hosts import Brief, Host
from leakfree_envs.recycling.liaison import Liaison
from leakfree_envs.recycling.loans import TrainersLedger
from leakfree_envs.recycling.remote_object import RemoteObject
from leakfree_envs.recycling.settings import EnvFactory, Settings
from leakfree_envs.recycling.state.env_state import GENERATOR
from leakfree_envs.recycling.stats import RecyclingStats, total
from leakfree_envs.recycling.streams import DerivedStreams, SharedStreams
from leakfree_envs.recycling.supervisor import Supervisor
from leakfree_envs.recycling.tasks import Batch, Result, Task, run
from leakfree_envs.recycling.workers import MOST_LEAVING, Workers, descriptors_needed
from leakfree_envs.units import format_size

_PASSING_DESCRIPTORS = 12  # the fork server's, and those that are open while a process starts
_TURN_PATIENCE = 0.25  # seconds for another thread's call to return by itself, in close()

_open_groups: "weakref.WeakSet[EnvGroup]" = weakref.WeakSet()


def open_envs() -> set[int]:
    """A number for each recycled env that is open in this process."""
    return {number for group in list(_open_groups) for number in group.numbers}


class EnvGroup:
    """Starts one worker for each factory, all at once. If one can't start, none is left.

    Args:
        is_lone: It has one env, which the trainer uses as if it were in its own process.
        follows: Values that were got from an env go on following its changes.
    """

    def __init__(
        self,
        factories: Iterable[EnvFactory],
        settings: Settings,
        largest_share: float = 1.0,
        host: type[Host] = Host,
        *,
        is_lone: bool = False,
        follows: bool = True,
    ) -> None:
        _check_this_process()
        factories = _checked(factories)
        hooks = {"save_state": settings.save_state, "load_state": settings.load_state}
        for factory in factories:
            maker = getattr(factory, "func", factory)  # inside functools.partial
            send_whole_unless_importable(getattr(maker, "__module__", None))
        parcels = Parcel.pack_each(factories, hooks, "the env factory or a hook")
        launcher, taken = _fork_server(settings), open_envs()
        _check_descriptor_limit(len(factories), settings)
        free = (number for number in itertools.count() if number not in taken)
        self.numbers = list(itertools.islice(free, len(factories)))
        self.members: list[Supervisor] = []
        self._workers: list[Workers] = []
        # Forks of one trainer would all lend the same state of NumPy's generator.
        shares = is_lone and multiprocessing.parent_process() is None
        modules, preset = frozenset(sys.modules), presets.collect()
        log_levels = log_relay.trainers_levels()
        for index, (factory, parcel) in enumerate(zip(factories, parcels, strict=True)):
            streams = SharedStreams() if shares else DerivedStreams(self.numbers[index])
            brief = Brief(
                parcel,
                streams.for_factory(),
                secrets.randbits(63),
                modules,
                preset,
                log_levels,
                shares,
                settings.resume,
            )
            workers = Workers(("build", host, brief), launcher, settings)
            use = functools.partial(_use, weakref.ref(self), index)
            ledger = TrainersLedger(
                functools.partial(RemoteObject, use), lends=is_lone, follows=follows
            )
            name = _name(factory) + (f"[{index}]" if len(factories) > 1 else "")
            share = largest_share * (1 - index / len(factories))
            self._workers.append(workers)
            liaison = Liaison(name, streams, ledger, settings.said)
            self.members.append(Supervisor(workers, liaison, Claim(settings), share, _fit_budgets))
        self._turn = threading.RLock()
        self._owner = os.getpid()
        # It also runs when the group is collected, and when the program exits.
        self._end_all = weakref.finalize(self, _end_all, self._workers, launcher, self._owner)
        self._complain = weakref.finalize(self, _complain, _name(factories[0]), self._owner)
        self._complain.atexit = False
        _open_groups.add(self)
        try:
            descriptions = self.run_all(member.start() for member in self.members)
            _check_alike(descriptions)
            self._part_streams()
            _fit_budgets([member.claim for member in self.members])
            for member in self.members:
                member.prewarm()
        except TooLargeAtStart as error:
            self.close()
            raise ValueError(_blaming_globals(factories, settings) or str(error)) from None
        except BaseException:
            self.close()
            raise
        self.description = descriptions[0]

    def in_turn(self, work: Callable[..., Result], *args: Any) -> Result:
        """`work(*args)`, while no other thread talks to the workers or closes them."""
        first = self.members[0]
        first.check_usable()  # before the lock, which a fork may have copied while it was held
        with self._turn:
            try:
                return work(*args)
            except Exception:
                first.check_usable()  # a signal handler's close() can pull anything from under us
                raise

    def run_all(self, tasks: Iterable[Task[Result]]) -> list[Result]:
        return self.in_turn(lambda: Batch(tasks).results())

    def request(
        self,
        name: str,
        *args: Any,
        values: Sequence[Any] = (),
        indices: Iterable[int] | None = None,
    ) -> list[Any]:
        """Each member's answer to one request, or that of the members at `indices`."""
        return self.each(lambda member: member.request(name, *args, values=values), indices)

    def each(
        self, task_of: Callable[[Supervisor], Task[Result]], indices: Iterable[int] | None = None
    ) -> list[Result]:
        chosen = self.members if indices is None else [self.members[index] for index in indices]
        if len(set(chosen)) < len(chosen):  # a worker takes one request at a time
            return [self.in_turn(run, task_of(member)) for member in chosen]
        return self.run_all(map(task_of, chosen))

    def stats(self) -> RecyclingStats:
        return total(member.stats() for member in self.members)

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
        is_first = self._complain.detach() is not None
        for member in self.members:
            member.closed = True
        _open_groups.discard(self)
        if not is_first or os.getpid() != self._owner:
            return
        while not self._turn.acquire(timeout=_TURN_PATIENCE):
            for workers in self._workers:
                workers.interrupt()
        try:
            Batch(member.close() for member in self.members).results()
        finally:
            for member in self.members:
                member.drop_checkpoints()
            self._turn.release()
            self._end_all()

    def _part_streams(self) -> None:
        """Where factories have seeded a global generator alike, only the first keeps the stream."""
        tasks = []
        seen: set[tuple[str, bytes]] = set()
        for index, member in enumerate(self.members):
            carried = member.liaison.carried
            states = {
                (each, carried[GENERATOR + each])
                for each in LIBRARIES
                if GENERATOR + each in carried
            }
            if shared := [key for key, _ in states & seen]:
                tasks.append(member.request("part_streams", index, shared))
            seen |= states
        self.run_all(tasks)


def _use(reference: "weakref.ref[EnvGroup]", index: int, operation: str, *values: Any) -> Any:
    """What a `RemoteObject` asks. It doesn't keep its env open."""
    if (group := reference()) is None:
        raise ClosedEnvironmentError("the env that this object belongs to is closed")
    return group.in_turn(run, group.members[index].request("use", operation, values=values))


def _fit_budgets(new: Sequence[Claim] = ()) -> None:
    fit([member.claim for group in list(_open_groups) for member in group.members], new)


def _blaming_globals(factories: Sequence[EnvFactory], settings: Settings) -> str | None:
    """A function or class of a script takes the globals that it uses along."""
    budget = settings.max_memory or 0
    bulky = bulkiest_globals(factories, at_least=budget / 10) if budget else {}
    if not bulky:
        return None
    listed = ", ".join(f"{name} ({format_size(size)})" for name, size in bulky.items())
    return (
        f"a new worker is already over max_memory, {format_size(budget)}, as the env factory"
        f" takes along a copy of each global that it uses: {listed}. Empty that, or load it inside"
        " the factory, or raise max_memory."
    )


def _fork_server(settings: Settings) -> ForkServer:
    # A worker that saw these would take itself for a rank of the trainer's MPI job.
    of_mpi = ("OMPI_", "PMI_", "PMIX_")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(of_mpi)}
    if settings.max_memory or settings.max_episodes:  # tells `leakfree watch` that it is bounded
        variables[BUDGET_VARIABLE] = str(settings.max_memory or 0)
    return ForkServer(worker.__name__, variables, settings.hard_memory_limit)


def _end_all(each_envs: list[Workers], launcher: ForkServer, owner: int) -> None:
    if os.getpid() != owner:  # a fork's copy must leave the workers alone
        return
    try:
        for workers in each_envs:
            workers.dismiss_all()
        for workers in each_envs:
            workers.clear_away(leave=0)
    finally:
        launcher.close()


def _complain(name: str, owner: int) -> None:
    if os.getpid() == owner:
        warnings.warn(f"{name} was never closed", ResourceWarning, stacklevel=1)


def _check_this_process() -> None:
    if sys.platform == "win32":
        raise NotImplementedError("recycled workers need a POSIX system: on Windows, use WSL")
    if worker.is_this_process:
        raise RuntimeError(
            "a recycled env can't be made inside the worker of another. If the factory's module "
            'makes one when it is imported, move that under `if __name__ == "__main__":`.'
        )


def _checked(factories: Iterable[EnvFactory]) -> list[EnvFactory]:
    if isinstance(factories, str) or not isinstance(factories, Iterable):
        raise TypeError(f"give a list with one factory for each env, like [{factories!r}] * 8")
    if not (listed := list(factories)):
        raise ValueError("give at least one env factory")
    for factory in listed:
        is_factory = isinstance(factory, str | EnvSpec) or callable(factory)
        if isinstance(factory, gym.Env) or not is_factory:
            raise TypeError(
                "a worker makes its own env, so it needs an id, a class or a function that "
                f"returns one, such as `lambda: gym.make(...)`; got {factory!r}"
            )
    return listed


def _check_descriptor_limit(envs: int, settings: Settings) -> None:
    """Or the run would start, and fail hours later, when its workers are first replaced."""
    import resource  # which Windows lacks

    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    held = psutil.Process().num_fds() + MOST_LEAVING * len(open_envs())
    needed = held + envs * descriptors_needed(settings) + _PASSING_DESCRIPTORS
    if 0 <= limit < needed:
        raise OSError(
            errno.EMFILE,
            f"with {envs} more recycled env{'s' * (envs > 1)}, this process needs {needed} file"
            f" descriptors, and its limit is {limit}: raise it with `ulimit -n {needed}` or more",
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
