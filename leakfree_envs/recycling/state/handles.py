"""Which of an env's numbers and flags only make sense beside its own simulator.

A handle comes out of a native call unchanged, and is later given to another call: a body's id, a
pointer, a descriptor. A latch guards native work that is done once, and is set when it is done.
Nothing in their values tells either from a count, so the env's code is read.
"""

import builtins
import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any

from leakfree_envs.recycling.state.calls import (
    NATIVE,
    Calls,
    Scope,
    compiled_libraries,
    is_read,
    methods_of,
)
from leakfree_envs.recycling.state.code import Globals, functions_in
from leakfree_envs.recycling.state.flows import Expression, Store
from leakfree_envs.recycling.state.kind import is_class
from leakfree_envs.recycling.state.origins import Origin, module_of, origin_of

# They hand back what they are given, or what their object holds.
_PASSING = {
    *("int", "str", "list", "tuple", "set", "dict", "sorted", "reversed", "enumerate", "zip"),
    *("array", "asarray", "copy", "deepcopy", "get", "pop", "popleft", "values", "items", "keys"),
    *("next", "iter", "choice", "cast", "deque", "getattr"),
}
_SET_UP = ("__init__", "__post_init__", "close", "__del__", "<module>")
_NAMED = ("attribute", "global", "item")


class Handles:
    """`objects` are those of the env, as they are now. A module's own statements count if given."""

    def __init__(self, objects: Iterable[Any], with_top_level: ModuleType | None = None) -> None:
        owners: dict[object, Any] = {}
        self._scopes: list[Scope] = []
        with contextlib.suppress(AttributeError, ImportError, TypeError):  # it has no such code
            module: Any = with_top_level
            code = module.__loader__.get_code(module.__name__)
            self._scopes.append(Scope(FunctionType(code, vars(module))))
        for each in objects:
            if type(each) is Globals:
                members = list(each.values.values())
                self._scopes += (
                    Scope(f)
                    for m in members
                    for f in functions_in(m)
                    if f.__globals__ is each.values
                )
            elif is_class(each):
                owners.setdefault(each, each)
            elif is_read(module_of(type(each))):
                owners[type(each)] = each
        for owner in owners.values():
            self._scopes += methods_of(owner)
        samples = [each for each in owners.values() if not is_class(each)]
        self.calls = Calls([*samples, compiled_libraries()])
        self._mentioning: dict[str, list[Scope]] = {}
        for scope in self._scopes:
            for name in _names_in(scope.function.__code__):
                self._mentioning.setdefault(name, []).append(scope)
        self._answers: dict[tuple[object, ...], bool] = {}

    def is_handle(self, cls: type | None, name: str) -> bool:
        """An attribute of that class's objects, or else a global or a dict's key."""
        return self._comes_from_native(cls, name) and self._is_given_on(name)

    def is_set_by_the_user(self, name: str) -> bool:
        scopes = (scope for scope, _ in self._stores(None, name))
        return any(origin_of(scope.function.__module__) is Origin.USER for scope in scopes)

    def mentions(self, module: str) -> bool:
        return not self._mentioning.keys().isdisjoint({module, module.rpartition(".")[2]})

    def is_choice(self, cls: type | None, name: str) -> bool:
        """Whether a handle is only ever picked from others that the env holds."""
        return not any(
            each.form == "call" and self._is_native(each, scope) and each.of[0].name not in _PASSING
            for scope, store in self._stores(cls, name)
            for each in _through_locals(store.value, scope)
        )

    def is_keyed_by_handles(self, cls: type | None, name: str) -> bool:
        stores = self._stores(cls, name)
        return any(s.key and self._is_native(s.key, scope) for scope, s in stores) and any(
            each.name == name
            for scope in self._mentioning[name]
            for call, _ in scope.flows.calls
            if self.calls.is_native(call, scope)
            for argument in call.of[1:]
            for each in _through_locals(argument, scope)
        )

    def is_latch(self, cls: type | None, name: str) -> bool:
        key = ("latch", cls, name)
        if key not in self._answers:
            every = list(self._stores(cls, name))
            is_plain = any(each.value.form != "computed" for _, each in every)
            guarded = self._guarded_stores(name) if is_plain else set()
            stores = [
                each
                for scope, each in every
                if id(each) in guarded
                or not (scope.function.__name__ in _SET_UP or scope.key in self._setting_up)
            ]
            self._answers[key] = bool(stores) and all(
                id(each) in guarded and each.value.form != "computed" for each in stores
            )
        return self._answers[key]

    @functools.cached_property
    def _setting_up(self) -> set[tuple[int, int]]:
        """The functions that only constructors call."""
        starts = [each for each in self._scopes if each.function.__name__ == "__init__"]
        playing = [each for each in self._scopes if each.function.__name__ in ("reset", "step")]
        called = [{each.key for each in self.calls.within(some)} for some in (starts, playing)]
        return called[0] - called[1]

    def _guarded_stores(self, name: str) -> set[int]:
        """The stores in each function that tests the name before native work that sets it."""
        found: set[int] = set()
        for scope in self._mentioning.get(name, ()):
            for condition, body in scope.flows.guards:
                if not any(each.name == name for each in _inside(condition)):
                    continue
                calls = [call for call, offset in scope.flows.calls if offset in body]
                callees = [each for call in calls for each in self.calls.callees(call, scope)]
                stores = [each for each in scope.flows.stores if each.offset in body]
                stores += (each for s in self.calls.within(callees) for each in s.flows.stores)
                is_native = any(self.calls.is_native(call, scope) for call in calls)
                if is_native or self.calls.reach_native(callees):
                    found.update(id(each) for each in stores if each.target.name == name)
        return found

    def _stores(self, cls: type | None, name: str) -> Iterator[tuple[Scope, Store]]:
        for scope in self._mentioning.get(name, ()):
            for store in scope.flows.stores:
                if store.target.form in _NAMED and store.target.name == name:
                    is_selfs = store.target.of and scope.is_self(store.target.of[0])
                    if cls is None or not is_selfs or _are_related(cls, scope.owner):
                        yield scope, store

    def _comes_from_native(self, cls: type | None, name: str) -> bool:
        key = ("stored", cls, name)
        if key not in self._answers:
            self._answers[key] = False
            self._answers[key] = any(
                self._is_native(s.value, scope) for scope, s in self._stores(cls, name)
            )
        return self._answers[key]

    def _is_native(self, expression: Expression, scope: Scope) -> bool:
        key = (expression, *scope.key)
        if key not in self._answers:
            self._answers[key] = False  # for a value that depends on itself
            self._answers[key] = self._trace(expression, scope)
        return self._answers[key]

    def _trace(self, expression: Expression, scope: Scope) -> bool:
        form, name, parts = expression.form, expression.name, expression.of
        if form == "local":
            sources = [(value, scope) for value in scope.assigned(name)]
            if name in scope.parameters and not scope.is_self(expression):
                sources += self._arguments(scope, name)
            return any(itertools.starmap(self._is_native, sources))
        if form == "call":
            if self.calls.is_native(expression, scope):
                return True
            if callees := self.calls.callees(expression, scope):
                return any(
                    self._is_native(value, each) for each in callees for value in each.flows.returns
                )
            given = [*parts[0].of, *parts[1:]] if parts[0].name in _PASSING else []
            return any(self._is_native(each, scope) for each in given)
        if form in _NAMED and name is not None:
            cls = _class_of(scope.owner) if parts and scope.is_self(parts[0]) else None
            if self._comes_from_native(cls, name):
                return True
            if form == "attribute" and cls is not None:
                getters = methods_of(scope.owner, name)
                return any(
                    self._is_native(value, each) for each in getters for value in each.flows.returns
                )
            if form == "attribute" and any(
                v is NATIVE for v in self.calls.values(expression, scope)
            ):
                return True
        return form in ("item", "group", "attribute") and any(
            self._is_native(p, scope) for p in parts
        )

    def _arguments(self, callee: Scope, parameter: str) -> Iterator[tuple[Expression, Scope]]:
        """What its callers may give for it."""
        name = callee.function.__name__
        names = [name, _class_of(callee.owner).__name__] if name == "__init__" else [name]
        position = callee.parameters.index(parameter) + (callee.owner is None)
        for scope in itertools.chain(*(self._mentioning.get(each, ()) for each in names)):
            for call, _ in scope.flows.calls:
                if call.of[0].name in names and any(
                    each.function is callee.function for each in self.calls.callees(call, scope)
                ):
                    # Which are keywords differs between versions of Python, and so does `self`.
                    is_exact = len(call.of) - (callee.owner is None) == len(callee.parameters)
                    given = call.of[position : position + 1] if is_exact else call.of[1:]
                    yield from ((each, scope) for each in given)

    def _is_given_on(self, name: str) -> bool:
        """If it is only computed with, it is a reading, such as a score."""
        key = ("given", name)
        if key not in self._answers:
            self._answers[key] = any(
                each.name == name and each.form in _NAMED
                for scope in self._mentioning.get(name, ())
                for used in self._handed_on(scope)
                for each in _inside(used, through_computed=False)
            )
        return self._answers[key]

    def _handed_on(self, scope: Scope) -> Iterator[Expression]:
        flows = scope.flows
        yield from flows.equated
        yield from (store.value for store in flows.stores)
        if scope.function.__name__ not in ("reset", "step"):  # whose results leave the env
            yield from flows.returns
        for call, _ in flows.calls:
            if not hasattr(builtins, str(call.of[0].name)) or call.of[0].form != "global":
                yield from call.of[1:]
                yield from call.of[0].of


def _inside(expression: Expression, *, through_computed: bool = True) -> Iterator[Expression]:
    waiting, seen = [expression], set()
    while waiting:
        if (each := waiting.pop()) not in seen:
            seen.add(each)
            yield each
            is_passed = each.form == "call" and each.of[0].name in _PASSING
            if through_computed or is_passed or each.form in ("group", "item", "attribute"):
                waiting += each.of


def _through_locals(expression: Expression, scope: Scope) -> Iterator[Expression]:
    waiting, seen = [expression], set()
    for start in waiting:
        for each in _inside(start, through_computed=False):
            yield each
            if each.form == "local" and each.name not in seen:
                seen.add(each.name)
                waiting += scope.assigned(each.name)


def _names_in(code: Any) -> set[str]:
    names = set(code.co_names)
    for constant in code.co_consts:
        if hasattr(constant, "co_names"):
            names |= _names_in(constant)
        elif isinstance(constant, str) and len(constant) < 60:
            names.add(constant)
    return names


def _class_of(owner: Any) -> type:
    return owner if is_class(owner) else type(owner)


def _are_related(cls: type, owner: Any) -> bool:
    return _class_of(owner) in cls.__mro__
