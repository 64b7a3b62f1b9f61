"""A task's ground, bodies and hinges in a Box2D world, made with the public recipe."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from Box2D import (
    b2_dynamicBody,
    b2Body,
    b2BodyDef,
    b2Fixture,
    b2RevoluteJoint,
    b2RevoluteJointDef,
    b2World,
)

from leakfree_envs.engines.box2d import FixtureMaker, fixture_maker
from leakfree_envs.engines.box2d.worlds import ContactListener, emptied_by
from leakfree_envs.pooling import Scope

Point = tuple[float, float]
Event = tuple[int, int, int, bool]  # body, fixture, ground, and whether the contact began

# Laying a whole race track would be most of a reset, so a sensor is laid once a body is near.
_LAYING_REACH = 20.0
STRAY_LIMIT = 12.0  # a body that goes further has more laid: it reaches 6 m, and moves 2 m a step
_MOST_MAKERS = 8  # a curriculum may give each episode other densities


class GroundShape(NamedTuple):
    body: int
    corners: Sequence[Point]  # two for an edge
    friction: float
    sensor: bool


class Kit:
    """The definitions that one env builds all its worlds from, borrowed until `scope` ends.

    Borrowing them for each episode would be a fifth of a lander's reset.
    """

    def __init__(self, scope: Scope) -> None:
        self.ground_body, self.moving_body = b2BodyDef(), b2BodyDef(type=b2_dynamicBody)
        self.hinge = b2RevoluteJointDef(enableMotor=True, enableLimit=True)
        self._scope = scope
        self._makers: dict[object, FixtureMaker] = {}

    def maker(
        self, density: float = 0.0, friction: float = 0.0, group: int = 0, sensor: bool = False
    ) -> FixtureMaker:
        """Valid until the next call."""
        key = density, friction, group, sensor
        if key not in self._makers:
            if not self._makers:
                self._scope.defer_always(_give_back, self._makers)
            elif len(self._makers) == _MOST_MAKERS:
                self._makers.pop(next(iter(self._makers))).__exit__()
            self._makers[key] = fixture_maker(
                density=density, friction=friction, groupIndex=group, isSensor=sensor
            )
        return self._makers[key]


def _give_back(makers: dict[object, FixtureMaker]) -> None:
    while makers:
        makers.popitem()[1].__exit__()


class Assembly:
    """The figure touches all of the ground, and never itself."""

    def __init__(self, scope: Scope, kit: Kit, gravity: Point) -> None:
        self.world = emptied_by(scope, b2World(gravity=gravity))
        self.bodies: list[b2Body] = []
        self.fixtures: list[b2Fixture] = []
        self.events: list[Event] = []
        self._kit = kit
        self._ground: dict[int, b2Fixture] = {}
        self._unlaid: dict[int, GroundShape] = {}
        # By a fixture's hash. The listener holds these and not us, so that there is no cycle.
        self._figure_index: dict[int, tuple[int, int]] = {}
        self._ground_index: dict[int, int] = {}
        self.world.contactListener = ContactListener(
            _recorder(self._figure_index, self._ground_index, self.events)
        )

    def add_ground(self, shapes: Sequence[GroundShape]) -> bool:
        """Lay the solid shapes, and say whether there are sensors for `lay_sensors_near`."""
        world, definition, make = self.world, self._kit.ground_body, self._kit.maker()
        last_body = None
        for index, (body_index, corners, friction, sensor) in enumerate(shapes):
            if sensor:
                self._unlaid[index] = shapes[index]
                continue
            if body_index != last_body:
                body, last_body = world.CreateBody(definition), body_index
            if len(corners) == 2:
                fixture = make.edge(body, corners[0], corners[1])
            else:
                fixture = make.polygon(body, corners)
            fixture.friction = friction
            self._ground[index], self._ground_index[hash(fixture)] = fixture, index
        if self._unlaid:
            self._sensor_body = world.CreateBody(definition)  # they push nothing, so can share
            quads = np.array([shape.corners for shape in self._unlaid.values()])
            self._sensor_indices = np.array(list(self._unlaid))
            self._sensor_bounds = quads.min(axis=1), quads.max(axis=1)
        return bool(self._unlaid)

    def lay_sensors_near(self, point: Point) -> None:
        low, high = self._sensor_bounds
        gap = np.maximum(np.maximum(low - point, point - high), 0)
        for index in self._sensor_indices[np.hypot(*gap.T) < _LAYING_REACH].tolist():
            self.ground(index)

    def add_body(self, position: Point, angle: float) -> b2Body:
        definition = self._kit.moving_body
        definition.position, definition.angle = position, angle
        self.bodies.append(self.world.CreateBody(definition))
        return self.bodies[-1]

    def add_fixture(self, kind: str, size: Sequence[Any], density: float, friction: float) -> None:
        """Give the newest body a "polygon" or a "box"."""
        make = self._kit.maker(density, friction, group=-1)
        fixture = getattr(make, kind)(self.bodies[-1], *size)
        self._figure_index[hash(fixture)] = len(self.bodies) - 1, len(self.fixtures)
        self.fixtures.append(fixture)

    def add_hinge(
        self, bodies: tuple[int, int], anchors: tuple[Point, Point], angles: Sequence[float]
    ) -> b2RevoluteJoint:
        """`angles` are the reference, the lower limit and the upper one."""
        hinge = self._kit.hinge
        hinge.bodyA, hinge.bodyB = self.bodies[bodies[0]], self.bodies[bodies[1]]
        hinge.localAnchorA, hinge.localAnchorB = anchors
        hinge.referenceAngle, hinge.lowerAngle, hinge.upperAngle = angles
        return self.world.CreateJoint(hinge)

    def ground(self, index: int) -> b2Fixture:
        if (shape := self._unlaid.pop(index, None)) is not None:
            fixture = self._kit.maker(sensor=True).polygon(self._sensor_body, shape.corners)
            fixture.friction = shape.friction
            self._ground[index], self._ground_index[hash(fixture)] = fixture, index
        return self._ground[index]


def _recorder(
    figure: dict[int, tuple[int, int]], ground: dict[int, int], events: list[Event]
) -> Callable[[int, int, bool], None]:
    def record(fixture: int, other: int, began: bool) -> None:
        if fixture in ground:
            fixture, other = other, fixture
        events.append((*figure[fixture], ground[other], began))

    return record
