"""The measured process. It does as the runner says and holds no samples, so it never grows."""

import atexit
import faulthandler
import gc
import itertools
import json
import os
import signal
import sys
import time
import traceback
from pathlib import Path
from typing import Any, NoReturn

from gymnasium.error import DependencyNotInstalled

import leakfree_envs
from leakfree_envs.allocators import trim_heap
from leakfree_envs.diagnosis.meters.collector import CollectorWatch, collect
from leakfree_envs.diagnosis.meters.heap import HeapMeters, flush_output
from leakfree_envs.diagnosis.meters.tracing import PARTS
from leakfree_envs.diagnosis.soak import explaining, targets
from leakfree_envs.diagnosis.soak.scenarios import SCENARIOS, Scenario
from leakfree_envs.processes.channel import serve
from leakfree_envs.processes.descendants import refuse_huge_pages, seconds_waited
from leakfree_envs.processes.factory import Parcel
from leakfree_envs.processes.pickling import pack, unpack

# The frames in these are left out of a target's stack.
OWN_FOLDERS = tuple(str(Path(__file__).parents[2] / part) for part in ("diagnosis", "processes"))

Reply = dict[str, Any]


class Worker:
    """Each public method is a command."""

    def __init__(self) -> None:
        self._meters = HeapMeters()
        self._scenario: Scenario | None = None

    @property
    def scenario(self) -> Scenario:
        assert self._scenario is not None
        return self._scenario

    def ping(self) -> Reply:
        return {}

    def load(self, parcel: Parcel, scenario: str, seeds: int | None, patch: bool) -> Reply:
        applied = leakfree_envs.patch() if patch else []
        target, kwargs = parcel.open()
        self._scenario = SCENARIOS[scenario](targets.load(target), kwargs, seeds)
        # What importing made will stay, and walking it at every sample would take most of the run.
        gc.collect()
        gc.freeze()
        return {"fixes": applied or parcel.fixes}

    def open(self) -> Reply:
        self.scenario.open()
        return self.scenario.describe()

    def add_rendering(self) -> Reply:
        return {"left_out": self.scenario.add_rendering(), **self.scenario.describe()}

    def warm_up(self) -> Reply:
        self.scenario.warm_up(seeded=self.scenario.takes_seeds)
        self.scenario.env_seconds = 0.0
        return {"episodes": self.scenario.episodes, "blind_to": self._meters.blind_to}

    def run(self, ops: int, seconds: float, align: bool, seeded: bool = False) -> Reply:
        """At least one operation and at most `ops`; fewer if time is up or alignment is reached."""
        scenario, done, aligned = self.scenario, 0, False
        started, waited = time.perf_counter(), seconds_waited()
        while done < ops and not aligned:
            aligned = scenario.operate(align, seeded)
            done += 1
            if time.perf_counter() - started >= seconds:
                break
        return {
            "ops": done,
            "aligned": aligned,
            "waited": seconds_waited() - waited,
            "seconds": time.perf_counter() - started,
            "env_seconds": scenario.env_seconds,
            "episodes": scenario.episodes,
        }

    def align(self) -> Reply:
        self.scenario.align()
        return {}

    def start_meters(self) -> Reply:
        self._meters.count_python_heap()
        for _ in range(2):  # their first calls fill caches, and mimalloc adds pages at the second
            self.leave_alone(), self.check_collector(), self.collect(0), self.trim()
            self.measure()
        return {}

    def measure(self) -> Reply:
        """The meters, and the garbage that had outlived the last measuring."""
        collect(1)
        before, found = self._meters.in_use(), self._meters.read()
        after = sum(found["reading"].get(name, 0) for name in ("heap", "python_heap"))
        return {**found, "old_garbage": before - after}

    def leave_alone(self) -> Reply:
        """Tidy up for the last time until `check_collector`."""
        self._collector = CollectorWatch()
        return {}

    def check_collector(self) -> Reply:
        return self._collector.stop()

    def collect(self, generation: int) -> Reply:
        """How far its garbage would take Python towards a full collection, were it all old."""
        return {"progress": self._collector.towards_full(collect(generation))}

    def trim(self) -> Reply:
        trim_heap()
        return {"in_use": self._meters.in_use()}

    def trace(self, ops: int, seconds: float, folder: str, seeded: bool, garbage: bool) -> Reply:
        """Where the memory that `ops` operations leave behind was allocated, and who holds it."""

        def run(count: int) -> int:
            return int(self.run(count, seconds / PARTS, False, seeded)["ops"])

        gc.unfreeze()  # or what importing made, such as a ctypes function, could not be found
        if garbage:
            return explaining.examine_garbage(self.scenario, run)
        return explaining.examine(self.scenario, run, ops, folder, seeded)

    def close(self) -> Reply:
        if self._scenario is not None:
            self._scenario.close()
        atexit._run_exitfuncs()  # it is about to be killed, and libraries tidy up in these
        return {}

    def describe_failure(self, error: BaseException) -> Reply:
        if isinstance(error, targets.TargetError | DependencyNotInstalled):
            return {"error": str(error), "skip": isinstance(error, targets.NotApplicable)}
        lines = traceback.format_exception_only(error)  # a SyntaxError's place, the cause, notes
        place = "".join(itertools.takewhile(lambda line: line.startswith("  "), lines))
        summary = "".join(lines).removeprefix(place).strip()[:1000]
        if call := self._scenario and self._scenario.resetting:
            hint = "" if call.endswith("=0)") else ". If it takes only some seeds, pass --seeds N"
            summary += f" (in {call}){hint}"
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith((*OWN_FOLDERS, "<frozen"))
        ]
        stack = "".join(traceback.format_list(frames[-4:])) + place
        return {"error": f"raised {summary}", "stack": stack}


def main() -> NoReturn:
    originals, *descriptors = sys.argv[1:]
    del sys.argv[1:]
    _restore_environment(json.loads(originals))
    refuse_huge_pages()
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGUSR1, all_threads=False)
    worker, pid = Worker(), os.getpid()

    def answer(request: list[Any]) -> list[Any]:
        command, arguments = unpack(request)
        try:
            reply = getattr(worker, command)(*arguments)
        except BaseException as error:
            if os.getpid() != pid:  # a fork of the target's, on its way out
                raise
            reply = worker.describe_failure(error)
        flush_output()
        return pack(json.dumps(reply), by_name=True)  # so that the runner loads no target's class

    serve([int(descriptor) for descriptor in descriptors], answer)
    os._exit(1)  # the runner has gone, and the target's threads must not keep this alive


def _restore_environment(variables: dict[str, str | None]) -> None:
    """The allocator settings were for this process alone, not for those the target starts."""
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
