"""Shows how far a soak has got: a bar on a terminal or in a cell, and a line a result in a log."""

import contextlib
import datetime
import sys
import threading
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column

from leakfree_envs.diagnosis.reports import page
from leakfree_envs.diagnosis.reports.soak_page import render_output
from leakfree_envs.diagnosis.reports.soak_terminal import as_text
from leakfree_envs.diagnosis.reports.text import printable
from leakfree_envs.diagnosis.soak.cells import CellOutput, in_kernel
from leakfree_envs.diagnosis.soak.runner import Soak

INTERRUPTED = "Interrupted: these are the results so far."

Display = contextlib.AbstractContextManager[Callable[[], None]]  # gives what updates it


def showing_progress(soak: Soak) -> contextlib.AbstractContextManager[None]:
    """On standard error."""
    return _updating(_on_stderr(soak))


@contextlib.contextmanager
def showing_progress_in_a_cell(soak: Soak) -> Iterator[None]:
    """In one output, which ends as a line of verdicts. Outside a notebook, it shows nothing."""
    if not in_kernel():
        yield
        return
    output, began = CellOutput(), time.monotonic()

    def clock() -> str:
        return str(datetime.timedelta(seconds=int(time.monotonic() - began)))

    def update() -> None:
        share, doing = _standing(soak)
        verdicts = _verdicts(soak)
        text = f"{share:.0%} {clock()} {doing}" + (f" (so far, {verdicts})" if verdicts else "")
        output.show(text, page.fragment(page.progress_bar(share), " ", text))

    update()  # from this thread, so that the output lands in the caller's cell
    try:
        with _updating(contextlib.nullcontext(update)):
            yield
    except KeyboardInterrupt:  # the caller gets no results, so they are shown
        results = soak.results
        output.show(f"{INTERRUPTED}\n{as_text(results)}", render_output(results, INTERRUPTED))
        raise
    text = f"Soaked {printable(soak.jobs[0].target)} in {clock()}. {_verdicts(soak)}"
    output.show(text, page.fragment(text))


def _standing(soak: Soak) -> tuple[float, str]:
    """The share that is done, and what is under way."""
    running, finished = soak.running.copy(), soak.finished.copy()
    done, doing = float(len(finished.keys() - running.keys())), []
    for index, run in running.items():
        job, result = soak.jobs[index], finished.get(index)
        explaining = job.settings.explain and result and result.verdict == "leak"
        doing.append(f"{'explaining ' if explaining else ''}{job.target} {job.scenario}")
        done += 0.99 if index in finished else min(run.seconds / job.settings.duration, 0.99)
    return done / len(soak.jobs), printable(", ".join(doing))


def _verdicts(soak: Soak) -> str:
    return ", ".join(f"{result.scenario}: {result.verdict}" for result in soak.results)


@contextlib.contextmanager
def _updating(display: Display) -> Iterator[None]:
    """From a thread of its own, so that a paused terminal or a full pipe holds up nothing else."""
    over = threading.Event()

    def show() -> None:
        with display as update:
            while not over.wait(0.2):
                update()
            update()

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


@contextlib.contextmanager
def _on_stderr(soak: Soak) -> Iterator[Callable[[], None]]:
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _line_printer(soak)
        return

    names = Column(no_wrap=True, overflow="ellipsis", ratio=1)
    with Progress(
        BarColumn(bar_width=24),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False, table_column=names),
        console=console,
        transient=True,
        auto_refresh=False,
        expand=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as progress:
        bar = progress.add_task("", total=1)

        def update() -> None:
            share, doing = _standing(soak)
            progress.update(bar, completed=share, description=doing, refresh=True)

        yield update


def _line_printer(soak: Soak) -> Callable[[], None]:
    told: set[int] = set()

    def update() -> None:
        for index, result in soak.finished.copy().items():
            if index not in told:
                told.add(index)
                job = soak.jobs[index]
                name = result.label if result else job.target
                verdict = result.verdict if result else "does not apply"
                line = f"[{len(told)}/{len(soak.jobs)}] {name}, {job.scenario}: {verdict}"
                print(printable(line), file=sys.stderr, flush=True)

    return update
