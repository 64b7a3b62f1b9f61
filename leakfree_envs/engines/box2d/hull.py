"""The convex hull, found before Box2D looks for it.

Box2D's own search works in single precision. On points that are nearly in line it can go round
for ever, writing past the end of its array.
"""

import array
import functools
import itertools
from collections.abc import Iterable, Sequence

Point = tuple[float, float]

_SLIGHTEST_TURN = 1e-6  # of the extent squared: several times single precision's error


def strict_hull(vertices: Sequence[Sequence[float]]) -> list[Point]:
    """The corners at which the hull plainly turns, in order and in single precision."""
    return list(_hull_of(array.array("f", itertools.chain.from_iterable(vertices)).tobytes()))


@functools.lru_cache(maxsize=8)  # a figure has the same few outlines in every episode
def _hull_of(packed: bytes) -> list[Point]:
    flat = array.array("f", packed)
    xs, ys = flat[::2], flat[1::2]
    points = list(zip(xs, ys, strict=True))
    least = _SLIGHTEST_TURN * ((max(xs) - min(xs)) ** 2 + (max(ys) - min(ys)) ** 2)
    if len(points) <= 4:  # too few to wind twice, so turning one way all round makes it convex
        turns = _turns(points)
        if min(turns) > least or max(turns) < -least:
            return points
    points.sort()
    hull = _half(points) + _half(reversed(points))
    while len(hull) >= 3:
        turns = _turns(hull)
        if min(turns) > least:
            break
        del hull[turns.index(min(turns)) - 1]
    return hull


def _half(points: Iterable[Point]) -> list[Point]:
    chain: list[Point] = []
    for point in points:
        while len(chain) >= 2 and _turn(chain[-2], chain[-1], point) <= 0:
            chain.pop()
        chain.append(point)
    return chain[:-1]


def _turns(outline: list[Point]) -> list[float]:
    return [_turn(outline[i - 2], outline[i - 1], corner) for i, corner in enumerate(outline)]


def _turn(a: Point, b: Point, c: Point) -> float:
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
