"""The verdict on memory that is dead but not given back: garbage in cycles, or what malloc keeps.

It is judged on rounds in which nothing was collected or trimmed for the target. What a collection
and a trim then give back is the round's *buildup*.
"""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Literal

from leakfree_envs.diagnosis.verdict.trend import Verdict

LIMIT = 256_000_000  # what a run can ignore
NOTABLE = 16_000_000
_LARGE = 32_000_000
_SMALLEST = 2_000_000  # to tell a pace from
_LARGE_SCENE = 1_000_000
_KEPT_PAGES = 128_000_000  # garbage past this that takes no pages was never written to
_FEW_EPISODES = 3
_DESCRIPTOR_LIMIT = 1024  # the usual one


@dataclasses.dataclass(frozen=True)
class Round:
    """The memory of a tree after `ops` operations, starting from a collection and a trim.

    Attributes:
        freed: What a trim then gave back.
        garbage: What collecting gave back after that.
        progress: How far Python had come, from 0 to 1, towards its next older collection.
        episodes: How many episodes began.
        collections: How many times Python's collector ran.
        promotions: How many times Python moved what was in use into its oldest generation.
        new_garbage: The part of `garbage` that came after a young collection and awaits the next.
        old_garbage: The part of `garbage` that only a full collection reached.
        waiting: The heap's count of the garbage that awaits the next older collection.
        descriptors: How many the garbage held open: the old garbage, if anything had been promoted.
        cut: It was ended because it had grown so much.
    """

    ops: Sequence[int]
    memory: Sequence[int]
    freed: int
    garbage: int
    progress: float
    episodes: float
    collections: int = 0
    promotions: int = 0
    new_garbage: int = 0
    old_garbage: int = 0
    waiting: int = 0
    descriptors: int = 0
    cut: bool = False

    @property
    def size(self) -> int:
        return self.freed + self.garbage

    @property
    def length(self) -> int:
        return self.ops[-1] - self.ops[0]

    @property
    def stage(self) -> int:
        """The generation in which garbage is `waiting`."""
        return 2 if self.promotions else min(self.collections, 1)

    @property
    def is_mostly_buildup(self) -> bool:
        return self.size >= (self.memory[-1] - self.memory[0]) / 2


@dataclasses.dataclass(frozen=True)
class Buildup:
    """`size` bytes, or that many `descriptors`, came together in `ops` operations.

    Attributes:
        ceiling: Where Python would collect it.
        plain: A leak that was seen growing, and is not only foreseen.
    """

    verdict: Verdict
    kind: Literal["garbage", "freed"]
    size: int
    ops: int
    ceiling: float | None = None
    descriptors: bool = False
    plain: bool = False


def judge_buildup(rounds: Sequence[Round]) -> Buildup:
    """Two rounds with the same kind of leak prove it. A longer round clears a warm-up's one."""
    buildups = [_judge(round_) for round_ in rounds]
    leaks = [buildup for buildup in buildups if buildup.verdict == "leak"]
    if any(earlier.kind == leaks[-1].kind for earlier in leaks[:-1]):
        return leaks[-1]
    standing = buildups[0]
    for buildup in buildups[1:]:
        if buildup.verdict == "leak" or standing.verdict == "flat" or buildup.ops >= standing.ops:
            standing = buildup
    if standing.verdict == "flat":
        return _unseen_in_pages(rounds) or standing
    unproven = standing.verdict == "leak" and not standing.plain
    return dataclasses.replace(standing, verdict="inconclusive") if unproven else standing


def spans_few_episodes(rounds: Sequence[Round]) -> bool:
    """Whether no round was long enough to show old scenes adding up."""
    return all(round_.episodes <= _FEW_EPISODES for round_ in rounds)


def may_build_up(scene: int, last: Round) -> bool:
    """Whether `scene` bytes of garbage for each long episode could pass the limit.

    A scene that lives so long is promoted, and then only a full collection frees it.
    """
    before_collected = scene * (last.episodes + 1) / last.progress
    return scene >= _SMALLEST and (not last.promotions or before_collected >= LIMIT)


def repeated_rise(values: Sequence[float]) -> float:
    """The rise less its largest step: one working set, taken back after a trim, is no buildup."""
    steps = [later - earlier for earlier, later in itertools.pairwise(values)]
    return sum(steps) - max(steps, default=0)


def _unseen_in_pages(rounds: Sequence[Round]) -> Buildup | None:
    """Garbage that the heap's count shows, in rounds too short for the pages to show its course.

    Some allocators keep freed pages through a trim, and a buildup fills those first.
    """
    longest = max(rounds, key=lambda round_: round_.length)
    waiting, ceiling = longest.waiting, longest.waiting / longest.progress
    # Scenes that outlive young collections will outlive a promotion too, once there is one.
    scenes = longest.collections or longest.episodes
    not_yet_promoted = not longest.promotions and waiting >= _LARGE_SCENE * scenes
    levelled = any(
        other.stage == longest.stage
        and other.length <= longest.length / 2
        and other.waiting >= 0.8 * waiting
        for other in rounds
    )
    if _LARGE_SCENE <= waiting <= _KEPT_PAGES and (ceiling >= LIMIT or not_yet_promoted):
        return (
            None if levelled else Buildup("inconclusive", "garbage", waiting, longest.length or 1)
        )
    return None


def _judge(round_: Round) -> Buildup:
    seen = _by_its_shape(round_)
    if seen.verdict == "leak" and seen.kind == "garbage":
        return seen
    # Whatever the shape, each promotion makes the scene that is in use wait for a full collection.
    # Such scenes also pin the freed memory between them, so they are the cause of both buildups.
    ops, old, scenes = seen.ops, round_.old_garbage, max(min(round_.promotions, round_.episodes), 1)
    if round_.promotions and old >= _LARGE_SCENE * scenes and old / round_.progress >= LIMIT:
        return Buildup("leak", "garbage", old, ops, old / round_.progress, plain=seen.plain)
    ceiling = round_.descriptors / round_.progress
    if seen.verdict != "leak" and round_.descriptors > 4 and ceiling >= _DESCRIPTOR_LIMIT:
        return Buildup("leak", "garbage", round_.descriptors, ops, ceiling, descriptors=True)
    return seen


def _by_its_shape(round_: Round) -> Buildup:
    ops = max(round_.length, 1)
    is_garbage = round_.garbage >= round_.freed
    lasting = round_.garbage - round_.new_garbage
    ceiling = round_.size - lasting + lasting / round_.progress if is_garbage else None
    buildup = Buildup("flat", "garbage" if is_garbage else "freed", round_.size, ops, ceiling)

    # What stayed after the collection is real growth, taken to have come at an even pace.
    stayed = round_.memory[-1] - round_.memory[0] - round_.size
    heights = [
        max(memory - round_.memory[0] - stayed * (at - round_.ops[0]) / ops, 0)
        for at, memory in zip(round_.ops, round_.memory, strict=True)
    ]
    repeated = repeated_rise(heights)
    # The level that it never again goes below, at the end of each quarter.
    lows = [min(heights[(len(heights) - 1) * quarter // 4 :]) for quarter in (1, 2, 3, 4)]
    rises = [later - earlier for earlier, later in itertools.pairwise(lows)]
    steady = repeated >= _SMALLEST and min(rises) >= repeated / 10

    if repeated >= 0.8 * LIMIT:
        return dataclasses.replace(buildup, verdict="leak", plain=True)
    if steady and (ceiling or 0) >= LIMIT:
        # One scene that survived can pin the pages of many that didn't, which the next will reuse.
        may_be_pinned = round_.collections and round_.waiting < lasting / 2
        return dataclasses.replace(buildup, verdict="leak", plain=not may_be_pinned)
    if round_.cut and round_.is_mostly_buildup and repeated >= _SMALLEST:  # for want of room
        return dataclasses.replace(buildup, verdict="inconclusive")
    if not is_garbage:
        # Within one episode, and while ever larger scenes come up, it rises only for a time.
        keeps_pace = round_.episodes > _FEW_EPISODES and rises[-1] >= sum(rises) / 5
        on_course = steady and keeps_pace and repeated >= _LARGE
        return dataclasses.replace(buildup, verdict="leak" if on_course else "flat")
    # A collection may spare what was in use at the time, so a large buildup must be seen to fall.
    never_fell = all(a - b < round_.size / 4 for a, b in itertools.pairwise(heights))
    rose_late = round_.garbage >= NOTABLE and sum(rises[1:]) >= round_.size / 4
    return dataclasses.replace(
        buildup, verdict="inconclusive" if never_fell and rose_late else "flat"
    )
