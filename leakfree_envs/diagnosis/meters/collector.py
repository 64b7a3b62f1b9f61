"""Watches Python's collector, to tell how near it is to the garbage that it has not yet freed."""

import gc

_LEAST_PROGRESS = 1e-6


def collect(generation: int = 2) -> int:
    """Where the target has turned the collector off, its garbage does stay for good."""
    return gc.collect(generation) if gc.isenabled() and gc.get_threshold()[0] else 0


class _StandIn:
    """Unlike a list, it has no free list, from which a later object would pin one of its arenas."""

    __slots__ = ("tracked",)


class CollectorWatch:
    """Starts from a full collection. Until `stop()`, the collector keeps its own schedule."""

    def __init__(self) -> None:
        # A full collection waits for a quarter as many objects as survived the last one. Frozen
        # objects don't count in that, so others stand in for them.
        stand_ins = [_StandIn() for _ in range(gc.get_freeze_count())]
        collect()
        self._survivors = len(gc.get_objects())
        del stand_ins
        self._collections = [0, 0, 0]
        self._promoted = 0
        gc.callbacks.append(self._note)

    def stop(self) -> dict[str, float]:
        """Its `runs`, the oldest `stage` that it has filled, and its `progress` to collect that."""
        gc.callbacks.remove(self._note)
        young, middle, old = self._collections
        first, second, third = gc.get_threshold()
        if old:
            stage, share = 2, 1.0
        elif middle:
            stage, share = 2, min(middle / (third + 1), self.towards_full(self._promoted))
        elif young:
            stage, share = 1, young / (second + 1)
        else:
            stage, share = 0, gc.get_count()[0] / max(first, 1)
        progress = min(max(share, _LEAST_PROGRESS), 1.0)
        return {"runs": sum(self._collections), "stage": stage, "progress": progress}

    def towards_full(self, objects: int) -> float:
        """The share of the way to a full collection that so many old objects make."""
        return max(4 * objects / max(self._survivors, 1), _LEAST_PROGRESS)

    def _note(self, phase: str, info: dict[str, int]) -> None:
        if phase == "start":
            self._collections[info["generation"]] += 1
        if info["generation"] != 1:
            return
        if phase == "start":
            self._promoted += len(gc.get_objects(0)) + len(gc.get_objects(1))
        else:
            self._promoted -= info["collected"]
