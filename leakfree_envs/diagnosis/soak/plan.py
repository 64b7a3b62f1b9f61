"""What to run, and what a run brings back."""

import dataclasses
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from leakfree_envs.diagnosis.meters.catalog import FLAT_BYTES, Reading
from leakfree_envs.diagnosis.meters.sample_log import SampleLog
from leakfree_envs.diagnosis.reports.soak_result import Result
from leakfree_envs.diagnosis.soak.guard import Breach
from leakfree_envs.diagnosis.soak.scenarios import DEFAULT_SCENARIOS, SCENARIOS
from leakfree_envs.diagnosis.verdict.buildup import Round
from leakfree_envs.processes.factory import Parcel

DEFAULT_DURATION = 20.0
# A busy machine or a slow target may need longer for enough samples.
DEFAULT_OVERTIME, BRIEF_OVERTIME = 160.0, 5.0
DEFAULT_TIMEOUT = 60.0
# Steady growth of an eighth of what is detectable already keeps a run from passing.
FINE_ENOUGH = 8 * FLAT_BYTES


def _has_nothing_left_to_see(result: Result) -> bool:
    return result.verdict == "flat" and (result.detectable_per_op or 0) <= FINE_ENOUGH


@dataclasses.dataclass(frozen=True)
class Settings:
    """How each scenario is run.

    Attributes:
        duration: Seconds to run for, start-up aside. May be infinite if `max_ops` is set.
        overtime: Seconds more that a slow target may take, to give enough samples.
        max_ops: Stop after exactly this many operations.
        min_duration: From then on, stop as soon as `is_settled` accepts the result so far.
        max_memory: The bytes held at which to stop; by default half of what is free.
        timeout: A call that takes longer than this has hung.
        seeds: Give every reset a seed, cycling through this many.
        explain: After a leak, run again to find where it is allocated.
    """

    duration: float = DEFAULT_DURATION
    overtime: float = 0.0
    max_ops: int | None = None
    min_duration: float | None = None
    is_settled: Callable[[Result], bool] = _has_nothing_left_to_see
    max_memory: int | None = None
    timeout: float = DEFAULT_TIMEOUT
    seeds: int | None = None
    explain: bool = False

    def __post_init__(self) -> None:
        for name in ("duration", "max_ops", "max_memory", "timeout", "seeds"):
            value = getattr(self, name)
            if value is not None and not value > 0:
                raise ValueError(f"{name} must be more than zero, not {value!r}")


@dataclasses.dataclass(frozen=True)
class Job:
    """One scenario on one target. An `optional` one is dropped if it doesn't apply."""

    target: str
    parcel: Parcel
    scenario: str
    settings: Settings
    optional: bool = False
    patched: bool = False
    control: bool = False


@dataclasses.dataclass(frozen=True)
class Sample:
    """`seeded` says whether the resets since the sample before it were given new seeds."""

    ops: int
    seconds: float
    aligned: bool
    reading: Reading
    seeded: bool = False


@dataclasses.dataclass
class Run:
    """All that was measured in one job.

    Attributes:
        after_reset: Taken last, if the run ended within an episode.
        rounds: The parts that were left to Python's collector and to malloc.
        scene_garbage: The garbage that one reset left, if the rounds saw too few resets.
        unseeded: Samples with no seeded reset between them, if such a reset frees memory.
        reseeded: The sample after the seeded reset that followed those.
        blind_to: What the count of the heap leaves out, if anything.
        left_out: Why it was not rendered, where that is optional.
        files: For each family of tmpfs files that kept growing, whose it was found to be.
    """

    log: SampleLog[Sample] = dataclasses.field(default_factory=SampleLog)
    after_reset: Sample | None = None
    rounds: list[Round] = dataclasses.field(default_factory=list)
    scene_garbage: int = 0
    unseeded: list[Sample] = dataclasses.field(default_factory=list)
    reseeded: Sample | None = None
    ops: int = 0
    seconds: float = 0.0
    running_seconds: float = 0.0
    env_seconds: float = 0.0
    episodes_end: bool = False
    episodes: float = 0.0
    resets_itself: bool = False
    render_mode: str | None = None
    fixes: list[str] = dataclasses.field(default_factory=list)
    left_out: str = ""
    blind_to: str = ""
    child_allocator: str | None = None
    gpu_is_shared: bool = False
    files: dict[str, str] = dataclasses.field(default_factory=dict)
    pools: dict[str, dict[str, int]] = dataclasses.field(default_factory=dict)
    available_memory: int = 0
    descriptor_limit: int | None = None
    breach: Breach | None = None
    stopped: str = "finished"


def jobs_for(
    target: str | Callable[..., Any],
    settings: Settings,
    scenarios: str | Iterable[str] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    patched: bool = False,
    control: bool = False,
) -> list[Job]:
    """A job for each of `scenarios`, or for all that apply."""
    if sys.platform == "win32":
        raise NotImplementedError("the soak needs a POSIX system: on Windows, use WSL")
    if not isinstance(target, str) and not callable(target):
        raise TypeError(
            f"the target must be an id, a class or a function that makes an environment,"
            f" not {type(target).__name__}: each scenario makes its own, in a fresh process"
        )
    names = DEFAULT_SCENARIOS if scenarios is None else parse_scenarios(scenarios)
    parcel = Parcel.pack(target, kwargs or {})
    optional = scenarios is None
    return [Job(_name(target), parcel, n, settings, optional, patched, control) for n in names]


def parse_scenarios(scenarios: str | Iterable[str]) -> list[str]:
    listed = (
        scenarios.replace(",", " ").lower().split() if isinstance(scenarios, str) else scenarios
    )
    names = list(dict.fromkeys(listed))
    unknown = [name for name in names if name not in SCENARIOS]
    if unknown or not names:
        problem = f"unknown scenario {unknown[0]!r}" if unknown else "no scenario given"
        raise ValueError(f"{problem}: choose from {', '.join(SCENARIOS)}")
    return names


def _name(target: object) -> str:
    if isinstance(target, str):
        return target
    function = getattr(target, "func", target)  # through functools.partial
    return str(getattr(function, "__qualname__", type(function).__name__))
