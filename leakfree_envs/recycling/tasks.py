"""Keeping many workers busy from one thread.

A task is a generator that yields just after it has sent a request, and waits for the reply
when it is resumed. Resuming tasks in turns lets all their workers run at once.
"""

from collections.abc import Generator, Iterable
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")
Task = Generator[None, None, Result]


def run(task: Task[Result]) -> Result:
    try:
        while True:
            next(task)
    except StopIteration as finished:
        result: Result = finished.value
        return result
    except RuntimeError as error:
        if (stop := _stop_iteration_in(error)) is None:
            raise
    finally:
        task.close()
    raise stop


def _stop_iteration_in(error: Exception) -> StopIteration | None:
    """An env's own StopIteration, which Python wraps in a RuntimeError as it leaves a task."""
    cause = error.__cause__
    return cause if type(error) is RuntimeError and isinstance(cause, StopIteration) else None


class Batch(Generic[Result]):
    """Tasks whose first requests are sent at once. One that fails doesn't stop the others."""

    def __init__(self, tasks: Iterable[Task[Result]]) -> None:
        self._running = list(enumerate(tasks))
        self._results: list[Any] = [None] * len(self._running)
        self._errors: list[Exception] = []
        self._resume_each()

    def results(self) -> list[Result]:
        """Finish every task. Then raise the first error, if there was one."""
        while self._running:
            self._resume_each()
        if self._errors:
            raise self._errors[0]
        return self._results

    def _resume_each(self) -> None:
        unfinished = []
        try:
            for index, task in self._running:
                try:
                    next(task)
                except StopIteration as finished:
                    self._results[index] = finished.value
                except Exception as error:
                    self._errors.append(_stop_iteration_in(error) or error)
                else:
                    unfinished.append((index, task))
        except BaseException:
            for _, task in self._running:
                task.close()
            raise
        self._running = unfinished
