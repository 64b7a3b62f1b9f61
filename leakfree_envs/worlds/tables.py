"""A scene as engine.h's definitions, and where in those each number that users give belongs."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.worlds._kernel import LARGEST, LIMITS, as_numbers

_VECTOR = ("f4", (2,))
LAYOUTS = {
    "settings": np.dtype([("gravity", *_VECTOR), ("time_step", "f4"), ("iterations", "i4", (2,))]),
    "bodies": np.dtype(
        [("is_ground", "i4"), ("position", *_VECTOR), ("angle", "f4"), ("velocity", *_VECTOR)]
        + [(name, "f4") for name in ("spin", "linear_damping", "angular_damping", "gravity_scale")]
        + [(name, "i4") for name in ("fixed_rotation", "may_sleep", "awake")]
    ),
    "fixtures": np.dtype(
        [("body", "i4"), ("density", "f4"), ("friction", "f4"), ("restitution", "f4")]
        + [("category", "u2"), ("mask", "u2"), ("group", "i2"), ("sensor", "u2")]
        + [(name, "i4") for name in ("kind", "first_point", "point_count")]
        + [("half_width", "f4"), ("half_height", "f4"), ("center", *_VECTOR), ("angle", "f4")]
    ),
    "joints": np.dtype(
        [(name, "i4") for name in ("kind", "body_a", "body_b", "collide")]
        + [(name, "i4") for name in ("anchors_in_world", "axis_in_world", "has_rest")]
        + [("anchor_a", *_VECTOR), ("anchor_b", *_VECTOR), ("axis", *_VECTOR)]
        + [("rest", "f4"), ("limits", *_VECTOR)]
        + [(name, "f4") for name in ("motor_speed", "motor_strength", "frequency", "damping_ratio")]
    ),
    "points": np.dtype([("point", *_VECTOR)]),
    "presence": np.dtype([("present", "f4")]),  # of each body
}
_LEAST = dict.fromkeys(("radius", "half_width", "half_height", "time_step"), 1e-6) | dict.fromkeys(
    (
        *("density", "friction", "restitution", "linear_damping", "angular_damping"),
        *("motor_strength", "frequency", "damping_ratio", "length", "present"),
    ),
    0.0,
)
_LIMITED = {
    "moving bodies": "bodies",
    "fixtures on moving bodies": "fixtures",
    "joints": "joints",
    "bodies of ground": "ground",
    "fixtures on the ground": "ground",
}


class Field(NamedTuple):
    """Where a named number goes: for each of its copies, the places of an item in a table."""

    table: str
    places: NDArray[np.int32]


class Tables:
    def __init__(self) -> None:
        self.rows = {name: bytearray() for name in LAYOUTS}
        self.counts = dict.fromkeys(_LIMITED, 0)

    def size(self, table: str) -> int:
        return len(self.rows[table]) // LAYOUTS[table].itemsize

    def count(self, what: str, more: int) -> int:
        """Counts some more against their limit, and gives the first one's number."""
        first, limit = self.counts[what], LIMITS[_LIMITED[what]]
        if first + more > limit:
            raise ValueError(f"a scene has at most {limit:,} {what}")
        self.counts[what] += more
        return first

    def add(self, table: str, count: int = 1, **columns: Any) -> range:
        rows = np.zeros(count, LAYOUTS[table])
        for name, values in columns.items():
            rows[name] = values
        first = self.size(table)
        self.rows[table] += rows.tobytes()
        return range(first, first + count)

    def field(self, table: str, rows: range, *columns: str) -> Field:
        """One number or vector, with a copy in each of these rows and columns."""
        layout: Any = LAYOUTS[table]
        starts = [
            (row * layout.itemsize + layout.fields[column][1]) // 4
            for row in rows
            for column in columns
        ]
        item = np.arange(2) if layout[columns[0]].shape else 0
        return Field(table, np.add.outer(starts, item).astype(np.int32))

    def write(self, fields: Mapping[str, Field], values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            table, places = fields[name]
            numbers = checked(name, value, places.shape[1:])
            np.frombuffer(self.rows[table], np.float32)[places] = numbers

    def mark(self) -> tuple[dict[str, int], dict[str, int]]:
        return {name: len(rows) for name, rows in self.rows.items()}, dict(self.counts)

    def go_back(self, mark: tuple[dict[str, int], dict[str, int]]) -> None:
        sizes, self.counts = mark
        self.rows = {name: rows[: sizes[name]] for name, rows in self.rows.items()}

    def joined(self) -> tuple[NDArray[np.float32], dict[str, int]]:
        """All the tables end to end, and where each starts."""
        sizes = [len(rows) // 4 for rows in self.rows.values()]
        starts = dict(zip(self.rows, np.cumsum([0, *sizes]).tolist(), strict=False))
        return np.frombuffer(b"".join(self.rows.values()), np.float32), starts


def checked(name: str, value: Any, shape: tuple[int, ...]) -> NDArray[np.float64]:
    numbers = as_numbers(name, value)
    if numbers.shape != shape:
        wanted = {(): "a number", (2,): "two numbers"}.get(shape, f"of shape {shape}")
        raise ValueError(f"{name} must be {wanted}, not {value!r}")
    least = least_of(name)
    if not (least <= numbers.min() and numbers.max() <= LARGEST):
        wrong = numbers[~((least <= numbers) & (numbers <= LARGEST))][0]
        raise ValueError(f"{name} must be from {least:g} to {LARGEST:g}, not {wrong}")
    if name == "limits" and (numbers[..., 0] > numbers[..., 1]).any():
        raise ValueError("limits must be the lower one and then the upper")
    if name.endswith("axis") and not (np.abs(numbers).max(axis=-1) > 1e-6).all():
        raise ValueError(f"{name} must have a direction")
    return numbers


def least_of(name: str) -> float:
    return _LEAST.get(name, -LARGEST)
