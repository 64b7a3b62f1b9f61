"""What `type(env)` and `type(body)` give: our classes, which pass all on to the stock ones."""

import functools
import sys
from typing import Any


class Alias(type):
    """To call, patch or subclass such a class is to do so to the class that it stands for."""

    def __new__(
        mcs, name: str, bases: tuple[type, ...], members: dict[str, Any], **more: Any
    ) -> Any:
        if "_stock_class" in members:
            return super().__new__(mcs, name, bases, members, **more)
        return type(name, tuple(map(_stock_of, bases)), members, **more)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return _stock_of(cls)(*args, **kwargs)

    def __getattribute__(cls, name: str) -> Any:
        if name.startswith("__") and name not in ("__dict__", "__init__", "__doc__"):
            return super().__getattribute__(name)
        return getattr(_stock_of(cls), name)

    def __setattr__(cls, name: str, value: Any) -> None:
        setattr(_stock_of(cls), name, value)

    def __delattr__(cls, name: str) -> None:
        delattr(_stock_of(cls), name)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, _stock_of(cls))

    def __eq__(cls, other: object) -> bool:
        return _stock_of(cls) is _stock_of(other)

    __hash__ = type.__hash__  # its own, so that no cache by class takes one for the other


def _stock_of(cls: Any) -> Any:
    return type.__getattribute__(cls, "_stock_class") if issubclass(type(cls), Alias) else cls


@functools.cache
def alias(stock_class: Any, *bases: Any) -> Any:
    """A class with the behaviour and the layout of `bases`."""
    # Its module's name shows whose it is, and leads to the stock module, which programs patch.
    module = f"leakfree_envs.replaced.{stock_class.__module__}"
    sys.modules[module] = sys.modules[stock_class.__module__]
    members = {"_stock_class": stock_class, "__module__": module, "__slots__": ()}
    own_type = type(bases[0])
    kind = Alias if own_type is type else type("Alias", (Alias, own_type), {})
    return kind(stock_class.__name__, bases, members)


def set_type(value: Any, cls: type) -> None:
    """Past any `__class__` property."""
    vars(object)["__class__"].__set__(value, cls)
