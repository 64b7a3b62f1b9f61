"""What `--replace` tells the user: once in a run, however many workers it starts."""

import contextlib
import os
import tempfile
import warnings

VARIABLE = "LEAKFREE_RUN_NOTICES"
_FILE = "leakfree-notices"
_said: set[str] = set()


def shared_record() -> dict[str, str]:
    """The environment in which all descendants of this process note what they have said."""
    with contextlib.suppress(OSError):  # without one, each process speaks for itself
        descriptor, path = tempfile.mkstemp(prefix=_FILE)
        os.unlink(path)
        os.set_inheritable(descriptor, True)
        return {VARIABLE: f"/proc/{os.getpid()}/fd/{descriptor}"}
    return {}


def say(text: str) -> None:
    """Past the filters, since many training scripts ignore all warnings."""
    if text not in _said:
        _said.add(text)
        if not _another_has_said(text):
            warnings.showwarning(text, RuntimeWarning, "leakfree run --replace", 0, line="")


def say_stock_runs(name: str, reason: str) -> None:
    say(f"{name} runs on Gymnasium's own env, mended but no faster, because {reason}.")


def _another_has_said(text: str) -> bool:
    path, line = os.environ.get(VARIABLE, ""), f"{text!a}\n"
    with contextlib.suppress(OSError):
        # The program may have closed that descriptor, and opened a file of its own in its place.
        if os.path.basename(os.readlink(path)).startswith(_FILE):
            with open(path, "a+", encoding="ascii") as record:
                os.lockf(record.fileno(), os.F_LOCK, 0)
                record.seek(0)
                if line in record.readlines():
                    return True
                record.write(line)
    return False
