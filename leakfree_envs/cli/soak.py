"""`leakfree soak`: does this environment leak?"""

import argparse
import contextlib
import json
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from leakfree_envs.cli import UsageError
from leakfree_envs.cli.arguments import positive, typed
from leakfree_envs.diagnosis.meters.machine import usable_cpus
from leakfree_envs.diagnosis.reports import documents
from leakfree_envs.diagnosis.reports.console import open_console
from leakfree_envs.diagnosis.reports.soak_page import render_html
from leakfree_envs.diagnosis.reports.soak_result import exit_status, to_document
from leakfree_envs.diagnosis.reports.soak_terminal import print_results
from leakfree_envs.diagnosis.reports.text import printable
from leakfree_envs.diagnosis.soak import bundled, plan, progress
from leakfree_envs.diagnosis.soak.runner import Soak
from leakfree_envs.units import parse_duration, parse_size

_COULD_NOT_RUN = 2
_INTERRUPTED = 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 flat or bounded, 1 leak, 2 could not run, 3 inconclusive."
    add = parser.add_argument
    add(
        "targets",
        nargs="*",
        metavar="TARGET",
        help="a Gymnasium id, module:Id, module:factory or path/to/file.py:factory"
        " (default: our environments beside the stock ones)",
    )
    add("--kwargs", type=typed(_parse_kwargs), metavar="JSON", help="arguments for each target")
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--scenario",
        type=typed(plan.parse_scenarios),
        action="extend",
        metavar="NAMES",
        help="any of reset,step,render,lifecycle (default: all that apply)",
    )
    what.add_argument(
        "--call",
        dest="scenario",
        action="store_const",
        const=["call"],
        help="each target is a function, such as one training update: call it over and over",
    )
    add(
        "--duration",
        type=positive(parse_duration),
        help="of each scenario (default: until its answer is stable, from 20s to 3m)",
    )
    add(
        "--max-memory",
        type=positive(parse_size),
        metavar="SIZE",
        help="stop a scenario when its processes hold this much (default: half of what is free)",
    )
    add(
        "--timeout",
        type=positive(parse_duration),
        default=plan.DEFAULT_TIMEOUT,
        metavar="DURATION",
        help="a call that takes longer has hung (default: 60s)",
    )
    add(
        "--seeds",
        type=positive(int),
        metavar="N",
        help="give every reset a seed, cycling through 0 to N-1",
    )
    add("--explain", action="store_true", help="find the lines that allocate each leak")
    add("--patch", action="store_true", help="run before and after leakfree_envs.patch()")
    add("--json", metavar="FILE", help="save the results, with their samples")
    add("--html", metavar="FILE", help="write a web page with the memory curves")


def run(args: argparse.Namespace) -> int:
    try:
        documents.check_outputs(args.json, args.html)
    except documents.DocumentError as error:
        raise UsageError(printable(error)) from None
    try:
        soak = Soak(_jobs(args))
    except NotImplementedError as error:
        raise UsageError(str(error)) from None

    def save_so_far() -> None:
        with contextlib.suppress(documents.DocumentError):  # the last save will report it
            _save(soak, args, complete=False, streams=False)

    # Users' environments may hold a port or a GPU, so only the bundled ones run side by side.
    parallel = 1 if args.targets else min(max(usable_cpus(), 2), 4)
    interrupted, unsaved = False, None
    with _stop_like_ctrl_c() as disarm, progress.showing_progress(soak):
        try:
            soak.run(parallel, save_so_far)
            disarm()
        except KeyboardInterrupt:
            interrupted = True
        try:  # before anything is printed, which can wait for ever on a full pipe
            _save(soak, args, complete=not interrupted, streams=True)
        except documents.DocumentError as error:
            unsaved = error

    status = _INTERRUPTED if interrupted else exit_status(soak.results)
    if unsaved:
        print(f"leakfree: {printable(unsaved)}", file=sys.stderr)
        status = 1 if status == 1 else _COULD_NOT_RUN
    to_stdout = "/dev/stdout" in (args.json, args.html)
    print_results(soak.results, open_console(stderr=to_stdout), brief=not args.targets)
    if interrupted:
        print(progress.INTERRUPTED, file=sys.stderr)
    return status


def _jobs(args: argparse.Namespace) -> list[plan.Job]:
    settings = plan.Settings.lasting(
        args.duration,
        max_memory=args.max_memory,
        timeout=args.timeout,
        seeds=args.seeds,
        explain=args.explain,
    )
    if args.targets:
        roles = [(True, False), (False, True)] if args.patch else [(False, False)]
        runs = [(target, *role) for target in dict.fromkeys(args.targets) for role in roles]
    elif "call" in (args.scenario or ()):
        raise UsageError("--call needs a function, as in: leakfree soak --call train.py:update")
    elif args.patch:
        raise UsageError("--patch needs a target, as in: leakfree soak --patch LunarLander-v3")
    else:
        runs = [(target, control, False) for target, control in bundled.bundled_targets()]

    def settings_for(control: bool) -> plan.Settings:
        if args.targets or args.duration:
            return settings
        return bundled.within_three_minutes(settings, control=control)

    return [
        job
        for target, control, patched in runs
        for job in plan.jobs_for(
            target,
            settings_for(control),
            args.scenario,
            args.kwargs,
            control=control,
            patched=patched,
        )
    ]


def _save(soak: Soak, args: argparse.Namespace, *, complete: bool, streams: bool) -> None:
    if not (args.json or args.html):
        return
    results = soak.results
    document = to_document(
        results, complete=complete, bundled=not args.targets, kwargs=args.kwargs or {}
    )
    if args.json and (streams or not documents.is_stream(args.json)):
        documents.write_document(args.json, document)
    if args.html and (streams or not documents.is_stream(args.html)):
        documents.write_text(args.html, render_html(results, document))


@contextlib.contextmanager
def _stop_like_ctrl_c() -> Iterator[Callable[[], None]]:
    """Raise KeyboardInterrupt for the first signal only: a second must not cut the clean-up.

    Gives a function after which none is raised at all.
    """
    armed = True

    def disarm() -> None:
        nonlocal armed
        armed = False

    def interrupt(*_: object) -> None:
        if armed:
            disarm()
            raise KeyboardInterrupt

    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        numbers.append(signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    previous = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield disarm
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _parse_kwargs(text: str) -> dict[str, Any]:
    example = """write it like '{"continuous": true}'"""
    try:
        kwargs = json.loads(text)
    except ValueError as error:
        raise ValueError(f"{text!r} is not JSON ({error}): {example}") from None
    if not isinstance(kwargs, dict):
        raise ValueError(f"{text!r} is not a JSON object: {example}")
    return kwargs
