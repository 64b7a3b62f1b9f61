"""The outcome of one scenario on one target, as it is stored in JSON."""

import dataclasses
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any

from leakfree_envs.diagnosis.reports.documents import NUMBER, DocumentError, new_document, require

# The exit status for each verdict, in the order in which they take precedence.
_STATUS = {"leak": 1, "error": 2, "inconclusive": 3, "bounded": 0, "flat": 0}


@dataclasses.dataclass(frozen=True)
class Site:
    """Where growth is allocated, innermost frame first; or a `handle` that is left open."""

    per_op: float
    python: list[str] = dataclasses.field(default_factory=list)
    native: list[str] = dataclasses.field(default_factory=list)
    handle: str = ""
    own: str | None = None
    habit: str | None = None


@dataclasses.dataclass(frozen=True)
class Holder:
    """The path to something that gained `count` entries and `bytes` in a result's `traced_ops`."""

    path: str
    count: int
    bytes: int
    garbage: bool = False
    habit: str | None = None


@dataclasses.dataclass(frozen=True)
class GrowingType:
    type: str
    count: int
    bytes: int


@dataclasses.dataclass(frozen=True)
class Result:
    """docs/reference/json.md has each field. New ones need a default, so that old files open."""

    target: str
    scenario: str
    verdict: str
    bytes_per_op: float | None = None
    count_per_op: float | None = None
    meter: str | None = None
    resource: str | None = None
    low: float | None = None
    high: float | None = None
    detectable_per_op: float | None = None
    detectable_every: float | None = None
    rule: str | None = None
    only_when: str | None = None
    seconds_to_exhaustion: float | None = None
    message: str = ""
    notes: list[str] = dataclasses.field(default_factory=list)
    detail: str = ""
    control: bool = False
    patched: bool = False
    fixes: list[str] = dataclasses.field(default_factory=list)
    render_mode: str | None = None
    ops: int = 0
    seconds: float = 0.0
    ops_per_second: float | None = None
    stopped: str = "finished"
    meters: dict[str, str] = dataclasses.field(default_factory=dict)
    missing_meters: list[str] = dataclasses.field(default_factory=list)
    pools: dict[str, dict[str, int]] = dataclasses.field(default_factory=dict)
    sites: list[Site] = dataclasses.field(default_factory=list)
    holders: list[Holder] = dataclasses.field(default_factory=list)
    types: list[GrowingType] = dataclasses.field(default_factory=list)
    traced_ops: int = 0
    samples: dict[str, list[float]] = dataclasses.field(default_factory=dict)
    plain_loop: dict[str, list[float]] = dataclasses.field(default_factory=dict)

    @property
    def per_op(self) -> float | None:
        return self.bytes_per_op if self.count_per_op is None else self.count_per_op

    @property
    def passed(self) -> bool:
        return _STATUS[self.verdict] == 0

    def noting(self, note: str) -> "Result":
        return dataclasses.replace(self, notes=[*self.notes, note])

    @property
    def label(self) -> str:
        role = " (patched)" if self.patched else " (control)" if self.control else ""
        return self.target + role


def exit_status(results: Iterable[Result]) -> int:
    verdicts = {result.verdict for result in results if not result.control}
    return next((status for verdict, status in _STATUS.items() if verdict in verdicts), 0)


def to_document(results: Iterable[Result], **fields: Any) -> dict[str, Any]:
    stored = [dataclasses.asdict(result) for result in results]
    return {**new_document("soak"), **fields, "results": stored}


def from_document(document: Mapping[str, Any]) -> list[Result]:
    """The results in a stored soak. Fields that a later release has added are ignored."""
    results: list[Result] = _load(document.get("results"), list[Result], "results")
    for index, result in enumerate(results):
        if result.verdict not in _STATUS:
            raise DocumentError(f"results[{index}].verdict is unknown: {result.verdict!r:.40}")
        lengths = {len(column) for column in result.samples.values()}
        if len(lengths) > 1 or (lengths and "ops" not in result.samples):
            raise DocumentError(f"results[{index}].samples has lost some of its values")
        if len({len(column) for column in result.plain_loop.values()}) > 1:
            raise DocumentError(f"results[{index}].plain_loop has lost some of its values")
    return results


def _load(value: Any, kind: Any, where: str) -> Any:
    """`value` from JSON, checked against the annotation `kind`."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _load(value, arguments[0], where)
    if origin is list:
        items = enumerate(require(value, list, where))
        return [_load(item, arguments[0], f"{where}[{index}]") for index, item in items]
    if origin is dict:
        entries = require(value, dict, where).items()
        return {key: _load(item, arguments[1], f"{where}[{key!r:.40}]") for key, item in entries}
    if kind in NUMBER:
        return kind(require(value, NUMBER, where))
    if not dataclasses.is_dataclass(kind):
        return require(value, kind, where)

    require(value, dict, where)
    loaded = {}
    for field in dataclasses.fields(kind):
        required = field.default is field.default_factory is dataclasses.MISSING
        if required or field.name in value:
            loaded[field.name] = _load(value.get(field.name), field.type, f"{where}.{field.name}")
    return kind(**loaded)  # type: ignore[operator]
