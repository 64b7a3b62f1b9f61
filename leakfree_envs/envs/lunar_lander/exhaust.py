"""The engines' sparks. They bounce in a world of their own, so they cannot change an episode."""

import dataclasses

from Box2D import b2Body

from leakfree_envs.drawing.shapes import Point
from leakfree_envs.engines.box2d import fixture_maker, new_world
from leakfree_envs.envs.box2d_env import TIME_STEP
from leakfree_envs.envs.lunar_lander import moon
from leakfree_envs.pooling import Scope

SPARK_RADIUS = 2 / moon.SCALE
_COOLING = 0.15  # per step


@dataclasses.dataclass(slots=True)
class Spark:
    body: b2Body
    heat: float


class Exhaust:
    def __init__(self, scope: Scope, skyline: list[Point], gravity: float) -> None:
        self._world = new_world(scope, (0.0, float(gravity)))
        moon.add_ground(self._world, skyline)
        self.sparks: list[Spark] = []  # oldest first

    def emit(self, nozzle: Point, impulse: Point, density: float, heat: float) -> None:
        body = self._world.CreateDynamicBody(position=nozzle)
        with fixture_maker(
            density=density, friction=0.1, restitution=0.3, categoryBits=0x100, maskBits=0x1
        ) as make:
            make.circle(body, SPARK_RADIUS)
        body.ApplyLinearImpulse(impulse, nozzle, True)
        self.sparks.append(Spark(body, heat))

    def advance(self) -> None:
        self._world.Step(TIME_STEP, 8, 3)
        for spark in self.sparks:
            spark.heat -= _COOLING
        while self.sparks and self.sparks[0].heat < 0:
            self._world.DestroyBody(self.sparks.pop(0).body)
