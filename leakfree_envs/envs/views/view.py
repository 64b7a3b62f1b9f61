"""The base of all views: members that check the episode, and no others."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn, TypeVar

from leakfree_envs.envs.runner._batch import Slot

Path = tuple[str | int, ...]  # attribute names and indices, from the env down
T = TypeVar("T")

OTHER_WAYS = (
    'Give a level with reset(options={"level": ...}), or change `physics`. For anything else, use '
    "Gymnasium's env with leakfree_envs.patch()"
)


def written(path: Path) -> str:
    return "".join(f".{step}" if isinstance(step, str) else f"[{step}]" for step in path)[1:]


def not_followed(path: Path, change: str) -> str:
    return f"{written(path)} cannot be {change}, as the episode would not follow. {OTHER_WAYS}"


def per_episode(make: Callable[[Any], T]) -> T:
    """A property of an env or a view that is made when first asked for, once in an episode."""
    name = make.__name__

    @functools.wraps(make)
    def kept(owner: Any) -> Any:
        return owner._host.part((*owner._path, name), make, owner)

    return read_only(kept)  # type: ignore[no-any-return]


def read_only(get: Callable[[Any], T]) -> T:
    """A property whose refusal of a new value says what to do instead."""

    def refuse(owner: Any, value: object = None) -> NoReturn:
        raise AttributeError(not_followed((*owner._path, get.__name__), "assigned"))

    return property(get, refuse, refuse)  # type: ignore[return-value]


class _Closed(type):
    def __setattr__(cls, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise AttributeError(not_followed((cls.__name__, name), "assigned"))
        super().__setattr__(name, value)


class View(metaclass=_Closed):
    """Shows a part of one episode, and raises `ReferenceError` once that is over.

    It holds no native object, and so is safe to keep. Its env's `Host` fills in all but the index.
    """

    __slots__ = ("__weakref__", "_episode", "_host", "_index", "_path", "_slot", "_stock")

    _stands_for: ClassVar[str] = ""  # the name of the class that Gymnasium's env has here
    _stock_class: ClassVar[type]  # that class, under --replace
    _outlasts_episodes = False

    _episode: int | None  # None if it outlasts them
    _host: Any
    _index: Any
    _path: Path
    _slot: Slot
    _stock: Any  # Gymnasium's own object, once its env has taken over under --replace

    def __init__(self, index: Any = None) -> None:
        object.__setattr__(self, "_index", index)

    def __init_subclass__(cls) -> None:
        for name, member in list(type.__getattribute__(cls, "__dict__").items()):
            if not name.startswith("_"):
                through_host = _called_through_host(name, member) if callable(member) else member
                type.__setattr__(cls, name, _guarded(name, through_host))

    @property
    def _is_over(self) -> bool:
        return self._episode != self._slot.episode and self._episode is not None

    def _over(self) -> ReferenceError:
        return ReferenceError(
            f"this {written(self._path)} belongs to an episode that is over: "
            "read it from the env again after reset()"
        )

    def __getattr__(self, name: str) -> Any:
        if name in (*View.__slots__, "_stock_class") or (
            name.startswith("__") and name != "__dict__"
        ):
            raise AttributeError(name)
        message = f"{written(self._path)} has no attribute {name!r} here. {OTHER_WAYS}"
        refusal = self._over() if self._is_over and self._stock is None else AttributeError(message)
        return self._host.missing(self, name, refusal)

    def __setattr__(self, name: str, value: Any) -> None:
        self._host.call(self, "__setattr__", _assign, (name, value), {})

    def __delattr__(self, name: str) -> None:
        self._host.call(self, "__delattr__", _delete, (name,), {})

    def __eq__(self, other: object) -> bool:
        return self is other or (self._stock is not None and bool(self._stock == other))

    def __hash__(self) -> int:
        return int(self._host.hash_of(self))

    def __iter__(self) -> Any:
        refusal = TypeError(f"{written(self._path)} cannot be iterated over here. {OTHER_WAYS}")
        return self._host.missing(self, "__iter__", refusal)()

    def __repr__(self) -> str:
        return f"<{self._slot.name if not self._is_over else 'an old'} {written(self._path)}>"

    def __reduce_ex__(self, protocol: Any) -> Any:
        raise TypeError(
            f"{written(self._path)} cannot be copied or sent to another process: "
            "take the values that you need from it"
        )

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return getattr(self, "_stock_class", type(self))


def _assign(view: View, name: str, value: Any) -> None:
    own_class = next(base for base in type(view).__mro__ if type(base) is _Closed)
    member = getattr(own_class, name, None)
    if not isinstance(member, property) or member.fset is None:
        raise AttributeError(not_followed((*view._path, name), "assigned"))
    member.fset(view, value)


def _delete(view: View, name: str) -> NoReturn:
    raise AttributeError(not_followed((*view._path, name), "deleted"))


def _guarded(name: str, member: Any) -> property:
    read = member.__get__

    def get(view: View) -> Any:
        if view._episode != view._slot.episode and view._episode is not None:
            return view._host.missing(view, name, view._over())
        return read(view)

    return property(get, getattr(member, "fset", None), doc=member.__doc__)


def _called_through_host(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(view: View, /, *args: Any, **kwargs: Any) -> Any:
        return view._host.call(view, name, method, args, kwargs)

    return call
