"""The soak as a function."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from leakfree_envs.diagnosis.reports import wording
from leakfree_envs.diagnosis.reports.soak_result import Result
from leakfree_envs.diagnosis.soak.plan import DEFAULT_TIMEOUT, Settings, jobs_for
from leakfree_envs.diagnosis.soak.runner import Soak
from leakfree_envs.stored_names import public
from leakfree_envs.units import parse_duration, parse_size


@public("leakfree_envs.testing")
@dataclasses.dataclass(frozen=True)
class SoakResult:
    """The outcome of one scenario. `str()` of it gives the verdict and the evidence.

    Attributes:
        target: The id, or the factory's name.
        scenario: "reset", "step", "render" or "lifecycle".
        verdict: "leak", "flat", "bounded", "inconclusive", or "error" if it could not run.
        meter: The meter that the figure comes from.
        bytes_per_op: Growth per operation, if that meter counts bytes.
        count_per_op: Growth per operation, if it counts descriptors, threads or processes.
        evidence: The figures and what they mean, in words.
    """

    target: str
    scenario: str
    verdict: str
    meter: str | None
    bytes_per_op: float | None
    count_per_op: float | None
    evidence: str

    def __str__(self) -> str:
        return f"{self.target}, {self.scenario}: {self.verdict}. {self.evidence}"


@public("leakfree_envs")
def soak(
    target: str | Callable[..., Any],
    *,
    kwargs: Mapping[str, Any] | None = None,
    scenarios: str | Iterable[str] | None = None,
    duration: str | float | None = None,
    max_memory: str | int | None = None,
    timeout: str | float = DEFAULT_TIMEOUT,
    seeds: int | None = None,
    explain: bool = False,
) -> list[SoakResult]:
    """Run each scenario on `target` in a fresh process, and judge whether it leaks.

    Args:
        target: Anything that `leakfree soak` takes, or a class, function or lambda that makes
            an environment.
        kwargs: Arguments for the target.
        scenarios: Any of "reset", "step", "render" and "lifecycle". By default, all that apply.
        duration: How long to run each: seconds, or text such as "5m". By default until its
            answer is stable, which takes from 20 s to 3 minutes.
        max_memory: Stop a scenario when its processes hold this much: bytes, or text such as "2GB".
        timeout: A call into the environment that takes longer than this has hung.
        seeds: Give every reset a seed, cycling through this many.
        explain: Find the lines that allocate each leak.

    Returns:
        A result for each scenario. A target that fails gives the verdict "error".

    Raises:
        TypeError: `target` is not a factory, or can't be sent to another process.
        ValueError: Another argument is not valid.
    """
    if seeds is not None and not isinstance(seeds, int):
        raise ValueError(f"seeds is how many seeds to cycle through, not {seeds!r}")
    settings = Settings.lasting(
        None if duration is None else parse_duration(duration),
        max_memory=None if max_memory is None else parse_size(max_memory),
        timeout=parse_duration(timeout),
        seeds=seeds,
        explain=explain,
    )
    return [_public(result) for result in Soak(jobs_for(target, settings, scenarios, kwargs)).run()]


def _public(result: Result) -> SoakResult:
    evidence = "\n".join([wording.evidence(result), *wording.footnotes([result])])
    return SoakResult(
        result.target,
        result.scenario,
        result.verdict,
        result.meter,
        result.bytes_per_op,
        result.count_per_op,
        evidence,
    )
