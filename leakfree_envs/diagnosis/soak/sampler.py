"""The schedule of one run: samples with no seed, a plain loop, and samples with new seeds."""

import contextlib
import math
import random
import time

from leakfree_envs.diagnosis.soak.driver import Driver, OverLimit
from leakfree_envs.diagnosis.soak.findings import dead_findings, live_findings
from leakfree_envs.diagnosis.soak.plain_loop import run_round
from leakfree_envs.diagnosis.soak.plan import DEFAULT_DURATION, ENOUGH_EPISODES, Part
from leakfree_envs.diagnosis.soak.scenarios import SCENARIOS
from leakfree_envs.diagnosis.verdict.finding import Finding, Reason, worst
from leakfree_envs.diagnosis.verdict.series import LONG_SECONDS, MIN_SAMPLES

_SAMPLES = 64  # in a run of the default duration or less
_PLAIN_SHARE, _SEEDED_SHARE, _LAST_SHARE = 0.21, 0.2, 0.04  # of the duration
_LONGER = 2**0.5  # from one look at the answer to the next
_PLAIN_LEAK_BYTES = 2**30  # a leak this large needs no more proof, unless the user set a limit


class Sampler:
    """Follows a target that `driver` has started and warmed up."""

    def __init__(self, driver: Driver) -> None:
        self._driver, self._run, self._guard = driver, driver.run, driver.guard
        self._settings = driver.job.settings
        # Samples at even intervals could fall in step with a sawtooth and see only a slope.
        self._jitter = random.Random(0)
        self._deadline = self._settings.duration + self._settings.overtime
        self._aligned_at = 0.0  # episodes

    def follow(self) -> None:
        takes_seeds = SCENARIOS[self._driver.job.scenario].takes_seeds and not self._settings.seeds
        with contextlib.suppress(OverLimit):
            self._follow_unseeded(1 - _SEEDED_SHARE * takes_seeds)
            if takes_seeds:
                self._follow_seeded()
        if breach := self._guard.breach():
            self._run.breach, self._run.stopped = breach, "limit"

    def _follow_unseeded(self, share: float) -> None:
        run, part = self._run, self._run.unseeded
        part.append(self._driver.sample(aligned=True))
        self._sample_until(part, share - _PLAIN_SHARE - _LAST_SHARE)
        self._leave_alone(_PLAIN_SHARE / 3)
        self._leave_alone(0)
        self._sample_until(part, share)
        while self._can_go_on():
            found, is_stable = self._look(part)
            if found.verdict != "leak" and self._wants_a_longer_round(is_stable):
                self._leave_alone(self._clock() * _PLAIN_SHARE / 2)
            elif not is_stable and worst(dead_findings(run).values()).verdict != "leak":
                self._sample_until(part, self._clock() * _longer(part))
            elif not self._close_with_a_reset():
                break
        self._close_with_a_reset()

    def _follow_seeded(self) -> None:
        """New seeds show up a cache of scenes. A seed may also free what the others gathered."""
        run, driver, part = self._run, self._driver, self._run.seeded
        if self._guard.is_over() or run.stopped == "limit" or driver.spare_ops < 0:
            return
        found = worst([self._look(run.unseeded)[0], *dead_findings(run).values()])
        began = self._clock()
        self._deadline = max(
            self._deadline, driver.seconds + _SEEDED_SHARE * self._settings.duration
        )
        part.append(driver.sample(aligned=driver.batch(0, 1, align=True, seeded=True)))
        self._sample_until(
            part, math.inf if self._settings.duration == math.inf else began + _SEEDED_SHARE
        )
        while found.passed and self._can_go_on() and not self._look(part)[1]:
            self._sample_until(part, began + (self._clock() - began) * _longer(part))

    def _look(self, part: Part) -> tuple[Finding, bool]:
        """The worst of the live meters, and whether a longer run should leave it as it is."""
        job, run = self._driver.job, self._run
        each, until_stable = live_findings(job, run, part).values(), self._settings.until_stable
        if (found := worst(each)).verdict == "inconclusive":
            return found, False
        if found.passed:
            doubts = {one.reason for one in each if one.is_tentative}
            if not until_stable:  # a brief overtime can only tell whether the steps go on
                return found, Reason.SMALL_STEPS not in doubts
            return found, not doubts and run.unseeded.worked >= LONG_SECONDS / 4
        # A cache can fill in a straight line by chance, and a ring buffer does until it is full.
        earlier = worst(live_findings(job, run, part.earlier(1 / _LONGER)).values())
        is_early = until_stable and part.worked < LONG_SECONDS / 2
        return found, earlier.verdict == "leak" and not is_early

    def _wants_a_longer_round(self, is_stable: bool) -> bool:
        run = self._run
        if not run.rounds or run.rounds[-1].cut:
            return not run.rounds
        last, dead = run.rounds[-1], worst(dead_findings(run).values())
        is_short = last.length < run.ops / 16
        return dead.verdict == "inconclusive" or (dead.passed and is_stable and is_short)

    def _leave_alone(self, share: float) -> None:
        """One round of a plain loop, for `share` of the duration or twice as long as the last."""
        run, driver, settings = self._run, self._driver, self._settings
        if not self._can_go_on() or (run.rounds and run.rounds[-1].cut):
            return
        least_ops = 2 * (run.rounds[-1].length if run.rounds else 1)
        ends, last_op = self._clock() + share, run.ops + least_ops

        def goes_on() -> bool:
            is_due = self._clock() < ends or run.ops < last_op
            return is_due and driver.seconds < self._deadline and driver.spare_ops >= 1

        ops = max(share * (settings.max_ops or math.inf), least_ops) if share else least_ops
        seconds = share * settings.duration if share else math.inf
        run.rounds.append(run_round(driver, seconds, ops, goes_on))
        self._sample(run.unseeded, free=False)

    def _sample_until(self, part: Part, end: float) -> None:
        while self._clock() < end and self._has_room():
            self._sample(part, free=part.last.aligned and self._has_time_for_new_scenes())
            if self._has_gushed() and self._look(part)[0].verdict == "leak":
                self._run.stopped = "limit"

    def _sample(self, part: Part, *, free: bool) -> None:
        """If `free`, some scenes are left to chance before the fixed one."""
        seeded, driver = part is self._run.seeded, self._driver
        if free:
            self._advance(align=False, seeded=seeded)
        align = not self._owes_a_new_scene(part)
        part.append(driver.sample(aligned=self._advance(align=align, seeded=seeded)))
        if part.last.aligned:
            self._aligned_at = self._run.episodes

    def _owes_a_new_scene(self, part: Part) -> bool:
        """Episodes that outlast the interval would all be aligned, and so all be of one scene."""
        can_wait = len(part.aligned) > ENOUGH_EPISODES and self._driver.spare_ops >= 1
        is_owed = self._run.episodes == self._aligned_at
        return is_owed and can_wait and self._has_time_for_new_scenes()

    def _advance(self, *, align: bool, seeded: bool) -> bool:
        """Run until the next sample is due or, if `align`, until aligned. Say if it is."""
        run, driver, stretch = self._run, self._driver, self._jitter.uniform(0.6, 1.4)
        due = min(driver.seconds + self._interval() * stretch, self._deadline)
        last_op = run.ops + driver.spare_ops + align
        if max_ops := self._settings.max_ops:
            last_op = min(run.ops + math.ceil(max_ops / _SAMPLES / 2 * stretch), last_op)

        while run.ops < last_op and not self._guard.is_over():
            if driver.batch(due - driver.seconds, last_op - run.ops, align=align, seeded=seeded):
                return True
            if driver.seconds >= due or self._guard.wants_sample:
                break
        return False

    def _close_with_a_reset(self) -> bool:
        """It shows what the unfinished episode holds. Says whether there was a need."""
        run, part = self._run, self._run.unseeded
        # Once a vector has shown what its own resets free, one that no trainer makes tells nothing.
        has_reset_itself = run.resets_itself and run.episodes >= ENOUGH_EPISODES
        is_needless = part.last.aligned or len(part.aligned) >= MIN_SAMPLES or has_reset_itself
        if is_needless or self._guard.is_over():
            return False
        self._driver.align()
        part.append(self._driver.sample(aligned=True))
        return True

    def _clock(self) -> float:
        """How far the run has come, in lengths of its duration or count."""
        by_count = self._run.ops / (self._settings.max_ops or math.inf)
        return max(self._driver.seconds / self._settings.duration, by_count)

    def _interval(self) -> float:
        """Seconds between samples: they may take a third of the run, or more if it is short."""
        duration, cost = min(self._settings.duration, DEFAULT_DURATION), self._driver.sample_seconds
        longest = max(duration / 3 / MIN_SAMPLES - cost, cost / 2)
        return max(duration / _SAMPLES, min(2 * cost, longest), self._driver.seconds / 256)

    def _has_time_for_new_scenes(self) -> bool:
        """Whether two operations fit between samples. If not, all go to getting samples."""
        run = self._run
        if not run.ops or self._guard.safe_ops == 1:
            return False
        pair_seconds = 2 * run.running_seconds / run.ops + self._driver.sample_seconds
        is_quick = pair_seconds * 2 * MIN_SAMPLES <= self._settings.duration
        return is_quick or self._driver.job.scenario == "reset"  # or no scene would be new

    def _has_room(self) -> bool:
        is_over = self._guard.is_over() or self._run.stopped == "limit"
        return not is_over and self._driver.spare_ops >= 0 and self._driver.seconds < self._deadline

    def _can_go_on(self) -> bool:
        is_late = self._clock() > 1 and time.monotonic() > self._settings.no_overtime_after
        return self._has_room() and self._driver.spare_ops >= 1 and not is_late

    def _has_gushed(self) -> bool:
        return self._settings.max_memory is None and self._guard.memory_growth > _PLAIN_LEAK_BYTES


def _longer(part: Part) -> float:
    """Many an answer only waits for the run to be long, so one look comes just after that."""
    to_long = LONG_SECONDS / max(part.worked, 1)
    return min(1.05 * to_long, _LONGER) if to_long > 1 else _LONGER
