"""A random closed track: its centre line, tiles and kerbs. Pure geometry.

Episodes equal Gymnasium's bit for bit, so the order of every sum and product here is fixed.
"""

import dataclasses
import math

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.envs.car_racing import _course

SCALE = 6.0
PLAYFIELD = 2000 / SCALE
_RADIUS = 900 / SCALE
_START_RADIUS = 1.5 * _RADIUS
_TILE_LENGTH = 21 / SCALE
_HALF_WIDTH = 40 / SCALE
_KERB_WIDTH = 8 / SCALE
_MAX_TURN = 0.31
_CHECKPOINTS = 12
_START_BEARING = 2 * math.pi * -0.5 / _CHECKPOINTS
_KERB_RUN = 4  # tiles in a row that must turn sharply, the same way

Array = NDArray[np.float64]


@dataclasses.dataclass(frozen=True)
class Track:
    centre_line: Array  # a row of bearing, heading, x and y for each tile
    tiles: Array  # (tiles, 4, 2)
    kerbs: Array  # (kerbs, 4, 2)
    kerbed_tiles: NDArray[np.intp]  # the tile that each kerb lies beside


def random_track(rng: np.random.Generator, verbose: bool) -> Track:
    while (centre_line := _closed_lap(_random_checkpoints(rng))) is None:
        if verbose:
            print("The track did not close; trying another.")
    if verbose:
        print(f"Made a track of {len(centre_line)} tiles.")

    headings, centres = centre_line[:, 1], centre_line[:, 2:]
    # NumPy's vectorised sine may differ from the C library's in the last bit.
    angles = headings.tolist()
    across = np.array([list(map(math.cos, angles)), list(map(math.sin, angles))]).T
    turns = headings - np.roll(headings, 1)
    kerbed = _kerbed_tiles(turns)
    outside = -np.sign(turns[kerbed, None])

    def strips(tiles: NDArray[np.intp], near: float | Array, far: float | Array) -> Array:
        edges = ((tiles, near), (tiles, far), (tiles - 1, far), (tiles - 1, near))
        return np.stack([centres[row] + offset * across[row] for row, offset in edges], axis=1)

    return Track(
        centre_line,
        tiles=strips(np.arange(len(centres)), -_HALF_WIDTH, _HALF_WIDTH),
        kerbs=strips(kerbed, outside * _HALF_WIDTH, outside * (_HALF_WIDTH + _KERB_WIDTH)),
        kerbed_tiles=kerbed,
    )


def _random_checkpoints(rng: np.random.Generator) -> Array:
    sector = 2 * math.pi / _CHECKPOINTS
    draws = rng.uniform((0, _RADIUS / 3), (sector, _RADIUS), size=(_CHECKPOINTS, 2))
    checkpoints = []
    for index, (jitter, radius) in enumerate(draws.tolist()):
        bearing = 2 * math.pi * index / _CHECKPOINTS
        if index in (0, _CHECKPOINTS - 1):  # the start line lies between these two
            radius = _START_RADIUS
        else:
            bearing += jitter
        checkpoints.append((bearing, radius * math.cos(bearing), radius * math.sin(bearing)))
    return np.array(checkpoints)


def _closed_lap(checkpoints: Array) -> Array | None:
    """The last full lap of a walk round `checkpoints`, if its ends meet."""
    path = _course.walk(checkpoints, _START_RADIUS, _TILE_LENGTH, _MAX_TURN)
    past_start = path[:, 0] > _START_BEARING
    crossings = np.flatnonzero(past_start[1:] & ~past_start[:-1]) + 1
    if len(crossings) < 2:
        return None
    lap = path[crossings[-2] : crossings[-1] - 1]
    (_, heading, first_x, first_y), (_, _, last_x, last_y) = lap[[0, -1]].tolist()
    gap_x = math.cos(heading) * (first_x - last_x)
    gap_y = math.sin(heading) * (first_y - last_y)
    return lap.copy() if math.sqrt(gap_x * gap_x + gap_y * gap_y) <= _TILE_LENGTH else None


def _kerbed_tiles(turns: Array) -> NDArray[np.intp]:
    count = len(turns)
    sharp_turns = np.where(np.abs(turns) > _MAX_TURN * 0.2, np.sign(turns), 0)
    recent = sharp_turns[np.arange(count)[:, None] - np.arange(_KERB_RUN)]
    kerbed = (np.abs(recent.sum(axis=1)) == _KERB_RUN).tolist()
    # In place and in order: a kerb that wraps past the start spreads once more from there.
    for tile in range(count):
        if kerbed[tile]:
            for behind in range(1, _KERB_RUN):
                kerbed[tile - behind] = True
    return np.flatnonzero(kerbed)
