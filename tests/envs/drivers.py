"""Scripted players that take the envs through laps, landings and long walks."""

import math

import numpy as np


def race(env):
    """Follow the centre line, from the attributes that ours and stock share."""
    hull, track = env.unwrapped.car.hull, np.array(env.unwrapped.track)
    x, y = hull.position
    nearest = int(np.argmin(np.hypot(track[:, 2] - x, track[:, 3] - y)))
    _, _, target_x, target_y = track[(nearest + 4) % len(track)]
    error = math.remainder(math.atan2(x - target_x, target_y - y) - hull.angle, math.tau)
    bend = max(
        abs(math.remainder(track[(nearest + ahead) % len(track), 1] - hull.angle, math.tau))
        for ahead in (4, 8, 12)
    )
    excess = math.hypot(*hull.linearVelocity) - (70 - 32 * min(bend, 1))
    gas = 0.0 if excess > 0 else 0.15 if abs(error) > 0.2 else 0.5
    return np.array([np.clip(-error, -1, 1), gas, 0.5 * (excess > 5)], np.float32)


def land(observation, continuous):
    """The formulas of Gymnasium's demonstration pilot, in float32 on any NumPy."""
    x, y, vx, vy, angle, spin, *legs = observation
    half, most_lean, dead_band = np.array([0.5, 0.4, 0.05], np.float32)
    if any(legs):
        turn, lift = np.float32(0), -vy * half
    else:
        lean = np.clip(x * half + vx, -most_lean, most_lean)
        turn = (lean - angle) * half - spin
        lift = (np.float32(0.55) * abs(x) - y) * half - vy * half
    if continuous:
        return np.clip(np.array([lift, -turn]) * 20 - np.array([1, 0], np.float32), -1, 1)
    if lift > max(abs(turn), dead_band):
        return 2
    return 0 if abs(turn) <= dead_band else 1 if turn > 0 else 3


# Per motor: tenths of the first 14 observations, and a bias. Found by the cross-entropy method.
_GAIT = [
    [-2, -14, 3, 9, -41, -15, 21, -32, -23, 7, 10, -30, 2, -1, -34],
    [5, -23, -9, 0, -14, -33, -60, 47, 1, 6, 6, 25, 0, -40, -25],
    [20, -19, -24, 5, -3, -63, -15, 13, 16, -22, -14, -6, -4, -26, 12],
    [-23, 2, -16, 20, -10, 5, 6, 12, -1, 14, -3, -49, -3, -4, -17],
]


def walk(observation):
    """Reaches the end of most plain courses. Its sums are exact, and so the same on any CPU."""
    senses = [*observation[:14].tolist(), 1.0]
    return np.clip([math.fsum(np.multiply(row, senses)) / 10 for row in _GAIT], -1, 1)


def tow(hull, ground_height):
    """Drag a walker along upright, legs trailing, so that it meets all of any course."""
    (x, y), (vx, vy) = hull.position, hull.linearVelocity
    lift = 75 + 150 * (ground_height(x + 1) + 2.1 - y) - 40 * vy
    hull.ApplyForceToCenter((120 * (6 - vx), lift), True)
    hull.ApplyTorque(-300 * hull.angle - 30 * hull.angularVelocity, True)
