"""Checks a stored watch before it is shown. Fields that format 1 began without may be missing."""

from collections.abc import Mapping
from typing import Any

from leakfree_envs.diagnosis.reports.documents import NULL, NUMBER, DocumentError, require

Fields = Mapping[str, Any]

_DOCUMENT_FIELDS: dict[str, Any] = {
    "command": str,
    "complete": bool,
    "exit_status": (int, NULL),
    "seconds": NUMBER,
    "shared_pages_count_once": bool,
    "limit": dict,
    "total": dict,
    "processes": list,
    "processes_left_out": int,
}
_LIMIT_FIELDS: dict[str, Any] = {"source": str, "bytes": NUMBER, "free_bytes": NUMBER}
_SERIES_FIELDS: dict[str, Any] = {
    "verdict": str,
    "reason": str,
    "bytes_per_second": NUMBER,
    "interval": list,
    "detectable_bytes_per_second": NUMBER,
    "seconds_to_exhaustion": (*NUMBER, NULL),
    "memory_bytes": NUMBER,
    "peak_bytes": NUMBER,
    "samples": dict,
    "detectable_every_seconds": (*NUMBER, NULL),
}
_COUNT_FIELDS: dict[str, Any] = {"what": str, "verdict": str, "per_second": NUMBER, "count": NUMBER}
_PROCESS_FIELDS: dict[str, Any] = {
    "pid": int,
    "parent": int,
    "child_number": (int, NULL),
    "command": str,
    "ended": bool,
    "allocator": (str, NULL),
    "explanation": (dict, NULL),
}
_EXPLANATION_LISTS: dict[str, dict[str, Any]] = {
    "lines": {"share": NUMBER, "own": (str, NULL), "python": list, "native": list},
    "holders": {"path": str, "count": NUMBER, "bytes": NUMBER, "garbage": bool},
    "types": {"type": str, "count": NUMBER, "bytes": NUMBER},
}
_OPTIONAL_SERIES: dict[str, Any] = {
    "unmapped": {},
    "unclaimed": {"files": str},
    "gpu": {"whole_device": bool},
}
_SHORT_LIVED_FIELDS: dict[str, Any] = {"count": int, "peak_bytes": NUMBER, "commands": list}


def validate(document: Fields) -> None:
    """Raise DocumentError unless all that the report shows is there."""
    _require_fields(document, _DOCUMENT_FIELDS, "")
    _require_fields(document["limit"], _LIMIT_FIELDS, "limit.")
    _validate_series(document["total"], "total.")
    for name, fields in _OPTIONAL_SERIES.items():
        if (series := require(document.get(name), (dict, NULL), name)) is not None:
            _require_fields(series, fields, f"{name}.")
            _validate_series(series, f"{name}.")
    if (folded := require(document.get("short_lived"), (dict, NULL), "short_lived")) is not None:
        _require_fields(folded, _SHORT_LIVED_FIELDS, "short_lived.")
    for index, process in enumerate(document["processes"]):
        where = f"processes[{index}]"
        _require_fields(require(process, dict, where), _PROCESS_FIELDS, f"{where}.")
        _validate_series(process, f"{where}.")
        if explanation := process.get("explanation"):
            _validate_explanation(explanation, f"{where}.explanation.")


def _validate_explanation(explanation: Fields, where: str) -> None:
    _require_fields(explanation, {"seconds": NUMBER, "notes": list}, where)
    for note in explanation["notes"]:
        require(note, str, f"each of {where}notes")
    for name, fields in _EXPLANATION_LISTS.items():
        for index, entry in enumerate(require(explanation.get(name), list, where + name)):
            place = f"{where}{name}[{index}]"
            _require_fields(require(entry, dict, place), fields, f"{place}.")


def _require_fields(fields: Fields, kinds: Mapping[str, Any], where: str) -> None:
    for name, kind in kinds.items():
        require(fields.get(name), kind, where + name)


def _validate_series(series: Fields, where: str) -> None:
    _require_fields(series, _SERIES_FIELDS, where)
    for count in require(series.get("piling_up", []), list, f"{where}piling_up"):
        _require_fields(
            require(count, dict, f"{where}piling_up"), _COUNT_FIELDS, f"{where}piling_up."
        )
    samples = series["samples"]
    _require_fields(samples, {"seconds": list, "memory_bytes": list}, f"{where}samples.")
    for number in (*samples["seconds"], *samples["memory_bytes"], *series["interval"]):
        require(number, NUMBER, f"each of {where}samples and {where}interval")
    if len(samples["seconds"]) != len(samples["memory_bytes"]):
        raise DocumentError(f"the lists in {where}samples differ in length")
    if len(series["interval"]) != 2:
        raise DocumentError(f"{where}interval should hold two numbers")
