"""What the supervisor tells the user."""

import shlex
import signal
from collections.abc import Sequence

from leakfree_envs.relaunching.budget import Budget
from leakfree_envs.relaunching.gauge import Gauge, Measure
from leakfree_envs.units import format_duration, format_size

OUR_FAULT = "the supervisor failed, and the program runs on without it"
CAN_STOP = "the program has now offered a checkpoint, and can be relaunched"
CANNOT_SAVE = "the program cannot save, so it is not stopped until it can"
AT_THE_LIMIT = "was killed at the cgroup's limit, before it came to a safe point"
BY_THE_KERNEL = "was killed by the kernel for memory"
FAILED = "failed before it had saved"
NO_CHECKPOINT = "it has no checkpoint to go on from"
SAVED_NOTHING = "the relaunch made no progress, as it saved no new checkpoint"
SAME_STATE = "the relaunch made no progress, as it saved a state that it had saved before"
KILLED_UNSAVED = "it was killed before it had saved"
OVER_AT_ONCE = "it was over the budget as soon as it had started"
READ_NOTHING = (
    "it read no file that the launch before it wrote, so it seems to start over. Have it load what"
    " it saved. If it does, in native code, say so with --max-relaunches"
)

_LIMITS = {
    "machine": "fitted to what is free of this machine's {}",
    "cgroup": "fitted to the cgroup's {}",
    "ulimit": "fitted to the {} of address space that ulimit -v allows",
    "user": "--max-memory",
    "kill": "lowered after a kill",
}


def budget_of(budget: Budget) -> str:
    source = _LIMITS[budget.source].format(format_size(budget.limit))
    return f"a budget of {format_size(budget.size)} ({source})"


def cannot_stop(number: int | None, has_checkpoints: bool, gauge: Gauge) -> str:
    if number:
        cause = f"it has no handler for {signal.Signals(number).name}, which would kill it unsaved"
    elif has_checkpoints:
        cause = "it has no open Checkpoints that has been offered a state"
    else:
        cause = "it has not used leakfree_envs.Checkpoints so far, and no --signal was given"
    fullest = gauge.fullest(0)
    return (
        f"the program cannot be relaunched, and runs on undisturbed: {cause}."
        f" It holds {format_size(fullest.size)} of {budget_of(fullest.budget)}."
    )


def too_slow(grace: float) -> str:
    return f"was killed, as it had not stopped within the --grace of {format_duration(grace)}"


def too_much(max_memory: float, budget: Budget) -> str:
    return f"--max-memory {format_size(max_memory)} doesn't fit, so it has {budget_of(budget)}"


def loaded_nothing(folders: Sequence[str]) -> str:
    return (
        f"it did not load the checkpoint in {' or '.join(folders)}. Give Checkpoints the same"
        " folder in every launch, with no time in its name, and call load()"
    )


def starts_over(full: Measure, saving: float, checkpoint: int) -> str:
    more = f", and {format_size(saving)} more to save" if saving >= 1e6 else ""
    advice = "Give it more memory"
    if checkpoint > full.growth.start / 10:
        advice += f", or a smaller state: its checkpoint holds {format_size(checkpoint)}"
    needs = f"{format_size(full.growth.start)} as soon as it works{more}"
    return f"the program needs {needs}, which is over {budget_of(full.budget)}. {advice}"


def life(seconds: float, measure: Measure, size: int, ending: str) -> str:
    held = f"{format_size(size)} of {budget_of(measure.budget)}"
    return f"after {format_duration(seconds)}, at {held}, the program {ending}"


def summary(
    command: Sequence[str], relaunches: int, seconds: float, pace: float, lost: float
) -> list[str]:
    times = "once" if relaunches == 1 else f"{relaunches:,} times"
    return [
        f"relaunched {times} in {format_duration(seconds)}. Memory grew by"
        f" {format_size(3600 * pace)}/h, and relaunching cost {format_duration(lost)}.",
        f"to find the cause: leakfree watch --explain -- {shlex.join(command)}",
    ]


def no_relaunch(gauge: Gauge) -> str:
    held = f"{format_size(gauge.peak)} at most, of {budget_of(gauge.memory.budget)}"
    return f"no relaunch: the program held {held}."
