"""Random worlds that are built, pushed and read in Box2D and in the batch engine alike."""

import itertools
import math
import random
import struct

import Box2D

from tests.engines.batch import table

TIME_STEP = 1 / 50


class Listener(Box2D.b2ContactListener):
    def __init__(self):
        super().__init__()
        self.events = []

    def BeginContact(self, contact):
        self.events.append((hash(contact.fixtureB), hash(contact.fixtureA), 1))

    def EndContact(self, contact):
        self.events.append((hash(contact.fixtureB), hash(contact.fixtureA), 0))


class Reference:
    """The real Box2D, under the names of engine.h."""

    def clear(self, gravity, time_step):
        self.world = Box2D.b2World(gravity=gravity)
        self.world._b2World__data = {}  # box2d-py would share one listener among all worlds
        self.world.contactListener = self.listener = Listener()
        self.bodies, self.joints, self.fixtures, self.ground = [], [], [], []

    def add_ground_body(self):
        self.ground_body = self.world.CreateStaticBody()

    def add_edge(self, start, end, friction):
        shape = Box2D.b2EdgeShape(vertices=[start, end])
        self.ground.append(self.ground_body.CreateFixture(shape=shape, friction=friction))

    def add_ground_polygon(self, corners, friction, sensor):
        shape = Box2D.b2PolygonShape(vertices=corners)
        made = self.ground_body.CreateFixture(shape=shape, friction=friction, isSensor=sensor)
        self.ground.append(made)

    def add_body(self, position, angle):
        self.bodies.append(self.world.CreateDynamicBody(position=position, angle=angle))

    def add_polygon(self, corners, density, friction):
        self._add_fixture(Box2D.b2PolygonShape(vertices=corners), density, friction)

    def add_box(self, half_size, density, friction):
        self._add_fixture(Box2D.b2PolygonShape(box=half_size), density, friction)

    def _add_fixture(self, shape, density, friction):
        made = self.bodies[-1].CreateFixture(
            shape=shape, density=density, friction=friction, categoryBits=2, maskBits=1
        )
        self.fixtures.append(made)

    def add_joint(self, joint):
        definition = Box2D.b2RevoluteJointDef(
            bodyA=self.bodies[joint.body_a],
            bodyB=self.bodies[joint.body_b],
            localAnchorA=(joint.anchor_a.x, joint.anchor_a.y),
            localAnchorB=(joint.anchor_b.x, joint.anchor_b.y),
            enableMotor=True,
            enableLimit=True,
            lowerAngle=joint.lower_angle,
            upperAngle=joint.upper_angle,
            motorSpeed=joint.motor_speed,
            maxMotorTorque=joint.max_motor_torque,
        )
        self.joints.append(self.world.CreateJoint(definition))

    def apply_force(self, body, force, point, wake):
        self.bodies[body].ApplyForce(force, point, wake)

    def apply_force_to_center(self, body, force, wake):
        self.bodies[body].ApplyForceToCenter(force, wake)

    def apply_torque(self, body, torque, wake):
        self.bodies[body].ApplyTorque(torque, wake)

    def apply_linear_impulse(self, body, impulse, point, wake):
        self.bodies[body].ApplyLinearImpulse(impulse, point, wake)

    def apply_angular_impulse(self, body, impulse, wake):
        self.bodies[body].ApplyAngularImpulse(impulse, wake)

    def set_motor(self, joint, speed, torque):
        self.joints[joint].motorSpeed = speed
        self.joints[joint].maxMotorTorque = torque

    def set_transform(self, body, position, angle):
        self.bodies[body].transform = (position, angle)

    def set_velocity(self, body, velocity):
        self.bodies[body].linearVelocity = velocity

    def set_spin(self, body, spin):
        self.bodies[body].angularVelocity = spin

    def set_awake(self, body, awake):
        self.bodies[body].awake = awake

    def reset_mass(self, body):
        self.bodies[body].ResetMassData()

    def set_ground_friction(self, ground, friction):
        self.ground[ground].friction = friction

    def set_material(self, fixture, density, friction):
        self.fixtures[fixture].density, self.fixtures[fixture].friction = density, friction

    def set_damping(self, body, linear, angular):
        self.bodies[body].linearDamping, self.bodies[body].angularDamping = linear, angular

    def set_gravity(self, gravity):
        self.world.gravity = gravity

    def step(self):
        self.listener.events.clear()
        self.world.Step(TIME_STEP, 180, 60)

    def read(self):
        bodies = [
            (
                *b.position,
                *map(unsigned, (*b.linearVelocity, b.angularVelocity)),
                b.angle,
                b.mass,
                b.awake,
            )
            for b in self.bodies
        ]
        events = [
            (index_of(fixture, self.fixtures), index_of(ground, self.ground), began)
            for fixture, ground, began in self.listener.events
        ]
        return [Bits(body) for body in bodies], events


def unsigned(speed):
    """Damping that stops a body dead can leave Box2D a speed of -0.0, where ours is 0.0."""
    return speed + 0.0


def index_of(address, fixtures):
    return [hash(fixture) for fixture in fixtures].index(address)


class Bits(tuple):
    """Numbers that are equal only if their bits are."""

    __hash__ = None

    def __eq__(self, other):
        return struct.pack("8f", *self) == struct.pack("8f", *other)


class Ours(table.World):
    def set_material(self, fixture, density, friction):
        self.state.fixtures[fixture].density = density
        self.state.fixtures[fixture].friction = friction

    def set_damping(self, body, linear, angular):
        self.state.bodies[body].linear_damping = linear
        self.state.bodies[body].angular_damping = angular

    def set_gravity(self, gravity):
        self.state.gravity = gravity

    def read(self):
        state = self.state
        assert state.fault == table.SOUND
        bodies = [
            (*xy(b.position), *xy(b.velocity), b.spin, b.angle, b.mass, b.awake)
            for b in state.bodies[: state.body_count]
        ]
        events = [(e.fixture, e.ground, e.began) for e in state.events[: state.event_count]]
        return [Bits(body) for body in bodies], events


def xy(vector):
    return vector.x, vector.y


class Scene:
    """Calls for a world, each a name and its arguments. The seed decides what kind of world.

    `bodies` fixes the number of bodies and how they are joined, so that scenes share packs.
    """

    def __init__(self, seed, bodies=None):
        self.random = rng = random.Random(seed)
        self.x = rng.choice([0, 0, 80, -300])  # rounding grows with the distance from the origin
        self.liveliness = rng.choice([0, 0.02, 1, 1])  # the quiet ones come to rest
        self.body_count = bodies or rng.randint(1, 6)
        self.calls = [("clear", (0, rng.choice([-10, -10, -3])), TIME_STEP)]
        self.ground_count = self.fixture_count = 0
        self._lay_ground()
        self._build_figure(regular=bodies is not None)

    def _spread(self, size):
        return self.random.uniform(-size, size)

    def _vector(self, size):
        return self._spread(size), self._spread(size)

    def _corners(self, count, size, x=0, y=0):
        turn = self._spread(3)
        angles = [turn + 2 * math.pi * (i + self._spread(0.2)) / count for i in range(count)]
        width, height = (size * self.random.uniform(0.3, 1) for _ in "xy")
        corners = [(x + width * math.cos(a), y + height * math.sin(a)) for a in angles]
        self.random.shuffle(corners)
        return corners

    def _lay_ground(self):
        rng = self.random
        one_body, roughness = rng.random() < 0.5, rng.choice([0, 0.05, 0.4])
        stride = rng.choice([0.15, 0.47, 2])
        line = [(self.x + stride * i, self._spread(roughness)) for i in range(-20, 21)]
        pieces = [("add_edge", *ends, rng.uniform(0.1, 2.5)) for ends in itertools.pairwise(line)]
        pieces.insert(0, ("add_edge", (self.x + 30, -1), (self.x - 30, -1), 0.2))
        for _ in range(rng.choice([0, 4, 8])):
            corners = self._corners(rng.choice([3, 4, 4, 7, 16]), 1, self.x + self._spread(3), 0)
            pieces.insert(0, ("add_ground_polygon", corners, 1.0, rng.random() < 0.4))
        for piece in pieces:
            if not one_body or self.ground_count == 0:
                self.calls.append(("add_ground_body",))
            self.calls.append(piece)
            self.ground_count += 1

    def _build_figure(self, regular):
        rng, height = self.random, self.random.uniform(1.5, 4)
        for body in range(self.body_count):
            self.calls.append(("add_body", (self.x + self._spread(0.3), height), self._spread(0.3)))
            for _ in range(rng.randint(1, 3) if body == 0 else 1):
                material = rng.uniform(0.5, 5), rng.uniform(0.1, 1)
                if rng.random() < 0.5:
                    shape = "add_box", (rng.uniform(0.05, 0.3), rng.uniform(0.2, 0.6))
                else:
                    shape = "add_polygon", self._corners(rng.randint(3, 8), 0.7, *self._vector(0.2))
                self.calls.append((*shape, *material))
                self.fixture_count += 1
            if body > 0:
                ends = [(body - 1) // 2 if regular else rng.randrange(body), body]
                if not regular:
                    rng.shuffle(ends)
                lower = rng.uniform(-1.2, 0.3)
                limits = lower, lower + rng.uniform(0.1, 2)
                anchors = self._vector(0.5), self._vector(0.5)
                motor = self._spread(self.liveliness), rng.uniform(0, 40)
                self.calls.append(("add_joint", table.Joint(*ends, *anchors, 0, *limits, *motor)))
        self.calls.append(("apply_force_to_center", 0, self._vector(1000), True))

    def disturbances(self):
        """The calls to make before the next step."""
        rng = self.random
        if rng.random() < self.liveliness:
            for joint in range(self.body_count - 1):
                yield "set_motor", joint, self._spread(6), rng.uniform(0, 80)
        if rng.random() < 0.01 + 0.1 * self.liveliness:
            body, wake = rng.randrange(self.body_count), rng.random() < 0.5
            point = self.x + self._spread(1), rng.uniform(0, 2)
            material = rng.choice([0, 0.5, 3]), rng.random()
            yield rng.choice(
                [
                    ("apply_force", body, self._vector(50), point, wake),
                    ("apply_force_to_center", body, self._vector(50), wake),
                    ("apply_torque", body, self._spread(10), wake),
                    ("apply_linear_impulse", body, self._vector(1), point, wake),
                    ("apply_angular_impulse", body, self._spread(0.3), wake),
                    ("set_transform", body, point, self._spread(rng.choice([1, 200]))),
                    ("set_velocity", body, self._vector(rng.choice([3, 30, 150]))),
                    ("set_spin", body, self._spread(rng.choice([3, 100]))),
                    ("set_awake", body, wake),
                    ("set_damping", body, rng.choice([0, 0.5, 60]), rng.uniform(0, 2)),
                    ("set_gravity", (self._spread(1), rng.uniform(-12, -1))),
                    ("set_material", rng.randrange(self.fixture_count), *material),
                    ("reset_mass", body),
                    ("set_ground_friction", rng.randrange(self.ground_count), rng.random()),
                ]
            )


def perform(calls, *worlds):
    for name, *arguments in calls:
        for world in worlds:
            getattr(world, name)(*arguments)


def built(scene, kind=Ours):
    world = kind()
    perform(scene.calls, world)
    return world
