"""Which calls in an env's code go into its simulator, judged by the objects that it has now."""

import builtins
import contextlib
import inspect
import logging
import os
import sys
import threading
import types
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from leakfree_envs.processes.pickling import CACHED
from leakfree_envs.recycling.state.code import functions_in
from leakfree_envs.recycling.state.flows import Expression, Flows, flows_of
from leakfree_envs.recycling.state.kind import attributes_of, is_class
from leakfree_envs.recycling.state.origins import Origin, module_of, origin_of
from leakfree_envs.recycling.state.sorting import kind_of, native_base

NATIVE = object()  # stands for any function or object of a simulator's

_FORWARDED = object()  # what a `__getattr__` gives: a remote procedure, if it is called
_MISSING = object()
_OF_THIS_PROCESS = ("getpid", "open", "pipe", "pipe2", "dup", "fork", "openpty", "memfd_create")
_DEEPEST = 8  # steps from one expression to another


class Scope(NamedTuple):
    """A function, and the object or class that it is a method of."""

    function: types.FunctionType
    owner: Any = None

    @property
    def flows(self) -> Flows:
        return flows_of(self.function.__code__)

    @property
    def parameters(self) -> tuple[str, ...]:
        code = self.function.__code__
        return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]

    @property
    def key(self) -> tuple[int, int]:
        return id(self.function), id(type(self.owner))

    def is_self(self, expression: Expression) -> bool:
        is_first = expression.form == "local" and (expression.name,) == self.parameters[:1]
        return is_first and self.owner is not None

    def assigned(self, local: str) -> list[Expression]:
        stores = self.flows.stores
        return [s.value for s in stores if s.target.form == "local" and s.target.name == local]


class _Super(NamedTuple):
    scope: Scope


def is_read(module: str | None) -> bool:
    """Whether its code may be a simulator's, or talk to one."""
    return origin_of(module) in (Origin.USER, Origin.INSTALLED)


def methods_of(owner: Any, name: str | None = None) -> Iterator[Scope]:
    """Those of an object or a class, overridden ones too."""
    for base in (owner if is_class(owner) else type(owner)).__mro__:
        if is_read(module_of(base)):
            members = list(vars(base).values()) if name is None else [vars(base).get(name)]
            for member in members:
                is_bound = not isinstance(member, staticmethod)
                for function in functions_in(member):
                    if is_read(function.__globals__.get("__name__")):  # not a library's decorator
                        yield Scope(function, owner if is_bound else None)


class Calls:
    """`samples` are live objects, at most one of a class, that a parameter might stand for."""

    def __init__(self, samples: Iterable[Any]) -> None:
        self._samples = {type(each): each for each in samples}
        self._targets: dict[tuple[int, ...], tuple[Expression, list[Any]]] = {}
        self._reaching: dict[tuple[int, int], bool] = {}

    def is_native(self, call: Expression, scope: Scope) -> bool:
        return any(each is NATIVE for each in self.targets(call, scope))

    def callees(self, call: Expression, scope: Scope) -> list[Scope]:
        return [each for each in self.targets(call, scope) if type(each) is Scope]

    def within(self, scopes: Iterable[Scope]) -> Iterator[Scope]:
        """Those functions, and all that they call."""
        waiting = list(scopes)
        seen: set[tuple[int, int]] = set()
        while waiting and len(seen) < 2000:
            if (scope := waiting.pop()).key not in seen:
                seen.add(scope.key)
                yield scope
                waiting += (
                    each for call, _ in scope.flows.calls for each in self.callees(call, scope)
                )

    def native_calls(self, scopes: Iterable[Scope]) -> Iterator[tuple[Expression, Scope]]:
        for scope in self.within(scopes):
            yield from (
                (call, scope) for call, _ in scope.flows.calls if self.is_native(call, scope)
            )

    def reach_native(self, scopes: Iterable[Scope]) -> bool:
        return next(self.native_calls(scopes), None) is not None

    def reach_globals(self, scopes: Iterable[Scope]) -> bool:
        """Whether they change a global or a class."""
        for scope in self.within(scopes):
            for target, *_ in scope.flows.stores:
                while target.of and target.name != "__class__":
                    target = target.of[0]
                if target.form == "global" or target.name in ("__class__", "cls"):
                    return True
        return False

    def targets(self, call: Expression, scope: Scope, depth: int = 0) -> list[Any]:
        """What may be called: NATIVE, a `Scope`, or anything else as it is."""
        key = (id(call), *scope.key)
        if key not in self._targets:
            self._targets[key] = call, []
            found = [
                t for each in self.values(call.of[0], scope, depth) for t in self._called(each)
            ]
            if call.of[0].name == "MjData":  # it goes on, but views of it can't be made anew
                found.append(NATIVE)
            # C's generator is carried.
            is_rand = call.of[0].name in ("rand", "srand", "random", "srandom")
            self._targets[key] = call, [each for each in found if not (is_rand and each is NATIVE)]
        return self._targets[key][1]

    def values(self, expression: Expression, scope: Scope, depth: int = 0) -> list[Any]:
        """What it may evaluate to. Empty if that can't be told."""
        form, name, depth = expression.form, expression.name, depth + 1
        if depth > _DEEPEST:
            return []
        if form == "global":
            function: Any = scope.function
            return [function.__globals__.get(name, getattr(builtins, name, None))]
        if form == "module":
            return [sys.modules.get(name)]
        if form == "local":
            return self._local(expression, scope, depth)
        if form == "call":
            return self._results(expression, scope, depth)
        if form not in ("attribute", "item", "group"):
            return []
        owners = [each for part in expression.of[:4] for each in self.values(part, scope, depth)][
            :4
        ]
        if form == "group":
            return owners
        if form == "item":
            return [item for owner in owners for item in _items(owner, name)]
        found = [each for owner in owners for each in self._member(owner, name, depth)]
        return [each for each in found if each is not None] or self._by_name(name, owners)

    def _local(self, expression: Expression, scope: Scope, depth: int) -> list[Any]:
        if scope.is_self(expression):
            return [scope.owner]
        function = scope.function
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        with contextlib.suppress(KeyError, ValueError):
            return [cells[expression.name].cell_contents]
        assigned = scope.assigned(expression.name)[:4]
        return [each for value in assigned for each in self.values(value, scope, depth)]

    def _results(self, call: Expression, scope: Scope, depth: int) -> list[Any]:
        if call.of[0].name == "super":
            return [_Super(scope)]
        if call.of[0].name in ("values", "get", "pop") and call.of[0].of:
            return self.values(Expression("item", None, call.of[0].of), scope, depth)
        found = []
        for target in self.targets(call, scope, depth):
            if target is NATIVE:
                found.append(NATIVE)
            elif type(target) is Scope and target.function.__name__ == "__init__":
                found.append(target.owner)
            elif type(target) is Scope:
                found += self._returned(target, depth)
        return found

    def _returned(self, scope: Scope, depth: int) -> list[Any]:
        return [
            each for value in scope.flows.returns[:4] for each in self.values(value, scope, depth)
        ]

    def _member(self, owner: Any, name: str, depth: int) -> list[Any]:
        if type(owner) is _Super:
            methods = (
                list(methods_of(owner.scope.owner, name)) if owner.scope.owner is not None else []
            )
            return [each for each in methods if each.function is not owner.scope.function]
        if is_native_object(owner):
            return [NATIVE]
        if owner is os and name in _OF_THIS_PROCESS:
            return [NATIVE]
        if owner is None or owner is _FORWARDED or type(owner) is Scope:
            return []
        member = inspect.getattr_static(owner, name, _MISSING)
        if member is _MISSING:
            return self._forwarded(owner, name, depth)
        if type(member) is types.MemberDescriptorType and not is_class(owner):
            return [(attributes_of(owner) or {}).get(name)]
        functions = [each for each in functions_in(member) if is_read(module_of(each))]
        if type(member) is property:
            if member.fget is not None and member.fget.__name__ == "unwrapped":
                return [owner.unwrapped] if not is_class(owner) else []
            return self._returned(Scope(functions[0], owner), depth) if functions else []
        is_method = type(member) in (types.FunctionType, classmethod, CACHED)
        if functions and is_method and not isinstance(owner, types.ModuleType):
            return [Scope(each, owner) for each in functions]
        is_compiled = inspect.isroutine(member) and not functions and not is_class(owner)
        return [NATIVE if is_compiled and _is_simulators(native_base(type(owner))) else member]

    def _forwarded(self, owner: Any, name: str, depth: int) -> list[Any]:
        if issubclass(type(owner), type | types.ModuleType) or not any(
            methods_of(owner, "__getattr__")
        ):
            return []
        for inner in (attributes_of(owner) or {}).values():
            if is_read(module_of(type(inner))) and hasattr(type(inner), name):
                return self._member(inner, name, depth)
        return [_FORWARDED]

    def _by_name(self, name: str, owners: list[Any]) -> list[Any]:
        """For an owner that is unknown, such as a parameter: whatever has such a method."""
        if any(owner is not None for owner in owners) or any(hasattr(c, name) for c in _EVERYDAY):
            return []
        methods = [scope for each in self._samples.values() for scope in methods_of(each, name)]
        modules = (each for each in self._samples.values() if isinstance(each, _Library))
        return methods[:4] or [NATIVE for module in modules if name in module.names][:1]

    def _called(self, value: Any) -> list[Any]:
        if value is _FORWARDED or value is logging.basicConfig or is_native_object(value):
            return [NATIVE]
        if type(value) is Scope or value is threading.local:
            return [value]
        if is_class(value):
            is_systems = origin_of(module_of(value)) is Origin.SYSTEM
            if (
                is_systems
                or issubclass(value, logging.Handler)
                or _is_simulators(native_base(value))
            ):
                return [NATIVE]
            return list(methods_of(self._samples.get(value, value), "__init__")) or [value]
        owner = value.__self__ if type(value) is types.MethodType else None
        if functions := list(functions_in(value)):
            if origin_of(module_of(functions[0])) is Origin.SYSTEM:
                return [NATIVE]
            return [Scope(each, owner) for each in functions if is_read(module_of(each))] or [value]
        inner = value.func if type(value).__name__ == "partial" else value
        if inspect.isroutine(inner) and type(inner) is not types.FunctionType:
            home = getattr(inner, "__module__", None) or "builtins"
            is_ours = home == "posix" and inner.__name__ in _OF_THIS_PROCESS
            return [
                NATIVE if is_ours or is_read(home) or origin_of(home) is Origin.SYSTEM else value
            ]
        return list(methods_of(value, "__call__")) or [value]


class _Library(NamedTuple):
    names: frozenset[str]


_EVERYDAY = (dict, list, set, str, np.ndarray, np.random.Generator)


def compiled_libraries() -> _Library:
    """A sample that has the functions of every simulator that is a module of its own."""
    modules = [each for each in list(sys.modules.values()) if is_native_object(each)]
    return _Library(frozenset(n for each in modules if is_read(each.__name__) for n in vars(each)))


def is_native_object(value: Any) -> bool:
    cls = type(value)
    if cls is types.ModuleType:
        is_compiled = str(vars(value).get("__file__")).endswith(".so")
        return is_compiled and (
            is_read(value.__name__) or origin_of(value.__name__) is Origin.SYSTEM
        )
    if cls.__name__ in ("cython_function_or_method", "fused_cython_function"):
        return is_read(module_of(value))  # their class is no library's
    if value is NATIVE or origin_of(module_of(cls)) is Origin.SYSTEM:
        return value is NATIVE or module_of(cls) not in ("threading", "_thread")
    if issubclass(cls, type) or cls in (Scope, _Super, _Library):
        return False
    base = native_base(cls)
    is_compiled = _is_simulators(base) and (base is cls or not any(methods_of(value)))
    return is_compiled and kind_of(value).name != "Value"  # such as a rectangle


def _is_simulators(base: type) -> bool:
    is_binding = module_of(base) == "pybind11_builtins"  # of whichever library is below it
    return not is_binding and (
        is_read(module_of(base)) or origin_of(module_of(base)) is Origin.SYSTEM
    )


def _items(container: Any, key: str | None) -> list[Any]:
    if issubclass(type(container), dict):
        return [dict.get(container, key)] if key else list(dict.values(container))[:2]
    if type(container) in (list, tuple):
        return list(container[:2])
    return [] if container is _FORWARDED else [container]  # a group stands for its members
