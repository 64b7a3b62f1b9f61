"""The attributes that LunarLander and BipedalWalker share. Their state is in legged.hpp."""

from leakfree_envs.envs.runner.env import TaskEnv, TaskField


class LeggedEnv(TaskEnv):
    game_over = TaskField()

    @property
    def prev_shaping(self) -> float | None:
        return self._slot.read("prev_shaping") if self._slot.read("shaping_known") else None

    @prev_shaping.setter
    def prev_shaping(self, value: float | None) -> None:
        self._slot.write("prev_shaping", value or 0.0)
        self._slot.write("shaping_known", value is not None)
