"""A start-up hook that notes whether a relaunched program reads a file that it wrote before.

Nothing else shows that one which saves on a signal goes on, and doesn't start over each time.
Any Python 3 may run this file, so it imports nothing of the package.
"""

import os
import sys

# The supervisor's socket, and the times between which the last launch ran.
VARIABLE = "LEAKFREE_RELAUNCH_READS"
LISTENING, HAS_READ = b"listening", b"read"


def start() -> None:
    if VARIABLE not in os.environ or not hasattr(sys, "addaudithook"):
        return
    address, since, until = os.environ[VARIABLE].split()
    is_waiting = [True]

    def on_event(event: str, arguments: tuple) -> None:  # type: ignore[type-arg]
        if event not in ("open", "sqlite3.connect") or not is_waiting:
            return
        try:
            if event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC):
                return
            is_code = os.fsdecode(arguments[0]).endswith((".py", ".pyc"))
            if not is_code and float(since) <= os.stat(arguments[0]).st_mtime <= float(until):
                is_waiting.clear()
                _say(address, HAS_READ)
        except (OSError, TypeError, ValueError):
            pass

    sys.addaudithook(on_event)
    _say(address, LISTENING)


def _say(address: str, word: bytes) -> None:
    import _socket  # `socket` would bring a dozen modules into the program

    line = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
    try:
        line.sendto(word, _socket.MSG_DONTWAIT, "\0" + address)
    except OSError:
        pass
    finally:
        line.close()
