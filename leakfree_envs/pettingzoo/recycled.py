"""PettingZoo's parallel API over a recycled worker."""

from typing import Any

from pettingzoo import ParallelEnv

from leakfree_envs.recycling.env import settings_from
from leakfree_envs.recycling.parallel_host import ParallelHost
from leakfree_envs.recycling.remote import RemoteEnv, arguments_in, callers_own, is_local
from leakfree_envs.recycling.settings import FITTED, EnvFactory
from leakfree_envs.recycling.stats import RecyclingStats
from leakfree_envs.stored_names import public

ByAgent = dict[Any, Any]


@public("leakfree_envs.pettingzoo")
class RecycledParallelEnv(ParallelEnv):  # type: ignore[misc]
    """A parallel env in a worker process, which is replaced between episodes when it grows.

    An episode that is lost with its worker is truncated for every live agent, with the cause in
    `infos[agent]["worker_failure"]`.

    Args:
        env_factory: A function that returns a `ParallelEnv`, such as a module's `parallel_env`.
        max_memory: The budget for the worker and its children.
        options: The other arguments of `leakfree_envs.Recycled`.
    """

    def __init__(
        self,
        env_factory: EnvFactory,
        max_memory: str | float | None = FITTED,
        **options: Any,
    ) -> None:
        if not callable(env_factory):
            raise TypeError(
                "a worker makes its own env, so it needs a function that returns one, such as "
                f"`lambda: multiwalker.parallel_env()`; got {env_factory!r}"
            )
        self.__arguments = env_factory, max_memory, options
        self.__remote = RemoteEnv(env_factory, settings_from(max_memory, options), ParallelHost)
        self.__spaces: dict[tuple[str, Any], Any] = {}
        self.__latest: ByAgent = {}
        self.__dict__.update({"agents": [], **self.__remote.group.description})

    @property
    def stats(self) -> Any:
        """The real env's `stats` if it has any, and otherwise `recycling_stats`."""
        return self.__remote.stats()

    @property
    def recycling_stats(self) -> RecyclingStats:
        """The workers so far, and the size of the present one."""
        return self.__remote.group.stats()

    def reset(self, seed: int | None = None, options: ByAgent | None = None) -> tuple[Any, Any]:
        seen, infos = self.__remote.run(self.__remote.supervisor.reset(seed, options))
        self.__latest.clear()
        return self.__observe(*seen), infos

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        step: Any = self.__remote.run(self.__remote.supervisor.step(actions))
        seen, outcomes, _, is_lost, infos = step
        if not is_lost:
            rewards, terminations, truncations = outcomes
            return self.__observe(*seen), rewards, terminations, truncations, infos
        live = self.agents
        return (
            self.__observe({a: self.__latest[a] for a in live if a in self.__latest}, []),
            dict.fromkeys(live, 0.0),
            dict.fromkeys(live, False),
            dict.fromkeys(live, True),
            {agent: dict(infos) for agent in live},
        )

    def observation_space(self, agent: Any) -> Any:
        return self.__space("observation_space", agent)

    def action_space(self, agent: Any) -> Any:
        return self.__space("action_space", agent)

    def state(self) -> Any:
        return self.__remote.call("state")

    def render(self) -> Any:
        return self.__remote.call("render")

    def close(self) -> None:
        self.__remote.group.close()

    def __getattr__(self, name: str) -> Any:
        if is_local(name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self.__remote.get(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if not is_local(name):
            self.__remote.request("set", name, "core", values=[value])
        if is_local(name) or name in self.__dict__:
            self.__dict__[name] = value

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has workers of its own, and this one's Python state. It starts with a reset."""
        return _copy, (self.__remote.export(self.__arguments),)

    def __observe(self, observations: ByAgent, agents: list[Any]) -> ByAgent:
        self.__latest.update(observations)
        self.__dict__["agents"] = list(agents)
        return {agent: callers_own(observation) for agent, observation in observations.items()}

    def __space(self, kind: str, agent: Any) -> Any:
        """The same object each time, so that seeding it has an effect."""
        if (kind, agent) not in self.__spaces:
            self.__spaces[kind, agent] = self.__remote.resting(self.__remote.call(kind, agent))
        return self.__spaces[kind, agent]


@public("leakfree_envs.pettingzoo")  # where pickles look for it
def _copy(state: dict[str, Any]) -> RecycledParallelEnv:
    factory, max_memory, options = arguments_in(state)
    env = RecycledParallelEnv(factory, max_memory, **options)
    vars(env)["_RecycledParallelEnv__remote"].adopt(state)
    return env
