"""Watches Python's collector, to tell how near it is to the garbage that it has not yet freed."""

import gc


def collect(generation: int = 2) -> None:
    """Where the target has turned the collector off, its garbage does stay for good."""
    if gc.isenabled() and gc.get_threshold()[0]:
        gc.collect(generation)


class CollectorWatch:
    """Starts from a full collection. Until `stop()`, the collector keeps its own schedule."""

    def __init__(self) -> None:
        # A full collection waits for a quarter as many objects as survived the last one. Frozen
        # objects don't count in that, so others stand in for them.
        stand_ins: list[list[None]] = [[] for _ in range(gc.get_freeze_count())]
        collect()
        self._survivors = len(gc.get_objects())
        del stand_ins
        self._collections = [0, 0, 0]
        self._promoted = 0
        gc.callbacks.append(self._note)

    @property
    def collections(self) -> int:
        """How often it has run."""
        return sum(self._collections)

    @property
    def promotions(self) -> int:
        """How often it has moved what was in use into the oldest generation."""
        return self._collections[1]

    def stop(self) -> float:
        """The share of the way, from 0 to 1, to the first collection of an older generation."""
        gc.callbacks.remove(self._note)
        young, middle, old = self._collections
        first, second, third = gc.get_threshold()
        if old:
            share = 1.0
        elif middle:
            share = min(middle / (third + 1), 4 * self._promoted / max(self._survivors, 1))
        elif young:
            share = young / (second + 1)
        else:
            share = gc.get_count()[0] / max(first, 1)
        return min(max(share, 1e-6), 1.0)

    def _note(self, phase: str, info: dict[str, int]) -> None:
        if phase == "start":
            self._collections[info["generation"]] += 1
        if info["generation"] != 1:
            return
        if phase == "start":
            self._promoted += len(gc.get_objects(0)) + len(gc.get_objects(1))
        else:
            self._promoted -= info["collected"]
