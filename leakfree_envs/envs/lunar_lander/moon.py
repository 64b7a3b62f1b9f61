"""The ground: random hills either side of a flat pad."""

import itertools

import numpy as np
from Box2D import b2BodyDef, b2EdgeShape, b2World

from leakfree_envs.drawing.shapes import Point
from leakfree_envs.engines.box2d import fixture_maker
from leakfree_envs.engines.box2d.parts import Part

SCALE = 30.0  # pixels a metre
WIDTH, HEIGHT = 600 / SCALE, 400 / SCALE
_XS = [WIDTH / 10 * index for index in range(11)]
PAD_LEFT, PAD_RIGHT, PAD_HEIGHT = _XS[4], _XS[6], HEIGHT / 4
_FLOOR = Part(b2BodyDef(), b2EdgeShape(vertices=[(0, 0), (WIDTH, 0)]))


def random_skyline(rng: np.random.Generator) -> list[Point]:
    raw = [HEIGHT / 2 * share for share in rng.random(len(_XS) + 1).tolist()]
    raw[3:8] = [PAD_HEIGHT] * 5
    return [(x, 0.33 * (raw[i - 1] + raw[i] + raw[i + 1])) for i, x in enumerate(_XS)]


def add_ground(world: b2World, skyline: list[Point]) -> None:
    ground, _ = _FLOOR.add_to(world)
    with fixture_maker(friction=0.1) as make:
        for start, end in itertools.pairwise(skyline):
            make.edge(ground, start, end)
