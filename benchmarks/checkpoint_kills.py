"""Kills a program that saves without pause, at random moments, and loads its folder after each.

    python benchmarks/checkpoint_kills.py [KILLS] [--folder PATH]

A kill has *lost* work if the folder then fails to load, gives a torn state, or gives one older
than the last save that returned. `pickle.dump` to one file is the control.
"""

import argparse
import contextlib
import os
import pickle
import random
import signal
import tempfile
import time
from multiprocessing import RawValue
from pathlib import Path

import numpy as np

from leakfree_envs import Checkpoints


class OneFile:
    def __init__(self, folder: Path, keep: int) -> None:
        self._file = folder / "state.pickle"

    def load(self) -> object:
        return pickle.loads(self._file.read_bytes()) if self._file.exists() else None

    def save(self, state: object) -> None:
        with self._file.open("wb") as file:
            pickle.dump(state, file)


def keep_saving(store: Checkpoints, saved: object, is_saving: object) -> None:
    update, _ = store.load() or (0, None)
    while True:
        update += 1
        state = update, np.full(100_000, update)
        is_saving.value = True
        store.save(state)
        is_saving.value, saved.value = False, update


def kill_often(kind: type, folder: Path, kills: int) -> tuple[int, int]:
    """How many kills came during a save, and how many lost work."""
    saved, is_saving, moments = RawValue("q"), RawValue("b"), random.Random(0)
    during = lost = 0
    for _ in range(kills):
        is_saving.value = False
        if not (child := os.fork()):
            with contextlib.suppress(BaseException):
                keep_saving(kind(folder, keep=moments.choice([1, 2])), saved, is_saving)
            os._exit(1)
        time.sleep(moments.uniform(0, 0.04))
        os.kill(child, signal.SIGKILL)
        has_failed = os.waitpid(child, 0)[1] != signal.SIGKILL
        during += is_saving.value
        try:
            update, array = kind(folder, keep=1).load() or (0, np.zeros(1))
            assert update >= saved.value and (array == update).all() and not has_failed
            assert not list(folder.glob("*.damaged"))
        except Exception:
            lost, saved.value = lost + 1, 0
            for file in folder.iterdir():
                file.unlink()
    return during, lost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kills", nargs="?", type=int, default=1000)
    parser.add_argument("--folder", default="/var/tmp")
    args = parser.parse_args()
    for name, kind in (("Checkpoints", Checkpoints), ("pickle.dump", OneFile)):
        with tempfile.TemporaryDirectory(dir=args.folder) as folder:
            during, lost = kill_often(kind, Path(folder), args.kills)
        print(f"{name}  {args.kills} kills  {during} mid-save  {lost} lost")


if __name__ == "__main__":
    main()
