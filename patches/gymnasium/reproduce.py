"""Bytes that CarRacing's close() leaves behind. Run: python patches/gymnasium/reproduce.py"""

import sys
from pathlib import Path

import Box2D
import gymnasium as gym

sys.path.append(str(Path(__file__).parents[1]))
from meter import report, restart_with_an_exact_heap


def leave_out_the_shape_leak():
    """Box2D also loses every shape (see patches/box2d), which is no fault of Gymnasium's."""
    stock = Box2D.b2FixtureDef.shape

    def hold(definition, shape):
        stock.fset(definition, shape)
        shape.thisown = True
        definition.held_shape = shape

    Box2D.b2FixtureDef.shape = property(stock.fget, hold)


def make_reset_close():
    env = gym.make("CarRacing-v3")
    env.reset(seed=0)
    env.close()


if __name__ == "__main__":
    restart_with_an_exact_heap()
    leave_out_the_shape_leak()
    report("CarRacing-v3", "make, reset and close", make_reset_close, calls=5)
