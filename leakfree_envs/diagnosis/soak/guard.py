"""Stops a fast leak while there is still room, and paces the run so that it can."""

import collections
import contextlib
import math
from pathlib import Path

from leakfree_envs.diagnosis.meters.catalog import Reading
from leakfree_envs.diagnosis.reports.soak_words import Breach

# How far a run may add to each, well short of what a stock Linux allows a user.
_ALLOWANCES = {
    "descriptors": 4000,
    "threads": 1000,
    "processes": 200,
    "mapped": 2**40,
    "unmapped": 2**29,  # files outlive the run
    "gpu": 2**32,
}
_FOR_EACH_CHILD = ("descriptors", "threads")
_SAMPLES_ON_THE_WAY = 32
_LARGEST_MEMORY_STRIDE = 64 * 2**20


class Guard:
    """Follows the "memory" of the whole tree, and the counted meters."""

    def __init__(self, first: Reading, max_memory: int, descriptor_limit: int | None) -> None:
        start = _usage(first)
        allowances = {**_ALLOWANCES, "mappings": _max_mappings() // 2}
        if descriptor_limit is not None:
            spare = descriptor_limit - start.get("descriptors", 0)
            allowances["descriptors"] = min(allowances["descriptors"], max(spare // 2, 1))
        allowances |= {f"child_{name}": allowances[name] for name in _FOR_EACH_CHILD}
        self._limits = {name: start[name] + allowances[name] for name in allowances.keys() & start}
        self._limits["memory"] = max_memory
        self._strides = {
            name: max((limit - start[name]) / _SAMPLES_ON_THE_WAY, 1)
            for name, limit in self._limits.items()
        }
        self._strides["memory"] = min(self._strides["memory"], _LARGEST_MEMORY_STRIDE)
        self._start = self._sampled = self._latest = start
        self._ops = 0
        self._rises: dict[str, collections.deque[tuple[int, Reading]]] = {
            name: collections.deque([(0, start)], maxlen=4) for name in self._limits
        }
        self.safe_ops = 1

    def update(self, ops: int, reading: Reading) -> None:
        """Take a reading made after `ops` operations in all, and size the next batch."""
        usage, batch = _usage(reading), ops - self._ops
        safe = float(max(self.safe_ops, 4 * batch))
        for name in self._limits.keys() & usage:
            rise = usage[name] - self._latest.get(name, usage[name])
            if rise > 0 and batch:
                safe = min(safe, batch * self._strides[name] / rise)
            _, earlier = self._rises[name][-1]
            if usage[name] - earlier[name] >= self._strides[name] / 2:
                self._rises[name].append((ops, usage))
        self._latest, self._ops, self.safe_ops = usage, ops, max(math.floor(safe), 1)

    def mark_sampled(self) -> None:
        self._sampled = self._latest

    @property
    def memory_growth(self) -> int:
        return self._latest["memory"] - self._start["memory"]

    @property
    def memory_room(self) -> int:
        return self._limits["memory"] - self._latest["memory"]

    @property
    def wants_sample(self) -> bool:
        """Whether something has grown so far that a verdict needs a sample now."""
        return any(
            self._latest.get(name, 0) - self._sampled.get(name, 0) >= stride
            for name, stride in self._strides.items()
        )

    def is_over(self, reading: Reading | None = None) -> bool:
        return bool(self._exceeded(self._latest if reading is None else _usage(reading)))

    def breach(self) -> Breach | None:
        for name in self._exceeded(self._latest):
            ops, usages = zip(*self._rises[name], strict=True)
            # Pages that were mapped all along are a buffer's.
            meters = (name, "all_mapped") if name == "memory" else (name,)
            levels = [min(usage[m] - usages[0][m] for m in meters) for usage in usages]
            return Breach(name, self._limits[name], list(ops), levels)
        return None

    def _exceeded(self, usage: Reading) -> list[str]:
        return [name for name, limit in self._limits.items() if usage.get(name, 0) >= limit]


def _usage(reading: Reading) -> Reading:
    usage = {"memory": 0, **reading}
    usage["all_mapped"] = sum(reading.get(n, 0) for n in ("mapped", "child_mapped", "unmapped"))
    for name in usage.keys() & {f"child_{name}" for name in _FOR_EACH_CHILD}:
        usage[name] //= max(reading["processes"], 1)
    return usage


def _max_mappings() -> int:
    with contextlib.suppress(OSError, ValueError):
        return min(int(Path("/proc/sys/vm/max_map_count").read_text()), 65_530)
    return 65_530
