"""How a scenario looks: coloured ground, rocks and a forest, with the sunlight painted on."""

import math

import numpy as np

from leakfree_envs.engines.panda3d import Terrain, geometry, stage
from leakfree_envs.engines.panda3d.geometry import Floats
from leakfree_envs.envs.terrain_drive import solids
from leakfree_envs.envs.terrain_drive.scenario import (
    GOAL_RADIUS,
    MARGIN,
    Scenario,
    grid_axis,
    noise,
    smoothstep,
)

TO_SUN = np.array([0.62, -0.42, 0.66])
SHADOW_LIFT = 0.07  # above the ground, whose creases would otherwise poke through

_SUNLIGHT = np.array([0.86, 0.80, 0.64])
_SKYLIGHT = np.array([0.42, 0.47, 0.58])
_VALLEY_GRASS = np.array([0.24, 0.53, 0.22])
_HILL_GRASS = np.array([0.60, 0.72, 0.29])
_EARTH = np.array([0.72, 0.60, 0.38])
_FOREST_FLOOR = np.array([0.16, 0.34, 0.19])
_STONE = np.array([0.80, 0.74, 0.68])
_NEEDLES = np.array([0.13, 0.42, 0.26])
_BARK = np.array([0.40, 0.27, 0.17])
_TARGET = np.array([(1.0, 0.22, 0.14), (1.0, 1.0, 1.0)])

_TILE = 21.0
_METRES_PER_TREE = 3.0  # along the edge of the map

Faces = tuple[Floats, Floats]  # triangles, and the colour of each


def build_scenery(scenario: Scenario) -> Terrain:
    """A node with two children: the land, and the shadows on it."""
    rng = np.random.default_rng([scenario.number, 1])
    parts = (_ground(rng, scenario), _rocks(rng, scenario), _forest(rng, scenario), _pad(scenario))
    triangles, colors = (np.concatenate(column) for column in zip(*parts, strict=True))
    land = geometry.painted_mesh(triangles, sunlit(triangles, colors)[:, None], tile=_TILE)
    shadows = geometry.painted_mesh(_rock_shadows(scenario), np.zeros(3))
    return Terrain(node=stage.group([land, shadows]))


def sunlit(triangles: Floats, colors: Floats) -> Floats:
    facing = np.maximum((geometry.face_normals(triangles) * TO_SUN).sum(axis=1), 0)
    lit: Floats = colors * (_SKYLIGHT + facing[:, None] * _SUNLIGHT)
    return lit


def mix(first: Floats, second: Floats, share: Floats) -> Floats:
    return first + (second - first) * share[..., None]


def _ground(rng: np.random.Generator, scenario: Scenario) -> Faces:
    axis = grid_axis(len(scenario.heights))
    x, y = np.meshgrid(axis, axis)
    altitude = smoothstep(0.5 + scenario.heights / 8 + 0.25 * noise(rng, axis, 11.0))
    bareness = smoothstep((noise(rng, axis, 13.0) + 0.4 * noise(rng, axis, 5.0) - 0.45) / 0.35)
    colors = mix(mix(_VALLEY_GRASS, _HILL_GRASS, altitude), _EARTH, bareness)

    triangles = _triangulated(np.stack([x, y, scenario.heights], axis=-1))
    face_colors = _triangulated(colors).mean(axis=1)
    centres = triangles.mean(axis=1)
    face_colors[np.abs(centres[:, :2]).max(axis=1) > scenario.size / 2] = _FOREST_FLOOR
    return triangles, face_colors * rng.uniform(0.965, 1.035, (len(triangles), 1))


def _triangulated(grid: Floats) -> Floats:
    """The values of grid[y, x] at the corners of two triangles a cell."""
    near, east, north, far = grid[:-1, :-1], grid[:-1, 1:], grid[1:, :-1], grid[1:, 1:]
    return np.stack([near, east, north, east, far, north], axis=2).reshape(-1, 3, 3)


def _rocks(rng: np.random.Generator, scenario: Scenario) -> Faces:
    return scenario.rock_faces, _STONE * rng.uniform(0.88, 1.08, (len(scenario.rock_faces), 1))


def _rock_shadows(scenario: Scenario) -> Floats:
    centres = scenario.rocks * (1, 1, 0) - scenario.rocks[:, 2:] * TO_SUN * (0.85, 0.85, 0)
    outlines = centres[:, None] + solids.ring(scenario.rocks[:, 2:] * 1.08, 0.0, sides=10)
    return _draped(scenario, solids.fans(outlines, centres), SHADOW_LIFT)


def _forest(rng: np.random.Generator, scenario: Scenario) -> Faces:
    """Pines all round the map, beyond the car's reach."""
    count = int(4 * scenario.size / _METRES_PER_TREE)
    outward = scenario.size / 2 + rng.uniform(4, MARGIN - 1, count)
    side, along = np.divmod((np.arange(count) + rng.random(count)) * (4 / count), 1)
    places = outward * (1 + 1j * (2 * along - 1)) * np.exp(side * (0.5j * math.pi))
    feet = np.stack([places.real, places.imag, scenario.height_at(places.real, places.imag)], -1)

    trunk = solids.fans(solids.ring(0.06, -0.1, sides=3), np.array([0, 0, 0.7]))
    crown = np.concatenate(
        [
            solids.fans(solids.ring(radius, low, sides=5), np.array([0, 0, high]))
            for radius, low, high in ((0.29, 0.14, 0.72), (0.2, 0.48, 1.0))
        ]
    )
    pine = np.concatenate([trunk, crown])
    colors = np.repeat([_BARK, _NEEDLES], [len(trunk), len(crown)], axis=0)
    triangles = feet[:, None, None] + pine * rng.uniform(5.0, 9.5, (count, 1, 1, 1))
    tints = rng.uniform(0.85, 1.25, (count, 1, 1)) * rng.uniform(0.9, 1.1, (count, 1, 3))
    return triangles.reshape(-1, 3, 3), (colors * tints).reshape(-1, 3)


def _pad(scenario: Scenario) -> Faces:
    """A target painted on the ground under the flag."""
    radii, sides = GOAL_RADIUS * np.array([[1.0], [0.7], [0.4], [0.0]]), 20
    triangles = solids.walls(solids.ring(radii, 0.0, sides)) + scenario.goal
    return _draped(scenario, triangles, SHADOW_LIFT / 2), np.repeat(
        _TARGET[[0, 1, 0]], 2 * sides, 0
    )


def _draped(scenario: Scenario, triangles: Floats, lift: float) -> Floats:
    x, y = triangles[..., 0], triangles[..., 1]
    return np.stack([x, y, scenario.height_at(x, y) + lift], axis=-1)
