"""MetaDrive's own driving task, with the leaks mended and Gymnasium's `reset()`."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from leakfree_envs.envs.actions import BadAction
from leakfree_envs.fixes import patch

try:
    from metadrive.constants import TerrainProperty
    from metadrive.envs.metadrive_env import MetaDriveEnv
except ModuleNotFoundError as error:
    if (error.name or "").partition(".")[0] != "metadrive":
        raise
    raise gym.error.DependencyNotInstalled(
        "LeakFreeMetaDrive-v0 needs MetaDrive, which runs on Python 3.10 and 3.11: "
        "pip install metadrive-simulator==0.4.3"
    ) from error


class MetaDrive(MetaDriveEnv):  # type: ignore[misc]
    """Drive to the end of a generated road, through traffic.

    Making one applies `patch("metadrive")` to the process.

    Actions, observations, rewards and endings:
        Those of `MetaDriveEnv` with the same config.

    Args:
        config: MetaDrive's config, passed through. `max_stored_maps` bounds the stored maps.
        render_mode: "human" for MetaDrive's window, or "rgb_array" for its top-down view.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["human", "rgb_array"], "render_fps": 10}
    # Plain attributes in place of MetaDrive's properties, which raise after close().
    observation_space: Any = None
    action_space: Any = None

    def __init__(
        self, config: Mapping[str, Any] | None = None, render_mode: str | None = None
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise ValueError(f'render_mode is "human", "rgb_array" or None, not {render_mode!r}')
        if config is not None and not hasattr(config, "keys"):
            raise TypeError(f"config must be a dict of MetaDrive's settings, not {config!r}")
        settings = dict(config or {})
        if render_mode == "human" and not settings.setdefault("use_render", True):
            raise ValueError('render_mode="human" contradicts use_render=False in the config')
        self._refuse_second_engine()

        patch("metadrive")
        super().__init__(settings)
        self.render_mode = render_mode
        self.observation_space = super().observation_space
        self.action_space = super().action_space

    # MetaDrive's key bindings pass the seed by position.
    def reset(
        self, seed: int | None = None, *, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode. `info["env_seed"]` is the index of its scenario.

        Args:
            seed: A scenario's index selects that scenario, as in MetaDrive, and any other seed
                wraps around. It also seeds the draws of later resets that have no seed.
            options: `{"scenario": index}` selects a scenario, whatever the seed.
        """
        scenario = self._requested_scenario(options or {})
        self._refuse_second_engine()
        gym.Env.reset(self, seed=int(seed) if isinstance(seed, np.integer) else seed)
        if scenario is None:
            if seed is None:
                offset = int(self.np_random.integers(self.num_scenarios))
            else:
                offset = (int(seed) - self.start_index) % self.num_scenarios
            scenario = self.start_index + offset
        # MetaDrive keeps this for the process, from whichever env was made last.
        TerrainProperty.map_region_size = self.config["map_region_size"]
        observation, info = super().reset(seed=scenario)
        return observation, info

    def step(self, action: Any) -> Any:
        self._require_engine("step")
        _refuse_nan(action)
        return super().step(action)

    def render(self, *args: Any, **kwargs: Any) -> Any:
        """Draw in `render_mode`. Arguments go to MetaDrive's own `render()`."""
        self._require_engine("render")
        if self.render_mode == "rgb_array" and not args:
            kwargs = {"mode": "topdown", "window": False, **kwargs}
        return super().render(*args, **kwargs)

    def close(self) -> None:
        # MetaDrive would close the process's engine even if it were another env's.
        if self._owns_engine():
            super().close()

    def _requested_scenario(self, options: dict[str, Any]) -> int | None:
        if not isinstance(options, Mapping):
            raise TypeError(f'options must be a dict, such as {{"scenario": 7}}, not {options!r}')
        for name in options:
            if name != "scenario":
                raise ValueError(f'unknown reset option {name!r}; the only one is "scenario"')
        scenario = options.get("scenario")
        if scenario is None:
            return None
        first, last = self.start_index, self.start_index + self.num_scenarios - 1
        if not isinstance(scenario, Integral) or not first <= int(scenario) <= last:
            raise ValueError(
                f"scenario must be a whole number from {first} to {last}, not {scenario!r}; "
                "start_seed and num_scenarios in the config set that range"
            )
        return int(scenario)

    def _owns_engine(self) -> bool:
        return self.engine is not None and self.engine.global_config is vars(self).get("config")

    def _require_engine(self, method: str) -> None:
        if not self._owns_engine():
            raise gym.error.ResetNeeded(f"call reset() before {method}()")

    def _refuse_second_engine(self) -> None:
        if self.engine is not None and not self._owns_engine():
            raise RuntimeError(
                "MetaDrive runs one env in a process at a time. Close the other one first, with "
                "metadrive.engine.engine_utils.close_engine() if you no longer have it. To run "
                'several, call gym.make_vec(..., vectorization_mode="async") while none is running'
            )


def _refuse_nan(action: Any) -> None:
    """MetaDrive would quietly drive on. The action's form depends on the config and the policy."""
    controls = action.get("action") if isinstance(action, Mapping) else action
    try:
        values = list(controls)  # type: ignore[arg-type]
    except TypeError:
        values = [controls]
    if any(value != value for value in values):
        raise BadAction(f"the action has a NaN: {action!r}")
