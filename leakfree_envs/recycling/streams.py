"""How the trainer and a worker share the streams of the global generators."""

import dataclasses
import hashlib
import multiprocessing
import sys
from collections.abc import Collection

from leakfree_envs.processes.randomness import (
    LIBRARIES,
    GlobalGenerators,
    States,
    global_generator,
    state_of,
)

_WATCHED_STEPS = 500  # after the trainer has seeded the global generators of a vector's env


@dataclasses.dataclass
class Draws:
    """In the trainer: whether the saved generators would repeat what a lost worker has drawn.

    Attributes:
        are_spent: They would, so the next worker must move them on.
        spares_np_random: The reset drew from that one, so it leads to another episode as it is.
        after_a_loss: No episode has run to its end since one was lost. Then nothing is spared, as
            each episode could meet the same fatal draw, a little sooner than the last.
        is_abandoned: The episode that they lead to can't be loaded.
    """

    are_spent: bool = False
    spares_np_random: bool = False
    after_a_loss: bool = False
    is_abandoned: bool = False

    def note_reset(self, has_drawn: bool) -> None:
        self.spares_np_random = has_drawn and not self.after_a_loss

    def abandon(self) -> None:
        self.are_spent, self.spares_np_random, self.is_abandoned = True, False, True


class SharedStreams:
    """In the trainer: its generators are lent to a lone env, and come back with its draws made."""

    are_shared = True

    def __init__(self) -> None:
        self._ours = GlobalGenerators()
        self._libraries = LIBRARIES[:2]  # and torch, once the worker has it

    def for_factory(self) -> States:
        return self.for_request()

    def prepare_reset(self, seed: int | None, is_automatic: bool) -> None:
        pass

    def for_request(self) -> States:
        changed = self._ours.changed(self._libraries)
        return {library: state_of(library) for library in changed} if changed else {}

    def note_draws(self, states: States, *, by_factory: bool = False) -> None:
        self._ours.set(states)

    def note_torch(self) -> None:
        self._libraries = LIBRARIES

    def note_new_worker(self) -> None:
        self._ours.forget()

    def leave_alone(self) -> None:
        pass


class DerivedStreams(SharedStreams):
    """In the trainer: an env that steps beside others gets seeds that are derived from ours.

    Deriving draws nothing, so an env that uses no global generator leaves ours as they were.
    """

    are_shared = False

    def __init__(self, env_number: int) -> None:
        super().__init__()
        # Forks of one trainer start with the same state of NumPy's.
        self._salt = (multiprocessing.current_process().name, env_number)
        self._unsent: States = {}
        self._left_alone: set[str] = set()
        self._unused: set[str] = set()
        self._was_reset = False

    def for_factory(self) -> States:
        return self._derive(self._libraries, "factory")

    def prepare_reset(self, seed: int | None, is_automatic: bool) -> None:
        is_first, self._was_reset = not self._was_reset, True
        if not is_automatic:
            changed = self._ours.changed(self._libraries)
            self._unsent = self._derive(
                self._libraries if is_first or seed is not None else changed, seed
            )

    def for_request(self) -> States:
        unsent, self._unsent = self._unsent, {}
        return unsent

    def note_draws(self, states: States, *, by_factory: bool = False) -> None:
        """Draw once from each that the env has used, or the next env would get the same seeds."""
        for library in self._unused.intersection(states):
            self._unused.remove(library)
            generator = global_generator(library)
            if library == "torch":
                sys.modules["torch"].rand(1, generator=generator)
            else:
                generator.random()
            self._ours.changed([library])
        if by_factory:  # which may have seeded them
            self._left_alone.update(states)

    def note_new_worker(self) -> None:
        pass

    def leave_alone(self) -> None:
        self._left_alone.update(LIBRARIES)

    def _derive(self, libraries: Collection[str], occasion: object) -> States:
        seeds: States = {}
        for library in libraries:
            if library not in self._left_alone and global_generator(library) is not None:
                source = state_of(library) + repr((self._salt, occasion)).encode()
                seeds[library] = int.from_bytes(hashlib.sha256(source).digest(), "little")
        self._unused.update(seeds)
        return seeds


class DrawWatch:
    """In a worker: finds the draws that the trainer wants to hear of."""

    def __init__(self, states: States, are_shared: bool) -> None:
        self.steps_left = _WATCHED_STEPS
        self._are_shared, self._has_torch = are_shared, False
        self._watched = set(LIBRARIES[:2])
        self._generators = GlobalGenerators()
        self._generators.set(states)

    def take(self, states: States) -> None:
        self._generators.set(states)
        self._watched.update(states)
        self.steps_left = _WATCHED_STEPS

    def pass_over(self, libraries: Collection[str]) -> None:
        self._generators.changed(libraries)

    def look_for_torch(self) -> None:
        if not self._has_torch and (generator := global_generator("torch")) is not None:
            self._has_torch = True
            self._watched.add("torch")
            # Unless the env has seeded it, it has a random seed of 64 bits, and no draw matters.
            if generator.initial_seed() >= 2**32:
                self.pass_over(["torch"])

    def report(self) -> States:
        drawn = self._generators.changed(self._watched)
        if not self._are_shared:  # the trainer only asks whether it draws at all
            self._watched.difference_update(drawn)
            self.steps_left = max(self.steps_left - 1, 0)
        return {library: state_of(library) for library in drawn} if drawn else {}
