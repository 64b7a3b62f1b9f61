"""Runs jobs, each in a fresh process, and lets no failure of one stop the others."""

import concurrent.futures
import dataclasses
import math
import tempfile
import threading
from collections.abc import Callable, Sequence

from leakfree_envs.soaking.assessment import assess, failed
from leakfree_envs.soaking.meters import METERS
from leakfree_envs.soaking.plan import Job, Run
from leakfree_envs.soaking.result import Result, Site
from leakfree_envs.soaking.sampler import Sampler
from leakfree_envs.soaking.shipping import Parcel
from leakfree_envs.soaking.worker_process import Cancelled, WorkerFailure, WorkerProcess

_TRACE_SECONDS = 5.0
_TRACE_BYTES = 64e6
_TRACE_HANDLES = 50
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

    def run(self, parallel: int = 1, on_tick: Callable[[], None] = lambda: None) -> list[Result]:
        """Run them all. On Ctrl-C, those under way are judged as they stand before it is raised."""
        # Jobs run off the main thread even one at a time, so that no interrupt lands in a clean-up.
        with concurrent.futures.ThreadPoolExecutor(parallel) as threads:
            try:
                pending = {threads.submit(self._run_job, i) for i in range(len(self.jobs))}
                while pending:
                    done, pending = concurrent.futures.wait(pending, timeout=0.2)
                    for future in done:
                        future.result()
                    on_tick()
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
            with WorkerProcess(job.settings.timeout, self._cancel) as worker:
                sampler = Sampler(job, worker, run)
                sampler.start()
                started = True
                sampler.warm_up()
                sampler.follow()
        except Cancelled:
            run.stopped = "interrupted"
            if not run.ops:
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
        budget = _TRACE_HANDLES if result.count_per_op else _TRACE_BYTES
        ops = min(math.ceil(result.ops / 2), math.ceil(budget / (result.per_op or 1)))
        seconds = max(_TRACE_SECONDS, result.seconds / 4)
        try:
            with (
                tempfile.TemporaryDirectory() as folder,
                WorkerProcess(job.settings.timeout, self._cancel, traced=True) as worker,
            ):
                worker.ask("load", job.parcel, job.scenario, job.settings.seeds, job.patched)
                worker.ask("open")
                worker.ask("warm_up")
                patience = seconds + _SYMBOL_SECONDS
                reply = worker.ask("trace", max(ops, 1), seconds, folder, extra_seconds=patience)
        except Cancelled:
            return result
        except WorkerFailure as failure:
            return dataclasses.replace(result, notes=[*result.notes, f"Under tracing, {failure}."])

        sites = [Site(**site) for site in reply["sites"]]
        notes = [*result.notes, *_blind_spots(result, sites, reply["native"])]
        return dataclasses.replace(result, sites=sites, notes=notes)


def _blind_spots(result: Result, sites: list[Site], sees_native: bool) -> list[str]:
    found = sum(site.per_op for site in sites if not site.handle)
    if sites and found >= (result.bytes_per_op or 0) / 3:
        return []
    if result.meter in ("child_rss", "child_mapped"):
        return ["Tracing does not follow child processes: soak what runs in them on its own."]
    if not sees_native and not METERS[result.meter or "heap"].unit:
        return [
            "Most of the growth is native, which Python cannot trace. To see where it is"
            " allocated, install memray: pip install 'leakfree-envs[memray]'."
        ]
    return ["Tracing did not find most of the growth: a longer --duration gives it more to go on."]
