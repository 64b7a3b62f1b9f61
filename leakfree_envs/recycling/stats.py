"""What a recycled env, or a vector of them, has been through."""

import dataclasses
from collections.abc import Iterable

from leakfree_envs.stored_names import public


@public("leakfree_envs.recycling")
@dataclasses.dataclass(frozen=True)
class RecyclingStats:
    """Counts since the env was made. Those of a vector are sums over its envs.

    Attributes:
        workers_started: Workers that were put to work. A spare counts once it is called on.
        recycles: Workers that were replaced because their budget was spent.
        failures: Workers that crashed, hung or were killed.
        resumes: Failures in mid-episode after which the episode went on.
        memory: The bytes that the present worker and its children hold.
    """

    workers_started: int = 0
    recycles: int = 0
    failures: int = 0
    resumes: int = 0
    memory: int = 0


def total(records: Iterable[RecyclingStats]) -> RecyclingStats:
    return RecyclingStats(*map(sum, zip(*map(dataclasses.astuple, records), strict=True)))
