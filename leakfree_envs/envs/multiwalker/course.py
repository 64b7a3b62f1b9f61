"""Multiwalker's ground and figures. The sizes and the order of building are PettingZoo's."""

from typing import NamedTuple

import numpy as np

from leakfree_envs.worlds import Box, Part, Polygon, Scene

SCALE = 30.0  # pixels a metre
STEP = 14 / SCALE  # between the ground's points
GROUND_LEVEL = 400 / SCALE / 4
START_PAD, LONGEST_PATCH = 20, 10  # in steps
LEG_WIDTH, LEG_LENGTH, HIP_DROP = 8 / SCALE, 34 / SCALE, 8 / SCALE
STRENGTH = 80
PACKAGE_CATEGORY = 4  # which the range finders don't see

_HULL = [(x / SCALE, y / SCALE) for x, y in ((-30, 9), (6, 9), (34, 1), (34, -8), (-30, -8))]
_LEG_COLORS = {-1: (178, 101, 152), 1: (128, 51, 102)}


class Walker(NamedTuple):
    bodies: list[Part]  # the hull, and each leg's thigh and shin
    joints: list[Part]  # each leg's hip and knee


def start_of(walker: int) -> float:
    return STEP * START_PAD / 2 + 10 * walker * STEP


def add_package(scene: Scene, walkers: int) -> Part:
    half = 120 * (walkers / 1.75) / SCALE
    middle = float(np.mean([start_of(i) for i in range(walkers)]))
    return scene.body(
        Polygon([(x * half, y / SCALE) for x, y in ((-1, 5), (1, 5), (1, -5), (-1, -5))]),
        position=(middle, GROUND_LEVEL + 3 * LEG_LENGTH),
        density=1,
        friction=0.5,
        category=PACKAGE_CATEGORY,
        color=(127, 102, 229),
    )


def add_walker(scene: Scene, x: float) -> Walker:
    y, group = GROUND_LEVEL + 2 * LEG_LENGTH, -int(x)  # a walker doesn't touch itself
    hull = scene.body(
        Polygon(_HULL), position=(x, y), density=5, friction=0.1, group=group, color=(127, 51, 229)
    )
    walker, half = Walker([hull], []), LEG_LENGTH / 2
    for side, color in _LEG_COLORS.items():
        parent = hull
        for width, drop, hung_at, limits, speed in (
            (LEG_WIDTH, half, -HIP_DROP, (-0.8, 1.1), side),
            (0.8 * LEG_WIDTH, LEG_LENGTH * 3 / 2, -half, (-1.6, -0.1), 1),
        ):
            limb = scene.body(
                Box(width / 2, half),
                position=(x, y - drop + HIP_DROP),
                angle=side * 0.05,
                density=1,
                group=group,
                color=color,
            )
            joint = scene.hinge(
                parent,
                limb,
                anchors=((0, hung_at), (0, half)),
                limits=limits,
                motor_speed=speed,
                motor_strength=STRENGTH,
            )
            walker.bodies.append(limb)
            walker.joints.append(joint)
            parent = limb
    return walker


def draw_heights(generator: np.random.Generator, points: int) -> list[float]:
    """Patches of rolling ground, each of which starts level."""
    heights, slope = [GROUND_LEVEL] * min(START_PAD, points), 0.0
    height = GROUND_LEVEL
    patch_ended = points >= START_PAD
    while patch_ended:
        length = int(generator.integers(LONGEST_PATCH // 2, LONGEST_PATCH))
        room = points - len(heights)
        patch_ended = length <= room
        if room:
            heights.append(height)
            for chance in generator.random(min(length, room) - 1).tolist():
                pull = (height < GROUND_LEVEL) - (height > GROUND_LEVEL)
                slope = 0.8 * slope + 0.01 * pull + (2 * chance - 1) / SCALE
                height += slope
                heights.append(height)
    generator.random(points // 20 * 11)  # PettingZoo's clouds, which we don't draw
    return heights
