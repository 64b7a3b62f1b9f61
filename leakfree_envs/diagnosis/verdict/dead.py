"""Series for memory that is dead but not given back: garbage in cycles, or what malloc keeps.

They come from rounds in which nothing was collected or trimmed for the target.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence

from leakfree_envs.diagnosis.meters.catalog import DEAD
from leakfree_envs.diagnosis.verdict.finding import Reason
from leakfree_envs.diagnosis.verdict.series import Allowance, Series

LIMIT = 256_000_000  # what a run can ignore
LARGE_SCENE = 2_000_000
_DESCRIPTOR_LIMIT = 1024  # the usual one
_LEAST_OPS, _LEAST_SCENES = 4, 4


@dataclasses.dataclass(frozen=True)
class Round:
    """The memory of a tree after `ops` operations, starting from a collection and a trim.

    Attributes:
        freed: What a trim then gave back.
        garbage: What collecting gave back after that.
        stage: The oldest generation that Python has moved anything into.
        waiting: The garbage in that generation.
        descriptors: How many it held open.
        progress: How far Python had come, from 0 to 1, towards collecting it.
        cut: It was ended because it had grown so much.
    """

    ops: Sequence[int]
    memory: Sequence[int]
    freed: int = 0
    garbage: int = 0
    stage: int = 0
    waiting: int = 0
    descriptors: int = 0
    progress: float = 1.0
    cut: bool = False

    @property
    def length(self) -> int:
        return self.ops[-1] - self.ops[0]


_NONE = Round([0], [0])


def dead_series(rounds: Sequence[Round], scene_ops: float) -> Iterator[tuple[str, Series]]:
    """Each with its meter's name. The longest round counts, as a short one may be a warm-up.

    `scene_ops` is how often a large old scene becomes garbage, or 0 if that was never seen.
    """
    *others, last = sorted([_NONE, *rounds], key=lambda one: one.length)
    is_short = last.length < max(_LEAST_OPS, _LEAST_SCENES * scene_ops)
    # Python's count of young objects starts some way up, so its first collection must be seen.
    is_short |= not last.stage and last.waiting >= LARGE_SCENE
    # One old scene is as large after a short round as after a long one. A buildup is not.
    shorter = [
        one for one in others if one.stage == last.stage and 0 < one.length <= last.length / 1.5
    ]
    compared = [_NONE, *shorter[-1:], last]
    lengths, collected_at = [one.length for one in compared], last.length / last.progress
    for name, sizes, limit in (
        ("garbage", [one.waiting for one in compared], LIMIT),
        ("garbage_descriptors", [one.descriptors for one in compared], _DESCRIPTOR_LIMIT),
    ):
        lacks = Reason.SHORT_PLAIN_LOOP if is_short and name == "garbage" else None
        allowance = Allowance(limit, collected_at)
        yield name, Series(lengths, sizes, DEAD[name].scale, allowance=allowance, lacks=lacks)

    # What stayed after the collection is live, and is taken to have come at an even pace.
    grown, dead = last.memory[-1] - last.memory[0], last.freed + last.garbage
    ops = [at - last.ops[0] for at in last.ops]
    sizes = [
        m - (grown - dead) * at // max(last.length, 1)
        for at, m in zip(ops, last.memory, strict=True)
    ]
    name = "garbage" if last.garbage >= last.freed else "freed"
    if last.cut and dead >= grown / 2:
        allowance = Allowance(LIMIT, max(collected_at, 2 * last.length))
        yield name, Series(ops, sizes, DEAD[name].scale, allowance=allowance)
    elif name == "freed" and last.freed >= DEAD[name].scale.grain:
        # A round that ends just after one large release looks the same, but two in a row don't.
        is_again = others[-1].freed > max(others[-1].garbage, last.freed / 4)
        doubt = None if is_again else (Reason.MAY_PASS_ALLOWANCE, math.inf)
        yield name, Series(ops, sizes, DEAD[name].scale, least_samples=_LEAST_OPS, excuse=doubt)
