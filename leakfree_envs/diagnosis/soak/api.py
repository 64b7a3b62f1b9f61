"""The soak as a function."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from leakfree_envs.diagnosis.soak.plan import DEFAULT_TIMEOUT, Settings, jobs_for
from leakfree_envs.diagnosis.soak.progress import showing_progress_in_a_cell
from leakfree_envs.diagnosis.soak.results import SoakResults, published
from leakfree_envs.diagnosis.soak.runner import Soak
from leakfree_envs.stored_names import look_up, public
from leakfree_envs.units import parse_duration, parse_size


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
) -> SoakResults:
    """Run each scenario on `target` in a fresh process, and judge whether it leaks.

    In a notebook it shows its progress, and if it is interrupted, the results so far.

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
        A list with a result for each scenario. A target that fails gives the verdict "error".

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
    running = Soak(jobs_for(target, settings, scenarios, kwargs))
    with showing_progress_in_a_cell(running):
        running.run()
    return published(running.results, kwargs or {})


def __getattr__(name: str) -> Any:
    return look_up(__name__, name)  # pickles know `SoakResult` by this module
