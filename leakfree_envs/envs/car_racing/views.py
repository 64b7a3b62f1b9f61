"""The car and the road as wrappers use them, under the names of Gymnasium's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.envs.arguments import checked
from leakfree_envs.envs.car_racing import _rules
from leakfree_envs.envs.views.bodies import BodyView, JointView
from leakfree_envs.envs.views.host import Host
from leakfree_envs.envs.views.surroundings import GroundView, Point
from leakfree_envs.envs.views.values import Live
from leakfree_envs.envs.views.view import View, per_episode

Color = NDArray[np.float64] | tuple[int, int, int]
_KERB_COLORS = ((255, 255, 255), (255, 0, 0))


def _item(name: str, kind: type = float, first: int = 0) -> Any:
    """The view's own item of the task's array. The first item is that of the index `first`."""

    def get(view: View) -> Any:
        return kind(view._slot.read(name)[view._index - first])

    def assign(view: View, value: Any) -> None:
        item = bool(value) if kind is bool else checked(name, value)
        items = view._slot.read(name)
        items[view._index - first] = item
        try:
            view._slot.write(name, items)
        except ValueError:
            raise ValueError(f"{name} cannot be {value!r}") from None

    return property(get, assign)


def tiles(host: Host) -> list["TileView"]:
    def make(_: None) -> list[TileView]:
        return list(map(TileView, range(len(host.slot.read("road_friction")))))

    road: list[TileView] = host.part(("road",), make, None)
    return road


def road_polygons(host: Host) -> list[tuple[list[Point], Color]]:
    """Each tile's corners and colour, and then its kerb's if it has one."""
    corners, polygon_of_tile = _plan(host)
    outlines = [[(x, y) for x, y in polygon] for polygon in corners.tolist()]
    road, colors = tiles(host), list[Color]()
    for tile, end in enumerate([*polygon_of_tile, len(outlines)][1:]):
        colors.append(road[tile].color)
        if len(colors) < end:
            colors.append(_KERB_COLORS[tile % 2])
    return list(zip(outlines, colors, strict=True))


def _plan(host: Host) -> Any:
    return host.part(("_plan",), _rules.road_polygons, host.slot)


def _tile_colors(host: Host) -> Any:
    """An array that is kept up to date until the episode is over."""

    def make(_: None) -> NDArray[np.float64]:
        slot, episode = host.slot, host.slot.episode
        colors = slot.read("tile_colors")

        def refresh() -> bool:
            if slot.episode == episode:
                colors[:] = slot.read("tile_colors")
            return slot.episode == episode

        host.turn.chores[slot.index, "tile_colors"] = refresh
        shown: NDArray[np.float64] = colors.reshape(-1, 3)
        return shown

    return host.part(("_tile_colors",), make, None)


class TileView(GroundView):
    __slots__ = ()

    road_friction = _item("road_friction")
    road_visited = _item("road_visited", bool)
    idx = property(lambda self: self._index)

    @per_episode
    def color(self) -> Any:
        return _tile_colors(self._host)[self._index]

    def _shapes(self) -> Any:
        corners, polygon_of_tile = _plan(self._host)
        return {self._index: corners[polygon_of_tile[self._index]].tolist()}


class TilesUnder(Live):
    """The set of the tiles under a wheel, which is empty on grass."""

    __slots__ = ()
    _plain_type = set

    # These three make no set: under --replace, to hash a tile wakes Gymnasium's env.
    def __iter__(self) -> Any:
        return self._apply("__iter__") if self._is_over else iter(self._tiles())

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, item: object) -> bool:
        return any(tile == item for tile in self)

    def _read(self) -> set[TileView]:
        return set(self._tiles())

    def _tiles(self) -> list[TileView]:
        road = tiles(self._host)
        return [road[index] for index in self._slot.read(f"under_{self._index}").tolist()]


class WheelView(BodyView):
    """Its index is its body's, which come after the hull."""

    __slots__ = ()

    omega = _item("omega", first=1)
    phase = _item("phase", first=1)
    gas = _item("gas", first=1)
    brake = _item("brake", first=1)
    steer = _item("steer", first=1)

    @property
    def wheel_rad(self) -> float:
        _, _, radius, _ = self._slot.read("built_sizes")
        return float(radius * _rules.SIZE)

    @per_episode
    def joint(self) -> JointView:
        return JointView(self._index - 1)

    @per_episode
    def tiles(self) -> TilesUnder:
        return TilesUnder(self._index - 1)


class CarView(View):
    """The bodies, and the controls that the next `step(None)` drives with."""

    __slots__ = ()
    _stands_for = "Car"

    @per_episode
    def hull(self) -> BodyView:
        return BodyView(0)

    @per_episode
    def wheels(self) -> list[WheelView]:
        return list(map(WheelView, range(1, 5)))

    def gas(self, gas: float) -> None:
        _rules.gas(self._slot, checked("gas", gas))

    def brake(self, b: float) -> None:
        _rules.brake(self._slot, checked("brake", b))

    def steer(self, s: float) -> None:
        _rules.steer(self._slot, checked("steer", s))
