"""Which parts of a legged body touch the ground, for LunarLander and BipedalWalker."""

from Box2D import b2Body

from leakfree_envs.engines.box2d.views import BodyView, View
from leakfree_envs.pooling import Scope


class GroundContacts:
    """Follows a hull and its feet, given by the hashes of their fixtures."""

    def __init__(self, hull: int, feet: list[int]) -> None:
        self._hull = hull
        self._foot_of_fixture = {fixture: foot for foot, fixture in enumerate(feet)}
        self.crashed = False
        self.feet_down = [0.0] * len(feet)

    def report(self, fixture: int, other: int, began: bool) -> None:
        if began and self._hull in (fixture, other):
            self.crashed = True
        # As in Gymnasium, the latest event wins: leaving one edge lifts a foot that is on two.
        for side in (fixture, other):
            if side in self._foot_of_fixture:
                self.feet_down[self._foot_of_fixture[side]] = float(began)


class FootView(BodyView):
    __slots__ = ("_contacts", "_foot")

    def __init__(self, scope: Scope, body: b2Body, contacts: GroundContacts, foot: int) -> None:
        super().__init__(scope, body)
        self._contacts = View(scope, contacts)
        self._foot = foot

    @property
    def ground_contact(self) -> bool:
        return bool(self._contacts._live.feet_down[self._foot])
