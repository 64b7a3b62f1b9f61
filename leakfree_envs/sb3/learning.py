"""`model.learn()` that goes on from its last checkpoint."""

import inspect
import numbers
import os
import time
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ProgressBarCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from leakfree_envs.relaunching import archive
from leakfree_envs.relaunching.checkpoints import Checkpoints
from leakfree_envs.relaunching.errors import CheckpointError
from leakfree_envs.relaunching.interruptions import spare_worker
from leakfree_envs.relaunching.pickling import Call
from leakfree_envs.sb3 import logs
from leakfree_envs.sb3.parts import Parts
from leakfree_envs.stored_names import public

_FREE_TO_CHANGE = ("seed", "verbose")


@public("leakfree_envs.sb3")
def learn(
    model: BaseAlgorithm,
    total_timesteps: int,
    folder: str | os.PathLike[str],
    *,
    every: str | float = "10m",
    keep: int = 2,
    **options: Any,
) -> BaseAlgorithm:
    """Stands in for `model.learn(total_timesteps, **options)`, with checkpoints in `folder`.

    Build the model, its envs and its callbacks as for a new run. If the folder has a checkpoint,
    those same objects take on its state, and the training goes on from there.
    """
    if not hasattr(model, "collect_rollouts") or model.env is None:
        raise TypeError(
            "learn() takes a model that has an env and learns from rollouts, such as PPO or DQN,"
            f" not {model!r:.80}"
        )
    with Checkpoints(folder, every, keep) as checkpoints:
        _Training(model, total_timesteps, checkpoints, options).run()
    return model


class _Finished(Exception):
    """The checkpoint is that of the training's end."""


class _Training:
    """Every launch begins as the first did. Only then is the saved state put in place."""

    def __init__(
        self, model: Any, total: int, checkpoints: Checkpoints, options: dict[str, Any]
    ) -> None:
        self._model, self._total, self._checkpoints = model, total, checkpoints
        self._arguments = inspect.signature(model.learn).bind(total, **options)
        self._arguments.apply_defaults()
        self._callback = options.get("callback")
        self._settings = _settings_of(model)
        self._rollouts = 0
        self._parts = Parts(model, self._callback)
        checkpoints._anchors = self._parts.originals
        self._saved: dict[str, Any] | None = checkpoints.load()
        self._generators = archive.generator_states()
        if self._saved is not None:
            self._check_settings(self._saved, checkpoints._status.folder)

    def run(self) -> None:
        model, plain = self._model, type(self._model)
        # Not attributes of the model, which a callback's `model.save()` would store.
        model.__class__ = self._subclass_of(plain)
        try:
            model.learn(*self._arguments.args, **self._arguments.kwargs)
        except _Finished:
            return
        finally:
            model.__class__ = plain
        self._checkpoints.save(self._state(is_finished=True))

    def _subclass_of(self, plain: Any) -> type:
        training, arguments = self, self._arguments.arguments

        def _setup_learn(model: Any, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
            with logs.same_folder(model, (training._saved or {}).get("log_folder")):
                total, callback = plain._setup_learn(model, *args, **kwargs)
            return total, _AfterTheStart(callback, training._go_on)

        # Not a callback: on_rollout_start comes after the rollout's first random draw.
        def collect_rollouts(model: Any, *args: Any, **kwargs: Any) -> Any:
            training._checkpoints.offer(training._state)
            training._rollouts += 1
            return plain.collect_rollouts(model, *args, **kwargs)

        overrides = {"_setup_learn": _setup_learn, "collect_rollouts": collect_rollouts}
        interval = arguments.get("log_interval")
        if issubclass(plain, OnPolicyAlgorithm) and interval and hasattr(plain, "dump_logs"):
            arguments["log_interval"] = 1  # learn() counts its iterations from 0 in each launch

            def dump_logs(model: Any, iteration: int = 0) -> None:
                if not iteration or training._rollouts % interval == 0:
                    plain.dump_logs(model, iteration and training._rollouts)

            overrides["dump_logs"] = dump_logs
        return type(plain)(plain.__name__, (plain,), {"__module__": plain.__module__, **overrides})  # type: ignore[no-any-return]

    def _state(self, is_finished: bool = False) -> dict[str, Any]:
        return {
            **self._parts.state(),
            "settings": self._settings,
            "finished_for": self._total if is_finished else None,
            "rollouts": self._rollouts,
            "nanoseconds": time.time_ns() - self._model.start_time,
            "log_folder": logs.own_folder(self._model),
        }

    def _go_on(self, callbacks: list[BaseCallback]) -> None:
        """By now the logger exists, and whatever the callbacks make as they start."""
        model, steps_before = self._model, self._model.num_timesteps
        self._parts.find(self._callback)
        for vector in self._parts.vectors_of_workers():
            # Unpickling it is the only way to run a function there.
            vector.set_attr("_signals", Call(spare_worker, self._checkpoints._folder.path))
        saved, self._saved = self._saved, None
        if saved is None:
            logs.mark_start(model, model.num_timesteps)
            return
        archive.set_generators(self._generators)
        self._parts.restore(saved)
        self._rollouts = saved["rollouts"]
        model.start_time = time.time_ns() - saved["nanoseconds"]
        is_finished = saved["finished_for"] == self._total
        for bar in callbacks:
            if isinstance(bar, ProgressBarCallback):
                bar.pbar.update(model.num_timesteps - steps_before)
                if is_finished:
                    bar.on_training_end()
        if is_finished:
            raise _Finished
        logs.mark_start(model, model.num_timesteps + 1)

    def _check_settings(self, saved: Any, folder: str) -> None:
        if not (isinstance(saved, dict) and "settings" in saved and "parts" in saved):
            raise CheckpointError(f"the checkpoint in {folder} was not saved by learn()")
        changes = [
            f"{name} was {before} and is {self._settings[name]}"
            for name, before in saved["settings"].items()
            if self._settings.get(name, before) != before
        ]
        if changes:
            raise CheckpointError(
                f"the checkpoint in {folder} is of another training: {', '.join(changes)}."
                " Give each training, and each call of learn(), a folder of its own"
            )


class _AfterTheStart(CallbackList):
    def __init__(self, callback: BaseCallback, then: Any) -> None:
        super().__init__([callback])
        self.model, self._then = callback.model, then

    def _on_training_start(self) -> None:
        super()._on_training_start()
        self._then(getattr(self.callbacks[0], "callbacks", []))


def _settings_of(model: Any) -> dict[str, Any]:
    """What the script has chosen, and the checkpoint would overrule."""
    names = set(inspect.signature(type(model)).parameters).difference(_FREE_TO_CHANGE)
    values = {name: getattr(model, name, None) for name in sorted(names)}
    # A number that the model has turned into a schedule.
    schedules = {name: getattr(value, "value_schedule", None) for name, value in values.items()}
    values |= {name: getattr(one, "val", None) for name, one in schedules.items() if one}
    return {
        "the algorithm": type(model).__name__,
        "the device": model.device.type,
        "the network's shapes": [tuple(one.shape) for one in model.policy.state_dict().values()],
        "the number of envs": model.n_envs,
        "the observations' shape": model.observation_space.shape,
        "the steps before learn()": model.num_timesteps,
        **{name: value for name, value in values.items() if isinstance(value, numbers.Real)},
    }
