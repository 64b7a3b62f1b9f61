"""The socket between a supervisor and each `Checkpoints` of its program.

The program sends its whole `Status` whenever that changes. The supervisor only ever says "stop".
The socket has a name but no file, so it passes through any launcher and leaves nothing behind.
"""

import contextlib
import dataclasses
import json
import os
import secrets
import select
import socket
import struct
import time

ADDRESS_VARIABLE = "LEAKFREE_RELAUNCH_ADDRESS"
_CREDENTIALS = struct.Struct("iII")  # pid, user and group
_LONGEST_MESSAGE = 1 << 16


@dataclasses.dataclass
class Status:
    """Of one `Checkpoints`. Moments are on the clock of `time.monotonic()`, and 0 for never.

    Attributes:
        loaded: The digest of the checkpoint that it went on from.
        saved: The digest of the last one that it has written.
        began_at: When its work began.
        saved_at: When the state in that checkpoint was offered.
        offers: How many, up to 2.
        gap: The longest time between two offers, to within a quarter.
        save_seconds, save_memory, file_size: Those of the last save, or of its rehearsal.
        failure: Why the last save failed, if it did.
        has_stopped: It has saved in order to stop.
    """

    folder: str
    has_checkpoint: bool = False
    loaded: str = ""
    saved: str = ""
    began_at: float = 0.0
    saved_at: float = 0.0
    offers: int = 0
    gap: float = 0.0
    is_saving: bool = False
    save_seconds: float = 0.0
    save_memory: int = 0
    file_size: int = 0
    failure: str = ""
    has_stopped: bool = False


class ToSupervisor:
    """The program's end. Without a supervisor it does nothing.

    Attributes:
        pid: The supervisor's.
    """

    def __init__(self) -> None:
        self.pid: int | None = None
        self._socket: socket.socket | None = None
        if address := os.environ.get(ADDRESS_VARIABLE):
            self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            self._socket.setblocking(False)
            try:
                self._socket.connect(f"\0{address}")
                self.pid = _peer(self._socket)[0]
                self._news = select.poll()
                self._news.register(self._socket, select.POLLIN)
            except OSError:  # it is on another machine, or has ended
                self.close()

    def send(self, status: Status) -> None:
        if self._socket is not None:
            with contextlib.suppress(OSError):
                self._socket.send(json.dumps(vars(status)).encode(), socket.MSG_NOSIGNAL)

    def asks_to_stop(self) -> bool:
        """So does one that has been killed."""
        return self._socket is not None and bool(self._news.poll(0))

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
            self._socket = None

    __del__ = close


class Client:
    """The supervisor's view of one `Checkpoints`."""

    def __init__(self, connection: socket.socket, pid: int) -> None:
        self.pid, self.status = pid, Status("")
        self.is_open, self.was_asked = True, False
        self._connection = connection
        connection.setblocking(False)

    def ask_to_stop(self) -> None:
        if not self.was_asked:
            self.was_asked = True
            with contextlib.suppress(OSError):
                self._connection.send(b"s", socket.MSG_NOSIGNAL)

    def hear(self) -> None:
        while self.is_open:
            try:
                message = self._connection.recv(_LONGEST_MESSAGE)
            except BlockingIOError:
                return
            except ConnectionResetError:  # it left our request unread; its last words follow
                continue
            if message:
                # The program's Python may have another release of this package.
                told = json.loads(message)
                vars(self.status).update((k, told[k]) for k in vars(self.status).keys() & told)
            else:
                self.close()

    def close(self) -> None:
        self.is_open = False
        self._connection.close()


class ToProgram:
    """The supervisor's end, for one launch.

    Attributes:
        words: What the `resuming` hook has said, and when it first did.
    """

    def __init__(self) -> None:
        self.address = f"leakfree-relaunch-{secrets.token_hex(8)}"
        self.clients: list[Client] = []
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.bind(f"\0{self.address}")
        self._socket.listen(socket.SOMAXCONN)
        self._socket.setblocking(False)
        self.words: dict[bytes, float] = {}
        self._hooks = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._hooks.bind(f"\0{self.address}")
        self._hooks.setblocking(False)

    def hear(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while True:
                self.words.setdefault(self._hooks.recv(16), time.monotonic())
        with contextlib.suppress(BlockingIOError):
            while True:
                connection, _ = self._socket.accept()
                pid, user, _ = _peer(connection)
                if user == os.geteuid():
                    self.clients.append(Client(connection, pid))
                else:
                    connection.close()
        for client in self.clients:
            client.hear()

    def close(self) -> None:
        self._socket.close()
        self._hooks.close()
        for client in self.clients:
            client.close()


def _peer(connection: socket.socket) -> tuple[int, ...]:
    packed = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return _CREDENTIALS.unpack(packed)
