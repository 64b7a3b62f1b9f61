"""Drives one worker in short batches, and samples its meters between them."""

import math
import random
import time

from leakfree_envs.soaking.assessment import assess
from leakfree_envs.soaking.guard import Guard, memory_of
from leakfree_envs.soaking.machine import memory_room
from leakfree_envs.soaking.meters import Reading
from leakfree_envs.soaking.plan import Job, Run, Sample
from leakfree_envs.soaking.trend import MIN_SAMPLES
from leakfree_envs.soaking.worker_process import WorkerFailure, WorkerProcess
from leakfree_envs.units import format_size

_SAMPLES = 120
_ENOUGH_SAMPLES = 16
_SAMPLES_IF_SHORT = 2 * MIN_SAMPLES
_BATCH_SECONDS = 0.1
_PLAIN_LEAK_BYTES = 2**30  # a leak this large needs no more proof, unless the user set a limit


class _OverLimit(Exception):
    """A limit was passed in the middle of a batch."""


class Sampler:
    """Fills in `run` as it goes, so that it holds what was measured however the run ends."""

    def __init__(self, job: Job, worker: WorkerProcess, run: Run) -> None:
        self._job = job
        self._settings = job.settings
        self._worker = worker
        self._run = run
        run.available_memory = memory_room().available
        self._max_memory = self._settings.max_memory or run.available_memory // 2
        self._started = time.monotonic()
        self._sample_seconds = 0.0
        self._next_check = self._settings.min_duration or math.inf
        # Samples at even intervals could fall in step with a sawtooth and see only a slope.
        self._jitter = random.Random(0)

    def start(self) -> None:
        """Load the target and make its environment."""
        job, run, ask = self._job, self._run, self._worker.ask
        arguments = (job.parcel, job.scenario, self._settings.seeds, job.patched)
        run.fixes = ask("load", *arguments, while_waiting=self._check_room)["fixes"]
        opened = ask("open", while_waiting=self._check_room)
        run.render_mode, run.episodes_end = opened["render_mode"], opened["has_time_limit"]
        run.descriptor_limit = self._worker.tree.descriptor_limit()
        self._check_room()
        self._guard = Guard(self._read_tree(), self._max_memory, run.descriptor_limit)

    def warm_up(self) -> None:
        self._worker.ask("warm_up", while_waiting=self._check_room)
        self._guard.update(1, self._read_tree())

    def follow(self) -> None:
        run = self._run
        self._started = time.monotonic()
        aligned = True
        try:
            run.log.append(self._sample(aligned))
            while not self._should_stop():
                if aligned and self._has_time_for_new_seeds():
                    self._advance(align=False)
                aligned = self._advance(align=True)
                run.log.append(self._sample(aligned))
        except _OverLimit:
            pass
        run.breach = self._guard.breach()
        if run.breach is not None:
            run.stopped = "limit"
        elif not aligned:
            self._worker.ask("align")
            run.after_reset = self._sample(aligned=True)

    def _advance(self, align: bool) -> bool:
        """Run until the next sample is due or, if `align`, until aligned. Say if it is."""
        run, stretch = self._run, self._jitter.uniform(0.6, 1.4)
        due = time.monotonic() + min(self._interval() * stretch, self._seconds_left())
        last_op = math.inf
        if max_ops := self._settings.max_ops:
            stride = math.ceil(max_ops / _SAMPLES * stretch)
            last_op = min(run.ops + stride, max_ops if align else max_ops - 1)

        while run.ops < last_op:
            ops = int(min(self._guard.safe_ops, last_op - run.ops))
            seconds = min(_BATCH_SECONDS, due - time.monotonic())
            if self._batch(ops, seconds, align):
                return True
            if time.monotonic() >= due or self._guard.wants_sample or self._guard.is_over():
                break
        return False

    def _batch(self, ops: int, seconds: float, align: bool) -> bool:
        run = self._run

        def check_limits() -> None:
            reading = self._worker.tree.read()
            if self._guard.is_over(reading):
                self._guard.update(run.ops + ops + 1, reading)
                raise _OverLimit

        reply = self._worker.ask("run", ops, seconds, align, while_waiting=check_limits)
        run.ops += reply["ops"]
        run.running_seconds += reply["seconds"]
        run.env_seconds = reply["env_seconds"]
        run.episodes_end = run.episodes_end or reply["episodes"] > 0
        self._guard.update(run.ops + 1, self._read_tree())  # the warm-up was the first
        return bool(reply["aligned"])

    def _sample(self, aligned: bool) -> Sample:
        run, began = self._run, time.monotonic()
        inside = self._worker.ask("measure")
        outside = self._read_tree()
        self._guard.update(run.ops + 1, outside)
        self._guard.mark_sampled()
        run.garbage, run.pools = max(run.garbage, inside["garbage"]), inside["pools"]
        run.seconds = time.monotonic() - self._started
        self._sample_seconds = time.monotonic() - began
        return Sample(run.ops, run.seconds, aligned, {**inside["reading"], **outside})

    def _interval(self) -> float:
        """Seconds between samples: they may take a third of the run, or more if it is short."""
        duration = self._settings.min_duration or self._settings.duration
        if len(self._run.log) < _ENOUGH_SAMPLES and not self._settings.max_ops:
            duration = min(duration, _SAMPLES)  # so that an early Ctrl-C still gets a verdict
        longest = max(duration / _SAMPLES_IF_SHORT - self._sample_seconds, self._sample_seconds / 2)
        return max(duration / _SAMPLES, min(2 * self._sample_seconds, longest))

    def _has_time_for_new_seeds(self) -> bool:
        """Whether two operations fit between samples. If not, all go to getting samples."""
        run = self._run
        if not run.ops or self._guard.safe_ops == 1:
            return False
        round_seconds = 2 * run.running_seconds / run.ops + self._sample_seconds
        return round_seconds * 1.5 * MIN_SAMPLES <= self._settings.duration

    def _seconds_left(self) -> float:
        overtime = self._settings.overtime if len(self._run.log) < _ENOUGH_SAMPLES else 0.0
        return self._settings.duration + overtime - (time.monotonic() - self._started)

    def _should_stop(self) -> bool:
        run, settings = self._run, self._settings
        if self._guard.is_over() or run.ops >= (settings.max_ops or math.inf):
            return True
        if self._seconds_left() <= 0:
            return run.ops > 0
        plain = settings.max_memory is None and self._guard.memory_growth > _PLAIN_LEAK_BYTES
        if plain and assess(self._job, run).verdict == "leak":
            run.stopped = "limit"
            return True
        if run.seconds < self._next_check:
            return False
        self._next_check = run.seconds * 1.3
        return settings.is_settled(assess(self._job, run))

    def _read_tree(self) -> Reading:
        while not (reading := self._worker.tree.read()):
            self._worker.ask("measure")  # it has died, and this raises with the cause
        return reading

    def _check_room(self) -> None:
        used = memory_of(self._worker.tree.read())
        if used >= self._max_memory:
            raise WorkerFailure(
                f"it took {format_size(used)} just to start, and the limit is"
                f" {format_size(self._max_memory)}: raise --max-memory"
            )
