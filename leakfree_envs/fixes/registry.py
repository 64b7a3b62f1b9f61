"""Which fixes there are, and which of them are in force in this process."""

import functools
import importlib
import sys
import warnings
from collections.abc import Callable, Sequence

from leakfree_envs.fixes.fix import Edits, Fix, NothingToMend, UnrecognisedLibrary
from leakfree_envs.fixes.import_hook import ImportHook
from leakfree_envs.stored_names import public

# Each is a module of this package that defines FIX.
NAMES = ("box2d", "gymnasium", "metadrive", "chrono", "robosuite", "gym")

_in_force: dict[str, Edits] = {}


@public("leakfree_envs")
def patch(*names: str) -> list[str]:
    """Mend the known leaks of the named libraries, or of every one that is installed.

    No library is imported for this: one that the program imports later is mended then. A
    library whose version or code a fix does not recognise is left alone, with a `RuntimeWarning`.

    Args:
        names: Any of "box2d", "gymnasium", "metadrive", "chrono", "robosuite" and "gym".

    Returns:
        The names, of those asked for, whose fixes are now in force. Calling again changes
        nothing and returns the same.

    Raises:
        ValueError: A name is unknown. Nothing has been applied.
    """
    chosen = _choose(names)
    for name in chosen:
        if name in _in_force:
            continue
        fix: Fix = importlib.import_module(f"{__package__}.{name}").FIX
        if fix.is_installed():
            _apply(name, fix)
        elif names:
            _warn(name, f"{fix.package} is not installed")
    return [name for name in chosen if name in _in_force]


@public("leakfree_envs")
def unpatch(*names: str) -> list[str]:
    """Undo the named fixes, or all of them. Objects made while they were in force stay valid.

    Returns:
        The names of the fixes that were undone.

    Raises:
        ValueError: A name is unknown. Nothing has been undone.
    """
    undone = [name for name in _choose(names) if name in _in_force]
    for name in reversed(undone):
        _in_force.pop(name).undo()
    return undone


def in_force() -> list[str]:
    """The fixes that a worker process needs in order to behave as this one."""
    return list(_in_force)


def _choose(names: Sequence[str]) -> list[str]:
    for name in names:
        if name not in NAMES:
            raise ValueError(f"unknown fix {name!r}; the known ones are {', '.join(NAMES)}")
    return [name for name in NAMES if name in names or not names]


def _apply(name: str, fix: Fix) -> None:
    try:
        fix.check_version()
    except UnrecognisedLibrary as reason:
        _warn(name, reason)
        return
    edits = _in_force[name] = Edits()
    for module, mend in fix.mends.items():
        if name not in _in_force:  # refused by the module before
            return
        if module in sys.modules:
            _mend(name, mend, edits)
        else:
            hook = ImportHook(module, functools.partial(_mend, name, mend, edits))
            hook.install()
            edits.on_undo(hook.remove)


def _mend(name: str, mend: Callable[[Edits], None], edits: Edits) -> None:
    try:
        mend(edits)
    except NothingToMend:
        unpatch(name)
    except UnrecognisedLibrary as reason:
        unpatch(name)
        _warn(name, reason)
    except BaseException:
        unpatch(name)
        raise


def _warn(name: str, reason: object) -> None:
    message = f"leakfree_envs did not apply its {name!r} fix: {reason}"
    warnings.warn(message, RuntimeWarning, stacklevel=2)
