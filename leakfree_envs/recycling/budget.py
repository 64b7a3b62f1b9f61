"""When a worker has had its time."""

import logging
import time

from leakfree_envs.processes.worker_process import WorkerProcess
from leakfree_envs.recycling.fitting import Claim, is_squeezed
from leakfree_envs.units import format_size

_FASTEST_GROWTH = 2e10  # bytes a second: twice what a core can fill
_LONGEST_UNREAD = 0.05  # seconds

_log = logging.getLogger("leakfree_envs.recycling")


class TooLargeAtStart(ValueError):
    """A new worker is over its budget."""


class Budget:
    """The account of one worker.

    `share` is the part of the episodes, and of the room to grow, that this worker gets. Envs
    that start together give their first workers different shares, and stay out of step after.
    """

    def __init__(self, claim: Claim, share: float = 1.0) -> None:
        self._claim, self._settings = claim, (settings := claim.settings)
        self._share = share
        self._memory = _Allowance("max_memory", settings.max_memory, share)
        self._gpu_memory = _Allowance("max_gpu_memory", settings.max_gpu_memory, share)
        self._devices_low: int | None = None
        self._next_reading = 0.0
        self.episodes = 0
        self.room = claim.room  # how much its Python state may gain

    def open(self, worker: WorkerProcess) -> None:
        """Before its first episode, from which a whole device's gain is counted."""
        self._gpu_size(worker)

    def check_starting_size(self, worker: WorkerProcess, moment: str) -> None:
        self._memory.limit = self._settings.max_memory
        self._claim.start(worker.memory(), worker.pids[1])
        self._memory.start(self._claim.fresh, moment)
        self._gpu_memory.start(self._gpu_size(worker), moment)

    def reason_to_replace(self, worker: WorkerProcess) -> str | None:
        """Why the worker should not start another episode, if so."""
        claim, max_episodes = self._claim, self._settings.max_episodes
        self.room = claim.room
        if self.episodes == 0:
            return None
        if max_episodes is not None and self.episodes >= self._share * max_episodes - 1e-9:
            return f"it has run {self.episodes} episodes"
        if claim.limit is not None and time.monotonic() >= self._next_reading:
            self._memory.limit, claim.size = claim.limit, worker.memory()
            if self._memory.is_spent(claim.size):
                return f"it uses {format_size(claim.size)} after {self.episodes} episodes"
            # A reading costs as much as a small env's episode.
            slack = self._memory.slack(claim.size) / _FASTEST_GROWTH
            self._next_reading = time.monotonic() + min(slack, _LONGEST_UNREAD)
            if is_squeezed(claim, worker.pids[1]):
                self.room = (claim.size - claim.fresh) / 2
                return f"it uses {format_size(claim.size)}, and the job is nearly out of memory"
        if self._gpu_memory.is_spent(size := self._gpu_size(worker)):
            what = "it uses" if self._devices_low is None else "all programs together have gained"
            return f"{what} {format_size(size)} of GPU memory after {self.episodes} episodes"
        return None

    def _gpu_size(self, worker: WorkerProcess) -> int:
        if self._gpu_memory.limit is None:
            return 0
        if (reading := worker.gpu_memory()) is None:
            self._say_once(
                "the GPU's driver has failed to answer. While it does, max_gpu_memory is off"
            )
            return 0
        if not reading.whole_device:
            self._devices_low = None
            return reading.used
        self._say_once(
            "the GPU's driver doesn't say what a worker uses, as in most containers, so"
            " max_gpu_memory limits what the whole device gains during each worker's life"
        )
        # Or a trainer that fills the GPU itself would have a worker replaced at every reset.
        self._devices_low = min(reading.used, self._devices_low or reading.used)
        return reading.used - self._devices_low

    def _say_once(self, warning: str) -> None:
        if warning not in self._settings.said:
            self._settings.said.add(warning)
            _log.warning(warning)


class _Allowance:
    def __init__(self, name: str, limit: int | None, share: float) -> None:
        self.limit = limit
        self._name = name
        self._share = share
        self._starting_size = 0
        self._last_size: int | None = None

    def start(self, size: int, moment: str) -> None:
        self._starting_size = size
        if self.limit is not None and size > self.limit:
            raise TooLargeAtStart(
                f"{self._name} is {format_size(self.limit)}, but a new worker already uses "
                f"{format_size(size)} {moment}. Raise {self._name} well above that, or pass "
                f"{self._name}=None and set max_episodes."
            )

    def is_spent(self, size: int) -> bool:
        if self.limit is None:
            return False
        # Looking one episode ahead keeps a steady leak inside the budget.
        growth = 0 if self._last_size is None else max(0, size - self._last_size)
        self._last_size = size
        return growth > self.slack(size)

    def slack(self, size: int) -> float:
        limit = self.limit or 0
        return limit - (1 - self._share) * (limit - self._starting_size) - size
