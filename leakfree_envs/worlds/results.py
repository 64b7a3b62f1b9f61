"""What worlds give that is more than one array. Bodies and fixtures are their `Part`'s numbers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.worlds.parts import Part

Numbers = NDArray[np.float64]
Indices = NDArray[np.intp]


class Events(NamedTuple):
    """An item for each contact that began or ended. A world's are in the order of Box2D's calls."""

    world: Indices
    fixture_a: Indices
    fixture_b: Indices
    a: Indices  # always a moving body
    b: Indices
    began: NDArray[np.bool_]


class Contacts(NamedTuple):
    """An item for each two fixtures that touch. A sensor's has no points."""

    world: Indices
    fixture_a: Indices
    fixture_b: Indices
    a: Indices  # always a moving body
    b: Indices
    normal: Numbers  # from b to a
    point_count: Indices
    points: Numbers  # two for each contact, as are the impulses
    normal_impulses: Numbers
    tangent_impulses: Numbers


class Hits(NamedTuple):
    """What each ray met first. A miss has the fraction 1, and -1 for its body and fixture."""

    fraction: Numbers
    normal: Numbers
    body: Indices
    fixture: Indices


class Outline(NamedTuple):
    """A shape where it stands. A circle has one corner, its center, and an edge has two."""

    body: Part
    fixture: Part
    corners: Numbers
    radius: float
    sensor: bool
