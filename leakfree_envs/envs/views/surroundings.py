"""The world and its ground, under pybox2d's names."""

from typing import Any

from leakfree_envs.envs.arguments import checked_pair
from leakfree_envs.envs.views.bodies import GroundFixtureView
from leakfree_envs.envs.views.values import Live
from leakfree_envs.envs.views.view import View, per_episode

Point = tuple[float, float]


class Origin(Live):
    __slots__ = ()

    @property
    def _plain_type(self) -> Any:
        return self._host.vector

    def _read(self) -> Any:
        return self._host.vector(0.0, 0.0)


class GroundView(View):
    """A body of the ground. It is given its shapes' corners, by their places in the ground."""

    __slots__ = ()
    _stands_for = "b2Body"

    angle = property(lambda self: 0.0)

    @per_episode
    def position(self) -> Origin:
        return Origin()

    @per_episode
    def fixtures(self) -> list[GroundFixtureView]:
        return list(map(GroundFixtureView, self._shapes().items()))

    def _shapes(self) -> Any:
        return self._index


class WorldView(View):
    """The world of an env that makes a new one for each episode."""

    __slots__ = ()
    _stands_for = "b2World"

    @property
    def gravity(self) -> Any:
        """A copy, as pybox2d's is."""
        return self._host.vector(*self._slot.read("world_gravity").tolist())

    @gravity.setter
    def gravity(self, value: Point) -> None:
        self._slot.write("world_gravity", checked_pair("gravity", value))


class LastingWorldView(WorldView):
    __slots__ = ()
    _outlasts_episodes = True
