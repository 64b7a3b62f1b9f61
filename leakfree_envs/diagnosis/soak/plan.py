"""What to run, and what a run brings back."""

import dataclasses
import math
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from leakfree_envs.diagnosis.meters.catalog import Reading
from leakfree_envs.diagnosis.meters.sample_log import SampleLog
from leakfree_envs.diagnosis.reports.soak_words import Circumstances
from leakfree_envs.diagnosis.soak.scenarios import DEFAULT_SCENARIOS, SCENARIOS
from leakfree_envs.diagnosis.verdict.dead import LARGE_SCENE, Round
from leakfree_envs.processes.factory import Parcel

DEFAULT_DURATION, LONGEST_DEFAULT = 20.0, 180.0
BRIEF_OVERTIME = 5.0
DEFAULT_TIMEOUT = 60.0
ENOUGH_EPISODES = 3


@dataclasses.dataclass(frozen=True)
class Settings:
    """How each scenario is run.

    Attributes:
        duration: Seconds to run for, start-up aside. May be infinite if `max_ops` is set.
        overtime: Seconds more that it may take while its answer is in doubt.
        until_stable: An answer is also in doubt while it is tentative, or rests on little work.
        no_overtime_after: A moment of `time.monotonic()`.
        max_ops: Stop after exactly this many operations.
        max_memory: The bytes held at which to stop; by default half of what is free.
        timeout: A call that takes longer than this has hung.
        seeds: Give every reset a seed, cycling through this many.
        explain: After a leak, run again to find where it is allocated.
    """

    duration: float = DEFAULT_DURATION
    overtime: float = 0.0
    until_stable: bool = False
    no_overtime_after: float = math.inf
    max_ops: int | None = None
    max_memory: int | None = None
    timeout: float = DEFAULT_TIMEOUT
    seeds: int | None = None
    explain: bool = False

    @classmethod
    def lasting(cls, duration: float | None, **others: Any) -> "Settings":
        """With no `duration`, until its answer is stable."""
        if duration is not None:
            return cls(duration, BRIEF_OVERTIME, **others)
        return cls(DEFAULT_DURATION, LONGEST_DEFAULT - DEFAULT_DURATION, True, **others)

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
    """`seconds` are the clock's, and `worked` those of them in which the target could work."""

    ops: int
    seconds: float
    worked: float
    aligned: bool
    reading: Reading
    old_garbage: int = 0


@dataclasses.dataclass
class Part:
    """Samples whose resets were all given new seeds, or all none."""

    is_seeded: bool = False
    all: SampleLog[Sample] = dataclasses.field(default_factory=SampleLog)
    aligned: SampleLog[Sample] = dataclasses.field(default_factory=SampleLog)

    old_scenes: int = 0  # how many samples found a large one among the garbage

    def __len__(self) -> int:
        return len(self.all)

    @property
    def last(self) -> Sample:
        return self.all.samples[-1]

    @property
    def worked(self) -> float:
        return self.last.worked - self.all.samples[0].worked

    def append(self, sample: Sample) -> None:
        self.old_scenes += bool(self.all) and sample.old_garbage >= LARGE_SCENE
        self.all.append(sample)
        if sample.aligned:
            self.aligned.append(sample)

    def earlier(self, share: float) -> "Part":
        """As it was after that share of its time."""
        part, until = Part(self.is_seeded), self.last.worked - (1 - share) * self.worked
        for log, copy in ((self.all, part.all), (self.aligned, part.aligned)):
            for sample in log.samples:
                copy.append(sample, times=int(sample.worked <= until))
        return part


@dataclasses.dataclass
class Run(Circumstances):
    """All that was measured in one job.

    Attributes:
        rounds: Those that were left to Python's collector and to malloc.
        worked: The seconds that its operations took, less their wait for a processor.
        env_seconds: Those inside the env's own calls.
    """

    unseeded: Part = dataclasses.field(default_factory=Part)
    seeded: Part = dataclasses.field(default_factory=lambda: Part(is_seeded=True))
    rounds: list[Round] = dataclasses.field(default_factory=list)
    ops: int = 0
    seconds: float = 0.0
    running_seconds: float = 0.0
    worked: float = 0.0
    env_seconds: float = 0.0
    has_time_limit: bool = False
    resets_itself: bool = False
    render_mode: str | None = None
    fixes: list[str] = dataclasses.field(default_factory=list)
    pools: dict[str, dict[str, int]] = dataclasses.field(default_factory=dict)
    address_room: int | None = None
    descriptor_limit: int | None = None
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
