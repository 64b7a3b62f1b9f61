from collections.abc import Callable

class Turn:
    """A `with` block that one thread at a time may be in, to any depth.

    Another raises `RuntimeError`. It would otherwise free a world that the first is using, and
    waiting would hang a forked child.
    """

    @property
    def chores(self) -> dict[object, Callable[[], bool]]:
        """Each is called as the outermost block starts and ends, until it returns False."""

    def __enter__(self) -> None: ...
    def __exit__(self, *exc_info: object) -> None: ...
