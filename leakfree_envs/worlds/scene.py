"""A scene: the bodies, fixtures and joints that every world starts from."""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from leakfree_envs.envs.arguments import whole_number
from leakfree_envs.stored_names import public
from leakfree_envs.worlds import refusals
from leakfree_envs.worlds._kernel import LIMITS, as_numbers, can_build
from leakfree_envs.worlds.parts import (
    HOME,
    Box,
    Circle,
    Edges,
    Part,
    Polygon,
    Shape,
    new_part,
    require_kind,
)
from leakfree_envs.worlds.tables import Field, Tables

Color = tuple[int, int, int]

_SHAPES = (Circle, Edges, Polygon, Box)  # in the order of engine.h
_JOINTS = ("hinge", "slider", "rod", "weld")
_MATERIAL = {"density": 0, "friction": 0.2, "restitution": 0}
_FILTER = {"category": (1, 0, 0xFFFF), "mask": (0xFFFF, 0, 0xFFFF), "group": (0, -0x8000, 0x7FFF)}
_NO_LIMIT = float(np.finfo(np.float32).max)


class Entry(NamedTuple):
    """What a scene knows of one of its parts."""

    part: Part
    indices: range  # in the engine. The ground's are the complements of these
    fields: dict[str, Field]
    body: Part  # itself, unless it is a fixture
    color: Color | None = None
    sensor: bool = False


@public(HOME)
class Scene:
    """Describes a world. Add things in the order that Box2D would be given them.

    Args:
        gravity: In metres a second squared.
        time_step: With the two counts of iterations, the arguments of Box2D's `Step`.
    """

    def __init__(
        self,
        gravity: ArrayLike = (0, -10),
        time_step: float = 1 / 60,
        velocity_iterations: int = 8,
        position_iterations: int = 3,
    ) -> None:
        self._token = os.urandom(8)
        self._tables = tables = Tables()
        self._entries: list[Entry] = []
        iterations = (
            whole_number("velocity_iterations", velocity_iterations, 0, LIMITS["iterations"]),
            whole_number("position_iterations", position_iterations, 0, LIMITS["iterations"]),
        )
        row = tables.add("settings", iterations=iterations)
        self._fields = {"gravity": tables.field("settings", row, "gravity")}
        tables.write(
            self._fields | {"time_step": tables.field("settings", row, "time_step")},
            {"gravity": gravity, "time_step": time_step},
        )
        self._time_step = float(time_step)

    def body(
        self,
        shape: Shape | None = None,
        *,
        position: ArrayLike = (0, 0),
        angle: float = 0,
        velocity: ArrayLike = (0, 0),
        spin: float = 0,
        linear_damping: float = 0,
        angular_damping: float = 0,
        gravity_scale: float = 1,
        fixed_rotation: bool = False,
        may_sleep: bool = True,
        awake: bool = True,
        **fixture: Any,
    ) -> Part:
        """Add a moving body. A shape becomes its first fixture, with the arguments of `fixture`."""
        numbers = {"position": position, "angle": angle, "velocity": velocity, "spin": spin}
        numbers |= {"linear_damping": linear_damping, "angular_damping": angular_damping}
        flags = {"fixed_rotation": bool(fixed_rotation), "awake": bool(awake)}
        flags["may_sleep"] = bool(may_sleep)
        with self._whole_or_not_at_all():
            body = self._add_body("body", 1, numbers | {"gravity_scale": gravity_scale}, flags)
            self._add_first_fixture(body, shape, fixture)
        return body

    def ground(
        self,
        shape: Shape | None = None,
        *,
        position: ArrayLike = (0, 0),
        angle: float = 0,
        body_for_each_edge: bool = False,
        **fixture: Any,
    ) -> Part:
        """Add a static body. With no shape, it is something to join bodies to.

        `body_for_each_edge` stands for a Box2D loop that makes a static body for each of `Edges`.
        That changes roundings, so choose as the original does.
        """
        if body_for_each_edge and not isinstance(shape, Edges):
            raise ValueError("body_for_each_edge needs a shape of Edges")
        count = len(_points(shape)) - 1 if body_for_each_edge and isinstance(shape, Edges) else 1
        with self._whole_or_not_at_all():
            numbers = {"position": position, "angle": angle}
            body = self._add_body("ground", count, numbers, {"is_ground": True})
            self._add_first_fixture(body, shape, fixture)
        return body

    def fixture(
        self,
        body: Part,
        shape: Shape,
        *,
        density: float = 0,
        friction: float = 0.2,
        restitution: float = 0,
        category: int = 1,
        mask: int = 0xFFFF,
        group: int = 0,
        sensor: bool = False,
        color: Color | None = None,
        **unsupported: Any,
    ) -> Part:
        """Give a body or the ground a shape. The defaults and the filters are Box2D's."""
        refusals.refuse_unknown(unsupported, (*_MATERIAL, *_FILTER, "sensor", "color"))
        require_kind(body, self._token, ("body", "ground"))
        if not isinstance(shape, _SHAPES):
            raise NotImplementedError(f"a shape is a Circle, Box, Polygon or Edges, not {shape!r}")
        if isinstance(shape, Edges) and body._kind == "body":
            raise NotImplementedError("a moving body can't have Edges: use a thin Box")
        given = {"category": category, "mask": mask, "group": group}
        flags = {name: whole_number(name, given[name], *_FILTER[name][1:]) for name in given}
        if color is not None:
            color = _checked_color(color)
        with self._whole_or_not_at_all():
            indices, rows, fields, numbers = self._add_shape(body, shape, flags, bool(sensor))
            fields |= {name: self._tables.field("fixtures", rows, name) for name in _MATERIAL}
            numbers |= {"density": density, "friction": friction, "restitution": restitution}
            self._tables.write(fields, numbers)
            if not isinstance(shape, Edges) and not can_build(self._tables, rows[0]):
                raise ValueError(
                    f"{shape} is flat, or with density {density} leaves its body no usable mass"
                )
            return self._enter("fixture", indices, fields, body, color, bool(sensor))

    def hinge(
        self,
        a: Part,
        b: Part,
        *,
        at: ArrayLike | None = None,
        anchors: ArrayLike | None = None,
        reference_angle: float | None = None,
        limits: ArrayLike | None = None,
        motor_speed: float = 0,
        motor_strength: float = 0,
        collide: bool = False,
    ) -> Part:
        """Add Box2D's revolute joint, `at` a point of the world or at `anchors` on each body.

        The motor's strength is its greatest torque. With `collide`, the two bodies still touch.
        """
        numbers = {"reference_angle": reference_angle, "limits": limits}
        numbers |= {"motor_speed": motor_speed, "motor_strength": motor_strength}
        return self._add_joint("hinge", a, b, at, anchors, collide, numbers)

    def slider(
        self,
        a: Part,
        b: Part,
        *,
        at: ArrayLike | None = None,
        anchors: ArrayLike | None = None,
        axis: ArrayLike | None = None,
        local_axis: ArrayLike | None = None,
        reference_angle: float | None = None,
        limits: ArrayLike | None = None,
        motor_speed: float = 0,
        motor_strength: float = 0,
        collide: bool = False,
    ) -> Part:
        """Add Box2D's prismatic joint, along an `axis` of the world or a `local_axis` of `a`.

        The motor's strength is its greatest force.
        """
        if (axis is None) == (local_axis is None):
            raise ValueError("a slider needs either axis or local_axis")
        numbers = {"reference_angle": reference_angle, "limits": limits}
        numbers |= {"axis": axis, "local_axis": local_axis}
        numbers |= {"motor_speed": motor_speed, "motor_strength": motor_strength}
        return self._add_joint("slider", a, b, at, anchors, collide, numbers)

    def rod(
        self,
        a: Part,
        b: Part,
        *,
        at: ArrayLike | None = None,
        anchors: ArrayLike | None = None,
        length: float | None = None,
        frequency: float = 0,
        damping_ratio: float = 0,
        collide: bool = False,
    ) -> Part:
        """Add Box2D's distance joint, `at` two points of the world or at `anchors` on each body.

        A frequency, in hertz, makes it a spring.
        """
        numbers = {"length": length, "frequency": frequency, "damping_ratio": damping_ratio}
        return self._add_joint("rod", a, b, at, anchors, collide, numbers)

    def weld(
        self,
        a: Part,
        b: Part,
        *,
        at: ArrayLike | None = None,
        anchors: ArrayLike | None = None,
        reference_angle: float | None = None,
        frequency: float = 0,
        damping_ratio: float = 0,
        collide: bool = False,
    ) -> Part:
        """Add Box2D's weld joint. A frequency, in hertz, lets it bend like a spring."""
        numbers = {"reference_angle": reference_angle, "frequency": frequency}
        numbers |= {"damping_ratio": damping_ratio}
        return self._add_joint("weld", a, b, at, anchors, collide, numbers)

    def __getstate__(self) -> dict[str, Any]:
        """Plain data, which names no private class. Users keep it, and so the tables' layouts."""

        def plain(fields: dict[str, Field]) -> dict[str, Any]:
            return {name: tuple(field) for name, field in fields.items()}

        return {
            "format": 1,
            "token": self._token,
            "time_step": self._time_step,
            "tables": {name: bytes(rows) for name, rows in self._tables.rows.items()},
            "counts": self._tables.counts,
            "fields": plain(self._fields),
            "entries": [(*entry[:2], plain(entry.fields), *entry[3:]) for entry in self._entries],
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        def typed(fields: dict[str, Any]) -> dict[str, Field]:
            return {name: Field(*field) for name, field in fields.items()}

        self._token, self._time_step = state["token"], state["time_step"]
        self._tables, self._fields = Tables(), typed(state["fields"])
        self._tables.rows = {name: bytearray(rows) for name, rows in state["tables"].items()}
        self._tables.counts = dict(state["counts"])
        self._entries = [
            Entry(part, indices, typed(fields), *rest)
            for part, indices, fields, *rest in state["entries"]
        ]

    if not TYPE_CHECKING:  # hidden, so that type checkers still catch a misspelt name

        def __getattr__(self, name):
            raise AttributeError(refusals.missing_method(name))

    @contextlib.contextmanager
    def _whole_or_not_at_all(self) -> Iterator[None]:
        mark, entries = self._tables.mark(), len(self._entries)
        try:
            yield
        except BaseException:
            self._tables.go_back(mark)
            del self._entries[entries:]
            raise

    def _enter(
        self,
        kind: str,
        indices: range,
        fields: dict[str, Field],
        body: Part | None = None,
        color: Color | None = None,
        sensor: bool = False,
    ) -> Part:
        part = new_part(len(self._entries), kind, self._token)
        self._entries.append(
            Entry(part, indices, fields, part if body is None else body, color, sensor)
        )
        return part

    def _engine_bodies(self, body: Part) -> list[int]:
        return [
            ~index if body._kind == "ground" else index for index in self._entries[body].indices
        ]

    def _add_body(
        self, kind: str, count: int, numbers: dict[str, Any], flags: dict[str, bool]
    ) -> Part:
        tables = self._tables
        first = tables.count("moving bodies" if kind == "body" else "bodies of ground", count)
        rows = tables.add("bodies", count, **flags)
        fields = {name: tables.field("bodies", rows, name) for name in numbers}
        tables.write(fields, numbers)
        fields["present"] = tables.field(
            "presence", tables.add("presence", count, present=1), "present"
        )
        return self._enter(kind, range(first, first + count), fields)

    def _add_first_fixture(self, body: Part, shape: Shape | None, fixture: dict[str, Any]) -> None:
        if shape is not None:
            fields = self._entries[self.fixture(body, shape, **fixture)].fields
            own = self._entries[body].fields
            own.update(fields | own)
        elif fixture:
            refusals.refuse_unknown(fixture, (*_MATERIAL, *_FILTER, "sensor", "color"))
            raise ValueError(f"{next(iter(fixture))} belongs to a fixture, so it needs a shape")

    def _add_shape(
        self, body: Part, shape: Shape, flags: dict[str, int], sensor: bool
    ) -> tuple[range, range, dict[str, Field], dict[str, Any]]:
        """Gives its indices in the engine, its rows, and the fields of its sizes, and those."""
        tables, bodies = self._tables, self._engine_bodies(body)
        points = _points(shape) if isinstance(shape, Polygon | Edges) else ()
        count = len(points) - 1 if isinstance(shape, Edges) else 1
        if len(bodies) not in (1, count):
            raise ValueError("ground with a body for each edge takes no other fixture")
        where = "moving bodies" if body._kind == "body" else "the ground"
        first = tables.count(f"fixtures on {where}", count)
        point_rows = tables.add("points", len(points))
        rows = tables.add(
            "fixtures",
            count,
            body=bodies,
            kind=next(i for i, kind in enumerate(_SHAPES) if isinstance(shape, kind)),
            first_point=point_rows.start + np.arange(count),
            point_count=2 if isinstance(shape, Edges) else len(points),
            sensor=sensor,
            **flags,
        )
        numbers = dict(vars(shape))
        if len(points):
            places = tables.field("points", point_rows, "point").places
            fields = {name: Field("points", places[np.newaxis]) for name in numbers}
        else:
            columns = {name: name.replace("radius", "half_width") for name in numbers}
            fields = {name: tables.field("fixtures", rows, columns[name]) for name in numbers}
        return range(first, first + count), rows, fields, numbers

    def _add_joint(
        self,
        kind: str,
        a: Part,
        b: Part,
        at: Any,
        anchors: Any,
        collide: bool,
        given: dict[str, Any],
    ) -> Part:
        for body in (a, b):
            require_kind(body, self._token, ("body", "ground"))
        if a == b or a._kind == b._kind == "ground":
            raise ValueError(f"a {kind} joins two bodies, of which one at least must move")
        if (at is None) == (anchors is None):
            raise ValueError(f"a {kind} needs either at=, in the world, or anchors=, on its bodies")
        (body_a, *more_a), (body_b, *more_b) = self._engine_bodies(a), self._engine_bodies(b)
        if more_a or more_b:
            raise ValueError("ground with a body for each edge takes no joint: add a ground()")

        numbers = {name: value for name, value in given.items() if value is not None}
        tables = self._tables
        with self._whole_or_not_at_all():
            index = tables.count("joints", 1)
            row = tables.add(
                "joints",
                kind=_JOINTS.index(kind),
                body_a=body_a,
                body_b=body_b,
                collide=bool(collide),
                anchors_in_world=at is not None,
                axis_in_world="axis" in numbers,
                has_rest="reference_angle" in numbers or "length" in numbers,
                limits=(-_NO_LIMIT, _NO_LIMIT),
            )
            columns = {"reference_angle": "rest", "length": "rest", "local_axis": "axis"}
            fields = {
                name: tables.field("joints", row, columns.get(name, name)) for name in numbers
            }
            both = tables.field("joints", row, "anchor_a", "anchor_b")
            is_one_point = at is not None and kind != "rod"
            name = "anchors" if at is None else "at"
            fields[name] = both if is_one_point else Field("joints", both.places[np.newaxis])
            tables.write(fields, numbers | {name: anchors if at is None else at})
            return self._enter(kind, range(index, index + 1), fields)


def _points(shape: Polygon | Edges) -> Any:
    [(name, given)] = vars(shape).items()
    points = as_numbers(name, given)
    least, most = (3, LIMITS["corners"]) if name == "corners" else (2, LIMITS["ground"] + 1)
    if points.ndim != 2 or points.shape[1] != 2 or not least <= len(points) <= most:
        raise ValueError(f"{name} must be {least} to {most:,} pairs of numbers, not {points.shape}")
    return points


def _checked_color(color: Any) -> Color:
    if np.shape(color) != (3,):
        raise ValueError(f"color must be red, green and blue, not {color!r}")
    red, green, blue = (whole_number("color", each, 0, 255) for each in color)
    return red, green, blue
