"""Measurements that each need a fresh process: `python -m tests.old_gym.probes PROBE NAME`."""

import hashlib
import sys

import psutil

from tests.old_gym.loops import exact, is_0_21, make, play, start
from tests.support import heap_per_op


def resets(name):
    with make(name) as env:
        # The heap swings by some kilobytes, which a few resets would take for growth.
        ops = 200 if name == "CarRacing" else 500
        return heap_per_op(lambda: start(env, 0), ops, rounds=3, warmup=1)


def make_and_close(name):
    return heap_per_op(lambda: _use_once(name), ops=4, rounds=3)


def plain_loop(name):
    """The rise of the heap's low point for each make and close, with no forced collection."""
    half = 60
    for _ in range(half):
        _use_once(name)
    lows = [sys.maxsize, sys.maxsize]
    for count in range(2 * half):
        _use_once(name)
        heap = psutil.heap_info()
        lows[count // half] = min(lows[count // half], heap.heap_used + heap.mmap_used)
    return (lows[1] - lows[0]) / half


def episodes(name):
    """A digest of several envs' episodes and frames."""
    results = []
    for seed in range(3):
        with make(name, frames=True) as env:
            results += play(env, seed, 3, 12 if name == "CarRacing" else 150, frames=True)
    return hashlib.sha256(repr(exact(results)).encode()).hexdigest()


def _use_once(name):
    with make(name, frames=True) as env:
        play(env, 0, episodes=1, steps=1, frames=is_0_21() or name != "CarRacing")


if __name__ == "__main__":
    probe, name, *patch = sys.argv[1:]
    if patch:
        import leakfree_envs

        leakfree_envs.patch()
    print(globals()[probe](name))
