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
    """Gymnasium's own demonstration pilot."""
    from types import SimpleNamespace

    from gymnasium.envs.box2d.lunar_lander import heuristic

    return heuristic(SimpleNamespace(unwrapped=SimpleNamespace(continuous=continuous)), observation)


def tow(hull, ground_height):
    """Drag a walker along upright, legs trailing, so that it meets all of any course."""
    (x, y), (vx, vy) = hull.position, hull.linearVelocity
    lift = 75 + 150 * (ground_height(x + 1) + 2.1 - y) - 40 * vy
    hull.ApplyForceToCenter((120 * (6 - vx), lift), True)
    hull.ApplyTorque(-300 * hull.angle - 30 * hull.angularVelocity, True)
