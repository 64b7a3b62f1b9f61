"""The process in which the real env lives."""

import faulthandler
import os
import signal
from typing import Any

from leakfree_envs.processes.channel import serve
from leakfree_envs.processes.fork_server import serve_forks
from leakfree_envs.processes.pickling import pack, unpack
from leakfree_envs.recycling.errors import ErrorReport
from leakfree_envs.recycling.hosts import Host
from leakfree_envs.recycling.messages import News

_EXIT_SECONDS = 3

is_this_process = False


class _Server:
    """The first request builds a host, and the others are its methods."""

    host: Host | None = None

    def answer(self, request: list[Any]) -> list[Any]:
        """The packed reply: an error or None, the result, and `News`."""
        news: News = {}
        try:
            name, *args = unpack(request)
            if self.host is None:
                kind, *args = args
                self.host = kind(*args)
                return pack((None, None, news))
            error, result, news = self.host.answer(name, *args)
            try:
                return pack((error and ErrorReport(error), result, news), by_name=True)
            except Exception as error:
                raise TypeError(
                    f"the result of {name} can't leave the env's worker process: {error}"
                ) from error
        except Exception as error:
            return pack((ErrorReport(error), None, news))


def main() -> None:
    """Run as the fork server. Each of its forks answers the trainer until it has no more to ask."""
    global is_this_process
    descriptors = serve_forks()
    is_this_process = True
    faulthandler.enable()
    server, worker = _Server(), os.getpid()
    try:
        serve(descriptors, server.answer)
    finally:
        if os.getpid() == worker:  # and not a fork of the env's that is on its way out
            try:
                if server.host is not None:
                    server.host.leave()
            finally:  # a thread that the env has left running would hold up the exit for good
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(_EXIT_SECONDS)
