"""In a worker: a PettingZoo env."""

from typing import Any

from leakfree_envs.recycling.hosts import Host, is_parallel
from leakfree_envs.recycling.packing import Flat, flatten, unflatten


class ParallelHost(Host):
    """Of a PettingZoo parallel env, whose results it gives the shape of a single agent's.

    The observation includes the live agents, the reward includes each agent's flags, and the
    episode is terminated when no agent is left.
    """

    def step(self, action: Flat) -> Any:
        observations, *outcomes, infos = self._env.step(unflatten(action))
        if has_ended := not self._env.agents:
            self._end_episode()
        return flatten(self._observed(observations)), outcomes, has_ended, False, infos

    def _observed(self, observation: Any) -> Any:
        return observation, list(self._env.agents)

    def _spaces_now(self) -> list[Any]:
        return []

    def _description(self) -> dict[str, Any]:
        names = ("agents", "possible_agents", "metadata", "render_mode")
        return {name: getattr(self._env, name) for name in names if hasattr(self._env, name)}

    def _check_kind(self) -> None:
        if not is_parallel(self._env):
            raise TypeError(
                f"the env factory returned {self._env!r}, which is not a pettingzoo.ParallelEnv:"
                " most envs have a parallel_env() beside their env()"
            )
