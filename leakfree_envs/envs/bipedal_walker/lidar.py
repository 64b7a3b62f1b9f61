"""The range finders as wrappers read them, under the names of Gymnasium's."""

from typing import Any

from leakfree_envs.envs.bipedal_walker._rules import RAYS
from leakfree_envs.envs.views.bodies import VectorView
from leakfree_envs.envs.views.view import View, per_episode

_HULLS_POSITION = (0, 0)


class RayView(View):
    """A ray from `p1` to `p2`, where it hits or ends, which is `fraction` of its range."""

    __slots__ = ()
    _stands_for = "b2RayCastCallback"

    @property
    def fraction(self) -> float:
        return float(self._slot.read("fractions")[self._index])

    @per_episode
    def p1(self) -> VectorView:
        return VectorView(_HULLS_POSITION)

    @property
    def p2(self) -> Any:
        (across, down), reach = RAYS[self._index], self._slot.read("lidar_range")
        start, fraction = self.p1.copy(), self.fraction
        end = (start.x + across * reach, start.y - down * reach)
        hit = start * (1 - fraction) + self._host.vector(*end) * fraction
        return end if fraction == 1 else tuple(hit)
