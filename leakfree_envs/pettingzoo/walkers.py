"""Multiwalker as a `ParallelEnv`."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from pettingzoo import ParallelEnv

from leakfree_envs.envs.actions import BadAction
from leakfree_envs.envs.multiwalker.task import OWN_READINGS, READINGS, Multiwalker
from leakfree_envs.stored_names import public
from leakfree_envs.worlds import WorldsEnv

ByAgent = dict[str, Any]


@public("leakfree_envs.pettingzoo")
class multiwalker(ParallelEnv):  # type: ignore[misc]  # named like the function that it replaces
    """PettingZoo's `multiwalker_v10.parallel_env`, with its arguments, agents and episodes.

    It needs no Box2D, and can be copied or pickled in the middle of an episode.
    """

    metadata: dict[str, Any] = {  # noqa: RUF012
        "name": "multiwalker_v10",
        "render_modes": ["human", "rgb_array"],
        "is_parallelizable": True,
        "render_fps": 50,
    }

    def __init__(self, *, render_mode: str | None = None, **arguments: Any) -> None:
        self._env = WorldsEnv(Multiwalker, render_mode, **arguments)
        self.render_mode = render_mode
        self.possible_agents = [f"walker_{i}" for i in range(self._task.n_walkers)]
        self.agents: list[str] = []
        self._rows = {agent: row for row, agent in enumerate(self.possible_agents)}
        self.observation_spaces = {agent: _unbounded(READINGS) for agent in self._rows}
        self.action_spaces = {agent: spaces.Box(-1, 1, (4,), np.float32) for agent in self._rows}
        self.state_space = _unbounded(len(self._rows) * OWN_READINGS + 3)
        self._own_readings: Any = None

    def observation_space(self, agent: str) -> spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Box:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        observations, _ = self._env.reset(seed=seed)
        self.agents = list(self.possible_agents)
        return self._seen(observations), {agent: {} for agent in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if self._own_readings is None:
            raise ResetNeeded("multiwalker has no episode: call reset() first")
        if not self.agents:
            return {}, {}, {}, {}, {}
        efforts = np.zeros((len(self._rows), 4))
        for agent in self.agents:
            efforts[self._rows[agent]] = _effort(agent, actions)
        observations, rewards, _, truncated, info = self._env.step(efforts)
        seen = self._seen(observations)
        terminated = {agent: bool(info["terminated"][self._rows[agent]]) for agent in seen}
        self.agents = [agent for agent in seen if not (truncated or terminated[agent])]
        paid = {agent: rewards[self._rows[agent]] for agent in seen}
        return seen, paid, terminated, dict.fromkeys(seen, truncated), {agent: {} for agent in seen}

    def state(self) -> Any:
        """Each walker's own 24 readings, and the package's position and angle."""
        if self._own_readings is None:
            raise ResetNeeded("multiwalker has no episode: call reset() first")
        worlds, package = self._task.worlds, self._task.package
        parts = self._own_readings, worlds.position(package)[0], worlds.angle(package)
        return np.concatenate(parts).astype(np.float32)

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()

    @property
    def _task(self) -> Any:
        return self._env.task

    def _seen(self, observations: Any) -> ByAgent:
        self._own_readings = observations[:, :OWN_READINGS].flatten()
        return {agent: observations[self._rows[agent]].copy() for agent in self.agents}


def _effort(agent: str, actions: ByAgent) -> Any:
    if agent not in actions:
        raise BadAction(f"there is no action for {agent}")
    action = np.asarray(actions[agent])
    if action.shape != (4,) or action.dtype.kind not in "fiub" or np.isnan(action).any():
        raise BadAction(
            f"the action of {agent} must be 4 numbers, none of them NaN, not {actions[agent]!r}"
        )
    return action.clip(-1.0, 1.0)


def _unbounded(size: int) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, (size,), np.float32)
