"""Making batches, playing them, and comparing what they return."""

from contextlib import closing

import gymnasium as gym
import numpy as np

from leakfree_envs.registration import STOCK_TWINS

BATCH_IDS = [f"LeakFreeBatch/{stock_id}" for stock_id in STOCK_TWINS]


def vector(stock_id, count, **arguments):
    return closing(gym.make_vec(f"LeakFreeBatch/{stock_id}", count, **arguments))


def play(env, actions):
    """The observations, rewards, terminations and truncations, each stacked over the steps."""
    steps = [env.step(action)[:4] for action in actions]
    return [np.array(column) for column in zip(*steps, strict=True)]


def assert_equal(ours, theirs):
    """Equal to the bit, through any nesting of tuples, lists, dicts and arrays of objects."""
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        assert_equal([ours[key] for key in theirs], list(theirs.values()))
    elif isinstance(theirs, np.ndarray) and theirs.dtype != object:
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert ours.tobytes() == theirs.tobytes()
    elif isinstance(theirs, tuple | list | np.ndarray):
        for mine, other in zip(ours, theirs, strict=True):
            assert_equal(mine, other)
    else:
        assert ours == theirs
