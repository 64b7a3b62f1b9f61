"""Rates per CPU-second, taken in turns so that a noisy machine treats every peer alike."""

import statistics
import time
from collections.abc import Callable, Mapping


def rate(
    work: Callable[[], int], seconds: float, clock: Callable[[], float] = time.process_time
) -> float:
    """Operations per second of `work`, which does a batch and returns its size."""
    done, start = 0, clock()
    while (spent := clock() - start) < seconds:
        done += work()
    return done / spent


def interleaved(
    peers: Mapping[str, Callable[[], int]], rounds: int = 5, seconds: float = 1.0
) -> dict[str, list[float]]:
    """Each peer's rate in each round, after one batch to warm up."""
    for work in peers.values():
        work()
    rates: dict[str, list[float]] = {name: [] for name in peers}
    for _ in range(rounds):
        for name, work in peers.items():
            rates[name].append(rate(work, seconds))
    return rates


def spread(values: list[float], digits: int = 0) -> str:
    """The median, with the lowest and the highest."""
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:,.{digits}f} ({low:,.{digits}f}–{high:,.{digits}f})"


def ratios(ours: list[float], theirs: list[float]) -> list[float]:
    """Round by round, how many times higher our rate was."""
    return [mine / other for mine, other in zip(ours, theirs, strict=True)]
