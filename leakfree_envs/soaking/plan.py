"""What to run, and what a run brings back."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from leakfree_envs.soaking.guard import Breach
from leakfree_envs.soaking.meters import Reading
from leakfree_envs.soaking.result import Result
from leakfree_envs.soaking.sample_log import SampleLog
from leakfree_envs.soaking.scenarios import SCENARIOS
from leakfree_envs.soaking.shipping import Parcel

DEFAULT_DURATION = 20.0
# A busy machine or a slow target may need longer for enough samples.
DEFAULT_OVERTIME, BRIEF_OVERTIME = 160.0, 5.0
DEFAULT_TIMEOUT = 60.0


@dataclasses.dataclass(frozen=True)
class Settings:
    """How each scenario is run.

    Attributes:
        duration: Seconds to run for, start-up aside. May be infinite if `max_ops` is set.
        overtime: Seconds more that a slow target may take, to give enough samples.
        max_ops: Stop after exactly this many operations.
        min_duration: From then on, stop as soon as `is_settled` accepts the result so far.
        max_memory: The resident bytes at which to stop; by default half of what is free.
        timeout: A call that takes longer than this has hung.
        seeds: Cycle through this many seeds, in place of ever new ones.
        explain: After a leak, run again to find where it is allocated.
    """

    duration: float = DEFAULT_DURATION
    overtime: float = 0.0
    max_ops: int | None = None
    min_duration: float | None = None
    is_settled: Callable[[Result], bool] = lambda result: result.verdict == "flat"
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
    ops: int
    seconds: float
    aligned: bool
    reading: Reading


@dataclasses.dataclass
class Run:
    """All that was measured in one job."""

    log: SampleLog[Sample] = dataclasses.field(default_factory=SampleLog)
    after_reset: Sample | None = None  # taken last, if the run ended within an episode
    ops: int = 0
    seconds: float = 0.0
    running_seconds: float = 0.0
    env_seconds: float = 0.0
    episodes_end: bool = False
    render_mode: str | None = None
    fixes: list[str] = dataclasses.field(default_factory=list)
    garbage: int = 0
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
    if not isinstance(target, str) and not callable(target):
        raise TypeError(
            f"the target must be an id, a class or a function that makes an environment,"
            f" not {type(target).__name__}: each scenario makes its own, in a fresh process"
        )
    names = list(SCENARIOS) if scenarios is None else parse_scenarios(scenarios)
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
