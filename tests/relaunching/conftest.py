import os
import signal
import subprocess
import sys
import textwrap

import pytest

from leakfree_envs.processes.starting import python_command
from tests.processes import hear_signals, started

RELAUNCH = [*python_command("leakfree_envs.cli.main"), "run", "--relaunch"]
STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
PRELUDE = """\
import os, signal, sys, time
from pathlib import Path

launch, leak = int(os.environ.get("LEAKFREE_RELAUNCHES", 0)), []

def lose(megabytes, seconds=0.01):
    leak.append(b"x" * int(megabytes * 1e6))
    time.sleep(seconds)

def note(*words):
    with open("notes", "a") as file:
        print(*words, file=file)
"""


@pytest.fixture(autouse=True)
def _own_signal_handlers():
    before = {number: signal.getsignal(number) for number in STOPPING}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


class Program:
    """A script in a folder of its own. With flags, even none, it runs under the supervisor."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, *parts, name="train.py"):
        (self.folder / name).write_text(PRELUDE + "".join(map(textwrap.dedent, parts)))

    def start(self, flags=None, command=(sys.executable, "train.py"), **options):
        supervisor = [] if flags is None else [*RELAUNCH, *flags.split(), "--"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        options = {"preexec_fn": hear_signals, "env": os.environ, **pipes, **options}
        return started([*supervisor, *command], cwd=self.folder, **options)

    def run(self, flags=None, status=0, **options):
        with self.start(flags, **options) as process:
            return self.finish(process, status)

    def finish(self, process, status=0):
        self.printed, self.said = process.communicate(timeout=300)
        assert process.returncode == status, self.said
        self.relaunches = self.said.count("leakfree: relaunch ")
        return self.printed

    @property
    def notes(self):
        file = self.folder / "notes"
        return file.read_text().splitlines() if file.exists() else []


@pytest.fixture
def program(on_disk):
    return Program(on_disk)
