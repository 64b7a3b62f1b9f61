"""Breaking in on the main thread while it waits for a worker."""

import contextlib
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.processes import wait_for


@contextlib.contextmanager
def handling(number, handler):
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


def signalling(number):
    return lambda: signal.pthread_kill(threading.main_thread().ident, number)


@contextlib.contextmanager
def once_waiting(flag, action):
    """Run `action` in a thread, once the file `flag` exists and the main thread is asleep.

    A signal that came just before that thread's poll() would not wake it.
    """

    def act():
        wait_for(lambda: flag.exists() and psutil.Process().status() == psutil.STATUS_SLEEPING)
        action()

    with ThreadPoolExecutor(1) as pool:
        acted = pool.submit(act)
        yield
        acted.result()
