"""The kinds that threads share. Each env keeps its own threads, and what they are waiting on."""

import contextlib
import queue
import threading
import time
from collections.abc import Iterable
from typing import Any

from leakfree_envs.recycling.state.kind import Kind, MakeParts, Taken

_LONGEST_WAIT = 30.0  # seconds for threads to empty their queues
_PATIENCE = 1.0  # seconds in which none of the queues changes


class Lock(Kind):
    """Nothing holds one between two calls of the env."""

    is_pinned, is_lent = True, False

    def take(self, value: Any) -> Taken:
        return None, None, (), type(value) is type(threading.RLock())

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return threading.RLock() if payload else threading.Lock()


class Condition(Kind):
    is_pinned, is_lent = True, False

    def take(self, value: Any) -> Taken:
        return None, None, [value._lock], None

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return threading.Condition(*parts())


class ThreadsOwn(Kind):
    """A `threading.local`, as the env's thread sees it."""

    is_lent = False

    def take(self, value: Any) -> Taken:
        return type(value), dict(value.__dict__), (), None

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return threading.local.__new__(cls)

    def assign(self, own: Any, name: str, value: Any) -> None:
        own.__dict__[name] = value

    def remove(self, own: Any, name: str) -> None:
        del own.__dict__[name]


def queues_among(objects: Iterable[Any]) -> list[Any]:
    return [each for each in objects if issubclass(type(each), queue.Queue)]


def let_threads_finish(queues: list[Any]) -> None:
    """Until each queue has a thread that waits for it: one that logs has then written it all."""
    start = changed = time.monotonic()
    sizes = None
    while not all(each.not_empty._waiters or each.not_full._waiters for each in queues):
        now, before, sizes = time.monotonic(), sizes, [each.qsize() for each in queues]
        changed = changed if sizes == before else now
        if now > min(changed + _PATIENCE, start + _LONGEST_WAIT):
            return
        time.sleep(0.002)


def wake_threads(queues: list[Any]) -> None:
    for each in queues:
        with contextlib.suppress(AttributeError), each.mutex:
            each.not_empty.notify_all()
            each.not_full.notify_all()
