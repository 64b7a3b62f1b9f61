"""The attributes that LunarLander and BipedalWalker share. Their state is in legged.hpp."""

from leakfree_envs.envs.runner.env import TaskEnv, TaskField
from leakfree_envs.envs.views.bodies import BodyView


class LeggedEnv(TaskEnv):
    game_over = TaskField()

    @classmethod
    def _settable(cls) -> list[str]:
        return [*super()._settable(), "prev_shaping"]

    @property
    def prev_shaping(self) -> float | None:
        return self._slot.read("prev_shaping") if self._slot.read("shaping_known") else None

    @prev_shaping.setter
    def prev_shaping(self, value: float | None) -> None:
        self._slot.write("prev_shaping", value or 0.0)
        self._slot.write("shaping_known", value is not None)


class FootView(BodyView):
    """A body whose contact with the ground is observed."""

    __slots__ = ()
    _foot = 0

    @property
    def ground_contact(self) -> bool:
        return bool(self._slot.read("feet_down")[self._foot])

    @ground_contact.setter
    def ground_contact(self, value: bool) -> None:
        feet = self._slot.read("feet_down")
        feet[self._foot] = bool(value)
        self._slot.write("feet_down", feet)


class SecondFootView(FootView):
    __slots__ = ()
    _foot = 1
