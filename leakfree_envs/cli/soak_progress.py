"""Shows how far a soak has got: a bar on a terminal, and a line a result in a log."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column

from leakfree_envs.diagnosis.reports.text import printable
from leakfree_envs.diagnosis.soak.runner import Soak


@contextlib.contextmanager
def showing_progress(soak: Soak) -> Iterator[None]:
    """From a thread of its own, so that a paused terminal or a full pipe holds up nothing else."""
    over = threading.Event()

    def show() -> None:
        with _display(soak) as update:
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
def _display(soak: Soak) -> Iterator[Callable[[], None]]:
    """Gives the function to call whenever there may be news."""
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
        bar = progress.add_task("", total=len(soak.jobs))

        def update() -> None:
            done, doing = float(len(soak.finished)), []
            for index, run in soak.running.copy().items():
                job = soak.jobs[index]
                doing.append(f"{job.target} {job.scenario}")
                if index not in soak.finished:
                    done += min(run.seconds / job.settings.duration, 0.99)
            description = printable(", ".join(doing))
            progress.update(bar, completed=done, description=description, refresh=True)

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
