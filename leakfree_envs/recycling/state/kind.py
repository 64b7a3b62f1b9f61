"""How one sort of object is taken apart, and put together again in another process."""

import contextlib
from collections.abc import Callable, Sequence
from types import MemberDescriptorType
from typing import Any, ClassVar

Parts = Sequence[Any]
MakeParts = Callable[[], Parts]
# An object's class, its attributes by name, its other parts, and the rest as plain data.
Taken = tuple[type | None, dict[str, Any] | None, Parts, Any]
# An atom as it is, or the key of another object alone in a tuple.
Ref = Any
# The name of an object's kind, and what was taken of it, with a ref in the place of each object.
Record = tuple[str, Ref, dict[str, Ref] | None, list[Ref], Any]

KINDS: dict[str, "Kind"] = {}

_LAYOUTS: dict[type, tuple[bool, dict[str, Any]]] = {}
MOST_CLASSES = 5000  # in a cache, as some programs make classes without end


class Kind:
    """As it stands, that of an instance of a class that is written in Python.

    Attributes:
        is_whole: It is made from its parts at once, and can't be changed afterwards.
        is_native: It can't be made, but only found in the new env.
        is_pinned: The one in the new env is kept if it can be, as native code may point to it.
        is_lent: The trainer can work on a copy of it.
        is_generator: Of random numbers.
    """

    name: ClassVar[str] = "Kind"
    is_whole: ClassVar[bool] = False
    is_native: ClassVar[bool] = False
    is_pinned: ClassVar[bool] = False
    is_lent: ClassVar[bool] = True
    is_generator: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        cls.name = cls.__name__
        KINDS[cls.name] = cls()

    def refine(self, value: Any) -> "Kind":
        """The kind of this very object, where its class doesn't settle that."""
        return self

    def take(self, value: Any) -> Taken:
        return type(value), attributes_of(value), (), None

    def take_to_lend(self, value: Any) -> Taken:
        return self.take(value)

    def shows_through(self, value: Any) -> bool:
        """Whether someone holds a view of its memory, which doesn't keep it alive."""
        return False

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        """A new one, still to be filled unless it `is_whole`."""
        return object.__new__(cls)

    def fits(self, own: Any, payload: Any) -> bool:
        """Whether an object of the same class can take that state."""
        return not self.is_whole

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        """Give it all but its attributes."""

    def assign(self, own: Any, name: str, value: Any) -> None:
        if slot := layout(type(own))[1].get(name):
            slot.__set__(own, value)
        else:
            object.__getattribute__(own, "__dict__")[name] = value

    def remove(self, own: Any, name: str) -> None:
        if slot := layout(type(own))[1].get(name):
            slot.__delete__(own)
        else:
            del object.__getattribute__(own, "__dict__")[name]


KINDS[Kind.name] = Kind()


class Native(Kind):
    """Only what Python has attached to it can be seen."""

    is_native, is_pinned, is_lent = True, True, False


class Opaque(Native):
    """Its attributes are its own process's business."""

    def take(self, value: Any) -> Taken:
        return None, None, (), type(value).__name__


class Refused(Native):
    """It would not be taken apart. Its payload says why."""


def is_class(value: Any) -> bool:
    """`isinstance` would believe a proxy, and run its code."""
    return issubclass(type(value), type)


def attributes_of(value: Any) -> dict[str, Any] | None:
    """What it stores, read without running any of its code."""
    has_dict, slots = _LAYOUTS.get(type(value)) or layout(type(value))
    found = dict(object.__getattribute__(value, "__dict__")) if has_dict else {} if slots else None
    for name, slot in slots.items() if slots else ():
        with contextlib.suppress(AttributeError):
            found[name] = slot.__get__(value)  # type: ignore[index]
    return found


def layout(cls: type) -> tuple[bool, dict[str, Any]]:
    """Whether its objects have a `__dict__`, and their slots."""
    if cls not in _LAYOUTS:
        if len(_LAYOUTS) > MOST_CLASSES:
            _LAYOUTS.clear()
        slots = {
            name: member
            for base in cls.__mro__
            if "__slots__" in vars(base)
            for name, member in vars(base).items()
            if type(member) is MemberDescriptorType
        }
        has_dict = next((vars(b)["__dict__"] for b in cls.__mro__ if "__dict__" in vars(b)), None)
        _LAYOUTS[cls] = has_dict is not None and not isinstance(has_dict, property), slots
    return _LAYOUTS[cls]


def taken_as(value: Any, base: type, parts: Parts, payload: Any = None) -> Taken:
    """For a built-in type, whose subclasses may have attributes."""
    if type(value) is base:
        return None, None, parts, payload
    return type(value), attributes_of(value), parts, payload
