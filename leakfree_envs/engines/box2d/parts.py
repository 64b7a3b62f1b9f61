"""Bodies and hinges that are the same in every episode, so that they are defined only once."""

from typing import Any

from Box2D import b2Body, b2BodyDef, b2Fixture, b2FixtureDef, b2RevoluteJointDef, b2Shape, b2World


class Part:
    """A body with one fixture, at its starting pose. Box2D copies both definitions."""

    def __init__(self, body: b2BodyDef, shape: b2Shape, **material: Any) -> None:
        self._body, self._shape = body, shape
        self._fixture = b2FixtureDef(shape=shape, **material)
        shape.thisown = True  # the definition disowned it, but we hold it for as long

    def add_to(self, world: b2World) -> tuple[b2Body, b2Fixture]:
        body = world.CreateBody(self._body)
        return body, body.CreateFixture(self._fixture)


class Hinge:
    """A revolute joint, whose angle is zero as it is made. For one thread at a time."""

    def __init__(self, **settings: Any) -> None:
        self._definition = b2RevoluteJointDef(**settings)

    def join(self, world: b2World, parent: b2Body, child: b2Body) -> None:
        definition = self._definition
        definition.bodyA, definition.bodyB = parent, child
        definition.referenceAngle = child.angle - parent.angle
        world.CreateJoint(definition)
