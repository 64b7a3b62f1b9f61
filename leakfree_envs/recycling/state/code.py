"""The kinds of code. Code itself is found again by name, but it holds data: in globals, class
attributes, closures and default arguments."""

import contextlib
import enum
import functools
import importlib
import marshal
import pickle
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

from leakfree_envs.processes.pickling import CACHED, dumps
from leakfree_envs.processes.randomness import global_generator
from leakfree_envs.recycling.state.kind import Kind, MakeParts, Taken, is_class
from leakfree_envs.recycling.state.origins import is_envs_own, module_of

_IMPORTS_FOLLOWED = 2  # from the module of a class that the env uses
_CODE = (type, types.FunctionType, types.ModuleType, types.BuiltinFunctionType)


class Globals:
    """Stands for a module's globals, or for those that a function brought from a script."""

    _of_modules: dict[str, "Globals"] = {}  # noqa: RUF012

    def __init__(self, values: dict[str, Any], is_module: bool, hops: int) -> None:
        self.values, self.is_module, self.name = values, is_module, values.get("__name__", "")
        self._hops = hops
        self._size = -1
        self._names: list[str] = []
        self._code: list[Any] = []

    @classmethod
    def of(cls, values: dict[str, Any], hops: int = _IMPORTS_FOLLOWED) -> "Globals | None":
        """None if they are no part of the env's state."""
        name = values.get("__name__", "")
        if getattr(sys.modules.get(name), "__dict__", None) is not values:
            return cls(values, False, hops)
        if name not in cls._of_modules and is_envs_own(name):
            cls._of_modules[name] = cls(values, True, hops)
        return cls._of_modules.get(name)

    def contents(self) -> tuple[dict[str, Any], list[Any]]:
        """Its variables, and the code through which it reaches others."""
        values = self.values
        if not self.is_module:
            return {name: values[name] for name in list(values) if not is_special(name)}, []
        if len(values) != self._size:
            self._size, public = len(values), [n for n in list(values) if not is_special(n)]
            self._names = [name for name in public if not is_definition(values[name])]
            found = (self._leads_to(values[name]) for name in public)
            self._code = list(dict.fromkeys(each for each in found if each is not None))
        return {name: values[name] for name in self._names if name in values}, self._code

    def _leads_to(self, value: Any) -> Any:
        if not issubclass(type(value), _CODE):
            return None
        is_module = isinstance(value, types.ModuleType)
        home: Any = vars(value).get("__name__") if is_module else getattr(value, "__module__", None)
        if home == self.name:
            return value if is_class(value) or _holds_data(value) else None
        return Globals.of(vars(sys.modules[home]), self._hops - 1) if self._follows(home) else None

    def _follows(self, home: Any) -> bool:
        return self._hops > 0 and home in sys.modules and is_envs_own(home)


class GlobalVariables(Kind):
    is_pinned = True

    def take(self, value: Globals) -> Taken:
        return None, *value.contents(), (value.name, value.is_module)

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        name, is_module = payload
        if is_module:
            return Globals(vars(importlib.import_module(name)), True, 0)
        return Globals({"__name__": name, "__builtins__": __builtins__}, False, 0)

    def fits(self, own: Globals, payload: Any) -> bool:
        return bool((own.name, own.is_module) == payload)

    def assign(self, own: Globals, name: str, value: Any) -> None:
        own.values[name] = value

    def remove(self, own: Globals, name: str) -> None:
        del own.values[name]


class Module(Kind):
    is_whole, is_lent = True, False

    def take(self, value: Any) -> Taken:
        return None, None, [Globals.of(vars(value), 0)], vars(value)["__name__"]

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        parts()
        return importlib.import_module(payload)


class Class(Kind):
    """Its payload is its name. One that can't be imported comes with a pickle of its own."""

    def take(self, value: type) -> Taken:
        if (taken := _as_anothers(value)) is not None:
            return taken
        stored = vars(value)
        names, code = _members(value, len(stored))
        return None, {name: stored[name] for name in names if name in stored}, code, name_of(value)

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return _imported(*payload)

    def fits(self, own: Any, payload: Any) -> bool:
        return bool(name_of(own) == payload)

    def assign(self, own: type, name: str, value: Any) -> None:
        if vars(own).get(name, own) is not value:
            type.__setattr__(own, name, value)

    def remove(self, own: type, name: str) -> None:
        type.__delattr__(own, name)


class Function(Kind):
    is_lent = False

    def take(self, value: Any) -> Taken:
        cells = dict(zip(value.__code__.co_freevars, value.__closure__ or (), strict=True))
        if is_importable(value):
            if not is_envs_own(module_of(value)):
                return None, None, (), name_of(value)
            payload: Any = name_of(value)
        else:
            payload = _marshalled(value.__code__)
        defaults = {"__defaults__": value.__defaults__, "__kwdefaults__": value.__kwdefaults__}
        home = Globals.of(value.__globals__) or sys.modules[value.__globals__["__name__"]]
        return None, {**vars(value), **defaults}, [home, *cells.values()], payload

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        if isinstance(payload, tuple):
            parts()
            return _imported(*payload)
        home, *cells = parts()
        values: Any = home.values if isinstance(home, Globals) else vars(home)
        return types.FunctionType(marshal.loads(payload), values, closure=tuple(cells))

    def fits(self, own: Any, payload: Any) -> bool:
        if isinstance(payload, tuple):
            return name_of(own) == payload
        return bool(own.__code__ == marshal.loads(payload))

    def assign(self, own: Any, name: str, value: Any) -> None:
        setattr(own, name, value)


class Cell(Kind):
    def take(self, value: Any) -> Taken:
        with contextlib.suppress(ValueError):
            return None, {"cell_contents": value.cell_contents}, (), None
        return None, {}, (), None

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return types.CellType()

    def assign(self, own: Any, name: str, value: Any) -> None:
        own.cell_contents = value

    def remove(self, own: Any, name: str) -> None:
        del own.cell_contents


class Method(Kind):
    is_whole, is_lent = True, False

    def take(self, value: Any) -> Taken:
        owner, function = value.__self__, getattr(value, "__func__", None)
        if owner is None or isinstance(owner, types.ModuleType):
            return None, None, (), dumps(value)
        name = getattr(value, "__name__", "")
        if function is None or getattr(type(owner), name, None) is function:
            return None, None, [owner], name
        return None, None, [function, owner], None

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        if isinstance(payload, bytes):
            return pickle.loads(payload)
        if payload is None:
            return types.MethodType(*parts())
        (owner,) = parts()
        # From the class, as the instance may have put a wrapper of this in its place.
        unbound: Any = None if is_class(owner) else getattr(type(owner), payload, None)
        return unbound.__get__(owner) if hasattr(unbound, "__get__") else getattr(owner, payload)


class Member(Kind):
    """Of an enum."""

    is_whole = True

    def take(self, value: Any) -> Taken:
        return type(value), None, [value._value_], None

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return cls(parts()[0])


class Frame(Kind):
    """A generator function at work. Its place is lost, but what its variables hold goes on."""

    is_native, is_pinned, is_lent = True, True, False

    def take(self, value: Any) -> Taken:
        frame = value.gi_frame
        place = None if frame is None else frame.f_lasti
        return None, dict(frame.f_locals) if frame else {}, (), (value.__qualname__, place)

    def fits(self, own: Any, payload: Any) -> bool:
        return bool(own.__qualname__ == payload[0])

    def assign(self, own: Any, name: str, value: Any) -> None:
        pass

    def remove(self, own: Any, name: str) -> None:
        pass


class GlobalGenerator(Kind):
    """`randomness` carries its state."""

    is_whole = True

    def take(self, value: Any) -> Taken:
        return None, None, (), module_of(type(value)).partition(".")[0]

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        importlib.import_module(payload)
        return global_generator(payload)


def name_of(definition: Any) -> tuple[str, str]:
    return module_of(definition), definition.__qualname__


def is_importable(definition: Any) -> bool:
    found: Any = sys.modules.get(module_of(definition))
    for name in definition.__qualname__.split("."):
        found = getattr(found, "__dict__", {}).get(name)
    return found is definition


def caches_of_draws(objects: Iterable[Any]) -> Iterator[str]:
    """The names of cached functions that don't give the same again, in classes and globals."""
    for holder in objects:
        is_own = is_class(holder) and is_envs_own(module_of(holder))
        members = holder.values if type(holder) is Globals else vars(holder) if is_own else {}
        for member in [each for each in members.values() if type(each) is CACHED]:
            names = [name for each in functions_in(member) for name in each.__code__.co_names]
            if member.cache_info().currsize and any(
                "random" in name or name.endswith("rng") for name in names
            ):
                yield f"{member.__qualname__}()"


def functions_in(member: Any) -> Iterator[types.FunctionType]:
    """Those behind a method, a property or a decorator."""
    if type(member) is types.FunctionType:
        yield member
        yield from functions_in(vars(member).get("__wrapped__"))
    elif type(member) in (staticmethod, classmethod, types.MethodType):
        yield from functions_in(member.__func__)
    elif type(member) is property:
        for accessor in (member.fget, member.fset):
            yield from functions_in(accessor)
    elif type(member) is CACHED:
        yield from functions_in(member.__wrapped__)
    elif type(member) in (functools.cached_property, functools.partial):
        yield from functions_in(member.func)


@functools.lru_cache(2000)
def _as_anothers(cls: type) -> Taken | None:
    """For a class whose attributes are no part of the env's state."""
    is_followed = is_envs_own(module_of(cls)) and not issubclass(cls, enum.Enum)
    return None if is_followed else (None, None, (), name_of(cls))


@functools.lru_cache(2000)
def _members(cls: type, _size: int) -> tuple[list[str], list[Any]]:
    """The names of a class's data, and the code through which it reaches more."""
    stored = dict(vars(cls))
    names = [
        n for n in stored if not (is_special(n) or n == "_abc_impl" or is_definition(stored[n]))
    ]
    functions = [function for member in stored.values() for function in functions_in(member)]
    homes = {id(each.__globals__): each.__globals__ for each in functions}
    found = (*map(Globals.of, homes.values()), *filter(_holds_data, functions), *cls.__bases__)
    return names, [each for each in found if each is not None and each is not object]


@functools.lru_cache(2000)
def _marshalled(code: types.CodeType) -> bytes:
    return marshal.dumps(code)


def _imported(module: str, name: str) -> Any:
    return functools.reduce(getattr, name.split("."), importlib.import_module(module))


def is_special(name: object) -> bool:
    return not isinstance(name, str) or (name.startswith("__") and name.endswith("__"))


def is_definition(value: Any) -> bool:
    kind = type(value)
    is_descriptor = any("__get__" in vars(base) for base in kind.__mro__)
    return issubclass(kind, _CODE) or is_descriptor or module_of(kind) in ("typing", "__future__")


def _holds_data(function: Any) -> bool:
    if type(function) is not types.FunctionType:
        return False
    defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    is_closure = bool(set(function.__code__.co_freevars) - {"__class__"})
    return is_closure or not all(isinstance(each, int | float | str | None) for each in defaults)
