"""The measured process. It does as the runner says and holds no samples, so it never grows."""

import atexit
import contextlib
import faulthandler
import gc
import itertools
import json
import os
import pickle
import signal
import sys
import time
import traceback
from pathlib import Path
from typing import Any, NoReturn

import leakfree_envs
from leakfree_envs.soaking import targets
from leakfree_envs.soaking.heap import HeapMeters, flush_output, settle
from leakfree_envs.soaking.scenarios import SCENARIOS, Scenario
from leakfree_envs.soaking.shipping import Parcel
from leakfree_envs.soaking.tracing import Tracer

REPLY_MARK = b"leakfree-reply "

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

    def identify(self) -> Reply:
        return {"pid": os.getpid()}

    def load(self, parcel: Parcel, scenario: str, seeds: int | None, patch: bool) -> Reply:
        applied = leakfree_envs.patch() if patch else []
        target, kwargs = parcel.open()
        self._scenario = SCENARIOS[scenario](targets.load(target), kwargs, seeds)
        # What importing made will stay, and walking it at every sample would take most of the run.
        gc.collect()
        gc.freeze()
        return {"fixes": applied}

    def open(self) -> Reply:
        self.scenario.open()
        return self.scenario.describe()

    def warm_up(self) -> Reply:
        self.scenario.warm_up()
        self.scenario.env_seconds = 0.0
        self._meters.read()  # its first call fills caches of its own
        return {}

    def run(self, ops: int, seconds: float, align: bool) -> Reply:
        """At least one operation and at most `ops`; fewer if time is up or alignment is reached."""
        scenario, done, aligned = self.scenario, 0, False
        started = time.perf_counter()
        while done < ops and not aligned:
            aligned = scenario.operate(align)
            done += 1
            if time.perf_counter() - started >= seconds:
                break
        return {
            "ops": done,
            "aligned": aligned,
            "seconds": time.perf_counter() - started,
            "env_seconds": scenario.env_seconds,
            "episodes": scenario.episodes,
        }

    def align(self) -> Reply:
        self.scenario.align()
        return {}

    def measure(self) -> Reply:
        return self._meters.read()

    def trace(self, ops: int, seconds: float, folder: str) -> Reply:
        """Where the memory that `ops` operations leave behind was allocated."""
        tracer = Tracer(Path(folder))
        # Both traces end holding one live scene, so their difference is what leaked.
        with tracer.tracing():
            self.scenario.warm_up()
            settle()
        with tracer.tracing():
            done = self.run(ops, seconds, align=False)["ops"]
            self.scenario.warm_up()
            settle()
        return {"sites": tracer.growth(done), "native": tracer.sees_native}

    def close(self) -> Reply:
        if self._scenario is not None:
            self._scenario.close()
        atexit._run_exitfuncs()  # it is about to be killed, and libraries tidy up in these
        return {}

    def describe_failure(self, error: BaseException) -> Reply:
        if isinstance(error, targets.TargetError):
            return {"error": str(error), "skip": isinstance(error, targets.NotApplicable)}
        lines = traceback.format_exception_only(error)  # a SyntaxError's place, the cause, notes
        place = "".join(itertools.takewhile(lambda line: line.startswith("  "), lines))
        summary = "".join(lines).removeprefix(place).strip()[:1000]
        seed = self._scenario.resetting_with if self._scenario else None
        if seed is not None:
            hint = ". If it takes only some seeds, pass --seeds N" if seed else ""
            summary += f" (in reset(seed={seed})){hint}"
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith((str(Path(__file__).parent), "<frozen"))
        ]
        stack = "".join(traceback.format_list(frames[-4:])) + place
        return {"error": f"raised {summary}", "stack": stack}


def main() -> NoReturn:
    # The pipes move to private descriptors, leaving the standard ones to the target.
    commands, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    _restore_environment(json.loads(sys.argv.pop()))
    faulthandler.enable(all_threads=False)
    if hasattr(faulthandler, "register"):
        faulthandler.register(signal.SIGUSR1, all_threads=False)

    worker, pid = Worker(), os.getpid()
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            command, arguments = pickle.load(commands)
            try:
                reply = getattr(worker, command)(*arguments)
            except BaseException as error:
                if os.getpid() != pid:  # a fork of the target's, on its way out
                    raise
                reply = worker.describe_failure(error)
            flush_output()
            replies.write(REPLY_MARK + json.dumps(reply).encode() + b"\n")
            replies.flush()
    os._exit(1)  # the runner has gone, and the target's threads must not keep this alive


def _restore_environment(variables: dict[str, str | None]) -> None:
    """The allocator settings were for this process alone, not for those the target starts."""
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
