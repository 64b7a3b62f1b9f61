"""Fits the workers' budgets into the memory that the job has."""

import logging
import time
from collections.abc import Collection

import psutil

from leakfree_envs.processes.limits import MemoryRoom, address_space_limit, memory_room
from leakfree_envs.recycling.settings import LARGEST_DEFAULT, Settings
from leakfree_envs.units import format_size

_TRAINERS_SHARE = 0.25  # of the memory that is free when the envs are made
_LEAST_GROWTH = 0.25  # of a new worker's size: any less, and it would be replaced for noise
_LOW = 0.1  # of a limit: with less than this left, workers that have grown are replaced
_FRESH_FOR = 0.1  # seconds, for a reading of the job's memory

_log = logging.getLogger("leakfree_envs.recycling")
_latest: tuple[float, MemoryRoom] | None = None


class Claim:
    """One env's, on the job's memory. All are in bytes.

    Attributes:
        limit: Its workers' budget.
        fresh: The size of its first worker at the start.
        size: That of its present worker, when last seen.
        address_room: What `ulimit -v` leaves a new worker.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.limit = settings.max_memory
        self.fresh = self.size = 0
        self.address_room = float("inf")

    @property
    def room(self) -> float:
        """How much a worker may grow."""
        return max((self.limit or self.fresh + LARGEST_DEFAULT // 2) - self.fresh, 0)

    def start(self, size: int, pid: int) -> None:
        self.fresh = self.size = size
        if (most := address_space_limit()) is not None:
            self.address_room = (1 - _LOW) * most - _address_space(pid)


def fit(claims: Collection[Claim], new: Collection[Claim]) -> None:
    """Share the memory out among the envs of this process. `new` ones have no spare yet."""
    room = memory_room()
    given = [each for each in claims if each.limit and not each.settings.fits_memory]
    fitted = [each for each in claims if each.settings.fits_memory]
    free = room.available + sum(each.size - each.fresh for each in claims)
    free -= sum(each.fresh for each in new if each.settings.prewarm)
    promised = sum(each.room for each in given)
    share = ((1 - _TRAINERS_SHARE) * free - promised) / max(len(fitted), 1)
    for each in fitted:
        growth = max(min(share, each.address_room), _LEAST_GROWTH * each.fresh)
        each.limit = min(int(each.fresh + growth), LARGEST_DEFAULT)
    needed = promised + sum(each.room for each in fitted)
    if needed > free and any(each.limit for each in new):
        _log.warning(
            "the budgets of %d recycled envs let their workers grow by %s in all, but the %s's"
            " limit of %s leaves only %s beside the trainer, the new workers and their spares. %s",
            len(given) + len(fitted),
            format_size(needed),
            room.source,
            format_size(room.limit),
            format_size(max(free, 0)),
            "Lower max_memory, or leave it out to have it fitted." if given else "Use fewer envs.",
        )
    elif cramped := [each for each in new if each in given and each.room > each.address_room]:
        _log.warning(
            "max_memory is %s, but `ulimit -v` stops a worker at about %s. Lower max_memory, or"
            " leave it out to have it fitted.",
            format_size(cramped[0].limit or 0),
            format_size(max(cramped[0].fresh + cramped[0].address_room, 0)),
        )


def is_squeezed(claim: Claim, pid: int) -> bool:
    """Whether the job is nearly out of memory all the same, and this worker could give some back.

    The trainer may have grown, or other processes may have envs of their own.
    """
    global _latest
    growth = claim.size - claim.fresh
    if not claim.settings.fits_memory or growth < _LEAST_GROWTH * claim.fresh:
        return False
    if (most := address_space_limit()) is not None and _address_space(pid) > (1 - _LOW) * most:
        return True
    if _latest is None or time.monotonic() > _latest[0]:
        _latest = time.monotonic() + _FRESH_FOR, memory_room()
    room = _latest[1]
    return room.available < _LOW * room.limit and growth > room.available / 16


def _address_space(pid: int) -> int:
    try:
        return psutil.Process(pid).memory_info().vms
    except psutil.Error:
        return 0
