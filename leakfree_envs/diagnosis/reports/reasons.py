"""The judge's reasons in words. Each phrase follows the name of what was judged."""

from collections.abc import Mapping
from typing import Any

from leakfree_envs.diagnosis.verdict.finding import Finding, Reason
from leakfree_envs.diagnosis.verdict.series import MIN_SAMPLES
from leakfree_envs.units import format_size

_PHRASES = {
    Reason.REFILLING: "so far only fills memory that it had freed",
    Reason.LEVELLED: "grew, then levelled",
    Reason.SAWTOOTH: "rises and falls, with no clear rise in its troughs",
    Reason.SMALL_STEPS: "grew by no more than three small steps",
    Reason.FILLING: "fills memory that it had reserved, with up to {to_go} to go",
    Reason.WITHIN_ALLOWANCE: "built up for a while, and was not on course for much more",
    Reason.RECYCLED: "grows only in a recycled worker, which is replaced {detail}",
    Reason.UNEVEN: "keeps growing unevenly, as a rare leak or a cache that is filling would",
    Reason.SLOWING: "grew more slowly towards the end, but had not levelled",
    Reason.UNSETTLED: "grew in a few steps or only lately, and has not stood still since",
    Reason.FAINT: "seems to be creeping up, but by too little to be sure",
    Reason.LONG_TEETH: "rises and falls too slowly for its troughs to be compared",
    Reason.MAY_BE_FILLING: "fills memory that {allocator} had reserved, like a leak or a buffer",
    Reason.FILLING_TOO_MUCH: "fills memory that it had reserved, and the {to_go} to go won't fit",
    Reason.MAY_PASS_ALLOWANCE: "had no time or room to show where it stops",
    Reason.FILLING_A_QUEUE: "is filling {detail}",
    Reason.MAY_BE_STARTING: "may not go on, as a trace found no line that adds to it",
    Reason.FEW_SAMPLES: f"has fewer than the {MIN_SAMPLES} samples that a verdict needs",
    Reason.FEW_EPISODES: "shows no leak yet, but too few episodes have ended",
    Reason.SPARE_MEMORY: "shows no leak yet, but one would first fill what {allocator} keeps spare",
    Reason.NO_HEAP_COUNT: "shows no leak yet, but with no count of the heap that takes longer",
    Reason.SHORT_PLAIN_LOOP: "had too little time to show whether it builds up",
    Reason.UNTRIED_FILES: "may include files that are piling up, with no time to tell whose",
}


def phrase(finding: Finding, allocator: str | None = None, detail: str = "") -> str:
    """Nothing for what is flat, or plainly a leak."""
    to_go = "" if finding.may_leak else format_size(finding.to_go)
    blanks = {"to_go": to_go, "allocator": allocator or "it", "detail": detail}
    return _PHRASES.get(finding.reason, "").format(**blanks)


def budget(size: int | None) -> str:
    """When a recycled worker is replaced: at `size`, or by its episodes if that is 0."""
    if size is None:
        return "in time"
    return f"at {format_size(size)}" if size else "after a number of episodes"


def queue(holder: Mapping[str, Any]) -> str:
    return f"{holder['path']}, which stops at {holder['capacity']:,} entries"
