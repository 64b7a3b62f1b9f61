"""Simulators whose memory is outside their own heap: in files, shared blocks and children."""

import ctypes
import mmap
import os
import shutil
import subprocess
import sys
import tempfile
from multiprocessing import resource_tracker, shared_memory
from pathlib import Path

import gymnasium as gym
import numpy as np

from tests.diagnosis.soak.simulators import Simulator
from tests.diagnosis.soak.specimens import libc


class FrameFile(Simulator):
    def __init__(self, leak=False):
        super().__init__(leak)
        self.frames = self.tidy.enter_context(os.fdopen(os.memfd_create("frames"), "wb", 0))

    def on_reset(self, seed):
        if not self.leak:
            self.frames.seek(0)
        self.frames.write(bytes(32_768))


class CameraBlocks(Simulator):
    """Passes each picture in a POSIX block, which it closes and never unlinks."""

    def __init__(self, leak=False):
        super().__init__(leak)
        self.name, self.count = self.folder_in_memory().name, 0
        self.tidy.callback(lambda: [f.unlink() for f in Path("/dev/shm").glob(f"{self.name}_*")])
        resource_tracker.register = resource_tracker.unregister = lambda *_: None

    def on_reset(self, seed):
        self.count += 1
        block = shared_memory.SharedMemory(f"{self.name}_{self.count}", create=True, size=32_768)
        block.buf[:] = b"x" * 32_768
        block.close()
        if not self.leak:
            block.unlink()


class ScreenSegments(Simulator):
    """Shares each picture with a display through System V, and detaches without removing."""

    def __init__(self, leak=False):
        super().__init__(leak)
        libc.shmat.restype = ctypes.c_void_p
        self.segments, self.count = np.full(4096, -1), 0
        self.tidy.callback(lambda: [libc.shmctl(int(s), 0, None) for s in self.segments if s >= 0])

    reset_seconds = 0.02  # a machine has only some thousand segments

    def on_reset(self, seed):
        self.segments[self.count] = segment = libc.shmget(0, 32_768, 0o600)
        picture = ctypes.c_void_p(libc.shmat(segment, None, 0))
        ctypes.memset(picture, 1, 32_768)
        libc.shmdt(picture)
        self.count += self.leak
        if not self.leak:
            libc.shmctl(segment, 0, None)


class Remote(Simulator):
    """The engine is another process, which runs `lose` or `work` at each reset."""

    setup = lose = work = "pass"
    launcher = ()

    def __init__(self, leak=False):
        super().__init__(leak)
        program = (
            f"import mmap, os, sys, threading, time\nkept = []\n{self.setup}\n"
            f"while os.read(0, 1): {self.lose if leak else self.work}; os.write(1, b'.')"
        )
        self.command = [*self.launcher, sys.executable, "-S", "-c", program, *self.arguments()]
        self.start()

    def arguments(self):
        return []

    def start(self):
        self.engine = subprocess.Popen(self.command, stdin=-1, stdout=-1, bufsize=0)

    def on_reset(self, seed):
        self.engine.stdin.write(b".")
        self.engine.stdout.read(1)

    def close(self):
        self.engine.communicate()
        super().close()


class SlowEngine(Remote):
    """4 GB a day."""

    reset_seconds = 0.02
    lose, work = "kept.append(os.urandom(1000))", "os.urandom(1000)"


class EngineBehindAScript(Remote):
    """A grandchild, whose small objects fill an arena that it has long had."""

    launcher = ("sh", "-c", '"$@"; exit', "sh")
    lose, work = "kept = (kept, os.urandom(400))", "kept = (None, os.urandom(400))"


class EngineDescriptors(Remote):
    lose, work = "os.open(os.devnull, 0)", "os.close(os.open(os.devnull, 0))"


class EngineThreads(Remote):
    lose = "threading.Thread(target=time.sleep, args=[600], daemon=True).start()"
    work = "(thread := threading.Thread()).start(); thread.join()"


class EngineReplays(Remote):
    """The engine saves each episode to a folder in memory."""

    lose = "open(f'{sys.argv[1]}/{time.time_ns()}', 'wb', 0).write(bytes(16_384))"
    work = "open(f'{sys.argv[1]}/last', 'wb', 0).write(bytes(16_384))"

    def arguments(self):
        return [self.folder_in_memory()]


class Zombies(Simulator):
    def on_reset(self, seed):
        converter = os.posix_spawn(shutil.which("true"), ["true"], {})
        if not self.leak:
            os.waitpid(converter, 0)


def lander_workers(leak=False):
    stock, ours = "LunarLander-v3", "leakfree_envs:LeakFreeLunarLander-v0"
    return gym.make_vec(stock if leak else ours, 2, "async")


class MappedDataSet(Simulator):
    """Reads its way through a file of recorded drives."""

    def __init__(self):
        super().__init__()
        file = self.tidy.enter_context(tempfile.TemporaryFile(dir="/var/tmp"))  # noqa: SIM115
        file.truncate(2**32)
        self.drives = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)

    def on_reset(self, seed):
        self.drives.read(50_000)


class SharedRing(Simulator):
    """Fills a block of shared memory, whose size is fixed."""

    def __init__(self):
        super().__init__()
        with open(self.folder_in_memory() / "ring", "w+b") as file:
            file.truncate(2**25)
            self.ring = mmap.mmap(file.fileno(), 0)

    def on_reset(self, seed):
        self.ring.seek(self.ring.tell() % len(self.ring))
        self.ring.write(b"x" * 2**14)


class RestartedEngine(Remote):
    """The engine leaks, and is replaced after every 25 resets."""

    work, resets = "kept.append(os.urandom(200_000))", 0

    def on_reset(self, seed):
        self.resets += 1
        if self.resets % 25 == 0:
            self.engine.communicate()
            self.start()
        super().on_reset(seed)


class EngineWithABuffer(Remote):
    setup = "buffer = mmap.mmap(-1, 2**32, mmap.MAP_PRIVATE)"
    work = "buffer.write(b'x' * 50_000)"


def cart_pole_workers():
    return gym.make_vec("CartPole-v1", 2, "async")
