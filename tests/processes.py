"""Starting, awaiting and inspecting other processes, which may end at any moment."""

import contextlib
import os
import signal
import subprocess
import time

import psutil


@contextlib.contextmanager
def started(command, **options):
    """A process in a session of its own. It is killed on leaving, so a failed test can't hang."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def hear_signals():
    """A `preexec_fn`: the tests may be running under nohup, or in a shell's background."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def names_below(process):
    """The names of all its descendants, less those that end while they are being asked."""
    names = []
    for descendant in process.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            names.append(descendant.name())
    return names
