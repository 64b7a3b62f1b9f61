"""Runs jobs, each in a fresh process, and lets no failure of one stop the others."""

import concurrent.futures
import math
import tempfile
import threading
from collections.abc import Callable, Sequence

from leakfree_envs.diagnosis.reports.causes import note
from leakfree_envs.diagnosis.reports.soak_result import Result
from leakfree_envs.diagnosis.soak.assessment import assess, failed
from leakfree_envs.diagnosis.soak.client import Cancelled, Client, WorkerFailure
from leakfree_envs.diagnosis.soak.driver import Driver, RenderingFailure
from leakfree_envs.diagnosis.soak.explaining import explained
from leakfree_envs.diagnosis.soak.plan import Job, Run
from leakfree_envs.diagnosis.soak.sampler import Sampler
from leakfree_envs.processes.factory import Parcel

_TRACE_SECONDS = 5.0
_TRACE_BYTES = 64e6
_TRACE_HANDLES = 50
_TRACE_OBJECTS = 5000
_SYMBOL_SECONDS = 120.0


class Soak:
    """A list of jobs, and their results so far. These can be read at any time, from any thread."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.jobs = list(jobs)
        self.running: dict[int, Run] = {}  # by position in `jobs`
        self.finished: dict[int, Result | None] = {}
        self._cancel = threading.Event()
        self._fatal: list[tuple[Parcel, WorkerFailure]] = []

    @property
    def results(self) -> list[Result]:
        return [result for _, result in sorted(self.finished.copy().items()) if result is not None]

    def run(self, parallel: int = 1, on_news: Callable[[], None] = lambda: None) -> list[Result]:
        """Run them all, and call `on_news` when a result is added or explained.

        On Ctrl-C, those under way are judged as they stand before it is raised.
        """
        told: list[Result] = []
        # Jobs run off the main thread even one at a time, so that no interrupt lands in a clean-up.
        with concurrent.futures.ThreadPoolExecutor(parallel) as threads:
            try:
                pending = {threads.submit(self._run_job, i) for i in range(len(self.jobs))}
                while pending:
                    done, pending = concurrent.futures.wait(pending, timeout=0.2)
                    for future in done:
                        future.result()
                    if (results := self.results) != told:
                        told = results
                        on_news()
            finally:
                self._cancel.set()
        return self.results

    def _run_job(self, index: int) -> None:
        if self._cancel.is_set():
            return
        job = self.jobs[index]
        run = self.running[index] = Run()
        try:
            result = self.finished[index] = self._measure(job, run)
            if result is not None and result.verdict == "leak" and job.settings.explain:
                self.finished[index] = self._explain(job, result)
        finally:
            del self.running[index]

    def _measure(self, job: Job, run: Run) -> Result | None:
        for parcel, failure in self._fatal:
            if parcel is job.parcel:
                return failed(job, run, str(failure), failure.detail)

        started = False
        try:
            with Client(job.settings.timeout, self._cancel) as worker:
                driver = Driver(job, worker, run)
                driver.start()
                started = True
                driver.warm_up()
                Sampler(driver).follow()
        except RenderingFailure as failure:
            run.left_out = str(failure)
            return self._measure(job, run)
        except Cancelled:
            run.stopped = "interrupted"
            if not run.ops or not run.unseeded:
                return None
        except WorkerFailure as failure:
            if failure.skip and job.optional:
                return None
            # The target's other scenarios would only fail, or keep the user waiting, the same way.
            if job.scenario != "render" and (failure.hung or not started):
                self._fatal.append((job.parcel, failure))
            return failed(job, run, str(failure), failure.detail)
        return assess(job, run)

    def _explain(self, job: Job, result: Result) -> Result:
        if result.meter == "freed":
            return result.noting(note("freed"))
        budget = _TRACE_HANDLES if result.count_per_op else _TRACE_BYTES
        if result.meter == "python_objects":
            budget = _TRACE_OBJECTS
        ops = min(math.ceil(result.ops / 2), math.ceil(budget / (result.per_op or 1)))
        seconds = max(_TRACE_SECONDS, result.seconds / 4)
        try:
            with (
                tempfile.TemporaryDirectory() as folder,
                Client(job.settings.timeout, self._cancel, to_trace=True) as worker,
            ):
                worker.ask("load", job.parcel, job.scenario, job.settings.seeds, job.patched)
                worker.ask("open")
                if result.render_mode:
                    worker.ask("add_rendering")
                worker.ask("warm_up")
                patience = seconds + _SYMBOL_SECONDS
                seeded, garbage = result.only_when == "seeded", result.meter == "garbage"
                arguments = (max(ops, 1), seconds, folder, seeded, garbage)
                reply = worker.ask("trace", *arguments, extra_seconds=patience)
        except Cancelled:
            return result
        except WorkerFailure as failure:
            return result.noting(note("lost", failure))
        return explained(result, reply)
