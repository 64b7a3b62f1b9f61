"""Gives the trainer's log handlers the records that a plain env would have sent them."""

import collections
import logging
import logging.handlers
from typing import Any

_MOST_WAITING = 10_000  # records from one request

waiting: collections.deque[dict[str, Any]] = collections.deque(maxlen=_MOST_WAITING)


def trainers_levels() -> dict[str, int]:
    """By logger. Empty if it has no handlers, as a worker's then print just what its own would."""
    known = [logging.root, *logging.root.manager.loggerDict.values()]
    loggers = [each for each in known if isinstance(each, logging.Logger)]
    if all(type(each) is logging.NullHandler for logger in loggers for each in logger.handlers):
        return {}
    return {each.name: each.level for each in loggers if each.level}


class _Relay(logging.handlers.QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        plain = vars(record).items()
        waiting.append({k: v for k, v in plain if isinstance(v, str | int | float | None)})


def start(levels: dict[str, int]) -> None:
    """In a worker. A record that one of the env's own handlers takes is not sent as well."""
    for name, level in levels.items():
        logging.getLogger(name).setLevel(level)
    if levels:
        logging.lastResort = _Relay(None)  # type: ignore[arg-type]


def taken() -> list[dict[str, Any]]:
    return [waiting.popleft() for _ in range(len(waiting))]


def deliver(records: list[dict[str, Any]]) -> None:
    for fields in records:
        logging.getLogger(fields["name"]).handle(logging.makeLogRecord(fields))
