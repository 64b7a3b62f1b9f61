import copy
import gc
import weakref

import Box2D as b2
import pytest

import leakfree_envs
from tests.support import FLAT, heap_per_op, run_python

LINE = [(0, 0), (1, 0), (2, 1)]


def box():
    return b2.b2PolygonShape(box=(1, 1))


def assign(definition):
    definition.shape = box()
    return definition


ROUTES = {
    "definition": lambda body: body.CreateFixture(b2.b2FixtureDef(shape=box())),
    "assignment": lambda body: body.CreateFixture(assign(assign(b2.b2FixtureDef()))),
    "keyword": lambda body: body.CreateFixture(shape=box()),
    "polygon": lambda body: body.CreatePolygonFixture(box=(1, 1)),
    "circle": lambda body: body.CreateCircleFixture(radius=1),
    "edge": lambda body: body.CreateEdgeFixture(vertices=LINE[:2]),
    "loop": lambda body: body.CreateLoopFixture(vertices=LINE),
    "chain": lambda body: body.CreateChainFixture(vertices_chain=LINE),
    "edge chain": lambda body: body.CreateEdgeChain(LINE),
    "from shapes": lambda body: body.CreateFixturesFromShapes([box(), box()]),
    "shapes=": lambda body: body.world.CreateStaticBody(shapes=box()),
    "shapeFixture=": lambda body: body.world.CreateStaticBody(
        shapes=[box()], shapeFixture=b2.b2FixtureDef(shape=box())
    ),
    "fixtures=": lambda body: body.world.CreateStaticBody(fixtures=b2.b2.fixtureDef(shape=box())),
}


class Tag:
    pass


def tag(holder):
    holder.userData = data = Tag()
    return weakref.ref(data)


def touching_pair(world):
    """Two overlapping bodies, joined, and in contact."""
    bodies = [world.CreateDynamicBody(shapes=box()) for _ in range(2)]
    joint = world.CreateDistanceJoint(bodyA=bodies[0], bodyB=bodies[1], collideConnected=True)
    world.Step(0.001, 1, 1)
    return bodies[0], joint


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_to_a_fixture_frees_its_shape(route):
    def build():
        world = b2.b2World()
        ROUTES[route](world.CreateDynamicBody())

    gc.freeze()  # the other tests' objects would make each of the meter's collections slow
    try:
        leakfree_envs.patch("box2d")
        assert heap_per_op(build, ops=100) < FLAT / 4
        leakfree_envs.unpatch()
        assert heap_per_op(build, ops=100) > FLAT
    finally:
        gc.unfreeze()


def test_a_definition_from_before_the_fix_frees_its_new_shapes():
    definition = b2.b2FixtureDef(shape=box())
    leakfree_envs.patch("box2d")
    assert heap_per_op(lambda: assign(definition), ops=200) < FLAT


def test_a_definition_can_be_edited_through_its_shape_and_emptied():
    leakfree_envs.patch("box2d")
    definition = b2.b2FixtureDef(shape=b2.b2CircleShape(radius=1))
    definition.shape.radius = 2
    definition.shape.pos.x = 3
    world = b2.b2World()
    shape = world.CreateStaticBody(fixtures=definition).fixtures[0].shape
    assert (shape.radius, shape.pos.x) == (2, 3)
    with pytest.raises(TypeError):
        definition.shape = "circle"
    assert definition.shape.radius == 2
    definition.shape = None
    assert definition.shape is None


@pytest.mark.parametrize("patched", [True, False])
def test_a_dropped_world_releases_its_user_data(patched):
    if patched:
        leakfree_envs.patch("box2d")
    world = b2.b2World()
    body, joint = touching_pair(world)
    tags = [tag(body), tag(body.fixtures[0]), tag(joint)]
    del world
    assert [ref() is None for ref in tags] == [patched] * 3


def test_an_env_that_is_its_own_user_data_is_freed_by_the_close_in_the_docs():
    class Env:
        def __init__(self):
            self.world = b2.b2World()
            self.body, joint = touching_pair(self.world)
            self.body.userData = self.body.fixtures[0].userData = joint.userData = self

        def close(self):
            for body in self.world.bodies:
                self.world.DestroyBody(body)

    leakfree_envs.patch("box2d")
    closed, dropped = weakref.ref(Env()), weakref.ref(Env())
    closed().close()
    gc.collect()
    assert closed() is None
    assert dropped().body.userData is dropped()  # lost, and so still safe to use
    dropped().close()


def test_further_proxies_of_a_world_release_nothing_as_they_go():
    class World(b2.b2World):
        def __del__(self):
            pass

    leakfree_envs.patch("box2d")
    world = World()
    body = world.CreateDynamicBody()
    ref = tag(body)
    others = [body.world, copy.copy(world)]
    del others
    assert body.userData is ref() is not None
    del world
    assert ref() is None


def test_user_data_may_destroy_its_body_as_it_is_released():
    leakfree_envs.patch("box2d")
    left = []

    class Entity:
        def __del__(self):
            world = self.body.world
            world.DestroyBody(self.body)
            left.append(world.bodyCount)

    world = b2.b2World()
    for _ in range(3):
        body = world.CreateDynamicBody(shapes=box(), userData=Entity())
        body.userData.body = body
    del world
    assert left == [2, 1, 0]


@pytest.mark.parametrize("patched", [True, False])
def test_a_destroyed_body_releases_its_fixtures_and_joints_user_data(patched):
    world = b2.b2World()
    body, joint = touching_pair(world)
    tags = [tag(body.fixtures[0]), tag(joint)]
    if patched:
        leakfree_envs.patch("box2d")
    world.DestroyBody(body=body)
    assert [ref() is None for ref in tags] == [patched] * 2


@pytest.mark.parametrize("patched", [True, False])
def test_listeners_read_and_set_user_data_while_a_body_is_destroyed(patched):
    seen = []

    class Contacts(b2.b2ContactListener):
        def EndContact(self, contact):
            seen.append({contact.fixtureA.userData, contact.fixtureB.userData})

    class Farewells(b2.b2DestructionListener):
        def SayGoodbye(self, part):
            seen.append(part.userData)
            part.userData = "gone"
            seen.append(part.userData)

    if patched:
        leakfree_envs.patch("box2d")
    contacts, farewells = Contacts(), Farewells()
    world = b2.b2World(contactListener=contacts, destructionListener=farewells)
    body, joint = touching_pair(world)
    body.fixtures[0].userData, joint.userData = "fixture", "joint"
    world.DestroyBody(body)
    assert seen == ["joint", "gone", {"fixture", None}, "fixture", "gone"]


@pytest.mark.parametrize("patched", [True, False])
@pytest.mark.parametrize("doomed", ["body", "fixture"])
def test_user_data_outlives_the_listeners_of_its_destruction(doomed, patched):
    alive = []

    class Contacts(b2.b2ContactListener):
        def EndContact(self, contact):
            alive.append(ref() is not None)
            if patched:  # stock would read freed memory
                assert holder.userData is ref()
                holder.userData = replacement = Tag()
                refs.append(weakref.ref(replacement))

    if patched:
        leakfree_envs.patch("box2d")
    listener = Contacts()
    world = b2.b2World(contactListener=listener)
    body, _ = touching_pair(world)
    holder = body if doomed == "body" else body.fixtures[0]
    refs = [ref := tag(holder)]
    (world.DestroyBody if doomed == "body" else body.DestroyFixture)(holder)
    assert alive == [patched]
    assert [ref() for ref in refs] == [None] * (1 + patched)


def test_a_locked_world_refuses_to_destroy_and_keeps_the_user_data():
    refusals = []

    class Impatient(b2.b2ContactListener):
        def BeginContact(self, contact):
            fixture = contact.fixtureA
            body = fixture.body
            refs.extend([tag(body), tag(fixture)])
            for destroy, holder in ((world.DestroyBody, body), (body.DestroyFixture, fixture)):
                with pytest.raises(AssertionError) as refusal:
                    destroy(holder)
                refusals.append(str(refusal.value))
            assert [body.userData, fixture.userData] == [ref() for ref in refs]

    leakfree_envs.patch("box2d")
    listener, refs = Impatient(), []
    world = b2.b2World(contactListener=listener)
    touching_pair(world)
    assert len(refusals) == 2
    assert all(ref() is not None for ref in refs)


def test_a_body_that_could_not_be_destroyed_keeps_its_user_data():
    class Refuses(b2.b2ContactListener):
        def EndContact(self, contact):
            raise KeyError("refused")

    leakfree_envs.patch("box2d")
    listener = Refuses()
    world = b2.b2World(contactListener=listener)
    body, _ = touching_pair(world)
    ref, own = tag(body.fixtures[0]), tag(body)
    with pytest.raises(KeyError, match="refused"):
        world.DestroyBody(body)
    with pytest.raises(TypeError):
        world.DestroyBody("body")
    assert body.fixtures[0].userData is ref() is not None
    assert body.userData is own() is not None
    del world
    assert ref() is own() is None


def test_unpatch_restores_every_class():
    def snapshot():
        return {name: dict(vars(cls)) for name, cls in vars(b2).items() if isinstance(cls, type)}

    before = snapshot()
    leakfree_envs.patch("box2d")
    assert snapshot() != before
    leakfree_envs.unpatch("box2d")
    assert snapshot() == before


def test_a_program_exits_quietly_with_worlds_alive():
    code = """
        import sys, Box2D, leakfree_envs
        sys.stderr = sys.stdout
        leakfree_envs.patch("box2d")
        world = Box2D.b2World()
        world.CreateDynamicBody(userData=[], shapes=Box2D.b2CircleShape(radius=1))
        world.cycle = world
    """
    assert run_python(code, env={"PYTHONWARNINGS": "ignore"}) == ""
