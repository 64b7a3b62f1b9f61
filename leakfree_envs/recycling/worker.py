"""The process in which the real env lives."""

import faulthandler
import os
import signal
from typing import Any

from leakfree_envs.recycling.channel import Channel
from leakfree_envs.recycling.errors import ErrorReport
from leakfree_envs.recycling.hosts import Host
from leakfree_envs.recycling.packing import pack, unpack

_EXIT_SECONDS = 3

is_this_process = False


class _Server:
    """The first request builds a host, and the others are its methods."""

    host: Host | None = None

    def answer(self, request: list[Any]) -> list[Any]:
        """The packed reply: an error or None, the result, and a checkpoint or None."""
        try:
            name, *args = unpack(request)
            if self.host is None:
                kind, *args = args
                self.host = kind(*args)
                return pack((None, None, None))
            self.host.unsent = None
            result = getattr(self.host, name)(*args)
            try:
                return pack((None, result, self.host.unsent), by_name=True)
            except Exception as error:
                what = repr(args[0]) if name in ("get", "call") else f"the result of {name}"
                raise TypeError(f"{what} can't leave the env's worker process: {error}") from error
        except Exception as error:
            return pack((ErrorReport(error), None, self.host and self.host.unsent))


def serve(*descriptors: int) -> None:
    """Answer the trainer's requests until it has no more."""
    global is_this_process
    is_this_process = True
    faulthandler.enable()
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    channel, server, worker = Channel(*descriptors), _Server(), os.getpid()
    try:
        while True:
            channel.send(server.answer(channel.receive()))
    except (EOFError, ConnectionError):  # dismissed, or the trainer has died
        pass
    finally:
        if os.getpid() == worker:  # and not a fork of the env's that is on its way out
            try:
                if server.host is not None:
                    server.host.close()
            finally:  # a thread that the env has left running would hold up the exit for good
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(_EXIT_SECONDS)
