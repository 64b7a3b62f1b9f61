"""Fixtures from recycled definitions.

Giving a shape to a `b2FixtureDef` makes SWIG disown it, and nothing ever frees it. Box2D copies
both into the fixture, so a few pooled ones serve every fixture in the process.
"""

import array
import math
from collections.abc import Sequence

from Box2D import (
    b2_epsilon,
    b2_maxPolygonVertices,
    b2Body,
    b2CircleShape,
    b2EdgeShape,
    b2Fixture,
    b2FixtureDef,
    b2PolygonShape,
    b2Shape,
)

from leakfree_envs.engines.box2d.hull import strict_hull
from leakfree_envs.pooling import PoolError, ResourcePool
from leakfree_envs.stored_names import public

Point = Sequence[float]
_LARGEST = 1e18  # Box2D squares lengths in single precision


@public("leakfree_envs.engines.box2d")
class FixtureMaker:
    """Adds fixtures of one material to bodies. Get one from `fixture_maker()`."""

    def __init__(self) -> None:
        self._definition = b2FixtureDef()
        self._polygon = b2PolygonShape()
        self._outline = b""  # the vertices that `_polygon` was last given
        self._edge = b2EdgeShape()
        self._circle = b2CircleShape()
        self._attached: b2Shape = None
        self._returned = False

    def polygon(self, body: b2Body, vertices: Sequence[Point]) -> b2Fixture:
        """Add the convex hull of `vertices`."""
        if not 3 <= len(vertices) <= b2_maxPolygonVertices:
            raise ValueError(
                f"a polygon has 3 to {b2_maxPolygonVertices} vertices, not {len(vertices)}"
            )
        numbers = array.array("d", [number for x, y in vertices for number in (x, y)])
        if (outline := numbers.tobytes()) == self._outline:  # as a figure's is, in each episode
            return self._add(body, self._polygon)
        self._outline = b""
        _require_finite(*numbers)
        if len(corners := strict_hull(vertices)) < 3:
            raise ValueError(f"the polygon {vertices} has no area")
        try:
            self._polygon.vertices = corners
        except AssertionError as error:  # how Box2D's own checks arrive
            raise ValueError(f"the polygon {vertices} is too small for Box2D") from error
        self._outline = outline
        return self._add(body, self._polygon)

    def box(self, body: b2Body, half_width: float, half_height: float) -> b2Fixture:
        """Add a rectangle around the body's origin."""
        _require_positive(half_width, half_height)
        if half_width * half_height < b2_epsilon:
            raise ValueError(f"a box of {half_width} by {half_height} is too small for Box2D")
        self._outline = b""
        self._polygon.SetAsBox(float(half_width), float(half_height))
        return self._add(body, self._polygon)

    def edge(self, body: b2Body, start: Point, end: Point) -> b2Fixture:
        """Add a line segment."""
        (x1, y1), (x2, y2) = start, end
        if not math.hypot(x1, y1, x2, y2) < _LARGEST:  # inline: terrain has hundreds of edges
            _require_finite(x1, y1, x2, y2)
        self._edge.vertex1 = float(x1), float(y1)
        self._edge.vertex2 = float(x2), float(y2)
        return self._add(body, self._edge)

    def circle(self, body: b2Body, radius: float, centre: Point = (0.0, 0.0)) -> b2Fixture:
        """Add a disc."""
        x, y = centre
        _require_positive(radius)
        _require_finite(x, y)
        self._circle.radius = float(radius)
        self._circle.pos = float(x), float(y)
        return self._add(body, self._circle)

    def _add(self, body: b2Body, shape: b2Shape) -> b2Fixture:
        if self._returned:
            raise PoolError("this FixtureMaker was used after its `with` block")
        if shape is not self._attached:
            self._definition.shape = self._attached = shape
            shape.thisown = True  # we hold it for as long as the definition, so we may free it
        return body.CreateFixture(self._definition)

    def __enter__(self) -> "FixtureMaker":
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._returned = True
        _makers.release(self)

    def _free(self) -> None:
        self._definition.shape = self._attached = None


_makers = ResourcePool(FixtureMaker, FixtureMaker._free, max_idle=8, name="box2d fixture makers")


@public("leakfree_envs.engines.box2d")
def fixture_maker(
    *,
    density: float = 0.0,
    friction: float = 0.2,
    restitution: float = 0.0,
    isSensor: bool = False,
    categoryBits: int = 0x0001,
    maskBits: int = 0xFFFF,
    groupIndex: int = 0,
) -> FixtureMaker:
    """Lend a maker for a `with` block. The names and defaults are `b2FixtureDef`'s."""
    _require_finite(density, friction, restitution)
    maker = _makers.acquire()
    maker._returned = False
    try:
        definition = maker._definition
        definition.density = float(density)
        definition.friction = float(friction)
        definition.restitution = float(restitution)
        definition.isSensor = bool(isSensor)
        collisions = definition.filter
        collisions.categoryBits = categoryBits
        collisions.maskBits = maskBits
        collisions.groupIndex = groupIndex
    except BaseException:
        _makers.release(maker)
        raise
    return maker


def _require_finite(*numbers: float) -> None:
    if not math.hypot(*numbers) < _LARGEST:
        raise ValueError(f"a fixture needs finite numbers below {_LARGEST}, not {numbers}")


def _require_positive(*lengths: float) -> None:
    _require_finite(*lengths)
    if min(lengths) <= 0:
        raise ValueError(f"a fixture's size must be positive, not {lengths}")
