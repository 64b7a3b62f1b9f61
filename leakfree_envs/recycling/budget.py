"""When a worker has had its time."""

import logging

from leakfree_envs.processes.worker_process import WorkerProcess
from leakfree_envs.recycling.settings import Settings
from leakfree_envs.units import format_size

_log = logging.getLogger("leakfree_envs.recycling")


class Budget:
    """The account of one worker.

    `share` is the part of the episodes, and of the room to grow, that this worker gets. Envs
    that start together give their first workers different shares, and stay out of step after.
    """

    def __init__(self, settings: Settings, share: float = 1.0) -> None:
        self._settings = settings
        self._share = share
        self._memory = _Allowance("max_memory", settings.max_memory, share)
        self._gpu_memory = _Allowance("max_gpu_memory", settings.max_gpu_memory, share)
        self._devices_low: int | None = None
        self.episodes = 0

    def open(self, worker: WorkerProcess) -> None:
        """Before its first episode, from which a whole device's gain is counted."""
        self._gpu_size(worker)

    def check_starting_size(self, worker: WorkerProcess, moment: str) -> None:
        self._memory.start(worker.memory(), moment)
        self._gpu_memory.start(self._gpu_size(worker), moment)

    def reason_to_replace(self, worker: WorkerProcess) -> str | None:
        """Why the worker should not start another episode, if so."""
        max_episodes = self._settings.max_episodes
        if self.episodes == 0:
            return None
        if max_episodes is not None and self.episodes >= self._share * max_episodes - 1e-9:
            return f"it has run {self.episodes} episodes"
        if self._memory.limit and self._memory.is_spent(size := worker.memory()):
            return f"it uses {format_size(size)} after {self.episodes} episodes"
        if self._gpu_memory.is_spent(size := self._gpu_size(worker)):
            what = "it uses" if self._devices_low is None else "all programs together have gained"
            return f"{what} {format_size(size)} of GPU memory after {self.episodes} episodes"
        return None

    def _gpu_size(self, worker: WorkerProcess) -> int:
        if self._gpu_memory.limit is None or (reading := worker.gpu_memory()) is None:
            return 0
        if not reading.whole_device:
            self._devices_low = None
            return reading.used
        if not self._settings.knows_gpu_is_shared:
            self._settings.knows_gpu_is_shared = True
            _log.warning(
                "the GPU's driver doesn't say what a worker uses, as in most containers, so"
                " max_gpu_memory limits what the whole device gains during each worker's life"
            )
        # Or a trainer that fills the GPU itself would have a worker replaced at every reset.
        self._devices_low = min(reading.used, self._devices_low or reading.used)
        return reading.used - self._devices_low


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
            raise ValueError(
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
        room = self.limit - self._starting_size
        return size + growth > self.limit - (1 - self._share) * room
