"""What the proxies of a lone env share: its attributes and methods, reached from the trainer."""

import copy
import functools
import multiprocessing
import pickle
import random
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from leakfree_envs import __version__
from leakfree_envs.processes.pickling import dumps
from leakfree_envs.recycling.group import EnvGroup, open_envs
from leakfree_envs.recycling.hosts import Host
from leakfree_envs.recycling.messages import OWN_STATS
from leakfree_envs.recycling.settings import EnvFactory, Settings
from leakfree_envs.recycling.state.checkpoints import Checkpoint
from leakfree_envs.recycling.state.loading import REHEARSALS
from leakfree_envs.recycling.state.spill import Spill
from leakfree_envs.recycling.tasks import Result, Task, run

_MAKER = "made by"
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class RemoteEnv:
    """A proxy keeps this under a mangled name, so that it hides no attribute of the real env."""

    def __init__(self, factory: EnvFactory, settings: Settings, host: type[Host] = Host) -> None:
        self.group = EnvGroup([factory], settings, _first_share(), host, is_lone=True)
        self.supervisor = self.group.members[0]

    def run(self, task: Task[Result]) -> Result:
        result: Result = self.group.in_turn(run, task)
        return result

    def request(self, name: str, *args: Any, values: Sequence[Any] = ()) -> Any:
        return self.run(self.supervisor.request(name, *args, values=values))

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        return self.run(self.supervisor.call(name, args, kwargs))

    def get(self, name: str) -> Any:
        value = self.request("get", name)
        return functools.partial(self.call, name) if value is NotImplemented else value

    def stats(self) -> Any:
        """The real env's `stats` if it has any, or else ours, for which no worker is started."""
        supervisor = self.supervisor
        is_the_envs = not supervisor.closed and (
            OWN_STATS in supervisor.liaison.carried
            or (supervisor.has_worker and self.request("has", "stats"))
        )
        return self.get("stats") if is_the_envs else self.group.stats()

    def export(self, arguments: Any) -> Checkpoint:
        """Its state, and what it was made from, for a copy in this run."""
        self.request("checkpoint", self.supervisor.claim.room, True)
        return _in_memory(self.supervisor.liaison.carried) | {
            _MAKER: (__version__, dumps(arguments))
        }

    def adopt(self, state: Checkpoint) -> None:
        self.run(self.supervisor.start_from(state))

    def resting(self, value: Any) -> Any:
        """For a loan that is always held and seldom changed, such as a space: steps skip it."""
        self.supervisor.liaison.ledger.rest(value)
        return value


def arguments_in(exported: Checkpoint) -> Any:
    """It takes them out."""
    version, arguments = exported.pop(_MAKER)
    if version != __version__:
        raise ValueError("a recycled env is pickled only to be copied, by the same release")
    return pickle.loads(arguments)


def _in_memory(state: Checkpoint) -> Checkpoint:
    found: Checkpoint = {
        name: blob.read() if type(blob) is Spill else blob for name, blob in state.items()
    }
    if REHEARSALS in found:
        found[REHEARSALS] = [r._replace(before=_in_memory(r.before)) for r in found[REHEARSALS]]
    return found


def is_local(name: str) -> bool:
    """Whether it is one of Python's names or a proxy's own, and not for the real env."""
    return name.startswith(("__", "_Recycled__", "_RecycledParallelEnv__"))


def callers_own(observation: Any) -> Any:
    """A copy, as the original must stay intact to end the episode if the worker is lost."""
    return observation.copy() if type(observation) is np.ndarray else copy.deepcopy(observation)


def unpicklable(proxy: object) -> TypeError:
    return TypeError(
        f"a {type(proxy).__name__} can't be pickled or copied, because it owns a process. "
        "Pass on a function that makes one."
    )


def _first_share() -> float:
    """A part of the budget that differs from that of the envs which run beside this one."""
    if multiprocessing.parent_process() is not None or "ray" in sys.modules:
        return 1 - random.SystemRandom().random()  # they are in processes that we can't see
    return float(1 - len(open_envs()) * _GOLDEN_RATIO % 1)
