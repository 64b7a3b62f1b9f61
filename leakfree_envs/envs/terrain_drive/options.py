"""TerrainDrive's arguments and reset options, checked."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from leakfree_envs.envs.arguments import whole_number
from leakfree_envs.envs.terrain_drive.scenario import MapOptions, max_rocks

SCENARIOS = 2**31  # every number fits an int32, on every platform
_ROCKS_PER_SQUARE_METRE = 0.006


def map_options(terrain_size: Any, roughness: Any, num_rocks: Any) -> MapOptions:
    size = number("terrain_size", terrain_size, 40, 500)
    most = max_rocks(size)
    if num_rocks is None:
        num_rocks = min(round(size * size * _ROCKS_PER_SQUARE_METRE), most)
    rocks = whole_number(f"with terrain_size={size:g}, num_rocks", num_rocks, 0, most)
    return MapOptions(size, number("roughness", roughness, 0, 2), rocks)


def scenario_range(start_scenario: Any, num_scenarios: Any) -> range:
    first = whole_number("start_scenario", start_scenario, 0, SCENARIOS - 1)
    if num_scenarios is None:
        return range(first, SCENARIOS)
    return range(first, first + whole_number("num_scenarios", num_scenarios, 1, SCENARIOS - first))


def requested_scenario(options: Any) -> int | None:
    """The scenario that the `options` of a reset ask for, if any."""
    if options is None:
        return None
    if not isinstance(options, Mapping) or set(options) - {"scenario"}:
        raise ValueError(f"reset's only option is {{'scenario': number}}, but it got {options!r}")
    if options.get("scenario") is None:
        return None
    return whole_number("the option 'scenario'", options["scenario"], 0, SCENARIOS - 1)


def choice(name: str, value: Any, allowed: Sequence[str | None]) -> None:
    if not isinstance(value, str | None) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")


def number(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, bool) or not (
        isinstance(value, numbers.Real) and low <= float(value) <= high
    ):
        raise ValueError(f"{name} must be a number from {low:,} to {high:,}, not {value!r}")
    return float(value)
