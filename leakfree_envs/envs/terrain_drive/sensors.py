"""The state observation: how the car moves, where the goal is, and what is in the way."""

import math

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.engines.panda3d.vehicle import Motion
from leakfree_envs.envs.terrain_drive.scenario import Scenario

RAYS = 31
RANGE = 25.0
SPEED_SCALE = 20.0
SPIN_SCALE = 4.0
SCALARS = 12
STATE_SIZE = SCALARS + RAYS

# From the car's left to its right, as turns of a heading in the complex plane.
_FAN = np.exp(1j * np.linspace(math.pi / 2, -math.pi / 2, RAYS))


class Sensors:
    """Reads one scenario. The range finder works on the plan of the map, so it sees over hills."""

    def __init__(self, scenario: Scenario) -> None:
        self._goal = complex(*scenario.goal[:2])
        self._size = scenario.size
        self._rocks = scenario.rocks[:, 0] + 1j * scenario.rocks[:, 1]
        self._radii = scenario.rocks[:, 2]

    def goal_distance(self, motion: Motion) -> float:
        return abs(self._goal - complex(*motion.position[:2]))

    def state(self, motion: Motion, steering: float) -> NDArray[np.float32]:
        place = complex(*motion.position[:2])
        heading = _unit(complex(*motion.forward[:2]))
        to_goal = _unit(self._goal - place) / heading
        sideways, forward, upward = motion.velocity
        pitch_rate, roll_rate, left_turn_rate = motion.spin
        state = np.empty(STATE_SIZE, np.float32)
        state[:SCALARS] = (
            forward / SPEED_SCALE,
            sideways / SPEED_SCALE,
            upward / SPEED_SCALE,
            pitch_rate / SPIN_SCALE,
            roll_rate / SPIN_SCALE,
            -left_turn_rate / SPIN_SCALE,
            motion.forward[2],
            -motion.right[2],
            steering,
            -to_goal.imag,
            to_goal.real,
            abs(self._goal - place) / (self._size * math.sqrt(2)),
        )
        state[SCALARS:] = self._ranges(place, _FAN * heading) / RANGE
        return np.minimum(np.maximum(state, -1), 1, out=state)

    def _ranges(self, place: complex, rays: NDArray[np.complex128]) -> NDArray[np.float64]:
        """The distance along each ray to the first rock's circle or to the edge of the map."""
        ranges = np.full(RAYS, RANGE)
        for along, at in ((rays.real, place.real), (rays.imag, place.imag)):
            if abs(at) + RANGE > self._size / 2:
                room = self._size / 2 - at * np.sign(along)
                np.minimum(ranges, room / np.maximum(np.abs(along), 1e-9), out=ranges)

        offsets = self._rocks - place
        near = np.abs(offsets) < self._radii + RANGE
        seen = offsets[near, None] / rays  # each rock as so far ahead, and so far aside
        half_chords_squared = self._radii[near, None] ** 2 - seen.imag**2
        entries = seen.real - np.sqrt(np.abs(half_chords_squared))
        hit = (half_chords_squared >= 0) & (seen.real > 0)
        np.minimum(ranges, entries.min(axis=0, where=hit, initial=RANGE), out=ranges)
        return ranges.clip(min=0.0)


def _unit(vector: complex) -> complex:
    return vector / abs(vector) if vector else 1j
