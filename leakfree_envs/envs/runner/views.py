"""What users see of bodies, joints and the world, under pybox2d's names, on either engine.

A view holds no native object. It asks its env for one on each use, so it is safe to keep.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NoReturn, Protocol

from leakfree_envs.envs.arguments import LARGEST, checked, checked_pair
from leakfree_envs.envs.runner._batch import Slot
from leakfree_envs.envs.runner._handles import WorldHandle
from leakfree_envs.envs.runner._turn import Turn

Point = tuple[float, float]
_DENSITIES = (1e-6, 1e6)


class Source(Protocol):
    """What a view is made from: an env, or another view."""

    _slot: Slot
    _turn: Turn
    _vector: Any


class View:
    """Shows a part of one episode, and raises `ReferenceError` once that is over."""

    __slots__ = ("_episode", "_slot", "_turn", "_vector")

    def __init__(self, source: Source) -> None:
        # Not the env itself, or a view that the user keeps would keep a dropped env open.
        self._slot: Slot = source._slot
        # One that is made after close() is over already.
        self._episode = self._slot.episode if self._slot.running else 0
        self._turn: Turn = source._turn
        self._vector: Any = source._vector

    @property
    def _live(self) -> Slot:
        if self._slot.episode != self._episode:
            raise ReferenceError(
                f"this {type(self).__name__} belongs to an episode that is over: "
                "read it from the env again after reset()"
            )
        return self._slot

    @property
    def _world(self) -> Any:
        """The engine's own handles on bodies and fixtures, which are valid within `_turn`."""
        slot = self._live
        mirror = slot.batch.box2d
        return WorldHandle(slot) if mirror is None else mirror.assembly

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"a {type(self).__name__} cannot be copied or sent to another process: "
            "take the values that you need from it"
        )


class _Number:
    """A number of the view's handle. With `lowest`, it can be set."""

    def __init__(self, lowest: float | None = None) -> None:
        self._lowest = lowest

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, view: Any, owner: type | None = None) -> Any:
        if view is None:
            return self
        with view._turn:
            return getattr(view._handle, self._name)

    def __set__(self, view: Any, value: Any) -> None:
        if self._lowest is None:
            raise AttributeError(f"{self._name} cannot be set")
        value = self._checked(value, self._lowest)
        with view._turn:
            setattr(view._handle, self._name, value)

    def _checked(self, value: Any, lowest: float) -> Any:
        return checked(self._name, value, lowest)


class _Vector(_Number):
    def __get__(self, view: Any, owner: type | None = None) -> Any:
        if view is None:
            return self
        with view._turn:
            return getattr(view._handle, self._name).copy()

    def _checked(self, value: Any, lowest: float) -> Any:
        return checked_pair(self._name, value)


class FixtureView(View):
    """A shape's material. A new density takes effect with the body's `ResetMassData()`."""

    __slots__ = ("_body", "_index")

    friction = _Number(0)

    def __init__(self, source: Source, body: int, index: int) -> None:
        super().__init__(source)
        self._body, self._index = body, index

    @property
    def _handle(self) -> Any:
        return self._world.fixtures(self._body)[self._index]

    @property
    def density(self) -> float:
        with self._turn:
            return float(self._handle.density)

    @density.setter
    def density(self, value: float) -> None:
        density = checked("density", value, 0) and checked("density", value, *_DENSITIES)
        with self._turn:
            self._handle.density = density


class BodyView(View):
    """A body. The vectors that it returns are copies."""

    __slots__ = ("_index",)

    position = _Vector(-LARGEST)
    linearVelocity = _Vector(-LARGEST)
    angle = _Number(-LARGEST)
    angularVelocity = _Number(-LARGEST)
    linearDamping = _Number(0)
    angularDamping = _Number(0)
    worldCenter = _Vector()
    localCenter = _Vector()
    mass = _Number()
    inertia = _Number()

    def __init__(self, source: Source, index: int) -> None:
        super().__init__(source)
        self._index = index

    @property
    def _handle(self) -> Any:
        return self._world.body(self._index)

    @property
    def awake(self) -> bool:
        with self._turn:
            return bool(self._handle.awake)

    @awake.setter
    def awake(self, value: bool) -> None:
        awake = bool(value)
        with self._turn:
            self._handle.awake = awake

    @property
    def fixtures(self) -> list[FixtureView]:
        with self._turn:
            count = len(self._world.fixtures(self._index))
        return [FixtureView(self, self._index, index) for index in range(count)]

    def GetWorldVector(self, localVector: Point) -> Any:
        return self._call("GetWorldVector", checked_pair("the vector", localVector))

    def GetWorldPoint(self, localPoint: Point) -> Any:
        return self._call("GetWorldPoint", checked_pair("the point", localPoint))

    def GetLocalVector(self, worldVector: Point) -> Any:
        return self._call("GetLocalVector", checked_pair("the vector", worldVector))

    def GetLocalPoint(self, worldPoint: Point) -> Any:
        return self._call("GetLocalPoint", checked_pair("the point", worldPoint))

    def ApplyForce(self, force: Point, point: Point, wake: bool) -> None:
        force, point = checked_pair("force", force), checked_pair("point", point)
        self._call("ApplyForce", force, point, bool(wake))

    def ApplyForceToCenter(self, force: Point, wake: bool) -> None:
        self._call("ApplyForceToCenter", checked_pair("force", force), bool(wake))

    def ApplyTorque(self, torque: float, wake: bool) -> None:
        self._call("ApplyTorque", checked("torque", torque), bool(wake))

    def ApplyLinearImpulse(self, impulse: Point, point: Point, wake: bool) -> None:
        impulse, point = checked_pair("impulse", impulse), checked_pair("point", point)
        self._call("ApplyLinearImpulse", impulse, point, bool(wake))

    def ApplyAngularImpulse(self, impulse: float, wake: bool) -> None:
        self._call("ApplyAngularImpulse", checked("impulse", impulse), bool(wake))

    def ResetMassData(self) -> None:
        if not any(fixture.density for fixture in self.fixtures):
            raise ValueError("a body needs a fixture whose density isn't 0")
        self._call("ResetMassData")

    def _call(self, method: str, *arguments: Any) -> Any:
        with self._turn:
            return getattr(self._handle, method)(*arguments)


class JointView(View):
    """A hinge with a motor. A task that drives the motor sets it again on each step."""

    __slots__ = ("_index",)

    def __init__(self, source: Source, index: int) -> None:
        super().__init__(source)
        self._index = index

    @property
    def angle(self) -> float:
        return self._live.joint(self._index)[0]

    @property
    def speed(self) -> float:
        return self._live.joint(self._index)[1]

    @property
    def motorSpeed(self) -> float:
        return self._live.joint(self._index)[2]

    @motorSpeed.setter
    def motorSpeed(self, value: float) -> None:
        self._live.set_motor(self._index, checked("motorSpeed", value), self.maxMotorTorque)

    @property
    def maxMotorTorque(self) -> float:
        return self._live.joint(self._index)[3]

    @maxMotorTorque.setter
    def maxMotorTorque(self, value: float) -> None:
        self._live.set_motor(self._index, self.motorSpeed, checked("maxMotorTorque", value, 0))


class FootView(BodyView):
    """A body whose contact with the ground is observed."""

    __slots__ = ("_foot",)

    def __init__(self, source: Source, index: int, foot: int) -> None:
        super().__init__(source, index)
        self._foot = foot

    @property
    def ground_contact(self) -> bool:
        return bool(self._live.read("feet_down")[self._foot])

    @ground_contact.setter
    def ground_contact(self, value: bool) -> None:
        feet = self._live.read("feet_down")
        feet[self._foot] = bool(value)
        self._live.write("feet_down", feet)


@dataclasses.dataclass(frozen=True)
class Shape:
    vertices: list[Point]


class GroundFixtureView(View):
    """One edge or polygon of the ground."""

    __slots__ = ("_corners", "_index")

    friction = _Number(0)

    def __init__(self, source: Source, index: int, corners: Sequence[Point]) -> None:
        super().__init__(source)
        self._index, self._corners = index, corners

    @property
    def _handle(self) -> Any:
        return self._world.ground(self._index)

    @property
    def shape(self) -> Shape:
        return Shape([tuple(self._vector(*corner)) for corner in self._corners])


class GroundView(View):
    """A body of the ground, which stays at the origin. `shapes` have their corners by index."""

    __slots__ = ("_shapes",)

    angle = property(lambda self: 0.0)
    position = property(lambda self: self._vector(0.0, 0.0))

    def __init__(self, source: Source, shapes: dict[int, Sequence[Point]]) -> None:
        super().__init__(source)
        self._shapes = shapes

    @property
    def fixtures(self) -> list[GroundFixtureView]:
        return [GroundFixtureView(self, index, corners) for index, corners in self._shapes.items()]


class WorldView(View):
    """The world's gravity. With `lasting`, the view and the value outlast the episode."""

    __slots__ = ("_lasting",)

    def __init__(self, source: Source, lasting: bool) -> None:
        super().__init__(source)
        self._lasting = lasting

    @property
    def _live(self) -> Slot:
        return self._slot if self._lasting else super()._live

    @property
    def gravity(self) -> Any:
        return self._vector(*self._live.read("world_gravity").tolist())

    @gravity.setter
    def gravity(self, value: Point) -> None:
        gravity = checked_pair("gravity", value)
        with self._turn:
            self._live.write("world_gravity", gravity)
            if self._slot.running:
                self._world.set_gravity(gravity)
