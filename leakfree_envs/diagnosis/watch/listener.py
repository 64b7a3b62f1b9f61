"""The start-up hook of a program under `leakfree watch --explain`, and of its workers.

It leaves one thread, which looks once a second for a request in the watch's folder. All else is
loaded only when one comes. Any Python 3 may run this file, so it keeps to old syntax.
"""

import _thread
import importlib
import os
import signal
import sys
import threading  # noqa: F401 (it takes the thread that first imports it for the main one)
import time

VARIABLE = "LEAKFREE_WATCH_FOLDER"
# Taken now, since gevent replaces them.
_sleep, _start_thread = time.sleep, _thread.start_new_thread
_LONGEST_WAIT = 90  # seconds, for a program that never stops importing


def start() -> None:
    folder = os.environ.get(VARIABLE, "")
    if sys.hexversion >= 0x030A0000 and os.path.isdir(folder):
        listen(folder)
        os.register_at_fork(after_in_child=lambda: listen(folder))


def listen(folder: str) -> None:
    # The thread inherits the mask, so no signal that is meant for the program goes to it.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        _start_thread(_wait_for_requests, (folder,))
    except RuntimeError:  # no thread to spare. The watch will say that nothing answered.
        pass
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _wait_for_requests(folder: str) -> None:
    request = os.path.join(folder, str(os.getpid()), "request")
    modules = age = quiet = waited = 0
    try:
        while os.path.isdir(folder):
            _sleep(1)
            age, quiet = age + 1, quiet + 1 if len(sys.modules) == modules else 0
            modules = len(sys.modules)
            if not os.path.exists(request):
                continue
            open(os.path.join(os.path.dirname(request), "heard"), "w").close()
            waited += 1
            # Loading libraries looks like a leak, until it is well in the past.
            is_settled = quiet >= min(max(age / 3, 3), 30) and not _is_importing()
            if is_settled or waited > _LONGEST_WAIT:
                _answer(request)
                quiet, waited, modules = age, 0, len(sys.modules)
    except Exception:  # never the program's concern
        return


def _is_importing() -> bool:
    """One large library can take long to load, and add no module meanwhile."""
    threads = sys._current_frames()
    del threads[_thread.get_ident()]
    for innermost in threads.values():
        frame = innermost
        while frame.f_back and not frame.f_code.co_filename.startswith("<frozen importlib"):
            frame = frame.f_back
        if frame.f_back:
            return True
    return False


def _answer(request: str) -> None:
    if "_leakfree_diagnosis" not in sys.modules:
        # Under a name of its own: the package would import Gymnasium, which may not be there.
        package = sys.modules["_leakfree_diagnosis"] = type(sys)("_leakfree_diagnosis")
        package.__path__ = [os.path.dirname(os.path.dirname(os.path.abspath(__file__)))]
    importlib.import_module("_leakfree_diagnosis.watch.inside").answer(request)
