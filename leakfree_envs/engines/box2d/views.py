"""What users see of bodies and joints: read-only, and safe to keep past the episode."""

from typing import Any, Generic, TypeVar

from Box2D import b2Body, b2RevoluteJoint, b2Vec2

from leakfree_envs.pooling import Scope

T = TypeVar("T")


class View(Generic[T]):
    """Shows a native object until `scope` is released. Make it after the object's world."""

    __slots__ = ("_scope", "_shown")

    def __init__(self, scope: Scope, shown: T) -> None:
        self._shown: T | None = shown
        self._scope = scope  # so that a scope that is never released keeps the world allocated
        scope.defer(self._expire)

    def _expire(self) -> None:
        self._shown = None

    @property
    def _live(self) -> T:
        if self._shown is None:
            raise ReferenceError(
                f"this {type(self).__name__} belongs to an episode that is over: "
                "read it from the env again after reset()"
            )
        return self._shown

    def __reduce__(self) -> Any:
        raise TypeError(
            f"a {type(self).__name__} cannot be copied or sent to another process: "
            "take the values that you need from it"
        )


class BodyView(View[b2Body]):
    """A body's state, under `b2Body`'s names. Vectors are copies."""

    __slots__ = ()

    @property
    def position(self) -> b2Vec2:
        return self._live.position.copy()

    @property
    def worldCenter(self) -> b2Vec2:
        return self._live.worldCenter.copy()

    @property
    def linearVelocity(self) -> b2Vec2:
        return self._live.linearVelocity.copy()

    @property
    def angle(self) -> float:
        return float(self._live.angle)

    @property
    def angularVelocity(self) -> float:
        return float(self._live.angularVelocity)

    @property
    def mass(self) -> float:
        return float(self._live.mass)

    @property
    def awake(self) -> bool:
        return bool(self._live.awake)

    def GetWorldVector(self, vector: tuple[float, float]) -> b2Vec2:
        return self._live.GetWorldVector(vector)

    def GetWorldPoint(self, point: tuple[float, float]) -> b2Vec2:
        return self._live.GetWorldPoint(point)


class JointView(View[b2RevoluteJoint]):
    """A hinge's state, under `b2RevoluteJoint`'s names."""

    __slots__ = ()

    @property
    def angle(self) -> float:
        return float(self._live.angle)

    @property
    def speed(self) -> float:
        return float(self._live.speed)

    @property
    def motorSpeed(self) -> float:
        return float(self._live.motorSpeed)
