"""What `soak` returns: results that can be read, shown, plotted and saved."""

import collections
import dataclasses
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.diagnosis.meters.catalog import METERS
from leakfree_envs.diagnosis.reports import documents, wording
from leakfree_envs.diagnosis.reports.soak_page import render_html, render_output
from leakfree_envs.diagnosis.reports.soak_result import Result, from_document, to_document
from leakfree_envs.diagnosis.reports.soak_terminal import as_text
from leakfree_envs.diagnosis.reports.text import printable
from leakfree_envs.stored_names import public

_COLUMNS = {"ops": np.int64, "seconds": np.float64, "aligned": np.bool_}
_COLUMNS |= dict.fromkeys(METERS, np.int64)
_HOW_TO_SAVE = 'For the full page, call .save("soak.html"). For all the data, .save("soak.json").'


@public("leakfree_envs.testing")
@dataclasses.dataclass(frozen=True, repr=False)
class SoakResult:
    """The outcome of one scenario. `str()` of it gives the verdict and the evidence.

    Attributes:
        target: The id, or the factory's name.
        scenario: "reset", "step", "render", "lifecycle" or "call".
        verdict: "leak", "flat", "bounded", "inconclusive", or "error" if it could not run.
        meter: The meter that the figure comes from.
        bytes_per_op: Growth per operation, if that meter counts bytes.
        count_per_op: Growth per operation, if it counts descriptors, threads or processes.
        evidence: The figures and what they mean, in words.
    """

    target: str
    scenario: str
    verdict: str
    meter: str | None
    bytes_per_op: float | None
    count_per_op: float | None
    evidence: str

    # All the rest, as the text of a soak's JSON file: pickles then hold nothing private, in a
    # format that every release opens. It is not a field, and earlier releases' pickles lack it.
    _json = ""

    @property
    def samples(self) -> dict[str, NDArray[Any]]:
        """Arrays of equal length, with an entry for each time that the meters were read.

        `ops` counts the operations so far, and `seconds` the time. `aligned` is true where the
        env had just been reset to one fixed scene, so those entries compare best. The others
        are the meters' levels: bytes for `heap`, `python_heap`, `mapped`, `rss`, `child_rss`,
        `child_mapped`, `unmapped` and `gpu`, and counts for the rest, such as `descriptors`.
        It is empty if nothing was measured.
        """
        found = self._whole().samples
        return {name: np.array(found[name], _COLUMNS[name]) for name in _COLUMNS if name in found}

    @property
    def plain_loop(self) -> dict[str, NDArray[Any]]:
        """`ops`, and the `memory` in bytes after them, while nothing collected garbage for it.

        When `meter` is "garbage" or "freed", the growth shows here and not in `samples`.
        """
        return {name: np.array(one, np.int64) for name, one in self._whole().plain_loop.items()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the web page or the JSON file, as `SoakResults.save` does."""
        SoakResults([self]).save(path)

    def __str__(self) -> str:
        return f"{self.target}, {self.scenario}: {self.verdict}. {self.evidence}"

    def __repr__(self) -> str:
        whole = self._whole()
        outcome = ", ".join(filter(None, [self.verdict, wording.pace(whole)]))
        lines = [] if self.verdict in ("flat", "bounded") else wording.evidence(whole).splitlines()
        return printable("\n  ".join([f"{self.target}, {self.scenario}: {outcome}", *lines]))

    def _repr_html_(self) -> str:
        return render_output([self._whole()], footer=_HOW_TO_SAVE)

    def _whole(self) -> Result:
        if self._json:
            return from_document(json.loads(self._json))[0]
        fields = dataclasses.asdict(self)
        return Result(message=fields.pop("evidence"), **fields)


@public("leakfree_envs.testing")
class SoakResults(list[SoakResult]):
    """A list of results, which shows as a table. Add two to see them in one."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write what `leakfree soak` does for `--html` or for `--json`, by how `path` ends.

        Raises:
            ValueError: `path` ends in neither ".html" nor ".json", or can't be written.
        """
        path = Path(path)
        if path.suffix.lower() not in (".html", ".json"):
            raise ValueError(f"cannot tell what to write to {path}: end it in .html or .json")
        documents.check_writable(path)
        wholes = self._wholes()
        # When, where and how it ran, as far as that is true of them all.
        first, *others = [json.loads(result._json or "{}") for result in self] or [{}]
        facts = {key: one for key, one in first.items() if all(o.get(key) == one for o in others)}
        document = {"format": documents.FORMAT, "kind": "soak", **facts}
        document["results"] = [dataclasses.asdict(whole) for whole in wholes]
        if path.suffix.lower() == ".json":
            documents.write_document(path, document)
        else:
            documents.write_text(path, render_html(wholes, document))

    def __add__(self, other: list[Any]) -> "SoakResults":  # type: ignore[override]
        return SoakResults([*self, *other]) if isinstance(other, list) else NotImplemented

    def __repr__(self) -> str:
        return as_text(self._wholes()) if self._is_table() else super().__repr__()

    def _repr_html_(self) -> str | None:
        return render_output(self._wholes(), footer=_HOW_TO_SAVE) if self._is_table() else None

    def _is_table(self) -> bool:
        return bool(self) and all(isinstance(item, SoakResult) for item in self)

    def _wholes(self) -> list[Result]:
        """Reports have one place for a target and scenario, so a repeated pair is numbered."""
        seen: collections.Counter[tuple[str, str]] = collections.Counter()
        wholes = []
        for result in self:
            seen[key := (result.target, result.scenario)] += 1
            name = result.target if seen[key] == 1 else f"{result.target} #{seen[key]}"
            wholes.append(dataclasses.replace(result._whole(), target=name))
        return wholes


def published(results: Sequence[Result], kwargs: Mapping[str, Any]) -> SoakResults:
    facts = to_document([], complete=True, bundled=False, kwargs=dict(_recorded(kwargs)))
    found = SoakResults()
    for result in results:
        one = SoakResult(
            result.target,
            result.scenario,
            result.verdict,
            result.meter,
            result.bytes_per_op,
            result.count_per_op,
            "\n".join([wording.evidence(result), *wording.footnotes([result])]),
        )
        text = documents.to_json({**facts, "results": [dataclasses.asdict(result)]})
        object.__setattr__(one, "_json", text)
        found.append(one)
    return found


def _recorded(kwargs: Mapping[str, Any]) -> Iterable[tuple[str, Any]]:
    """Each argument as JSON holds it, or else the name of its type."""
    for name, value in kwargs.items():
        try:
            yield name, json.loads(json.dumps(value))
        except (TypeError, ValueError):
            yield name, f"<{type(value).__name__}>"
