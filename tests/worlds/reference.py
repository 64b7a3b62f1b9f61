"""A plan of scenes.py in the real Box2D, and the comparison with ours."""

import collections
import contextlib
import dataclasses

import Box2D
import numpy as np

from leakfree_envs.engines.batch import _engine
from leakfree_envs.worlds import Box, Circle, Edges
from tests.worlds.scenes import Ours, Plan, pairs_of

NAMES = {
    "velocity": "linearVelocity",
    "spin": "angularVelocity",
    "linear_damping": "linearDamping",
    "angular_damping": "angularDamping",
    "gravity_scale": "gravityScale",
    "fixed_rotation": "fixedRotation",
    "may_sleep": "allowSleep",
    "category": "categoryBits",
    "mask": "maskBits",
    "group": "groupIndex",
    "sensor": "isSensor",
    "collide": "collideConnected",
    "reference_angle": "referenceAngle",
    "local_axis": "localAxisA",
    "motor_speed": "motorSpeed",
    "frequency": "frequencyHz",
    "damping_ratio": "dampingRatio",
}
MATERIAL = ("density", "friction", "restitution", "category", "mask", "group", "sensor")
FRAMES = ("world_point", "world_vector", "local_point", "local_vector", "velocity_at")
DEFINITIONS = {
    "hinge": Box2D.b2RevoluteJointDef,
    "slider": Box2D.b2PrismaticJointDef,
    "rod": Box2D.b2DistanceJointDef,
    "weld": Box2D.b2WeldJointDef,
}


def renamed(arguments):
    return {NAMES.get(name, name): value for name, value in arguments.items()}


def shapes_of(shape):
    if isinstance(shape, Edges):
        return [Box2D.b2EdgeShape(vertices=ends) for ends in pairs_of(shape.points)]
    if isinstance(shape, Circle):
        return [Box2D.b2CircleShape(radius=shape.radius, pos=shape.center)]
    if isinstance(shape, Box):
        return [Box2D.b2PolygonShape(box=dataclasses.astuple(shape))]
    return [Box2D.b2PolygonShape(vertices=shape.corners)] if shape else []


class Listener(Box2D.b2ContactListener):
    def __init__(self, numbers):
        super().__init__()
        self.numbers, self.events = numbers, []

    def BeginContact(self, contact):
        self.note(contact, True)

    def EndContact(self, contact):
        self.note(contact, False)

    def note(self, contact, began):
        ends = (self.numbers[hash(each)] for each in (contact.fixtureA, contact.fixtureB))
        self.events.append((*sorted(ends), began))


class Nearest(Box2D.b2RayCastCallback):
    def __init__(self, mask):
        super().__init__()
        self.mask, self.fraction = mask, 1.0

    def ReportFixture(self, fixture, point, normal, fraction):
        if not fixture.filterData.categoryBits & self.mask:
            return -1
        self.fraction = min(fraction, self.fraction)
        return 1


class Reference:
    def __init__(self, plan, changes):
        self.plan, self.made, self.numbers = plan, {}, {}
        self.world = Box2D.b2World(plan.settings["gravity"])
        self.world._b2World__data = {}  # box2d-py would share one listener among all worlds
        self.world.contactListener = self.listener = Listener(self.numbers)
        for i, (method, parts, shape, arguments) in enumerate(plan.calls):
            own = dict(changes[i])
            if not own.pop("present", True) or not all(part in self.made for part in parts):
                continue
            if shape:
                sizes = {name: own.pop(name) for name in vars(shape) if name in own}
                shape = dataclasses.replace(shape, **sizes)
            if method in DEFINITIONS:
                self.made[i] = self._joint(method, parts, arguments | own)
            else:
                self._solid(i, method, parts, shape, arguments | own)

    def _solid(self, number, method, parts, shape, given):
        material = renamed({name: given.pop(name) for name in MATERIAL if name in given})
        is_split = given.pop("body_for_each_edge", False)
        make = self.world.CreateDynamicBody if method == "body" else self.world.CreateStaticBody
        body = self.made[parts[0]] if parts else None
        for each in shapes_of(shape) or [None]:
            if body is None or is_split:
                body = self.made[number] = make(**renamed(given))
            if each is not None:
                fixture = body.CreateFixture(shape=each, **material)
                self.numbers[hash(fixture)] = parts[0] if parts else number

    def _joint(self, kind, parts, given):
        a, b = (self.made[part] for part in parts)
        if "anchors" in given:
            given["localAnchorA"], given["localAnchorB"] = given.pop("anchors")
        elif kind == "rod":
            anchors = dict(zip(("anchorA", "anchorB"), given.pop("at"), strict=True))
            given = anchors | given
        else:
            given["anchor"] = given.pop("at")
        if "limits" in given:
            what = "Angle" if kind == "hinge" else "Translation"
            given[f"lower{what}"], given[f"upper{what}"] = given.pop("limits")
            given["enableLimit"] = True
        if kind in ("hinge", "slider"):
            strength = "maxMotorTorque" if kind == "hinge" else "maxMotorForce"
            given |= {"enableMotor": True, strength: given.pop("motor_strength", 0)}
        return self.world.CreateJoint(DEFINITIONS[kind](bodyA=a, bodyB=b, **renamed(given)))

    def perform(self, method, part, given):
        if (made := self.made.get(part)) is None:
            return
        if method == "set_motor":
            made.motorSpeed = given["speed"]
            is_hinge = self.plan.calls[part].method == "hinge"
            setattr(made, "maxMotorTorque" if is_hinge else "maxMotorForce", given["strength"])
        elif method == "apply_force" and "at" not in given:
            made.ApplyForceToCenter(given["force"], given["wake"])
        elif method == "apply_force":
            made.ApplyForce(given["force"], given["at"], given["wake"])
        elif method == "apply_impulse":
            made.ApplyLinearImpulse(
                given["impulse"], given.get("at", made.worldCenter), given["wake"]
            )
        elif method == "apply_torque":
            made.ApplyTorque(given["torque"], given["wake"])
        elif method == "apply_angular_impulse":
            made.ApplyAngularImpulse(given["impulse"], given["wake"])
        elif method == "set_velocity":
            setattr(made, *next(iter(renamed(given).items())))
        elif method == "place":
            made.transform = given["position"], given["angle"]
        else:
            self.world.DestroyBody(made)
            gone = [i for i, call in enumerate(self.plan.calls) if i == part or part in call.parts]
            self.made = {i: each for i, each in self.made.items() if i not in gone}

    def step(self):
        """Gives what `Ours.read` gives for a world. A joint that is gone has NaNs."""
        settings = self.plan.settings
        self.world.Step(
            settings["time_step"], settings["velocity_iterations"], settings["position_iterations"]
        )
        bodies = [self.made[i] for i in self.plan.bodies if i in self.made]
        states = [
            (*b.position, *b.linearVelocity, b.angle, b.angularVelocity, b.mass, b.inertia, b.awake)
            for b in bodies
        ]
        moves = np.full((len(joints := self.plan.numbers_of("hinge", "slider")), 2), np.nan)
        for row, i in enumerate(joints):
            if (joint := self.made.get(i)) is not None:
                is_hinge = self.plan.calls[i].method == "hinge"
                moves[row] = joint.angle if is_hinge else joint.translation, joint.speed
        events, self.listener.events = self.listener.events, []
        return np.array(states).reshape(-1, 9), moves, events

    def is_overflowing(self):
        impulses = [
            (*each.GetReactionForce(1), each.GetReactionTorque(1)) for each in self.world.joints
        ]
        return np.abs(impulses).max(initial=0) > 2e19  # whose square is no float32

    def frames(self, body, point):
        made = self.made[body]
        methods = (
            "WorldPoint",
            "WorldVector",
            "LocalPoint",
            "LocalVector",
            "LinearVelocityFromWorldPoint",
        )
        return [list(getattr(made, f"Get{each}")(point)) for each in methods]

    def cast(self, start, end, mask):
        self.world.RayCast(nearest := Nearest(mask), start, end)
        return nearest.fraction

    def contacts(self):
        """The bodies, the points and the normal impulses of each, newest first."""
        return [
            (
                sorted(self.numbers[hash(each)] for each in (contact.fixtureA, contact.fixtureB)),
                [list(point) for point in contact.worldManifold.points[: len(points)]],
                [point.normalImpulse for point in points],
            )
            for contact in reversed(self.world.contacts)
            if contact.touching
            for points in [contact.manifold.points]
        ]


def contacts_of(ours, world):
    found, number = ours.worlds.contacts(), {part: i for i, part in enumerate(ours.parts)}
    return [
        (
            sorted((number[found.a[i]], number[found.b[i]])),
            found.points[i, : found.point_count[i]].tolist(),
            found.normal_impulses[i, : found.point_count[i]].tolist(),
        )
        for i in np.flatnonzero(found.world == world)
    ]


def compare(seed, worlds, steps, widths=None, bodies=None):
    """Asserts that each width gives Box2D's numbers, and counts what happened in them."""
    plan, seen = Plan(seed, bodies), collections.Counter()
    changes = [plan.changes() for _ in range(worlds)]
    references = [Reference(plan, each) for each in changes]
    with contextlib.ExitStack() as stack:
        stack.callback(_engine.use_width, _engine.width())
        batches = {w: stack.enter_context(Ours(plan, changes)) for w in widths or _engine.widths()}
        for step in range(steps):
            if step == steps // 2:  # one world starts again
                own = plan.changes()
                references[0] = Reference(plan, own)
                for ours in batches.values():
                    ours.reset([own], [0])
            for world, reference in enumerate(references):
                for call in plan.disturbances():
                    reference.perform(*call)
                    for ours in batches.values():
                        ours.perform(world, *call)
            expected = [reference.step() for reference in references]
            if not all(np.abs(states).max(initial=0) < 1e9 for states, _, _ in expected):
                seen["blown apart"] += 1  # by joints that contradict each other
                break
            for width, ours in batches.items():
                _engine.use_width(width)
                try:
                    ours.worlds.step()
                except FloatingPointError:  # Box2D's numbers may stay finite for a few more steps
                    assert any(each.is_overflowing() for each in references), f"seed {seed}"
                    return seen + collections.Counter(["blown apart"])
                for world, (found, wanted) in enumerate(zip(ours.read(), expected, strict=True)):
                    where = f"seed {seed}, step {step}, world {world}, width {width}"
                    assert np.array_equal(found[0], wanted[0]), where
                    assert ((found[1] == wanted[1]) | np.isnan(wanted[1])).all(), where
                    assert found[2] == wanted[2], where
            seen["steps"] += worlds
            seen["events"] += sum(len(events) for _, _, events in expected)
            seen["asleep"] += sum(int((states[:, -1] == 0).sum()) for states, _, _ in expected)
            if step % 10 == 0:
                world = step // 10 % worlds
                _compare_senses(plan, ours, world, references[world], seen, where)
        saved = {tuple(ours.worlds.clone_state()) for ours in batches.values()}
        assert len(saved) == 1, f"seed {seed}: the widths save different bytes"
    return seen


def _compare_senses(plan, ours, world, reference, seen, where):
    rays, mask = plan.rays(6), plan.dice.choice([0xFFFF, 1])
    starts, ends = np.swapaxes(rays, 0, 1)[:, None]
    found = ours.worlds.cast(starts, ends, mask, [world]).fraction[0].tolist()
    assert found == [reference.cast(*ray, mask) for ray in rays], where
    contacts = reference.contacts()
    assert contacts_of(ours, world) == contacts, where
    for body in [each for each in plan.bodies if each in reference.made][:2]:
        moved = [getattr(ours.worlds, each)(ours.parts[body], rays[0][0], world) for each in FRAMES]
        assert np.concatenate(moved).tolist() == reference.frames(body, rays[0][0]), where
    seen["hits"] += sum(fraction < 1 for fraction in found)
    seen["contacts"] += len(contacts)
