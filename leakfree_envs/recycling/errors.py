"""What can go wrong with a worker, and how an env's exception gets back to the caller."""

import pickle
import traceback
from typing import Any, NoReturn

from leakfree_envs.processes.pickling import dumps
from leakfree_envs.stored_names import public


@public("leakfree_envs.recycling")
class WorkerError(RuntimeError):
    """Workers keep failing, or one raised an exception that can't be rebuilt in the caller."""


class WorkerTraceback(Exception):
    """The cause of a re-raised exception, so that Python prints the worker's frames too."""


class ErrorReport:
    """An exception in a form that always pickles."""

    def __init__(self, error: Exception) -> None:
        self.summary = "".join(traceback.format_exception_only(error)).strip()
        self._traceback = "".join(traceback.format_exception(error)).strip()
        self._pickled = _faithful_pickle(error)

    def raise_again(self) -> NoReturn:
        try:
            error = pickle.loads(self._pickled)
        except Exception:
            error = WorkerError(self.summary)
        raise error from WorkerTraceback(f"in the worker\n{self._traceback}")


class _WithoutInit:
    """Pickles an exception whose `__init__` doesn't take its own `args` back."""

    def __init__(self, error: Exception, attributes: dict[str, Any]) -> None:
        self._recipe = (_blank_error, (type(error), error.args), attributes)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe


def _blank_error(kind: type[Exception], args: tuple[Any, ...]) -> Exception:
    return kind.__new__(kind, *args)


def _faithful_pickle(error: Exception) -> bytes:
    """The fullest pickle of `error` that comes back with the same message; empty if none does."""
    for form in (error, _WithoutInit(error, vars(error)), _WithoutInit(error, {})):
        try:
            pickled = dumps(form)
            if str(pickle.loads(pickled)) == str(error):
                return pickled
        except Exception:
            continue
    return b""
