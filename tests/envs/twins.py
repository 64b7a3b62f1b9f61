"""Ours and stock, side by side."""

import contextlib

import gymnasium as gym
import numpy as np
import pytest

from leakfree_envs.registration import STOCK_TWINS

both_engines = pytest.mark.parametrize("engine", ["box2d", "batch"])


def our_id(stock_id, engine):
    return STOCK_TWINS[stock_id] if engine == "box2d" else f"LeakFreeBatch/{stock_id}"


@contextlib.contextmanager
def twins(stock_id, engine="box2d", **arguments):
    with (
        gym.make(our_id(stock_id, engine), **arguments) as ours,
        gym.make(stock_id, **arguments) as stock,
    ):
        yield ours, stock


def assert_same(ours, stock):
    """Two results of reset() or step() are equal to the bit."""
    assert ours[0].dtype == stock[0].dtype
    assert ours[0].tolist() == stock[0].tolist()
    assert ours[1:] == stock[1:]


def play_both(ours, stock, seed, policy=None, options=None):
    """Check one whole episode, on random actions by default, and return its last step."""
    stock.action_space.seed(seed)
    result = stock.reset(seed=seed)
    assert_same(ours.reset(seed=seed, options=options), result)
    while True:
        action = policy(result[0]) if policy else stock.action_space.sample()
        result = stock.step(action)
        assert_same(ours.step(action), result)
        if result[2] or result[3]:
            assert ours.np_random.bit_generator.state == stock.np_random.bit_generator.state
            return result


def motion(body):
    return (*body.position, body.angle, *body.linearVelocity, body.angularVelocity)


def shapes(body):
    fixtures = [(each.friction, list(map(tuple, each.shape.vertices))) for each in body.fixtures]
    return tuple(body.position), body.angle, fixtures


def pixel_error(ours, stock):
    assert (ours.shape, ours.dtype) == (stock.shape, stock.dtype)
    return np.abs(ours - stock.astype(np.int16)).mean()
