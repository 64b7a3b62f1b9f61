"""Assertions for your own test suite."""

from collections.abc import Callable as _Callable
from typing import Any as _Any

from leakfree_envs.diagnosis.soak import SoakResult, SoakResults, soak

__all__ = ["SoakResult", "SoakResults", "assert_leak_free", "soak"]


def assert_leak_free(env_factory: str | _Callable[..., _Any], **options: _Any) -> SoakResults:
    """Soak an environment, and fail unless every scenario is flat or bounded.

    Args:
        env_factory: An id, or a class, function or lambda that makes the environment.
        options: The keyword arguments of `soak`, such as `duration` and `scenarios`.

    Returns:
        The results, all of which passed.

    Raises:
        AssertionError: A scenario leaked, was inconclusive or could not run. The message holds
            the evidence.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    results = soak(env_factory, **options)
    failures = [result for result in results if result.verdict not in ("flat", "bounded")]
    if failures:
        raise AssertionError("\n\n".join(map(str, failures)))
    return results
