"""The range finders as wrappers read them, under the names of Gymnasium's."""

from typing import Any

from leakfree_envs.envs.bipedal_walker._rules import RAYS
from leakfree_envs.envs.runner.views import Source, View


class RayView(View):
    """A ray from `p1` to `p2`, where it hits or ends, which is `fraction` of its range."""

    __slots__ = ("_index",)

    def __init__(self, source: Source, index: int) -> None:
        super().__init__(source)
        self._index = index

    @property
    def fraction(self) -> float:
        return float(self._live.read("fractions")[self._index])

    @property
    def p1(self) -> Any:
        return self._vector(*self._live.poses()[0][:2])

    @property
    def p2(self) -> Any:
        (across, down), reach = RAYS[self._index], self._live.read("lidar_range")
        start, fraction = self.p1, self.fraction
        end = (start.x + across * reach, start.y - down * reach)
        return end if fraction == 1 else start * (1 - fraction) + self._vector(*end) * fraction
