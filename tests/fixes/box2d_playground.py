"""Shares and drops Box2D objects in any order that the unmended binding allows, and checks them.

Every shape carries a number in one of its vectors, which must read the same through whatever
still refers to it. Every body, fixture and joint has one token as its userData, whose reference
count must be exactly right. Run it in a process of its own: a failure may be a crash.
"""

import copy
import gc
import sys
from dataclasses import dataclass

import Box2D as b2

import leakfree_envs

VECTOR_OF = {
    b2.b2CircleShape: "pos",
    b2.b2PolygonShape: "centroid",
    b2.b2EdgeShape: "vertex1",
    b2.b2ChainShape: "m_prevVertex",
}


def make_shape(kind, number):
    shape = (
        lambda: b2.b2CircleShape(radius=1),
        lambda: b2.b2PolygonShape(box=(1, 1)),
        lambda: b2.b2EdgeShape(vertices=[(0, 0), (0, 1)]),
        lambda: b2.b2ChainShape(vertices_chain=[(0, 0), (0, 1), (1, 1)]),
    )[kind % 4]()
    setattr(shape, VECTOR_OF[type(shape)], (number, 0))
    return shape


def vector_of(shape):
    return getattr(shape, VECTOR_OF[type(shape)])


@dataclass
class Identity:
    number: float
    # Until a definition has had it, unmended Box2D frees a shape with its proxy.
    keep_alive: object


class Reader(b2.b2ContactListener):
    def __init__(self, token):
        super().__init__()
        self.token = token

    def EndContact(self, contact):
        assert contact.fixtureA.userData is self.token
        assert contact.fixtureB.userData is self.token


class Playground:
    def __init__(self):
        self.token = object()
        self.listener = Reader(self.token)
        self.patched = bool(leakfree_envs.patch("box2d"))
        self.shapes = []  # (proxy, Identity)
        self.definitions = []  # (proxy, [Identity or None]); copies share the list
        self.readers = []  # (a function that reads through an inner pointer, what it must give)
        self.worlds = []  # (proxy, whether it was made under the fix); copies share the world
        self.made = 0
        self.references = sys.getrefcount(self.token)

    def play(self, moves):
        for move, first, second in moves:
            getattr(self, move)(first, second)
            self.check()
        while self.worlds:
            self.drop_world(0, 0)
        self.check()

    def check(self):
        for shape, identity in self.shapes:
            assert vector_of(shape).x == identity.number
        for definition, (identity,) in self.definitions:
            assert identity is None or vector_of(definition.shape).x == identity.number
        for read, expected in self.readers:
            assert read() == expected
        distinct = {int(world.this): world for world, _ in self.worlds}
        held = sum(map(count_holders, distinct.values()))
        assert sys.getrefcount(self.token) == self.references + held

    def new_shape(self, kind, _):
        self.made += 1
        shape = make_shape(kind, self.made / 64)
        self.shapes.append((shape, Identity(self.made / 64, shape)))

    def new_definition(self, *_):
        self.definitions.append((b2.b2FixtureDef(density=1), [None]))

    def new_world(self, *_):
        self.worlds.append((b2.b2World(contactListener=self.listener), self.patched))

    def lend(self, shape, definition):
        shape, identity = self.pick("shape", shape)
        definition, slot = self.pick("definition", definition)
        definition.shape = shape
        slot[0], identity.keep_alive = identity, None

    def take_away(self, definition, _):
        definition, slot = self.pick("definition", definition)
        definition.shape = slot[0] = None

    def read_back(self, definition, _):
        definition, (identity,) = self.pick("definition", definition)
        if identity is not None:
            self.shapes.append((definition.shape, identity))

    def keep_vector(self, shape, _):
        shape, identity = self.pick("shape", shape)
        vector = vector_of(shape)
        self.readers.append((lambda: (vector.x, identity), (identity.number, identity)))

    def keep_distance_proxy(self, shape, _):
        shape, identity = self.pick("shape", shape)
        proxy = b2.b2DistanceInput(proxyA=(original := b2.b2DistanceProxy(shape)))
        read = lambda: (proxy.proxyA.vertices, original, identity)  # noqa: E731
        self.readers.append((read, read()))

    def copy_proxy(self, kind, index):
        kind = ("shape", "definition", "world")[kind % 3]
        proxy, facts = self.pick(kind, index)
        getattr(self, f"{kind}s").append((copy.copy(proxy), facts))

    def add_fixture(self, definition, index):
        definition, (identity,) = self.pick("definition", definition)
        if identity is not None:
            self.body(index).CreateFixture(definition).userData = self.token

    def add_fixture_from_shape(self, shape, index):
        shape, identity = self.pick("shape", shape)
        template = self.pick("definition", index)[0] if index % 2 else None
        self.body(index).CreateFixturesFromShapes(shape, template).userData = self.token
        identity.keep_alive = None

    def add_joint(self, index, _):
        world, _ = self.pick("world", index)
        other = world.CreateDynamicBody(userData=self.token)
        if (body := self.body(index)) != other:
            world.CreateDistanceJoint(bodyA=body, bodyB=other, userData=self.token)

    def step(self, world, _):
        self.pick("world", world)[0].Step(0.001, 1, 1)

    def destroy_fixture(self, index, _):
        body = self.body(index)
        for fixture in body.fixtures[:1]:
            body.DestroyFixture(fixture)

    def destroy_body(self, index, _):
        body = self.body(index)
        if not self.patched:
            self.references += len(body.fixtures) + len(body.joints)
        body.world.DestroyBody(body)

    def drop(self, kind, index):
        objects = (self.shapes, self.definitions, self.readers)[kind % 3]
        if objects:
            del objects[index % len(objects)]

    def drop_all_shapes(self, *_):
        self.shapes.clear()

    def drop_world(self, index, through_a_cycle):
        world, mended = self.pick("world", index)
        del self.worlds[index % len(self.worlds)]
        if not mended and all(other.this is not world.this for other, _ in self.worlds):
            self.references += count_holders(world)
        if through_a_cycle % 2:
            world.cycle = world
            del world
            gc.collect()

    def switch_fix(self, *_):
        (leakfree_envs.unpatch if self.patched else leakfree_envs.patch)("box2d")
        self.patched = not self.patched

    def pick(self, kind, index):
        objects = getattr(self, f"{kind}s")
        if not objects:
            getattr(self, f"new_{kind}")(index, 0)
        return objects[index % len(objects)]

    def body(self, index):
        world, _ = self.pick("world", index)
        if world.bodyCount <= index % 3:
            return world.CreateDynamicBody(userData=self.token)
        return world.bodies[index % 3]


def count_holders(world):
    return world.bodyCount + world.jointCount + sum(len(body.fixtures) for body in world.bodies)


MOVES = [
    *("new_shape", "new_definition", "new_world", "lend", "take_away", "read_back", "keep_vector"),
    *("keep_distance_proxy", "copy_proxy", "add_fixture", "add_fixture_from_shape", "add_joint"),
    *("step", "destroy_fixture", "destroy_body", "drop", "drop_all_shapes", "drop_world"),
    "switch_fix",
]


def play(moves):
    gc.freeze()  # so that collecting a dropped world is cheap
    try:
        Playground().play(moves)
    finally:
        leakfree_envs.unpatch("box2d")
        gc.collect()
        gc.unfreeze()


def free_shapes_carelessly():
    """The control: hand ownership back, but leave the definition with its bare pointer."""
    shape = make_shape(1, 0.5)
    definition = b2.b2FixtureDef(shape=shape)
    shape.thisown = True
    vector = vector_of(definition.shape)
    del shape
    return vector.x
