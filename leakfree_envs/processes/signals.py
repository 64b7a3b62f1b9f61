"""Signals as data, for a loop that waits on descriptors."""

import os
import select
import signal
from collections.abc import Iterable


class SignalPipe:
    """Receives these signals' numbers, whichever thread the kernel hands them to.

    It replaces their handlers for good. A process can have only one.
    """

    def __init__(self, numbers: Iterable[int]) -> None:
        self.descriptor, writing_end = os.pipe()
        os.set_blocking(writing_end, False)
        signal.set_wakeup_fd(writing_end, warn_on_full_buffer=False)
        for number in numbers:
            signal.signal(number, lambda *_: None)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        self._poller = select.poll()
        self._poller.register(self.descriptor, select.POLLIN)

    def take(self, seconds: float = 0.0) -> bytes:
        """The numbers of the signals that have come, waiting up to `seconds` for the first."""
        return os.read(self.descriptor, 256) if self._poller.poll(1000 * max(seconds, 0)) else b""
