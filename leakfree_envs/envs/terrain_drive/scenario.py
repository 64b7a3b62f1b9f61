"""One map, generated from its number: the hills, the rocks, the start and the goal."""

import dataclasses
import math
from typing import Any

import numpy as np

from leakfree_envs.engines.panda3d import Terrain, geometry
from leakfree_envs.engines.panda3d.geometry import Floats
from leakfree_envs.envs.terrain_drive import solids

Point = tuple[float, float]

CELL = 2  # metres between the corners of the ground's triangles
MARGIN = 12  # metres of ground beyond the edge of the map
GOAL_RADIUS = 3.0

# Each rock has a plot to itself and keeps clear of its borders, so there is always a way through.
_PLOT = 8.0
_GAP_BETWEEN_ROCKS = 3.2
_ROCK_RADII = (0.9, 2.0)
_CLEAR_PLOTS = 6  # around the start, and again around the goal
_HILLS = ((34.0, 3.6), (15.0, 1.0), (6.0, 0.16))  # wavelength and amplitude, in metres


@dataclasses.dataclass(frozen=True)
class MapOptions:
    size: float
    roughness: float
    num_rocks: int


@dataclasses.dataclass(frozen=True, eq=False)
class Scenario:
    """The map spans `size` metres each way, centred on x = y = 0."""

    number: int
    size: float
    heights: Floats  # [y, x], every CELL metres
    start: tuple[float, float, float]
    goal: tuple[float, float, float]
    rocks: Floats  # a row of x, y and radius for each
    rock_faces: Floats

    def height_at(self, x: Any, y: Any) -> Floats:
        return height_at(self.heights, x, y)


@dataclasses.dataclass(frozen=True)
class Course:
    """A scenario, and where its collision shapes go."""

    scenario: Scenario
    ground_shape_height: float


def max_rocks(size: float) -> int:
    return int(size // _PLOT) ** 2 - 2 * _CLEAR_PLOTS


def generate(options: MapOptions, number: int) -> Scenario:
    rng = np.random.default_rng(number)
    start, goal = _route(rng, options.size)
    heights = _hills(rng, options, level_spots=(start, goal))
    rocks = _scatter_rocks(rng, options, clear_spots=(start, goal))
    rock_faces = _rock_faces(rng, rocks, heights)
    start_3d, goal_3d = ((x, y, float(height_at(heights, x, y))) for x, y in (start, goal))
    return Scenario(number, options.size, heights, start_3d, goal_3d, rocks, rock_faces)


def build_course(options: MapOptions, number: int) -> Terrain:
    """All that the physics needs: the shapes of the ground and of any rocks, and a `Course`."""
    scenario = generate(options, number)
    half_width = grid_axis(len(scenario.heights))[-1]
    # Bullet's grid is finer, but its triangles lie exactly in those that are drawn.
    metres = np.arange(-half_width, half_width + 1)
    fine_heights = scenario.height_at(metres[None, :], metres[:, None])
    ground, ground_height = geometry.heightfield_shape(fine_heights)
    faces = scenario.rock_faces
    arrays = (scenario.heights, scenario.rocks, faces)
    return Terrain(
        shapes=(ground, geometry.mesh_shape(faces) if len(faces) else None),
        data=Course(scenario, ground_height),
        extra_bytes=sum(array.nbytes for array in arrays)
        + fine_heights.size * np.dtype(np.float32).itemsize
        + len(faces) * geometry.MESH_SHAPE_BYTES_PER_TRIANGLE,
    )


def grid_axis(points: int) -> Floats:
    """The x, or the y, of each line of a grid of heights."""
    return (np.arange(points, dtype=np.float64) - (points - 1) / 2) * CELL


def height_at(heights: Floats, x: Any, y: Any) -> Floats:
    """The height of the ground's triangles. Beyond the grid, that of its border."""
    last = len(heights) - 1
    u, v = (np.clip(np.asarray(metres) / CELL + last / 2, 0, last) for metres in (x, y))
    column, row = np.minimum(u.astype(int), last - 1), np.minimum(v.astype(int), last - 1)
    u, v = u - column, v - row
    east, north = heights[row, column + 1], heights[row + 1, column]
    near, far = heights[row, column], heights[row + 1, column + 1]
    height: Floats = np.where(
        u + v <= 1,
        near + u * (east - near) + v * (north - near),
        far + (1 - u) * (north - far) + (1 - v) * (east - far),
    )
    return height


def noise(rng: np.random.Generator, axis: Floats, wavelength: float) -> Floats:
    """Smooth random values between -1 and 1 on the grid `axis` by `axis`."""
    knots = int((axis[-1] - axis[0]) / wavelength) + 3
    values = rng.uniform(-1, 1, (knots, knots))
    for _ in range(2):  # along y, then along x
        place = (axis - axis[0]) / wavelength + rng.random()
        knot = place.astype(int)
        blend = smoothstep(place - knot)[:, None]
        values = (values[knot] * (1 - blend) + values[knot + 1] * blend).T
    return values


def smoothstep(value: Any) -> Floats:
    clipped: Floats = np.clip(value, 0.0, 1.0)
    return clipped * clipped * (3 - 2 * clipped)


def _route(rng: np.random.Generator, size: float) -> tuple[Point, Point]:
    """A start and a goal on roughly opposite sides of the centre."""
    outward = rng.uniform(0, math.tau)
    angles = (outward, outward + math.pi + rng.uniform(-0.6, 0.6))
    start, goal = (
        (radius * math.cos(angle), radius * math.sin(angle))
        for angle, radius in zip(angles, (rng.uniform(0.3, 0.38, 2) * size).tolist(), strict=True)
    )
    return start, goal


def _hills(rng: np.random.Generator, options: MapOptions, level_spots: tuple[Point, ...]) -> Floats:
    axis = grid_axis(2 * math.ceil((options.size / 2 + MARGIN) / CELL) + 1)
    x, y = axis[None, :], axis[:, None]
    heights: Floats = np.zeros((len(axis), len(axis)))
    for wavelength, amplitude in _HILLS:
        heights += noise(rng, axis, wavelength) * (amplitude * options.roughness)
    beyond_edge = np.maximum(np.abs(x), np.abs(y)) - options.size / 2
    heights += smoothstep(beyond_edge / MARGIN) * (3.0 + 1.5 * noise(rng, axis, 20.0))
    for spot_x, spot_y in level_spots:
        level = height_at(heights, spot_x, spot_y)
        wildness = smoothstep((np.hypot(x - spot_x, y - spot_y) - 4.5) / 11)
        heights = level + (heights - level) * wildness
    return heights


def _scatter_rocks(
    rng: np.random.Generator, options: MapOptions, clear_spots: tuple[Point, ...]
) -> Floats:
    per_side = int(options.size // _PLOT)
    plot = options.size / per_side
    centres = (np.arange(per_side) + 0.5) * plot - options.size / 2
    plots = np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2)
    for spot in clear_spots:
        nearest_first = np.argsort(np.linalg.norm(plots - spot, axis=1), kind="stable")
        plots = plots[nearest_first[_CLEAR_PLOTS:]]
    plots = plots[rng.permutation(len(plots))[: options.num_rocks]]
    radii = rng.uniform(*_ROCK_RADII, (len(plots), 1))
    play = (plot - _GAP_BETWEEN_ROCKS) / 2 - radii
    return np.hstack([plots + rng.uniform(-1, 1, plots.shape) * play, radii])


def _rock_faces(rng: np.random.Generator, rocks: Floats, heights: Floats) -> Floats:
    """Boulders that fill their circles at the height of the car's body, and never exceed them."""
    count, sides = len(rocks), 7
    x, y, radius = rocks.T[:, :, None, None]
    spread = np.array([0.8, 1.0, 0.62])[:, None] * rng.uniform(0.88, 1.0, (count, 3, sides))
    corner = np.arange(sides) + np.array([0.0, 0.25, 0.5])[:, None]
    angle = (corner + rng.uniform(-0.2, 0.2, spread.shape) + sides * rng.random(x.shape)) / sides
    ring_x = x + radius * spread * np.cos(angle * math.tau)
    ring_y = y + radius * spread * np.sin(angle * math.tau)
    tallness = 0.6 + radius * rng.uniform(0.5, 0.85, x.shape)
    rise = np.array([-0.2, 0.36, 0.88])[:, None] * rng.uniform(0.85, 1.1, spread.shape)
    rings = np.stack([ring_x, ring_y, height_at(heights, ring_x, ring_y) + rise * tallness], -1)
    peaks = rings[:, -1].mean(axis=1) + np.array([0, 0, 0.14]) * tallness[:, 0]
    return np.concatenate([solids.walls(rings), solids.fans(rings[:, -1], peaks)], dtype=np.float32)
