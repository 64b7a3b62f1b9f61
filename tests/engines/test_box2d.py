import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import pytest
from Box2D import b2ContactListener, b2FixtureDef, b2PolygonShape

from leakfree_envs import PooledEnv, PoolError, Scope, patch, unpatch
from leakfree_envs.engines.box2d import FixtureMaker, fixture_maker, new_world
from leakfree_envs.engines.box2d._motion import Motion
from leakfree_envs.pooling.pool import stats_by_name
from tests.support import FLAT, heap_per_op, run_python

TRIANGLE = [(0, 0), (1, 0), (0, 1)]

NEARLY_A_LINE = [
    (-25.79735, 20.94275),
    (23.5871, -19.14843),
    (3.95401, -3.20994),
    (-48.63802, 39.48521),
    (16.0948, -13.06605),
]


class Tag:
    pass


class Recorder(b2ContactListener):
    def __init__(self, events):
        super().__init__()
        self.events = events

    def BeginContact(self, contact):
        self.events.append("begin")

    def EndContact(self, contact):
        self.events.append("end")


def touching_pair(world):
    with fixture_maker(density=1) as make:
        make.box(ground := world.CreateStaticBody(), 5, 1)
        make.circle(ball := world.CreateDynamicBody(position=(0, 1.4)), 0.5)
    return ground, ball


def add_every_shape(body, make):
    make.polygon(body, TRIANGLE)
    make.box(body, 1, 2)
    make.edge(body, (0, 0), (1, 1))
    make.circle(body, 1)


@pytest.mark.slow
def test_fixtures_leak_nothing_where_plain_definitions_do():
    def pooled():
        with Scope() as scope, fixture_maker() as make:
            add_every_shape(new_world(scope).CreateStaticBody(), make)

    def never_reused():
        with Scope() as scope:
            add_every_shape(new_world(scope).CreateStaticBody(), FixtureMaker())

    def plain():
        with Scope() as scope:
            definition = b2FixtureDef(shape=b2PolygonShape(vertices=TRIANGLE))
            new_world(scope).CreateStaticBody(fixtures=definition)

    assert heap_per_op(pooled, ops=200) < FLAT
    assert heap_per_op(never_reused, ops=200) < FLAT
    assert heap_per_op(plain, ops=200) > 100


def test_a_recycled_maker_remembers_nothing():
    with Scope() as scope:
        body = new_world(scope).CreateDynamicBody()
        with fixture_maker(density=3, isSensor=True, maskBits=1, groupIndex=-2) as make:
            first = make.circle(body, 2, (1, 1))
        with fixture_maker() as make:
            second = make.circle(body, 1)
        for fixture, expected in (
            (first, (3, True, 1, -2, 2, (1, 1))),
            (second, (0, False, 0xFFFF, 0, 1, (0, 0))),
        ):
            rules, shape = fixture.filterData, fixture.shape
            settings = (fixture.density, fixture.sensor, rules.maskBits, rules.groupIndex)
            assert (*settings, shape.radius, tuple(shape.pos)) == expected


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("polygon", [TRIANGLE[:2]], "3 to 16 vertices"),
        ("polygon", [[*TRIANGLE, (float("nan"), 0)]], "finite"),
        ("polygon", [[(0, 0), (1, 1), (2, 2)]], "no area"),
        ("polygon", [[(1, 1)] * 4], "no area"),
        ("polygon", [NEARLY_A_LINE], "no area"),
        ("box", [1, 0], "positive"),
        ("box", [1e-5, 1e-5], "too small"),
        ("edge", [(0, 0), (float("inf"), 0)], "finite"),
        ("circle", [-1], "positive"),
    ],
)
def test_bad_geometry_is_refused_and_the_maker_goes_back(method, arguments, message):
    lent = stats_by_name()["box2d fixture makers"].live
    with Scope() as scope:
        body = new_world(scope).CreateStaticBody()
        with pytest.raises(ValueError, match=message), fixture_maker() as make:
            getattr(make, method)(body, *arguments)
        assert body.fixtures == []
    assert stats_by_name()["box2d fixture makers"].live == lent


def test_slivers_never_crash_box2d():
    printed = run_python("""
        import numpy as np
        from leakfree_envs import Scope
        from leakfree_envs.engines.box2d import fixture_maker, new_world

        rng, outcomes = np.random.default_rng(0), set()
        for _ in range(5000):
            line = rng.uniform(-50, 50, (rng.integers(3, 17), 1)) * rng.normal(size=2)
            points = line + rng.normal(size=line.shape) * 10 ** rng.uniform(-7, -2)
            points[0] += rng.normal(size=2) * rng.integers(2)
            with Scope() as scope, fixture_maker(density=1) as make:
                try:
                    make.polygon(new_world(scope).CreateDynamicBody(), points)
                    outcomes.add("made")
                except ValueError:
                    outcomes.add("refused")
        print(*sorted(outcomes))
    """)
    assert printed == "made refused\n"


def test_a_maker_is_refused_after_its_block():
    with Scope() as scope:
        with fixture_maker() as make:
            pass
        with pytest.raises(PoolError, match="after its `with` block"):
            make.circle(new_world(scope).CreateStaticBody(), 1)


def test_teardown_frees_all_user_data_and_calls_no_listener():
    events, tags = [], weakref.WeakSet()
    with Scope() as scope:
        world = new_world(scope)
        world.contactListener = Recorder(events)
        ground, ball = touching_pair(world)
        joint = world.CreateRevoluteJoint(bodyA=ground, bodyB=ball, collideConnected=True)
        for owner in (ground, ball, ball.fixtures[0], joint):
            owner.userData = Tag()
            tags.add(owner.userData)
        world.Step(0.02, 8, 3)
        assert len(tags) == 4
    assert (events, len(tags), world.bodyCount) == (["begin"], 0, 0)


def test_each_world_keeps_its_own_listener():
    logs = [], []
    with Scope() as scope:
        worlds = [new_world(scope) for _ in logs]
        for world, events in zip(worlds, logs, strict=True):
            world.contactListener = Recorder(events)
            touching_pair(world)
        gc.collect()
        for world in worlds:
            world.Step(0.02, 8, 3)
    assert logs == (["begin"], ["begin"])


def test_ctrl_c_inside_a_listener_still_lets_the_env_reset_and_close():
    printed = run_python("""
        import gymnasium as gym, leakfree_envs

        def interrupt(*contact):
            raise KeyboardInterrupt

        for name in ("CarRacing", "LunarLander", "BipedalWalker"):
            with gym.make(f"LeakFree{name}-v0") as env:
                env.reset(seed=0)
                env.action_space.seed(0)
                env.unwrapped._slot.batch.box2d.assembly.world.contactListener._report = interrupt
                try:
                    for _ in range(500):
                        env.step(env.action_space.sample())
                except KeyboardInterrupt:
                    env.reset()
                    print("recovered")
    """)
    assert printed.split() == ["recovered"] * 3


@pytest.mark.parametrize("env_id", ["LeakFreeLunarLander-v0", "LeakFreeBatch/LunarLander-v3"])
def test_another_thread_cannot_free_a_world_that_is_in_use(env_id):
    class Action:  # which is read in the middle of the step
        def __index__(self):
            for call in (env.reset, env.close, lambda: hull.ApplyTorque(1.0, True)):
                errors.append(pool.submit(call).exception())
            return 0

    errors = []
    with gym.make(f"leakfree_envs:{env_id}").unwrapped as env, ThreadPoolExecutor(1) as pool:
        env.reset(seed=0)
        hull = env.lander
        env.step(Action())
        assert [type(error) for error in errors] == [RuntimeError] * 3
        assert hull.position.y > 10


def test_a_polygon_is_its_own_after_a_box_or_a_changed_list():
    corners = [[0, 0], [1, 0], [0, 1]]
    with Scope() as scope, fixture_maker() as make:
        body = new_world(scope).CreateStaticBody()
        first = make.polygon(body, corners).shape.vertices
        make.box(body, 1, 1)
        assert make.polygon(body, corners).shape.vertices == first
        corners[1][0] = 2
        assert (2, 0) in make.polygon(body, corners).shape.vertices


def test_motion_follows_its_body():
    with Scope() as scope:
        world = new_world(scope)
        body = world.CreateDynamicBody(position=(3, 9), angularVelocity=40)
        with fixture_maker(density=1.0) as make:
            make.polygon(body, TRIANGLE)  # whose centre of mass is not the body's origin
        motion = Motion(body)
        for _ in range(20):
            world.Step(0.02, 8, 3)
            assert (motion.position, motion.angle) == (tuple(body.position), body.angle)
        assert motion.angle > 7
    with pytest.raises(TypeError, match="reads a b2Body"):
        Motion(world)


class Ported(PooledEnv):
    """A usual Box2D env that has kept its `_destroy()`, and calls it `when`."""

    def __init__(self, when):
        self.when, self.bodies = when, set()

    def _destroy(self, now):
        if now == self.when and self.bodies:
            self.world.contactListener = None
            self.world.DestroyJoint(self.joint)
            for body in list(self.bodies):
                self.world.DestroyBody(body)
                self.bodies.remove(body)

    def reset(self, *, seed=None, options=None):
        self._destroy("first")
        super().reset(seed=seed)
        self._destroy("after the scope")
        self.world = new_world(self.episode_scope)
        ground, ball = touching_pair(self.world)
        self._destroy("in the new world")
        self.bodies = {ground, ball}
        self.joint = self.world.CreateRevoluteJoint(bodyA=ground, bodyB=ball, anchor=(1, 1))
        self.world.Step(0.02, 8, 3)
        return (self.world.bodyCount, self.world.jointCount, ball.angle), {}

    def close(self):
        super().close()
        self._destroy(self.when)


@pytest.mark.parametrize("patched", [False, True])
@pytest.mark.parametrize("when", ["first", "after the scope", "in the new world"])
def test_a_ported_env_can_keep_its_own_destroy(when, patched, request):
    if patched:
        patch("box2d")
        request.addfinalizer(unpatch)
    with Ported(when) as env, Ported("never") as without:
        expected = without.reset()[0]
        assert [env.reset()[0] for _ in range(3)] == [expected] * 3
        assert expected[:2] == (2, 1)
        assert heap_per_op(env.reset, ops=100) < FLAT


def test_the_same_meter_catches_a_ported_env_that_loses_its_shapes():
    with Ported("after the scope") as env:

        def reset_with_a_plain_definition():
            env.reset()
            env.world.CreateStaticBody(fixtures=b2FixtureDef(shape=b2PolygonShape(box=(1, 1))))

        assert heap_per_op(reset_with_a_plain_definition, ops=100) > 100


def test_any_other_use_of_a_destroyed_body_names_the_scope():
    with Scope() as scope:
        world = new_world(scope)
        _, ball = touching_pair(world)
        ball.color, found = "red", world.bodies[0]
    assert ball.color == "red"
    ball.userData = None
    world.DestroyBody(found)
    for use in (
        lambda: ball.position,
        lambda: ball.DestroyFixture(None),
        lambda: setattr(ball, "angle", 1),
    ):
        with pytest.raises(ReferenceError, match="the scope has destroyed this body"):
            use()
    with Scope() as scope, pytest.raises(TypeError):
        world = new_world(scope)
        world.CreateRevoluteJoint(bodyA=ball, bodyB=world.CreateStaticBody())
