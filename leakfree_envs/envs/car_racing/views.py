"""The car, the road and the colours as wrappers use them, under the names of Gymnasium's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.envs.arguments import checked
from leakfree_envs.envs.car_racing import _rules
from leakfree_envs.envs.runner._batch import Slot
from leakfree_envs.envs.runner.env import TaskEnv, TaskField
from leakfree_envs.envs.runner.views import (
    BodyView,
    GroundFixtureView,
    GroundView,
    JointView,
    Point,
    Source,
    View,
)

Color = NDArray[np.float64] | tuple[int, int, int]
_KERB_COLORS = ((255, 255, 255), (255, 0, 0))


class _Item:
    """The view's own item of the task's array of the same name."""

    def __init__(self, kind: type = float) -> None:
        self._kind = kind

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, view: Any, owner: type | None = None) -> Any:
        return self if view is None else self._kind(view._live.read(self._name)[view._item])

    def __set__(self, view: Any, value: Any) -> None:
        item = bool(value) if self._kind is bool else checked(self._name, value)
        items = view._live.read(self._name)
        items[view._item] = item
        try:
            view._live.write(self._name, items)
        except ValueError:
            raise ValueError(f"{self._name} cannot be {value!r}") from None


class TileView(View):
    """A body of the road. Two views of one tile are equal."""

    __slots__ = ("_item",)

    road_friction = _Item()
    road_visited = _Item(bool)
    angle, position = GroundView.angle, GroundView.position

    def __init__(self, source: Source, index: int) -> None:
        super().__init__(source)
        self._item = index

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TileView) and self._identity == other._identity

    def __hash__(self) -> int:
        return self._item

    @property
    def _identity(self) -> tuple[Slot, int, int]:
        return self._slot, self._episode, self._item

    @property
    def fixtures(self) -> list[GroundFixtureView]:
        polygons, polygon_of_tile = _rules.road_polygons(self._live)
        corners = polygons[polygon_of_tile[self._item]].tolist()
        return [GroundFixtureView(self, self._item, corners)]

    @property
    def idx(self) -> int:
        return self._item

    @property
    def color(self) -> NDArray[np.float64]:
        color: NDArray[np.float64] = self._live.read("tile_colors").reshape(-1, 3)[self._item]
        color.flags.writeable = False
        return color


class WheelView(BodyView):
    __slots__ = ("_item", "_joint")

    wheel_rad = _rules.WHEEL_RADIUS
    omega = _Item()
    phase = _Item()
    gas = _Item()
    brake = _Item()
    steer = _Item()

    def __init__(self, source: View, wheel: int) -> None:
        super().__init__(source, 1 + wheel)
        self._item, self._joint = wheel, JointView(source, wheel)

    @property
    def joint(self) -> JointView:
        return self._joint

    @property
    def tiles(self) -> frozenset[TileView]:
        """The tiles under the wheel; empty on grass."""
        under = self._live.read(f"under_{self._item}").tolist()
        return frozenset(TileView(self, index) for index in under)


class CarView(View):
    """The bodies, and the controls that the next `step(None)` drives with."""

    __slots__ = ("hull", "wheels")

    def __init__(self, env: TaskEnv) -> None:
        super().__init__(env)
        self.hull = BodyView(self, 0)
        self.wheels = [WheelView(self, wheel) for wheel in range(4)]

    def gas(self, gas: float) -> None:
        _rules.gas(self._live, checked("gas", gas))

    def brake(self, b: float) -> None:
        _rules.brake(self._live, checked("brake", b))

    def steer(self, s: float) -> None:
        _rules.steer(self._live, checked("steer", s))


class RoadPlan:
    """One episode's tiles and kerbs."""

    def __init__(self, env: TaskEnv) -> None:
        corners, polygon_of_tile = _rules.road_polygons(env._slot)
        outlines = [[(x, y) for x, y in polygon] for polygon in corners.tolist()]
        self.tiles = [TileView(env, tile) for tile in range(len(polygon_of_tile))]
        self._slot = env._slot
        self._tile_colors = np.empty((len(self.tiles), 3))
        shown = self._tile_colors.view()
        shown.flags.writeable = False
        colors: list[Color] = []
        for tile, end in enumerate([*polygon_of_tile, len(outlines)][1:]):
            colors.append(shown[tile])
            if len(colors) < end:
                colors.append(_KERB_COLORS[tile % 2])
        # A tuple, since a polygon that was added to it would not be drawn.
        self._polygons = tuple(zip(outlines, colors, strict=True))

    def polygons(self) -> tuple[tuple[list[Point], Color], ...]:
        """Each one's corners, and its colour as it is now."""
        self._tile_colors[:] = self._slot.read("tile_colors").reshape(-1, 3)
        return self._polygons


class _LiveColor(np.ndarray):
    """A colour that changes the env's when it is changed in place. Its copies don't."""

    field: tuple[Slot, str] | None = None

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value)
        self._write()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if array is self:  # the result of `+=` or the like
            self._write()
            return self
        plain = np.asarray(array)
        return plain[()] if plain.ndim == 0 else plain

    def __reduce__(self) -> Any:
        return np.array(self).__reduce__()

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def _write(self) -> None:
        if self.field is not None:
            slot, name = self.field
            slot.write(name, self)


class ColorField(TaskField):
    """An RGB array: of whole numbers, as Gymnasium's defaults are, where it can be."""

    def __get__(self, env: TaskEnv | None, owner: type | None = None) -> Any:
        if env is None:
            return self
        levels = env._slot.read(self._name)
        whole = levels.astype(int)
        color = (whole if (whole == levels).all() else levels).view(_LiveColor)
        color.field = env._slot, self._name
        return color
