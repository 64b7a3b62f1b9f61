"""The shapes that a scene is made of, and the handles that it gives out."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from leakfree_envs.stored_names import public

HOME = "leakfree_envs.worlds"


@public(HOME)
@dataclasses.dataclass(frozen=True)
class Circle:
    """Box2D's `circleShape(radius=..., pos=center)`."""

    radius: float
    center: ArrayLike = (0, 0)


@public(HOME)
@dataclasses.dataclass(frozen=True)
class Box:
    """Box2D's `polygonShape(box=...)`, which takes half the width and half the height."""

    half_width: float
    half_height: float
    center: ArrayLike = (0, 0)
    angle: float = 0


@public(HOME)
@dataclasses.dataclass(frozen=True)
class Polygon:
    """Box2D's `polygonShape(vertices=corners)`: the convex hull of 3 to 16 points."""

    corners: ArrayLike


@public(HOME)
@dataclasses.dataclass(frozen=True)
class Edges:
    """A Box2D `edgeShape` from each point to the next. Only the ground has them."""

    points: ArrayLike


Shape = Circle | Box | Polygon | Edges


@public(HOME)
class Part(int):
    """A body, a piece of ground, a fixture or a joint of a scene.

    It is also its number in that scene, so `worlds.events().a == ball` marks the ball's events.
    """

    _kind: str
    _scene: bytes  # which copies of the scene share

    def __repr__(self) -> str:
        return f"<{self._kind} {int(self)}>"

    __str__ = __repr__

    def __bool__(self) -> bool:
        return True  # the first is number 0


Parts = Part | Sequence["Parts"]
Which = ArrayLike | None  # worlds' numbers, a boolean for each world, or None for all


def new_part(number: int, kind: str, scene: bytes) -> Part:
    part = Part(number)
    part._kind, part._scene = kind, scene
    return part


def require_kind(part: Any, scene: bytes, kinds: tuple[str, ...]) -> None:
    if kinds == ("body",) and isinstance(part, Part) and part._kind == "ground":
        raise TypeError(
            f"this takes a moving body, and {part!r} stays where its reset put it. "
            "To read that later, keep it in a per_world() attribute"
        )
    if not isinstance(part, Part) or part._kind not in kinds:
        wanted = kinds[0] if len(kinds) == 1 else f"{', '.join(kinds[:-1])} or {kinds[-1]}"
        raise TypeError(f"this takes a {wanted} that the scene gave, not {part!r}")
    if part._scene != scene:
        raise ValueError(f"{part!r} belongs to another scene")
