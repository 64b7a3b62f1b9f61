"""Random scenes with every shape, joint and filter, and random things to do to them.

A scene is a list of calls of `Scene`'s methods, in which a part is named by its call's number.
"""

import itertools
import math
import random
from typing import NamedTuple

import numpy as np

from leakfree_envs.worlds import Box, Circle, Edges, Polygon, Scene, Worlds

JOINTS = ("hinge", "slider", "rod", "weld")


class Call(NamedTuple):
    method: str
    parts: tuple
    shape: object
    arguments: dict


class Dice(random.Random):
    def spread(self, size):
        return self.uniform(-size, size)

    def vector(self, size, x=0, y=0):
        return x + self.spread(size), y + self.spread(size)

    def chance(self, share):
        return self.random() < share

    def some(self, share, **arguments):
        return {name: value for name, value in arguments.items() if self.chance(share)}


class Plan:
    """The seed decides the kind of scene. Each world has its own numbers, as `changes`."""

    def __init__(self, seed, bodies=None):
        self.seed, self.dice = seed, Dice(seed)
        dice = self.dice
        self.x = dice.choice([0, 0, 80, -300])  # rounding grows with the distance from the origin
        self.liveliness = dice.choice([0, 0.02, 1, 1])  # the quiet ones come to rest
        iterations = dice.choice([(180, 60), (8, 3), (6, 2), (30, 10), (1, 0), (300, 1)])
        self.settings = {
            "gravity": (dice.choice([0, 0, 1]), dice.choice([-10, -10, -3])),
            "time_step": dice.choice([1 / 50, 1 / 60, 1 / 30, 0.01]),
            "velocity_iterations": iterations[0],
            "position_iterations": iterations[1],
        }
        self.calls = []
        self._count = bodies or dice.choice([1, 2, 3, 5, 8, 12])
        makers = [self._floor, *[self._obstacle] * dice.choice([0, 3, 6])]
        makers += [self._body] * self._count
        dice.shuffle(makers)
        for make in makers:
            make()
        for _ in range(dice.randint(0, 2)):
            self._add("fixture", [dice.choice(self.bodies)], self._shape(0.6), **self._material())
        # Among hundreds of random joints, some always contradict each other.
        joints = [0, bodies // 8] if bodies else [0, 1, self._count - 1, self._count + 1]
        for _ in range(dice.choice(joints)):
            self._joint()

    def numbers_of(self, *methods):
        return [i for i, call in enumerate(self.calls) if call.method in methods]

    @property
    def bodies(self):
        return self.numbers_of("body")

    def _add(self, method, parts=(), shape=None, **arguments):
        self.calls.append(Call(method, tuple(parts), shape, arguments))

    def _shape(self, size, x=0):
        dice = self.dice
        center = dice.vector(0.3, x) if x or dice.chance(0.4) else (0, 0)
        width, height = (size * dice.uniform(0.2, 1) for _ in "xy")
        if dice.chance(0.35):
            return Circle(width, center)
        if dice.chance(0.5):
            return Box(width, height, center, dice.choice([0, dice.spread(4)]))
        count, turn = dice.choice([3, 4, 5, 8, 9, 16]), dice.spread(3)
        turns = [turn + 2 * math.pi * (i + dice.spread(0.2)) / count for i in range(count)]
        corners = [
            (center[0] + width * math.cos(a), center[1] + height * math.sin(a)) for a in turns
        ]
        dice.shuffle(corners)
        return Polygon(corners)

    def _material(self):
        dice = self.dice
        return {
            "density": 0 if dice.chance(0.05) else dice.uniform(0.5, 5),
            **dice.some(0.7, friction=dice.uniform(0, 2)),
            **dice.some(0.3, restitution=dice.uniform(0, 1.1)),
            **dice.some(0.15, category=dice.choice([2, 4, 3]), mask=dice.choice([1, 3, 6])),
            **dice.some(0.2, group=dice.choice([-1, -1, 1, -2])),
            **dice.some(0.08, sensor=True),
        }

    def _floor(self):
        dice = self.dice
        pose = dice.some(0.4, position=(self.x + dice.spread(1), -0.4), angle=dice.spread(0.1))
        x = 0 if "position" in pose else self.x
        if "position" not in pose and self.x:
            pose = {}
        material = dice.some(0.7, friction=dice.uniform(0.1, 2.5), restitution=dice.random() / 3)
        if dice.chance(0.35):
            self._add("ground", (), Box(dice.choice([8, 50]), 1, (x, -1)), **pose, **material)
            return
        stride, roughness = dice.choice([0.15, 0.47, 2]), dice.choice([0, 0.05, 0.4])
        line = [(x + stride * i, dice.spread(roughness)) for i in range(-20, 21)]
        line = [(x - 45, 9), *line, (x + 45, 9)][:: dice.choice([1, 1, -1])]
        self._add(
            "ground", (), Edges(line), body_for_each_edge=dice.chance(0.5), **pose, **material
        )

    def _obstacle(self):
        dice, x = self.dice, self.x + self.dice.spread(3)
        if dice.chance(0.5):
            pose = {"position": (x, dice.random()), **dice.some(0.5, angle=dice.spread(7))}
            self._add("ground", (), self._shape(1), **pose, **self._material())
        else:
            self._add("ground", (), self._shape(1, x), **self._material())

    def _body(self):
        dice, width = self.dice, 0.5 + math.sqrt(self._count) / 2
        self._add(
            "body",
            (),
            self._shape(0.6),
            position=(self.x + dice.spread(width), dice.uniform(1, 1 + 2 * width)),
            **dice.some(0.5, angle=dice.spread(3), velocity=dice.vector(5), spin=dice.spread(5)),
            **dice.some(0.15, linear_damping=dice.choice([0.5, 70]), angular_damping=dice.random()),
            **dice.some(0.07, gravity_scale=dice.uniform(-0.2, 2), fixed_rotation=True),
            **dice.some(0.05, may_sleep=False, awake=False),
            **self._material(),
        )

    def _joint(self):
        dice, kind = self.dice, self.dice.choice((*JOINTS, "hinge"))
        ends = dice.sample(self.bodies, min(2, self._count))
        if len(ends) == 1 or dice.chance(0.25):
            self._add("ground", **dice.some(0.5, position=(self.x, 3), angle=dice.spread(1)))
            ends = dice.sample([ends[0], len(self.calls) - 1], 2)
        there = [self.calls[end].arguments.get("position", (0, 0)) for end in ends]
        near = next(at for at, end in zip(there, ends, strict=True) if end in self.bodies)
        if math.dist(*there) < 3 and dice.chance(0.4):
            where = {"anchors": (dice.vector(0.5), dice.vector(0.5))}
        elif kind == "rod":
            where = {"at": (dice.vector(1, *near), dice.vector(1, *near))}
        else:
            where = {"at": dice.vector(0.5, *near)}
        lower = dice.uniform(-1, 0.2)
        options = {
            "limits": (lower, lower + dice.choice([0, 0.005, 0.3, 1, 2])),
            "motor_speed": dice.spread(self.liveliness),
            "motor_strength": dice.uniform(0, 40),
        }
        if kind in ("rod", "weld"):
            options = {"frequency": dice.uniform(0.5, 8), "damping_ratio": dice.random()}
        if kind == "slider":
            where[dice.choice(["axis", "local_axis"])] = dice.choice([(1, 0), dice.vector(2)])
        rest = {"length" if kind == "rod" else "reference_angle": dice.uniform(0.1, 1.5)}
        self._add(
            kind,
            ends,
            **where,
            **dice.some(0.6, **options),
            **dice.some(0.25, collide=True, **rest),
        )

    def changes(self):
        """One world's own numbers, by the number of the call. Always the same names."""
        dice, changes = self.dice, {}
        for i, (method, _, shape, given) in enumerate(self.calls):
            own = changes[i] = {}
            if method == "body":
                own["position"] = dice.vector(0.2, *given["position"])
                own["density"] = given["density"] * dice.uniform(0.5, 2)
            if method in ("body", "ground") and i % 4 == 0:
                own["present"] = dice.chance(0.9)
            if isinstance(shape, Circle):
                own["radius"] = shape.radius * dice.uniform(0.8, 1.2)
            if isinstance(shape, Edges):
                own["points"] = [dice.vector(0.03, *point) for point in shape.points]
            if isinstance(shape, Polygon):
                own["corners"] = [(x, y * 1.1) for x, y in shape.corners]
            if "motor_strength" in given:
                own["motor_strength"] = dice.uniform(0, 40)
        return changes

    def disturbances(self):
        """What to do to one world before its next step: methods of `Worlds`, with arguments."""
        dice = self.dice
        if dice.chance(self.liveliness):
            for joint in self.numbers_of("hinge", "slider"):
                yield "set_motor", joint, {"speed": dice.spread(5), "strength": dice.uniform(0, 80)}
        if dice.chance(0.01 + 0.1 * self.liveliness):
            wake = {"wake": dice.chance(0.5)}
            at = dice.some(0.5, at=dice.vector(1, self.x, 1))
            place = {
                "position": dice.vector(1, self.x, 2),
                "angle": dice.spread(dice.choice([1, 200])),
            }
            options = [
                ("apply_force", {"force": dice.vector(50), **at, **wake}),
                ("apply_impulse", {"impulse": dice.vector(1), **at, **wake}),
                ("apply_torque", {"torque": dice.spread(10), **wake}),
                ("apply_angular_impulse", {"impulse": dice.spread(0.3), **wake}),
                ("set_velocity", {"velocity": dice.vector(dice.choice([3, 30, 150]))}),
                ("set_velocity", {"spin": dice.spread(dice.choice([3, 100]))}),
                ("place", place),
            ]
            method, arguments = ("remove", {}) if dice.chance(0.02) else dice.choice(options)
            yield method, dice.choice(self.bodies), arguments

    def rays(self, count):
        dice = self.dice
        return [(dice.vector(3, self.x, 2), dice.vector(5, self.x, 0)) for _ in range(count)]


class Ours:
    """Worlds of a plan, one for each of `changes`."""

    def __init__(self, plan, changes):
        self.plan, self.scene, self.parts = plan, Scene(**plan.settings), []
        for method, parts, shape, arguments in plan.calls:
            given = [*(self.parts[i] for i in parts), *([shape] if shape else [])]
            self.parts.append(getattr(self.scene, method)(*given, **arguments))
        self.worlds = Worlds(self.scene, len(changes))
        self.reset(changes)

    def reset(self, changes, which=None):
        by_part = {
            self.parts[i]: {name: [each[i][name] for each in changes] for name in named}
            for i, named in changes[0].items()
        }
        self.worlds.reset(by_part, which)

    def perform(self, world, method, part, arguments):
        getattr(self.worlds, method)(self.parts[part], **arguments, which=[world])

    def read(self):
        """For each world: its bodies' numbers, its joints', and its events."""
        worlds, number = self.worlds, {part: i for i, part in enumerate(self.parts)}
        bodies = [self.parts[i] for i in self.plan.bodies]
        columns = [worlds.position(bodies), worlds.velocity(bodies)]
        for read in (worlds.angle, worlds.spin, worlds.mass, worlds.inertia, worlds.awake):
            columns.append(read(bodies)[..., None])
        states = np.concatenate(columns, axis=2)
        present = worlds.present(bodies)
        joints = [self.parts[i] for i in self.plan.numbers_of("hinge", "slider")]
        moves = np.stack([worlds.joint_position(joints), worlds.joint_speed(joints)], axis=2)
        events = [[] for _ in states]
        found = worlds.events()
        for world, a, b, began in zip(found.world, found.a, found.b, found.began, strict=True):
            events[world].append((*sorted((number[a], number[b])), began))
        return [(states[i][present[i]], moves[i], events[i]) for i in range(len(states))]

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.worlds.close()


def engine_bytes(worlds):
    """Each world as the engine saves it, without the kernel's events."""
    saved = map(worlds._kernel.save, range(len(worlds)))
    return [each[8 + 5 * int.from_bytes(each[:4], "little") :] for each in saved]


def pairs_of(points):
    return [list(map(tuple, pair)) for pair in itertools.pairwise(points)]
