"""The meshes that every scenario shares: the car, the flag and the horizon."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from leakfree_envs.engines.panda3d import geometry, stage
from leakfree_envs.engines.panda3d.geometry import Floats
from leakfree_envs.envs.terrain_drive import car
from leakfree_envs.envs.terrain_drive.scenery import mix, sunlit
from leakfree_envs.envs.terrain_drive.solids import box, fans, loft, rectangle, ring, walls

Color = tuple[float, float, float]

ZENITH = (0.27, 0.53, 0.90)
_HAZE = (0.80, 0.90, 0.97)
_FAR_FOREST = (0.30, 0.48, 0.42)
_PAINT = (1.0, 0.48, 0.06)
_WHITE = (0.96, 0.96, 0.94)
_GLASS = (0.13, 0.24, 0.34)
_TRIM = (0.17, 0.17, 0.19)
_RUBBER = (0.11, 0.11, 0.12)
_STEEL = (0.75, 0.77, 0.80)
_RED = (0.95, 0.10, 0.08)
_LAMP = (1.0, 0.95, 0.65)

_HORIZON = 100.0  # any distance between the clip planes: the sky is drawn behind everything


def car_body() -> Any:
    """An off-roader about its centre of mass, without the wheels that it runs on."""

    def outline(half_width: float, back: float, front: float, z: float) -> Floats:
        return rectangle(-half_width, half_width, back, front, z)

    hull = (outline(0.7, -1.5, 1.5, -0.3), outline(0.8, -1.6, 1.7, 0.1))
    spare = [(part[..., [1, 0, 2]][:, ::-1] * 0.8, color) for part, color in _wheel_parts()]
    parts = [
        (loft(*hull, outline(0.8, -1.6, 1.7, 0.4), outline(0.76, -1.58, 1.6, 0.52)), _PAINT),
        (loft(outline(0.74, -1.55, 0.62, 0.52), outline(0.66, -1.45, 0.3, 1.02)), _GLASS),
        (loft(outline(0.72, -1.52, 0.38, 1.02), outline(0.64, -1.42, 0.26, 1.13)), _WHITE),
        (box((-0.42, 0.42), (1.66, 1.72), (0.12, 0.38)), _TRIM),
        *((part + np.array([0, -1.72, 0.25]), color) for part, color in spare),
    ]
    for end in (-1, 1):
        parts.append((box((-0.86, 0.86), (1.55 * end, 1.8 * end), (-0.22, -0.04)), _TRIM))
    for side in (-1, 1):
        for foot, top in ((-1.53, -1.43), (-0.5, -0.5), (0.6, 0.28)):
            pillar = [
                rectangle(x * side - 0.05, x * side + 0.05, y - 0.06, y + 0.06, z)
                for x, y, z in ((0.72, foot, 0.5), (0.64, top, 1.03))
            ]
            parts.append((loft(*pillar), _PAINT))
        for axle in (-1.2, 1.2):
            wing = box((0.75 * side, 1.02 * side), (axle - 0.45, axle + 0.45), (0.27, 0.34))
            parts.append((wing, _TRIM))
        parts += [
            (box((0.5 * side, 0.75 * side), (-1.64, -1.55), (0.2, 0.38)), _RED),
            (box((0.48 * side, 0.74 * side), (1.65, 1.73), (0.16, 0.38)), _LAMP),
            (box((0.46 * side, 0.52 * side), (-1.3, 0.1), (1.13, 1.2)), _TRIM),
            (box((0.78 * side, 0.98 * side), (0.45, 0.52), (0.56, 0.7)), _TRIM),
        ]
    return _prop(parts)


def wheel() -> Any:
    return _prop(_wheel_parts())


def flag() -> Any:
    """A pole tall enough to show over the hills, with a chequered banner along its x axis."""
    parts = [(loft(ring(0.11, 0.0, sides=6), ring(0.08, 9.0, sides=6)), _WHITE)]
    for column in range(4):
        for row in range(3):
            across, up = (0.9 * column, 0.9 * (column + 1)), (6.2 + 0.9 * row, 7.1 + 0.9 * row)
            square = box(across, (-0.02, 0.02), up)
            square[..., 2] += 0.16 * np.sin(square[..., 0] * 1.9)
            parts.append((square, _WHITE if (row + column) % 2 else _RED))
    return _painted(parts)


def horizon() -> Any:
    """The sky, clouds and two ranges of mountains, far to near, as seen from the origin."""
    rng = np.random.default_rng(0)
    sky = walls(ring(_HORIZON, _HORIZON * np.array([[0.0], [0.16], [0.55]]), sides=16))
    sky_colors = mix(np.array(_HAZE), np.array(ZENITH), (sky[..., 2] / (0.55 * _HORIZON)) ** 0.7)
    layers = [
        (sky, sky_colors),
        _clouds(rng),
        _mountains(rng, tallest=0.17, color=(0.50, 0.58, 0.72), haziness=0.45),
        _mountains(rng, tallest=0.07, color=_FAR_FOREST, haziness=0.22),
    ]
    node = _painted(layers)
    node.set_two_sided(True)
    return node


def _clouds(rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Rows of flat-bottomed puffs, each row at its own bearing."""
    arc = np.linspace(0, math.pi, 6)
    puffs = []
    for bearing in (np.arange(10) + rng.uniform(0, 0.7, 10)) * (math.tau / 10):
        base, width = rng.uniform(0.14, 0.26), rng.uniform(0.025, 0.045)
        for offset, size in ((-1.2, 0.7), (0.0, 1.2), (1.3, 0.85)):
            around = bearing + width * (offset + size * np.cos(arc))
            heights = base + 0.6 * width * size * np.sin(arc)
            outline = _HORIZON * np.stack([np.cos(around), np.sin(around), heights], axis=-1)
            puffs.append(fans(outline[1:], outline[0])[:-1])
    return np.concatenate(puffs), np.array([0.97, 0.98, 1.0])


def _mountains(
    rng: np.random.Generator, tallest: float, color: Color, haziness: float
) -> tuple[Floats, Floats]:
    sides = 44
    ridge = tallest * rng.uniform(0.55, 1.0, sides) * np.where(np.arange(sides) % 2, 0.65, 1.0)
    # Ridges lie further back than the feet, so that the sun catches the slopes differently.
    rings = [
        ring(0.5 * _HORIZON, -0.8 * _HORIZON, sides),
        ring(rng.uniform(0.72, 0.88, sides) * _HORIZON, -0.02 * _HORIZON, sides),
        ring(_HORIZON, ridge * _HORIZON, sides),
    ]
    triangles = walls(np.stack(rings))[:, ::-1]
    lit = sunlit(triangles, np.array(color))
    return triangles, mix(lit, np.array(_HAZE), np.array(haziness))[:, None]


def _wheel_parts() -> list[tuple[Floats, Color]]:
    """A tyre and its hub, about the x axis."""
    radius = car.SPEC.wheel_radius
    profile = ((0.85, -0.18), (1.0, -0.11), (1.0, 0.11), (0.85, 0.18))
    tyre = loft(*(ring(share * radius, across, sides=12) for share, across in profile))
    hub = loft(*(ring(0.52 * radius, across, sides=5) for across in (-0.2, 0.2)))
    return [(tyre[..., [2, 0, 1]], _RUBBER), (hub[..., [2, 0, 1]], _STEEL)]


def _prop(parts: list[tuple[Floats, Color]]) -> Any:
    by_color: dict[Color, list[Floats]] = {}
    for faces, color in parts:
        by_color.setdefault(color, []).append(faces)
    return stage.group(
        geometry.lit_mesh(np.concatenate(faces), color) for color, faces in by_color.items()
    )


def _painted(parts: Sequence[tuple[Floats, Any]]) -> Any:
    triangles = np.concatenate([faces for faces, _ in parts])
    colors = np.concatenate([np.broadcast_to(color, faces.shape) for faces, color in parts])
    return geometry.painted_mesh(triangles, colors)
