"""The part of a run that is left as a trainer's is: never seeded, collected or trimmed."""

from collections.abc import Callable
from typing import NamedTuple

from leakfree_envs.diagnosis.meters.sample_log import SampleLog
from leakfree_envs.diagnosis.soak.driver import Driver
from leakfree_envs.diagnosis.verdict import buildup

LEAST_OPS = 6
_READINGS = 32
_LONGER_ROUNDS, _LONGER = 2, 3


class _Level(NamedTuple):
    """Of the whole tree, but for `in_use`, which is of the worker's heaps."""

    memory: int
    descriptors: int
    in_use: int = 0


def run_plain_loop(
    driver: Driver, seconds: float, ops: float, is_due: Callable[[], bool], deadline: float
) -> None:
    """Add rounds to the run: one while `is_due()`, and longer ones while a buildup is in doubt.

    The first should take about `seconds`, or `ops` operations. None goes past `deadline`.
    """
    run = driver.run
    least_ops = run.ops + LEAST_OPS

    def goes_on() -> bool:
        unfinished = is_due() or run.ops < least_ops
        return unfinished and driver.seconds < deadline and driver.spare_ops >= 1

    first = len(run.rounds)
    for stretch in (_LONGER**longer for longer in range(_LONGER_ROUNDS + 1)):
        run.rounds.append(last := _run_round(driver, stretch * seconds, stretch * ops, goes_on))
        least_ops = run.ops + max(_LONGER * last.length, LEAST_OPS)
        verdict = buildup.judge_buildup(run.rounds).verdict
        # A first buildup may be a warm-up's, and one in doubt may be about to be collected.
        again = verdict != "flat" if len(run.rounds) == first + 1 else verdict == "inconclusive"
        if not again or driver.guard.is_over() or not goes_on():
            return


def _run_round(
    driver: Driver, seconds: float, ops: float, goes_on: Callable[[], bool]
) -> buildup.Round:
    run, guard = driver.run, driver.guard

    def after(command: str, *arguments: int) -> _Level:
        driver.worker.ask(command, *arguments)
        in_use = driver.worker.ask("trim")["in_use"]
        driver.poll(fresh=True)
        return _level(driver)._replace(in_use=in_use)

    start = after("leave_alone")
    log: SampleLog[tuple[int, int]] = SampleLog(2 * _READINGS)
    log.append((run.ops, start.memory))
    first, episodes = driver.latest, run.episodes
    limit = min(buildup.LIMIT, guard.memory_room / 2)
    cut, most = False, 1.0
    while not cut and goes_on():
        count = min(most, ops / _READINGS, driver.spare_ops)
        driver.plain_batch(seconds / _READINGS, count)
        most *= 4  # the first operations are read one by one, as they take back the working set
        log.append((run.ops, _level(driver).memory))
        grown = buildup.repeated_rise([memory for _, memory in log.samples])
        cut = grown >= limit or guard.is_over() or guard.is_hurried(first)

    counts, memories = zip(*log.samples, strict=True)
    collector = driver.worker.ask("check_collector")
    trimmed, spared, old = after("trim"), after("collect", 0), after("collect", 1)
    tidy = after("measure")

    def garbage(level: _Level) -> int:
        # Not every allocator gives back the pages that the garbage lay in.
        counted = min(level.in_use - tidy.in_use, trimmed.memory - start.memory)
        return max(level.memory - tidy.memory, counted, 0)

    waiting = old if collector["promotions"] else spared if collector["runs"] else trimmed
    return buildup.Round(
        counts,
        memories,
        freed=max(memories[-1] - trimmed.memory, 0),
        garbage=garbage(trimmed),
        progress=collector["progress"],
        episodes=run.episodes - episodes,
        collections=collector["runs"],
        promotions=collector["promotions"],
        new_garbage=max(garbage(trimmed) - garbage(spared), 0) if collector["runs"] else 0,
        old_garbage=garbage(old),
        waiting=max(waiting.in_use - tidy.in_use, 0),
        descriptors=(old if collector["promotions"] else trimmed).descriptors - tidy.descriptors,
        cut=cut,
    )


def _level(driver: Driver) -> _Level:
    reading = driver.latest
    return _Level(reading["memory"] + reading.get("gpu", 0), reading["descriptors"])
