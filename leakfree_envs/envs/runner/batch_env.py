"""One env on the batch engine, which can save and restore an episode."""

from typing import Any

from leakfree_envs.engines.batch import lend_storage
from leakfree_envs.envs.runner import snapshots
from leakfree_envs.envs.runner._batch import Slot
from leakfree_envs.envs.runner.env import TaskEnv, random_settings
from leakfree_envs.envs.views._vector import Vector


class BatchEnv(TaskEnv):
    """Put before a task's env class, this runs it on the batch engine."""

    _pickles_its_episode = True

    def clone_state(self) -> bytes:
        """The episode as it stands, its physics and its random stream, for `restore_state`."""
        if not self._slot.running:
            raise self._reset_needed()
        with self._turn:
            return snapshots.take(self._slot)

    def restore_state(self, state: bytes) -> None:
        """Continue from a snapshot of any env of this task. A bad one raises `ValueError`."""
        if self.lifetime_scope.closed:
            raise self._reset_needed()
        with self._turn:
            self._lend_world()
            snapshots.restore([self._slot], [state])
        self._limit_is_behind = True

    def __getstate__(self) -> dict[str, Any]:
        return {
            **super().__getstate__(),
            "attributes": self._attributes(),
            "settings": self._copied_settings(self._slot),
            "spec": self.spec,
            "physics": dict(self.physics),
            "snapshot": self.clone_state() if self._slot.running else None,
            "seed": self._np_random_seed,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.spec, self.physics = state["spec"], state["physics"]
        if state["snapshot"] is not None:
            self._lend_world()
            snapshots.restore([self._slot], [state["snapshot"]])
        self._set_attributes(state["attributes"])
        self._np_random_seed = state["seed"]

    def _attributes(self) -> dict[str, Any]:
        """What Python keeps of the env: its spaces, and all that a subclass or a user has set."""
        return {
            name: value for name, value in vars(self).items() if name not in self._of_this_process
        }

    def _set_attributes(self, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            if name in self._settable():  # an earlier release kept it in Python
                setattr(self, name, value)
            else:
                vars(self)[name] = value

    def _copied_settings(self, slot: Slot) -> dict[str, Any]:
        """No snapshot has them all, or is taken before a reset."""
        return self._settings(slot) | ({} if slot.running else random_settings(slot))

    def _vector_type(self) -> Any:
        return Vector

    def _lend_world(self, threads: int = 1) -> None:
        batch, scope = self._slot.batch, self.lifetime_scope
        if not batch.has_storage:
            # The spare world is for trying snapshots on.
            storage = lend_storage(scope, worlds=batch.count + 1, threads=threads)
            scope.defer_always(batch.stop)
            batch.use_storage(storage)
