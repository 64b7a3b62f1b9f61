"""Gymnasium's envs as researchers fork them: its source, with a few lines changed."""

import importlib
import inspect
from types import SimpleNamespace

import Box2D
import gymnasium as gym


def fork(module, edits=(), **constants):
    """A copy of a module in which each `(old, new)` is replaced, with these constants set."""
    source = inspect.getsource(importlib.import_module(f"gymnasium.envs.box2d.{module}"))
    for old, new in edits:
        assert old in source, old
        source = source.replace(old, new)
    namespace = {"__name__": f"gymnasium.envs.box2d.{module}"}
    exec(source, namespace)
    namespace.update(constants)
    return SimpleNamespace(**namespace)


def limited(env, steps):
    return gym.wrappers.TimeLimit(env, steps)


def lander_on(heights, helipad_y):
    edits = [
        (
            "        self.moon = self.world.C",
            "        smooth_y = HEIGHTS\n        self.moon = self.world.C",
        ),
        ("self.helipad_y = H / 4", "self.helipad_y = PAD"),
    ]
    return fork("lunar_lander", edits, HEIGHTS=heights, PAD=helipad_y).LunarLander()


def walker_on(heights, obstacles, hardcore):
    module = fork("bipedal_walker")

    class Walker(module.BipedalWalker):
        def _generate_terrain(self, hardcore):
            world, self.world = self.world, Box2D.b2World()
            super()._generate_terrain(hardcore)  # for its draws
            self.world, self.terrain = world, []
            points = list(zip(self.terrain_x, heights, strict=True))
            shapes = [(self.fd_polygon, each) for each in obstacles]
            shapes += [(self.fd_edge, points[i : i + 2]) for i in range(len(points) - 1)]
            for definition, corners in shapes:
                definition.shape.vertices = [tuple(corner) for corner in corners]
                self.terrain.append(world.CreateStaticBody(fixtures=definition))

    return Walker(hardcore=hardcore)


def car_on(track):
    kerbs = "        border = [False] * len(track)"
    return fork("car_racing", [(kerbs, f"        track = TRACK\n{kerbs}")], TRACK=track).CarRacing()
