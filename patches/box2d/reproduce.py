"""Bytes that Box2D's Python binding loses, by route. Run: python patches/box2d/reproduce.py"""

import sys
from pathlib import Path

import Box2D as b2

sys.path.append(str(Path(__file__).parents[1]))
from meter import report, restart_with_an_exact_heap

LINE = [(0, 0), (1, 0), (2, 1)]


def kilobyte():
    return bytearray(1000)


def on_a_new_body(add_fixture):
    def operation():
        world = b2.b2World()
        add_fixture(world.CreateDynamicBody())

    return operation


def shapes_argument():
    b2.b2World().CreateStaticBody(shapes=b2.b2PolygonShape(box=(1, 1)))


def dropped_world():
    b2.b2World().CreateDynamicBody(userData=kilobyte())


def destroyed_fixture(world, definition):
    body = world.CreateDynamicBody()
    body.CreateFixture(definition).userData = kilobyte()
    world.DestroyBody(body)
    world.Step(0.02, 1, 1)


def destroyed_joint(world):
    bodies = [world.CreateDynamicBody(), world.CreateDynamicBody()]
    world.CreateWeldJoint(bodyA=bodies[0], bodyB=bodies[1], userData=kilobyte())
    for body in bodies:
        world.DestroyBody(body)


def main():
    world, ball = b2.b2World(), b2.b2FixtureDef(shape=b2.b2CircleShape(radius=1))
    cases = {
        "b2FixtureDef(shape=polygon)": lambda: b2.b2FixtureDef(shape=b2.b2PolygonShape(box=(1, 1))),
        "CreatePolygonFixture": on_a_new_body(lambda body: body.CreatePolygonFixture(box=(1, 1))),
        "CreateCircleFixture": on_a_new_body(lambda body: body.CreateCircleFixture(radius=1)),
        "CreateEdgeFixture": on_a_new_body(lambda body: body.CreateEdgeFixture(vertices=LINE[:2])),
        "CreateLoopFixture": on_a_new_body(lambda body: body.CreateLoopFixture(vertices=LINE)),
        "CreateEdgeChain": on_a_new_body(lambda body: body.CreateEdgeChain(LINE)),
        "CreateBody(shapes=polygon)": shapes_argument,
        "1 KB of userData in a dropped world": dropped_world,
        "1 KB on a destroyed body's fixture": lambda: destroyed_fixture(world, ball),
        "1 KB on a destroyed body's joint": lambda: destroyed_joint(world),
    }
    for case, operation in cases.items():
        report(case, "call", operation, calls=40)


if __name__ == "__main__":
    restart_with_an_exact_heap()
    main()
