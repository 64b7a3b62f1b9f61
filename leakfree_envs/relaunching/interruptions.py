"""Holds Ctrl-C, SIGTERM and SIGHUP back until the next safe point, to save the work first."""

import _thread
import contextlib
import os
import signal
import threading
import time
import weakref
from pathlib import Path
from types import FrameType
from typing import Any

from leakfree_envs.processes.program import STOPPING
from leakfree_envs.relaunching.folder import is_in_use

_LEAST_PATIENCE = 20.0  # seconds. With no offer for so long, the loop may well be over.
_NOTICE = b"\nleakfree: saving at the next safe point. Ctrl-C again stops at once.\n"
_USUAL = (signal.SIG_DFL, signal.default_int_handler)

_listening: "weakref.WeakSet[Interruptions]" = weakref.WeakSet()
_handlers_before: dict[int, Any] = {}


class Interruptions:
    """What has reached one `Checkpoints`.

    Attributes:
        pending: The signal that is held back.
        wants_a_save: The program's own handler has had a signal, and will decide what follows.
        gap: The longest time between two offers.
        is_saving: If so, a signal is held back for as long as that takes.
    """

    def __init__(self) -> None:
        self.pending: int | None = None
        self.wants_a_save = self.is_saving = False
        self.gap = 0.0
        self._is_overdue = False

    def listen(self) -> None:
        _listening.add(self)
        if threading.current_thread() is threading.main_thread():
            for number in _stopping():
                if signal.getsignal(number) not in (_handle, signal.SIG_IGN, None):
                    _handlers_before[number] = signal.signal(number, _handle)

    def close(self) -> None:
        """A signal that is still held back now has its usual effect."""
        _listening.discard(self)
        if not _listening and threading.current_thread() is threading.main_thread():
            _restore_handlers()
        number, self.pending = self.pending, None
        if number is not None:
            os.kill(os.getpid(), number)

    def bound_the_exit(self, status: int) -> None:
        """The signal may have killed a Pool's workers, and its end then waits for their lock."""

        def end() -> None:
            time.sleep(_LEAST_PATIENCE)
            os._exit(status)

        _thread.start_new_thread(end, ())

    def _hold(self, number: int) -> bool:
        """Launchers repeat a SIGTERM, but a second Ctrl-C is the user's."""
        if self._is_overdue or (self.pending is not None and number == signal.SIGINT):
            self.pending, self._is_overdue = None, False
            return False
        if self.pending is None:
            # Not a Thread, which takes locks that the interrupted code may hold.
            _thread.start_new_thread(self._insist, (number,))
        self.pending = number
        return True

    def _insist(self, number: int) -> None:
        time.sleep(max(_LEAST_PATIENCE, 3 * self.gap))
        while self.is_saving:
            time.sleep(0.1)
        if self.pending == number:
            self._is_overdue = True
            signal.pthread_kill(threading.main_thread().ident or 0, number)


def _handle(number: int, frame: FrameType | None) -> None:
    if (before := _handlers_before[number]) not in _USUAL:
        for each in _listening:
            each.wants_a_save = True
    elif (holds := [each._hold(number) for each in _listening]) and all(holds):
        if number == signal.SIGINT:
            with contextlib.suppress(OSError):
                os.write(2, _NOTICE)
        return
    _act(before, number, frame)


def spare_worker(folder: Path) -> None:
    """In a worker: outlive a signal to the whole job, for as long as the trainer may need it."""
    before = {number: signal.getsignal(number) for number in _stopping()}

    def handle(number: int, frame: FrameType | None) -> None:
        if not is_in_use(folder):
            _act(before[number], number, frame)

    for number in before:
        if before[number] in _USUAL:
            signal.signal(number, handle)


def _stopping() -> list[int]:
    return [signal.Signals[name] for name in STOPPING]


def _act(before: Any, number: int, frame: FrameType | None) -> None:
    if callable(before):
        before(number, frame)
    else:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)


def _restore_handlers() -> None:
    for number, before in _handlers_before.items():
        if signal.getsignal(number) is _handle:
            signal.signal(number, before)


def _forget_in_fork() -> None:
    """A worker makes no offers, and must still end when it is told to."""
    _listening.clear()
    _restore_handlers()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_in_fork)
