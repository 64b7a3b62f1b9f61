"""When a worker has had its time."""

from leakfree_envs.recycling.settings import Settings
from leakfree_envs.units import format_size


class Budget:
    """The account of one worker.

    `share` is the part of the episodes, and of the room to grow, that this worker gets. Envs
    that start together give their first workers different shares, and stay out of step after.
    """

    def __init__(self, settings: Settings, share: float = 1.0) -> None:
        self._settings = settings
        self._share = share
        self._starting_size: int | None = None
        self._last_size: int | None = None
        self.episodes = 0

    def check_starting_size(self, size: int, moment: str) -> None:
        self._starting_size = size
        limit = self._settings.max_memory
        if limit is not None and size > limit:
            raise ValueError(
                f"max_memory is {format_size(limit)}, but a new worker already uses "
                f"{format_size(size)} {moment}. Raise max_memory well above that, or pass "
                "max_memory=None and set max_episodes."
            )

    def reason_to_replace(self, size: int) -> str | None:
        """Why the worker, now of `size` bytes, should not start another episode, if so."""
        max_episodes, max_memory = self._settings.max_episodes, self._settings.max_memory
        if self.episodes == 0:
            return None
        if max_episodes is not None and self.episodes >= self._share * max_episodes - 1e-9:
            return f"it has run {self.episodes} episodes"
        if max_memory is None:
            return None
        # Looking one episode ahead keeps a steady leak inside the budget.
        growth = 0 if self._last_size is None else max(0, size - self._last_size)
        self._last_size = size
        room = max_memory - (self._starting_size or 0)
        if size + growth > max_memory - (1 - self._share) * room:
            return f"it uses {format_size(size)} after {self.episodes} episodes"
        return None
