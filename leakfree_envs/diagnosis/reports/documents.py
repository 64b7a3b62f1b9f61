"""Reading and writing the files that hold results."""

import datetime
import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from leakfree_envs.diagnosis.meters.machine import describe_machine, describe_versions

FORMAT = 1
NUMBER = (int, float)
NULL = type(None)
_LARGEST_NUMBER = 1e100  # beyond any reading, and small enough to square


class DocumentError(ValueError):
    """A file can't be read or written. The message says why."""


def new_document(kind: str) -> dict[str, Any]:
    """The fields that every file of results starts with."""
    return {
        "format": FORMAT,
        "kind": kind,
        "created": datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds"),
        "versions": describe_versions(),
        "machine": describe_machine(),
    }


def read_document(path: str | Path) -> dict[str, Any]:
    """The JSON object in `path`, once it is known to be in a format that this release reads."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise DocumentError(f"cannot read {path}: {error.strerror}") from None
    if not content.strip():
        raise DocumentError(f"{path} is empty")
    try:
        # Given bytes, json copes with the byte order marks and UTF-16 that Windows tools write.
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise DocumentError(f"{path} is damaged or is not JSON: {error}") from None

    version = document.get("format") if isinstance(document, dict) else None
    if isinstance(version, bool) or not isinstance(version, NUMBER) or not version >= 1:
        raise DocumentError(f'{path} was not written by leakfree: it has no "format" number')
    if version > FORMAT:
        raise DocumentError(
            f"{path} is in format {version}, which is newer than this release reads"
            f" (format {FORMAT}): upgrade leakfree-envs"
        )
    return dict(document)


def require(value: Any, kinds: type | tuple[type, ...], where: str) -> Any:
    """`value`, if it is of one of these types and any number is finite. `where` names it."""
    kinds = kinds if isinstance(kinds, tuple) else (kinds,)
    if type(value) not in kinds:
        found = "missing" if value is None else f"{value!r:.40}"
        names = {str: "text", list: "a list", dict: "an object", bool: "true or false"}
        number = "a number" if float in kinds else "a whole number"
        raise DocumentError(f"{where} should be {names.get(kinds[0], number)}, but is {found}")
    if isinstance(value, NUMBER) and not abs(value) < _LARGEST_NUMBER:
        raise DocumentError(f"{where} is out of range: {value!r:.40}")
    return value


def check_writable(path: str | Path) -> None:
    """Refuse a path that `write_text` would fail on, without touching what is there."""
    target = Path(path)
    try:
        if target.is_dir() or str(path).endswith(os.sep):
            raise DocumentError(f"cannot write {path}: it is a folder")
        if target.exists() and not os.access(target, os.W_OK):
            raise DocumentError(f"cannot write {path}: it is read-only")
        if not is_stream(target):
            draft = _draft_of(target)
            draft.touch()
            draft.unlink()
    except FileNotFoundError:
        cause = "its folder does not take new files"
        if not target.parent.is_dir():
            cause = f"there is no folder {target.parent}"
        raise DocumentError(f"cannot write {path}: {cause}") from None
    except OSError as error:
        raise DocumentError(f"cannot write {path}: {error.strerror}") from None


def check_outputs(json_path: str | None, html_path: str | None) -> None:
    """Refuse `--json` and `--html` before the run, if either could not be written after it."""
    paths = [path for path in (json_path, html_path) if path is not None]
    for path in paths:
        check_writable(path)
    if len({Path(path).resolve() for path in paths}) < len(paths):
        raise DocumentError("--json and --html name the same file")


def is_stream(path: str | Path) -> bool:
    """Whether `path` is a pipe or a device, which can be written once but never replaced."""
    target = Path(path)
    names_a_descriptor = str(target).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return target.exists() and (names_a_descriptor or not target.is_file())


def write_text(path: str | Path, text: str) -> None:
    """Replace `path` in one move, so that a kill leaves either the old file or the new."""
    target = Path(path)
    content = text.encode(errors="backslashreplace")
    try:
        if is_stream(target):
            with target.open("ab") as stream:
                stream.write(content)
            return
        draft = _draft_of(target)
        try:
            draft.write_bytes(content)
            draft.replace(target.resolve())
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DocumentError(f"cannot write {path}: {error.strerror}") from None


def write_document(path: str | Path, document: Mapping[str, Any]) -> None:
    write_text(path, to_json(document))


def to_json(document: Mapping[str, Any]) -> str:
    return _to_json(document) + "\n"


def _draft_of(target: Path) -> Path:
    real = target.resolve()
    return real.with_name(f".{real.name[:100]}.{os.getpid()}.tmp")


def _to_json(value: Any, indent: str = "") -> str:
    """Indented JSON with each list of numbers on one line, and null for what isn't finite."""
    inner = indent + "  "
    if isinstance(value, Mapping) and value:
        fields = [f"{inner}{json.dumps(str(k))}: {_to_json(v, inner)}" for k, v in value.items()]
        return "{\n" + ",\n".join(fields) + f"\n{indent}}}"
    if isinstance(value, list | tuple):
        if all(item is None or isinstance(item, NUMBER) for item in value):
            return json.dumps([item if math.isfinite(item or 0) else None for item in value])
        items = [_to_json(item, inner) for item in value]
        return "[\n" + ",\n".join(inner + item for item in items) + f"\n{indent}]"
    if isinstance(value, float) and not math.isfinite(value):
        return "null"
    return json.dumps(value)
