"""The schedule of one run: when it is sampled, when it is left alone, and when it may stop."""

import math
import random

from leakfree_envs.diagnosis.meters.catalog import METERS
from leakfree_envs.diagnosis.soak.assessment import assess
from leakfree_envs.diagnosis.soak.cross_checks import has_seen_through_children
from leakfree_envs.diagnosis.soak.driver import Driver, OverLimit
from leakfree_envs.diagnosis.soak.plain_loop import LEAST_OPS, run_plain_loop
from leakfree_envs.diagnosis.soak.plan import DEFAULT_DURATION, Sample
from leakfree_envs.diagnosis.soak.scenarios import SCENARIOS
from leakfree_envs.diagnosis.verdict.buildup import judge_buildup, spans_few_episodes
from leakfree_envs.diagnosis.verdict.trend import MIN_SAMPLES

_SAMPLES = 120
_ENOUGH_SAMPLES = 16
_ENOUGH_EPISODES = 3
_OVERTIME_LEFT_ALONE = 0.7  # the rest is for samples
_SAMPLES_IF_SHORT = 3 * MIN_SAMPLES
_PLAIN_LEAK_BYTES = 2**30  # a leak this large needs no more proof, unless the user set a limit
# As shares of the first leg of a run. Each later leg doubles the run, and starts with a plain loop.
_PLAIN_FROM, _PLAIN_SHARE, _RETRY_AFTER = 0.2, 0.25, 0.1


class Sampler:
    """Follows a target that `driver` has started and warmed up."""

    def __init__(self, driver: Driver) -> None:
        self._driver, self._run, self._guard = driver, driver.run, driver.guard
        self._settings = settings = driver.job.settings
        self._seeded = SCENARIOS[driver.job.scenario].takes_seeds and not settings.seeds
        self._leg_seconds = min(settings.min_duration or DEFAULT_DURATION, settings.duration)
        self._legs, self._extension = 1.0, 0.0
        self._plain_at, self._plain_left = _PLAIN_FROM, _PLAIN_SHARE
        self._next_check = settings.min_duration or math.inf
        # Samples at even intervals could fall in step with a sawtooth and see only a slope.
        self._jitter = random.Random(0)

    def follow(self) -> None:
        run, driver = self._run, self._driver
        sample, new_seeds = None, False
        try:
            run.log.append(sample := driver.sample(aligned=True))
            while not self._should_stop():
                if self._clock() >= self._plain_at and driver.spare_ops > 2 * LEAST_OPS:
                    # A close pair on each side of the gap tells a slope across it from a jump.
                    run.log.append(self._next_sample(sample, interval=0))
                    self._leave_alone()
                    run.log.append(sample := self._sample_after_plain_loop())
                    if driver.spare_ops < 0 or self._guard.is_over():
                        break
                    sample = self._next_sample(sample, interval=0)
                else:
                    # Every other interval has new seeds, which show up a cache of scenes.
                    new_seeds = self._seeded and not new_seeds
                    sample = self._next_sample(sample, self._interval(), new_seeds=new_seeds)
                run.log.append(sample)
        except OverLimit:
            pass
        run.breach = self._guard.breach()
        # Once a vector has shown what its own resets free, one that no trainer makes tells nothing.
        has_reset_itself = run.resets_itself and run.episodes >= _ENOUGH_EPISODES
        if run.breach is not None:
            run.stopped = "limit"
        elif sample is not None and not has_reset_itself:
            self._close_with_a_reset(sample)

    def _close_with_a_reset(self, last: Sample) -> None:
        """It shows what the unfinished episode holds, and the garbage that its scene becomes."""
        run, driver, ask = self._run, self._driver, self._driver.worker.ask
        weighs = driver.job.scenario in ("step", "render") and spans_few_episodes(run.rounds)
        if last.aligned and not weighs:
            return
        ask("align")
        with_garbage = ask("trim")["in_use"]
        closing = driver.sample(aligned=True)
        run.after_reset = None if last.aligned else closing
        if weighs:
            run.scene_garbage = with_garbage - ask("trim")["in_use"]

    def _next_sample(
        self, last: Sample, interval: float, *, new_seeds: bool = False, never_seed: bool = False
    ) -> Sample:
        seed_last = self._seeded and not never_seed
        if last.aligned and self._has_time_for_new_scenes():
            self._advance(interval, align=False, seeded=new_seeds)
        elif self._driver.job.scenario == "lifecycle":  # its env is closed, whatever its scene
            seed_last = new_seeds
        aligned = self._advance(interval, align=True, seeded=seed_last)
        return self._driver.sample(aligned=aligned, seeded=new_seeds)

    def _advance(self, interval: float, *, align: bool, seeded: bool) -> bool:
        """Run until the next sample is due or, if `align`, until aligned. Say if it is."""
        run, driver, stretch = self._run, self._driver, self._jitter.uniform(0.6, 1.4)
        due = driver.seconds + min(interval * stretch, self._seconds_left())
        last_op = run.ops + driver.spare_ops + align
        if max_ops := self._settings.max_ops:
            last_op = min(run.ops + math.ceil(max_ops / _SAMPLES * stretch), last_op)

        while run.ops < last_op:
            if driver.batch(due - driver.seconds, last_op - run.ops, align=align, seeded=seeded):
                return True
            if driver.seconds >= due or self._guard.wants_sample or self._guard.is_over():
                break
        return False

    def _leave_alone(self) -> None:
        """Run the plain loop that is due, and plan the next."""
        run, settings = self._run, self._settings
        ends = self._clock() + self._plain_left
        episodes = run.episodes

        def is_due() -> bool:
            # A scene dies only as its episode ends, which is worth waiting as long again for.
            awaits_an_end = run.episodes_end and run.episodes == episodes
            return self._clock() < ends + self._plain_left * awaits_an_end

        run_plain_loop(
            self._driver,
            seconds=self._plain_left * self._leg_seconds,
            ops=self._plain_left * (settings.max_ops or math.inf),
            is_due=is_due,
            deadline=settings.duration + settings.overtime * _OVERTIME_LEFT_ALONE,
        )
        if judge_buildup(run.rounds).verdict == "leak":
            self._plain_at = math.inf
        elif run.rounds[-1].cut and self._clock() < ends:  # growth this fast is sampled first
            self._plain_at, self._plain_left = self._clock() + _RETRY_AFTER, ends - self._clock()
        else:
            self._plan_next_leg()

    def _sample_after_plain_loop(self) -> Sample:
        if self._seeded and self._driver.job.scenario == "reset" and self._driver.spare_ops >= 1:
            return self._seed_again(self._run.rounds[-1].length)
        aligned = self._advance(self._interval(), align=True, seeded=self._seeded)
        return self._driver.sample(aligned=aligned)

    def _plan_next_leg(self) -> None:
        self._legs = max(self._legs, self._clock())
        self._plain_at, self._plain_left = self._legs, 2 * _PLAIN_SHARE * self._legs
        self._legs *= 2
        whole = 1 if self._settings.max_ops else self._settings.duration / self._leg_seconds
        if self._plain_at + self._plain_left > 0.8 * whole:  # a run ends with samples
            self._plain_at = math.inf

    def _seed_again(self, unseeded_ops: int) -> Sample:
        """A seeded reset may clear what the others gathered. If so, follow that on its own."""
        run, driver = self._run, self._driver

        def aligned_sample(seeded: bool) -> Sample:
            driver.batch(0, 1, align=True, seeded=seeded)
            return driver.sample(aligned=True)

        before, after = aligned_sample(seeded=False), aligned_sample(seeded=True)
        cleared = any(
            before.reading[name] - after.reading[name]
            >= max(meter.scale.floor, meter.scale.tolerance * unseeded_ops)
            for name, meter in METERS.items()
            if name in before.reading and name in after.reading
        )
        if not cleared or run.unseeded:
            return after

        if run.rounds[-1].cut:  # by this very growth
            self._plain_at = math.inf
        ends = self._clock() + _PLAIN_SHARE
        interval = _PLAIN_SHARE * self._leg_seconds / _SAMPLES_IF_SHORT
        run.unseeded = samples = [after]
        while len(samples) < _ENOUGH_SAMPLES or (self._clock() < ends and not self._has_gushed()):
            if self._guard.is_over() or driver.spare_ops < 2 or self._seconds_left(True) <= 0:
                break
            samples.append(self._next_sample(samples[-1], interval, never_seed=True))
        run.reseeded = aligned_sample(seeded=True) if driver.spare_ops >= 0 else None
        return run.reseeded or samples[-1]

    def _clock(self) -> float:
        """How far the run has come, in lengths of its first leg."""
        max_ops = self._settings.max_ops
        if max_ops and self._settings.duration == math.inf:
            return self._run.ops / max_ops
        return self._driver.seconds / self._leg_seconds

    def _interval(self) -> float:
        """Seconds between samples: they may take a third of the run, or more if it is short."""
        duration = self._settings.min_duration or self._settings.duration
        cost = self._driver.sample_seconds
        if len(self._run.log) < _ENOUGH_SAMPLES and not self._settings.max_ops:
            duration = min(duration, DEFAULT_DURATION)  # so that an early Ctrl-C gets a verdict
        longest = max(duration / _SAMPLES_IF_SHORT - cost, cost / 2)
        return max(duration / _SAMPLES, min(2 * cost, longest))

    def _has_time_for_new_scenes(self) -> bool:
        """Whether two operations fit between samples. If not, all go to getting samples."""
        run = self._run
        if not run.ops or self._guard.safe_ops == 1:
            return False
        if self._driver.job.scenario == "reset":  # or no reset would go without a seed
            return True
        round_seconds = 2 * run.running_seconds / run.ops + self._driver.sample_seconds
        return round_seconds * 2 * MIN_SAMPLES <= self._settings.duration

    def _seconds_left(self, lacks_evidence: bool = False) -> float:
        lacks_evidence |= len(self._run.log) < _ENOUGH_SAMPLES or not self._run.rounds
        overtime = self._settings.overtime if lacks_evidence else self._extension
        return self._settings.duration + overtime - self._driver.seconds

    def _has_gushed(self) -> bool:
        return self._settings.max_memory is None and self._guard.memory_growth > _PLAIN_LEAK_BYTES

    def _should_stop(self) -> bool:
        run, job = self._run, self._driver.job
        if self._guard.is_over() or self._driver.spare_ops < 0:
            return True
        if self._seconds_left() <= 0:
            if not has_seen_through_children(run) and assess(job, run).verdict != "leak":
                extension = 1.25 * self._driver.seconds - self._settings.duration
                self._extension = min(extension, self._settings.overtime)
            return run.ops > 0 and self._seconds_left() <= 0
        if self._has_gushed() and assess(job, run).verdict == "leak":
            run.stopped = "limit"
            return True
        if run.seconds < self._next_check:
            return False
        self._next_check = run.seconds * 1.3
        return self._settings.is_settled(assess(job, run))
