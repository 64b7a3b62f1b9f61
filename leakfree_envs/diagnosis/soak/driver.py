"""Drives one worker in short batches that stay within the limits, and reads its meters."""

import math
import time
from collections.abc import Callable

from leakfree_envs.diagnosis.meters.catalog import Reading
from leakfree_envs.diagnosis.soak.client import Client, WorkerFailure
from leakfree_envs.diagnosis.soak.guard import Guard
from leakfree_envs.diagnosis.soak.plan import Job, Run, Sample
from leakfree_envs.diagnosis.soak.unclaimed import UnclaimedFiles
from leakfree_envs.processes.limits import memory_room
from leakfree_envs.units import format_size

_BATCH_SECONDS = 0.1
_LEAST_TRIAL_SECONDS = 5.0


class OverLimit(Exception):
    """A limit was passed in the middle of a batch."""


class RenderingFailure(Exception):
    """The worker was lost to a frame that the scenario can do without."""


class Driver:
    """Fills in `run` as it goes, so that it holds what was measured however the run ends.

    Attributes:
        latest: The cheap meters, as they stood after the last batch or sample.
        sample_seconds: How long the last sample took.
    """

    guard: Guard
    latest: Reading

    def __init__(self, job: Job, worker: Client, run: Run) -> None:
        self.job, self.worker, self.run = job, worker, run
        run.available_memory = memory_room().available
        self._max_memory = job.settings.max_memory or run.available_memory // 2
        self._started = time.monotonic()
        budget = max(job.settings.overtime, _LEAST_TRIAL_SECONDS)
        self._unclaimed = UnclaimedFiles(
            run,
            worker.meters.unmapped,
            self._work_a_little,
            lambda: self.spare_ops,
            self._look_for_files,
            budget,
        )
        self._uncounted_episodes = 0.0
        self.sample_seconds = 0.0

    @property
    def seconds(self) -> float:
        """Since the warm-up, less the time that went into trials of unclaimed files."""
        return time.monotonic() - self._started - self._unclaimed.seconds

    @property
    def spare_ops(self) -> float:
        """How many more may be done, with one kept back for the last sample."""
        return (self.job.settings.max_ops or math.inf) - self.run.ops - 1

    def start(self) -> None:
        """Load the target and make its environment."""
        job, run, ask = self.job, self.run, self.worker.ask
        arguments = (job.parcel, job.scenario, job.settings.seeds, job.patched)
        run.fixes = ask("load", *arguments, while_waiting=self._check_room)["fixes"]
        opened = ask("open", while_waiting=self._check_room)
        if job.scenario == "lifecycle" and not run.left_out:
            try:
                opened = ask("add_rendering", while_waiting=self._check_room)
            except WorkerFailure as failure:
                raise RenderingFailure(failure) from None
            run.left_out = opened["left_out"]
        run.render_mode, run.resets_itself = opened["render_mode"], opened["resets_itself"]
        run.has_time_limit = opened["has_time_limit"]
        run.address_room = self.worker.meters.address_room()
        run.descriptor_limit = self.worker.meters.descriptor_limit()
        self._check_room()
        first = self._alive(self.worker.meters.poll)
        self.guard = Guard(first, self._max_memory, run.descriptor_limit)

    def warm_up(self) -> None:
        self.worker.ask("start_meters")
        warm = self.worker.ask("warm_up", while_waiting=self._check_room)
        self._uncounted_episodes, self.run.blind_to = warm["episodes"], warm["blind_to"]
        self.poll()
        self._started = time.monotonic()

    def batch(self, seconds: float, ops: float, *, align: bool, seeded: bool) -> bool:
        """At least one operation. If `align`, it ends when aligned, and says whether it is."""
        aligned = self._operate(seconds, ops, align, seeded)
        self._unclaimed.check(may_try=not aligned)
        return aligned

    def plain_batch(self, seconds: float, ops: float) -> None:
        """With no trial of unclaimed files, whose operations would blur the pace of a buildup."""
        self._operate(seconds, ops, align=False, seeded=False)
        self._unclaimed.check(may_try=False)

    def align(self) -> None:
        """Cut the episode short, which doesn't count as its end."""
        self.worker.ask("align")
        self._uncounted_episodes += 1

    def sample(self, *, aligned: bool) -> Sample:
        """Collect, trim and read every meter."""
        run, meters, began = self.run, self.worker.meters, time.monotonic()
        inside = self.worker.ask("measure")
        self._note(self._alive(meters.read))
        self.guard.mark_sampled()
        run.replays += aligned
        run.pools, run.seconds = inside["pools"], self.seconds
        run.gpu_is_shared, run.child_allocator = meters.gpu_is_shared, meters.child_allocator
        self.sample_seconds = time.monotonic() - began
        reading = {**inside["reading"], **self.latest}
        if "off_heap" in reading:
            reading["off_heap"] -= inside["arenas"]
        return Sample(run.ops, run.seconds, run.worked, aligned, reading, inside["old_garbage"])

    def poll(self, *, fresh: bool = False) -> None:
        self._note(self._alive(lambda: self.worker.meters.poll(fresh=fresh)))

    def _note(self, reading: Reading) -> None:
        self.latest = reading
        self.guard.update(self.run.ops + 1, reading)  # the warm-up was the first

    def _operate(self, seconds: float, ops: float, align: bool, seeded: bool) -> bool:
        run, count = self.run, int(max(min(ops, self.guard.safe_ops), 1))

        def check_limits() -> None:
            reading = self.worker.meters.poll()
            if self.guard.is_over(reading):
                self.guard.update(run.ops + count + 1, reading)
                raise OverLimit

        seconds = min(seconds, _BATCH_SECONDS)
        reply = self.worker.ask("run", count, seconds, align, seeded, while_waiting=check_limits)
        run.ops += reply["ops"]
        run.running_seconds += reply["seconds"]
        run.worked += max(reply["seconds"] - reply["waited"], 0)
        run.env_seconds = reply["env_seconds"]
        run.episodes = reply["episodes"] - self._uncounted_episodes
        self.poll()
        return bool(reply["aligned"])

    def _work_a_little(self, ops: float) -> bool:
        if can := not self.guard.is_over():
            self._operate(0.01, min(ops, self.run.ops / 4), align=False, seeded=False)
        return can

    def _look_for_files(self) -> None:
        self.worker.ask("ping")  # which raises if the soak has been cancelled
        self.poll(fresh=True)

    def _alive(self, read: Callable[[], Reading]) -> Reading:
        while not (reading := read()):
            self.worker.ask("ping")  # it has died, and this raises with the cause
        return reading

    def _check_room(self) -> None:
        used = self.worker.meters.poll().get("memory", 0)
        if used >= self._max_memory:
            raise WorkerFailure(
                f"it took {format_size(used)} just to start, and the limit is"
                f" {format_size(self._max_memory)}: raise --max-memory"
            )
