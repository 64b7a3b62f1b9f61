"""The part of a run that is left as a trainer's is: never seeded, collected or trimmed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leakfree_envs.diagnosis.meters.sample_log import SampleLog
from leakfree_envs.diagnosis.soak.driver import Driver
from leakfree_envs.diagnosis.verdict.dead import LARGE_SCENE, LIMIT, Round

_READINGS = 32
_KEPT_PAGES = 128_000_000  # garbage past this that takes no pages was never written to


class _Level(NamedTuple):
    """Of the whole tree, but for `in_use` and `progress`, which the worker tells of itself."""

    memory: int
    descriptors: int
    in_use: int = 0
    progress: float = 0.0


def run_round(driver: Driver, seconds: float, ops: float, goes_on: Callable[[], bool]) -> Round:
    """Run while `goes_on()`, which should be for about `seconds`, or `ops` operations."""
    run, guard = driver.run, driver.guard

    def after(command: str, *arguments: int) -> _Level:
        progress = driver.worker.ask(command, *arguments).get("progress", 0)
        in_use = driver.worker.ask("trim")["in_use"]
        driver.poll(fresh=True)
        return _level(driver)._replace(in_use=in_use, progress=progress)

    start = after("leave_alone")
    log: SampleLog[tuple[int, int]] = SampleLog(2 * _READINGS)
    log.append((run.ops, start.memory))
    limit = min(LIMIT, guard.memory_room / 2)
    cut, most = False, 1.0
    while not cut and goes_on():
        driver.plain_batch(seconds / _READINGS, min(most, ops / _READINGS, driver.spare_ops))
        most *= 2  # the first operations are read one by one, as they take back the working set
        log.append((run.ops, _level(driver).memory))
        steps = np.diff([memory for _, memory in log.samples])
        cut = steps.sum() - steps.max() >= limit or guard.is_over()

    counts, memories = zip(*log.samples, strict=True)
    collector = driver.worker.ask("check_collector")
    levels = [after("trim"), after("collect", 0), after("collect", 1)]
    tidy, stage, progress = after("collect", 2), collector["stage"], collector["progress"]
    grown = levels[0].memory - start.memory
    waiting = min(levels[stage].in_use - tidy.in_use, grown + _KEPT_PAGES)
    if not levels[stage].in_use:  # there is no count of the heap
        waiting = levels[stage].memory - tidy.memory
    has_old_scenes = run.unseeded.old_scenes > 0
    if stage < 2 and has_old_scenes and waiting >= LARGE_SCENE * max(collector["runs"], 1):
        # The scene that is in use at each promotion will wait for a full collection.
        progress = min(progress, sum(level.progress for level in [*levels, tidy][stage + 1 :]))
    return Round(
        counts,
        memories,
        freed=max(memories[-1] - levels[0].memory, 0),
        # Not every allocator gives back the pages that the garbage lay in.
        garbage=max(levels[0].memory - tidy.memory, min(levels[0].in_use - tidy.in_use, grown), 0),
        stage=stage,
        waiting=max(waiting, 0),
        descriptors=levels[stage].descriptors - tidy.descriptors,
        progress=progress,
        cut=bool(cut),
    )


def _level(driver: Driver) -> _Level:
    reading = driver.latest
    return _Level(reading["memory"] + reading.get("gpu", 0), reading["descriptors"])
