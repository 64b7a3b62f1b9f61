"""Starts a worker in an interpreter of its own, where no page is shared with another worker."""

import contextlib
import os
import subprocess
import threading
from collections.abc import Mapping
from typing import IO

from leakfree_envs.processes.starting import python_command

_OUTPUT_KEPT = 16_384  # bytes
_EXIT_PATIENCE = 1.0  # seconds


class FreshInterpreter:
    """A `Launcher` of one worker. That reads no input, and the end of its output is kept.

    Args:
        module: Its `main()` finds `argument` and the descriptors of its channel in `sys.argv`.
        variables: The worker's environment.
    """

    _keeper: "subprocess.Popen[bytes]"
    _reader: threading.Thread

    def __init__(self, module: str, argument: str, variables: Mapping[str, str]) -> None:
        self._module, self._argument, self._variables = module, argument, variables
        self._output = b""

    @property
    def output(self) -> str:
        return self._output.decode(errors="replace")

    def launch(self, lifeline: int, requests: int, replies: int, memory: int) -> None:
        channel = (requests, replies, memory)
        self._keeper = subprocess.Popen(
            python_command(self._module, self._argument, *map(str, channel), lifeline=lifeline),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=(lifeline, *channel),
            env=self._variables,
            start_new_session=True,  # out of the reach of Ctrl-C
        )
        self._reader = threading.Thread(target=self._read, args=[self._keeper.stdout], daemon=True)
        self._reader.start()

    def kill(self) -> None:
        self._keeper.kill()

    def close(self) -> None:
        """Once the worker has ended: wait for its keeper, and for the last of its output."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._keeper.wait(_EXIT_PATIENCE)
        self.kill()
        self._keeper.wait()
        self._reader.join(_EXIT_PATIENCE)

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), 65_536):
                self._output = (self._output + chunk)[-_OUTPUT_KEPT:]
