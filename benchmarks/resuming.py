"""Does `resume=True` lose nothing, flag what it can't repeat, and cost little?

    python benchmarks/resuming.py faults [--count 10000] [--hangs] [--noisy]
    python benchmarks/resuming.py cost [ID ...]

`faults` exits with status 1 if a result differed unflagged, or if anything was left behind.
"""

import argparse
import collections
import contextlib
import faulthandler
import functools
import logging
import os
import random
import resource
import signal
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
from timing import ratios

import leakfree_envs

# The cells of a file that the trainer and its workers share.
WORKER, TRAINERS_STEP, DIE_IN_REPLAY = range(3)


class Exposed(gym.Wrapper):
    """CartPole that shows which process runs it, and dies in a replay when it is asked to."""

    def __init__(self, path: str, noisy: bool) -> None:
        super().__init__(gym.make("CartPole-v1"))
        self.board = np.memmap(path, np.int64, "r+")
        self.noise = random.SystemRandom() if noisy else None
        faulthandler.disable()

    def reset(self, **kwargs):
        self.board[WORKER], self.steps = os.getpid(), 0
        return self.blur(*super().reset(**kwargs))

    def step(self, action):
        if self.board[DIE_IN_REPLAY] and self.steps < self.board[TRAINERS_STEP]:
            self.board[DIE_IN_REPLAY] = 0
            signal.raise_signal(signal.SIGKILL)
        self.steps += 1
        return self.blur(*super().step(action))

    def blur(self, observation, *rest):
        return observation + self.noise.gauss(0, 1) if self.noise else observation, *rest


class Log(logging.Handler):
    """Counts the lost workers by what they were doing."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.moments: collections.Counter[str] = collections.Counter()

    def emit(self, record: logging.LogRecord) -> None:
        if " during " in (message := record.getMessage()):
            self.moments[message.rpartition(" during ")[2]] += 1


def strike(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def holdings() -> tuple[int, int, int]:
    this = psutil.Process()
    segments = Path("/proc/self/maps").read_text().count("memfd:leakfree")
    return len(this.children(recursive=True)), this.num_fds(), segments


def run_faults(path: str, count: int, hangs: bool, noisy: bool) -> collections.Counter[str]:
    """Signals come from another thread at random moments, one for each worker."""
    board, chance = np.memmap(path, np.int64, "w+", shape=3), random.Random(0)
    signals = [signal.SIGKILL, signal.SIGSEGV] * 5 + [signal.SIGSTOP] * hangs
    timeouts = {"step_timeout": 1, "reset_timeout": 2, "max_failures": 30} if hangs else {}
    undisturbed, tally = gym.make("CartPole-v1"), collections.Counter[str]()
    factory = functools.partial(Exposed, path, noisy)
    with leakfree_envs.Recycled(factory, resume=True, **timeouts) as env:
        ended, victim = True, 0
        while True:
            if ended:
                seed = None if tally["episodes"] else 0
                ours, theirs = env.reset(seed=seed), undisturbed.reset(seed=seed)
                board[TRAINERS_STEP], ended, worker = 0, False, board[WORKER]
                tally["episodes"] += 1
            else:
                action = chance.randrange(2)
                ours = env.step(action)
                theirs = ours if noisy else undisturbed.step(action)
                board[TRAINERS_STEP] += 1
                ended, flagged = ours[2] or ours[3], "worker_failure" in ours[4]
                tally.update(steps=1, flagged=flagged)
                tally["wrong"] += noisy and board[WORKER] != worker and not flagged
            if not noisy:
                tally["wrong"] += not np.array_equal(ours[0], theirs[0]) or ours[1:] != theirs[1:]
            if board[WORKER] != victim and not ended and chance.random() < 0.1:
                if tally["signals"] == count:
                    break
                victim, board[DIE_IN_REPLAY] = int(board[WORKER]), chance.random() < 0.1
                delay, number = chance.uniform(0, 0.002), chance.choice(signals)
                threading.Timer(delay, strike, (victim, number)).start()
                tally["signals"] += 1
        tally.update(failures=env.stats.failures, resumes=env.stats.resumes)
    return tally


def faults(args: argparse.Namespace) -> bool:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    logging.getLogger("leakfree_envs").addHandler(log := Log())
    before, started = holdings(), time.monotonic()
    with tempfile.NamedTemporaryFile() as file:
        tally = run_faults(file.name, args.count, args.hangs, args.noisy)
    left = [now - then for now, then in zip(holdings(), before, strict=True)]
    print(", ".join(f"{name} {number:,}" for name, number in sorted(tally.items())))
    print(f"workers lost, by moment: {dict(log.moments)}; {time.monotonic() - started:.0f} s")
    print("left behind: {} processes, {} descriptors, {} segments".format(*left))
    return not tally["wrong"] and not any(left)


def cpu_seconds(processes: list[psutil.Process]) -> float:
    """To the nanosecond, where psutil has hundredths."""
    others = (Path(f"/proc/{each.pid}/schedstat").read_text().split()[0] for each in processes)
    return time.process_time() + sum(map(int, others)) / 1e9


def cost(args: argparse.Namespace) -> bool:
    """CPU time of trainer and worker for the same episodes, resets included."""
    for env_id in args.ids:
        with contextlib.ExitStack() as stack:
            envs = {
                resume: stack.enter_context(leakfree_envs.Recycled(env_id, resume=resume))
                for resume in (False, True)
            }
            envs[False].action_space.seed(0)
            actions = [envs[False].action_space.sample() for _ in range(args.steps)]
            micros: dict[bool, list[float]] = {False: [], True: []}
            for env in envs.values():
                env.reset(seed=0)
            time.sleep(2)  # for the spares to start
            below = psutil.Process().children(recursive=True)
            for number in range(args.rounds):
                for resume in (False, True) if number % 2 else (True, False):
                    env, started = envs[resume], cpu_seconds(below)
                    for action in actions:
                        if any(env.step(action)[2:4]):
                            env.reset()
                    micros[resume].append((cpu_seconds(below) - started) / args.steps * 1e6)
        low, median, high = statistics.quantiles(ratios(micros[True], micros[False]))
        print(
            f"{env_id}: {statistics.median(micros[False]):.0f} µs a step, and with resume=True"
            f" {median:.3f} times that (quartiles {low:.3f} and {high:.3f})"
        )
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("faults")
    command.add_argument("--count", type=int, default=10_000)
    command.add_argument("--hangs", action="store_true", help="stop some workers for good, too")
    command.add_argument("--noisy", action="store_true", help="on an env that never repeats")
    command.set_defaults(run=faults)
    command = commands.add_parser("cost")
    command.add_argument("ids", nargs="*", default=["CartPole-v1", "LeakFreeCarRacing-v0"])
    command.add_argument("--rounds", type=int, default=150)
    command.add_argument("--steps", type=int, default=200)
    command.set_defaults(run=cost)
    args = parser.parse_args()
    sys.exit(not args.run(args))


if __name__ == "__main__":
    main()
