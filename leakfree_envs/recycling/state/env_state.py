"""In a worker: saves all that a new worker needs of its env, and restores an old one's."""

import contextlib
import functools
import gc
import inspect
import pickle
import sys
import threading
import types
from collections.abc import Iterable
from typing import Any

from leakfree_envs.processes import randomness
from leakfree_envs.processes.pickling import dumps
from leakfree_envs.recycling import attributes, files, resetting
from leakfree_envs.recycling.settings import LoadState, SaveState
from leakfree_envs.recycling.state import origins
from leakfree_envs.recycling.state.calls import Scope, methods_of
from leakfree_envs.recycling.state.checkpoints import PREFIX, Checkpoint, Checkpointer, Root, opened
from leakfree_envs.recycling.state.code import Globals, caches_of_draws, functions_in
from leakfree_envs.recycling.state.graft import Graft, is_open_to_us
from leakfree_envs.recycling.state.graph import Graph
from leakfree_envs.recycling.state.handles import Handles
from leakfree_envs.recycling.state.loading import REHEARSALS, Line, Rehearsal, conditional_lines
from leakfree_envs.recycling.state.origins import module_of
from leakfree_envs.recycling.state.sorting import kind_of
from leakfree_envs.recycling.state.surroundings import Surroundings
from leakfree_envs.recycling.state.threads import queues_among

# The way from the env to an object: a layer's index, then names and, in tuples, keys.
Route = tuple[Any, ...]

GENERATOR = "generator "

_LIBRARIES_OF_ENVS = {"gym", "gymnasium", "leakfree_envs"}  # whose globals no env changes


class EnvState:
    """Attributes:
    notes: What stays behind, by name, with the reason to give the user.
    lent: The objects that the trainer has a copy of or a proxy for, by number.
    routes: To those of them that attributes and items lead to, for a worker that lacks them.
    loading_lines: Where a reset may load something that later ones leave alone.
    """

    def __init__(
        self,
        env: Any,
        notes: dict[str, str],
        save_state: SaveState | None,
        load_state: LoadState | None,
    ) -> None:
        self.layers = attributes.layers(env)
        self._began_as_stand_in = self._stands_in
        self.notes = notes
        self.lent: dict[int, Any] = {}
        self.routes: dict[int, Route] = {}
        self.loading_lines: frozenset[Line] = frozenset()
        self._surroundings = Surroundings()
        self.room = float("inf")
        self._save_state, self._load_state = save_state, load_state
        self._generators = randomness.GlobalGenerators()
        self._modules = 0
        self._rand: bytes | None = None
        self._writes: dict[Route, bytes] = {}  # that a setter took, perhaps to the simulator
        self._volatile_paths: set[str] = set()
        self._volatile: set[tuple[int, str]] = set()
        classes = (base for layer in self.layers for base in type(layer).__mro__)
        origins.env_packages |= {origins.package_of(module_of(cls)) for cls in classes}
        origins.env_packages -= _LIBRARIES_OF_ENVS
        self._root = Root()
        # From the inside out, so that no layer is taken for a part of another.
        vars(self._root).update(reversed([(f"layer{i}", e) for i, e in enumerate(self.layers)]))
        shared = getattr(self.layers[-1], "metadata", None)  # its class's, which may be a library's
        vars(self._root).update(metadata=shared, lent=self.lent)
        self._checkpointer = Checkpointer(self._root)
        self._marks = self._checkpointer.note_births("made")
        self._unsent: Checkpoint = {"marks when made": _values(self._marks)}

    @functools.cached_property
    def handles(self) -> Handles:
        return Handles(self._checkpointer.walk_core().objects.values())

    @property
    def _stands_in(self) -> bool:
        """Whether our env plays for Gymnasium's, under `--replace`."""
        return kind_of(self.layers[-1]).name == "StandIn"

    @property
    def has_hooks(self) -> bool:
        return self._save_state is not None

    @property
    def keeps_own_paths(self) -> bool:
        return bool(self._volatile_paths)

    @property
    def is_small(self) -> bool:
        """It has no hooks, large data or files."""
        return not (self.has_hooks or self._checkpointer.sections or files.written)

    @property
    def has_simulator(self) -> bool:
        """Whether making, resetting or closing it calls native code that keeps state."""
        return self.handles.calls.reach_native(self._methods("__init__", "reset", "close"))

    def checkpoint(self, *, after_reset: bool = False, is_urgent: bool = False) -> Checkpoint:
        """An update."""
        update, self._unsent = self._unsent, {}
        update |= self.hooks_state()
        if len(sys.modules) != self._modules:
            self._follow_imports()
        checkpointer = self._checkpointer
        collects = gc.isenabled()
        gc.disable()  # the records would set off full collections, and they hold no cycle
        try:
            update |= checkpointer.update(self.room, after_reset=after_reset, is_urgent=is_urgent)
        finally:
            if collects:
                gc.enable()
        self.notes |= checkpointer.left_behind | checkpointer.misfits
        update["left behind"] = checkpointer.left_behind
        if self._began_as_stand_in:
            update["stands in"] = self._stands_in
        for library in self._generators.changed(randomness.LIBRARIES):
            update[GENERATOR + library] = randomness.state_of(library)
        if (rand := randomness.exchange_rand()) != self._rand:
            self._rand = update["rand"] = rand
        if (changes := self._surroundings.changes()) is not None:
            update["surroundings"] = changes
        if self._writes:
            for route in self._writes:
                with contextlib.suppress(Exception):  # then the last value that we had stands
                    self._writes[route] = dumps(self.follow(route))
            update["writes"] = self._writes
        return update

    def hooks_state(self) -> Checkpoint:
        return {"hooks": dumps(self._save_state(self.layers[0]))} if self._save_state else {}

    def note_first_reset(self, seed: int | None) -> None:
        """Find out whether a new env needs one too, to load its scene."""
        before, self._marks = self._marks, self._checkpointer.note_births("reset")
        vars(self).pop("handles", None)
        calls = list(self.handles.calls.native_calls(self._methods("reset")))
        seeding = [call.of[0].name for call, _ in calls if _passes_a_seed(call)]
        if seeding and seed is not None:
            self.note_native(f"the generator that {seeding[0]}() seeds", "is native")
        self.loading_lines = conditional_lines(self.handles.calls, self._methods("reset"))
        self.note_caches()
        if calls or self._marks.natives != before.natives:
            self._unsent |= {
                "marks after reset": _values(self._marks),
                "seeds native": bool(seeding),
                "loading lines": self.loading_lines,
            }

    def note_caches(self) -> None:
        for name in caches_of_draws(self._checkpointer.walk_core().objects.values()):
            self.notes[name] = "caches random draws, and a new worker's cache is empty"

    def note_native(self, name: str, reason: str) -> None:
        if self._save_state is None:
            self.notes[name] = reason

    def note_call(self, method: Any) -> None:
        """If it commands the simulator, a new simulator won't have heard."""
        owner = getattr(method, "__self__", None)
        scopes = [Scope(function, owner) for function in functions_in(method)]
        for call, scope in self.handles.calls.native_calls(scopes):
            if call in scope.flows.commands:
                name = f"what {method.__name__}() does through {call.of[0].name}()"
                return self.note_native(name, "is native")
        return None

    def note_write(self, holder: Any, route: Route | None, value: Any) -> None:
        """Of an attribute or item at the end of `route`. What lands in Python's data needs none."""
        is_item = route is not None and type(route[-1]) is tuple
        stored = (
            inspect.getattr_static(type(holder), route[-1], None) if route and not is_item else 0
        )
        has_setter = (
            hasattr(type(stored), "__set__") and type(stored) is not types.MemberDescriptorType
        )
        is_intercepted = any(methods_of(holder, "__setitem__" if is_item else "__setattr__"))
        is_plain = is_open_to_us(type(holder)) and (
            hasattr(holder, "unwrapped") or not kind_of(holder).is_native
        )
        if has_setter or is_intercepted or not is_plain:
            try:
                self._writes.pop(route, None)  # type: ignore[arg-type]
                self._writes[tuple(route)] = dumps(value)  # type: ignore[arg-type]
            except Exception:
                self.note_native(f"what was set on a {type(holder).__name__}", "is native")

    def follow(self, route: Route) -> Any:
        found = self.layers[route[0]]
        for step in route[1:]:
            found = found[step[0]] if type(step) is tuple else getattr(found, step)
        return found

    def queues(self) -> list[Any]:
        """Those that a thread may be serving."""
        is_alone = threading.active_count() == 1
        return [] if is_alone else queues_among(self._checkpointer.walk_core().objects.values())

    def generators(self) -> list[Any]:
        objects = self._checkpointer.walk_all()[1].values()
        return [each for each in objects if kind_of(each).is_generator]

    def restore(self, saved: Checkpoint, generation: int, after_loss: bool) -> None:
        """The next checkpoint replaces all of `saved` that isn't the first worker's for good."""
        self._unsent = dict.fromkeys(name for name in saved if name.startswith(PREFIX))
        self._checkpointer.left_behind = dict(saved["left behind"])
        self._volatile_paths = self._unsent["volatile"] = set(saved.get("volatile", ()))
        self._find_volatile(saved["marks when made"], {})
        self.loading_lines = saved.get("loading lines", frozenset())
        if REHEARSALS in saved and "marks after reset" in saved:
            first, *later = saved[REHEARSALS]
            made, is_reseeded = self._rehearse(first, generation * saved["seeds native"])
            if not is_reseeded:
                self._find_volatile(saved["marks after reset"], made)
            for each in later:
                self._rehearse(each, generation * saved["seeds native"])
        self._surroundings.make(saved.get("surroundings", {}))
        self._repeat_writes(saved)
        graft = self._graft(saved, after_loss)
        if self._load_state is not None and "hooks" in saved:
            was_carried = self._hooks_agree(saved)
            self._load_state(self.layers[0], pickle.loads(saved["hooks"]))
            if was_carried and not self._hooks_agree(saved):  # it has added what was there
                graft = self._graft(saved, after_loss)
            graft.generators()
        self._set_generators(saved)
        self.routes = saved.get("routes", {})
        for number in self.routes.keys() - self.lent.keys():
            with contextlib.suppress(Exception):
                self.lent[number] = self.follow(self.routes[number])

    def _follow_imports(self) -> None:
        """No global leads to a module that is imported inside a function."""
        self._modules = len(sys.modules)
        vars(self._root)["imports"] = [
            Globals.of(vars(module))
            for name, module in origins.modules_from_files().items()
            if origins.origin_of(name) is origins.Origin.USER and self.handles.mentions(name)
        ]

    def _rehearse(self, reset: Rehearsal, salt: int) -> tuple[dict[str, Any], bool]:
        """So that what it loaded is there. Returns the marks before it, and if its seed was new."""
        before, request, _ = reset
        seed, options, entropy = pickle.loads(request)
        if is_reseeded := seed is not None and salt != 0:
            seed = hash((seed, salt)) % 2**31  # or each worker would repeat the same draws
        self._repeat_writes(before)
        self._graft(before, after_loss=False)
        self._set_generators(before)
        made = _values(self._checkpointer.note_births("made"))
        try:
            with randomness.same_entropy(entropy):
                resetting.reset(self.layers[0], seed, options)
        except Exception as error:
            self.notes["what an earlier reset loaded"] = f"could not be loaded again ({error!r})"
        self._marks = self._checkpointer.note_births("reset")
        vars(self).pop("handles", None)
        return made, is_reseeded

    def _find_volatile(self, firsts: dict[str, Any], unless: dict[str, Any]) -> None:
        """What has come out otherwise than in the first worker may name something native."""
        places = self._marks.places
        differing = {
            path
            for path, (_, name, value) in places.items()
            if value not in (firsts.get(path, value), unless.get(path))
            and name != "_np_random_seed"
        }
        if differing and self.has_simulator:
            self._volatile_paths |= differing
        self._volatile |= {places[path][:2] for path in self._volatile_paths & places.keys()}

    def _graft(self, saved: Checkpoint, after_loss: bool) -> Graft:
        if self._stands_in and not saved.get("stands in"):
            self.layers[-1]._replacement.hand_over("it had taken over in an earlier worker")
        old = opened(saved)
        self._follow_imports()
        records, objects = self._checkpointer.walk_all()
        new = Graph(records, id(self._root), self._checkpointer.births)
        graft = Graft(
            Graph(old.records, old.root, old.births), new, objects, old.classes, self._volatile
        )
        graft.whole()
        self.notes |= graft.losses()
        for name, contents in old.as_made.items():
            section = self._checkpointer.sections.get(name)
            if section is None or section.contents != contents:
                self.notes[name] = "is large, and the factory makes it differently each time"
        if after_loss:
            reason = "is too large to save after every episode, and a crash lost its latest changes"
            self.notes |= {f"a part of {name}": reason for name in old.behind}
        return graft

    def _repeat_writes(self, saved: Checkpoint) -> None:
        self._writes = dict(saved.get("writes", {}))
        for route, pickled in self._writes.items():
            try:
                holder, last, value = self.follow(route[:-1]), route[-1], pickle.loads(pickled)
                if type(last) is tuple:
                    holder[last[0]] = value
                else:
                    setattr(holder, last, value)
            except Exception as error:
                self.notes[".".join(map(str, route[1:]))] = f"can't be set again ({error!r})"

    def _set_generators(self, saved: Checkpoint) -> None:
        names = (name for name in saved if name.startswith(GENERATOR))
        self._generators.set({name.removeprefix(GENERATOR): saved[name] for name in names})
        self._generators.forget()
        randomness.exchange_rand(saved.get("rand"))

    def _hooks_agree(self, saved: Checkpoint) -> bool:
        with contextlib.suppress(Exception):  # it may need what only load_state gives
            return bool(self.hooks_state()["hooks"] == saved["hooks"])
        return False

    def _methods(self, *names: str) -> Iterable[Scope]:
        return (
            scope for layer in self.layers for name in names for scope in methods_of(layer, name)
        )


def _values(marks: Any) -> dict[str, Any]:
    return {path: value for path, (_, _, value) in marks.places.items()}


def _passes_a_seed(call: Any) -> bool:
    function, *arguments = call.of
    return "seed" in str(function.name).lower() or any(each.name == "seed" for each in arguments)
