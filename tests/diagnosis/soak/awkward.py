"""Environments that misbehave, or that merely aren't like Gymnasium's own."""

import ctypes
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym

from leakfree_envs.processes.memory import counted_memory
from tests.diagnosis.soak.specimens import KEPT, Descriptors, Plain


class Raises(Plain):
    def on_step(self):
        raise RuntimeError("the [bold]solver[/bold] \x1b[2J<script>diverged</script>")


class RaisesWithNote(Plain):
    def on_step(self):
        error = RuntimeError("no such joint")
        error.__notes__ = ["in arm.urdf"]
        raise error


def misspelt():
    compile("def reset(:", "arm.py", "exec")


class Segfaults(Plain):
    def on_step(self):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        print("about to read nothing", flush=True)
        ctypes.string_at(0)


class Exits(Plain):
    def on_step(self):
        os._exit(7)


class Hangs(Plain):
    def on_step(self):
        time.sleep(3600)


class OldApi(Plain):
    def step(self, action):
        return 0, 0.0, False, {}


class FewSeeds(Plain):
    def on_reset(self, seed):
        assert (seed or 0) < 3, "no such scenario"


class Slow(Plain):
    def on_step(self):
        time.sleep(0.3)


class Gushes(Plain):
    """Loses 5 MB a step, and notes the most it ever held."""

    def __init__(self, log):
        super().__init__()
        self.log = Path(log)

    def on_step(self):
        KEPT.append(b"x" * 5_000_000)
        self.log.write_text(str(counted_memory(os.getpid())))


class FewDescriptors(Descriptors):
    def __init__(self):
        super().__init__(leak=True)
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))


class Unusual(gym.Env):
    """Nested spaces, one-step episodes, no render mode, and a lot to say."""

    observation_space = gym.spaces.Tuple([gym.spaces.Text(5), gym.spaces.Discrete(2)])
    action_space = gym.spaces.Dict(
        move=gym.spaces.Box(-1, 1, (2,)), use=gym.spaces.Tuple([gym.spaces.MultiBinary(3)])
    )
    running = False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.running = True
        return ("a", 0), {}

    def step(self, action):
        assert self.running, "stepped past the end of an episode"
        assert action in self.action_space
        self.running = False
        print("stepping with", action["use"][0][0])
        os.write(1, b"\xff native output\n")
        sys.stdin.read()
        return ("a", 0), 0.0, True, False, {}


def start_orphan(alone, command="sleep 120"):
    """As a launcher script does. If `alone`, nothing shows any longer whose it is."""
    script = f"{command} > /dev/null & echo $!"
    return int(subprocess.check_output(script, shell=True, start_new_session=alone))


class Daemons(Plain):
    """Starts a daemon on each reset, and lists it."""

    def __init__(self, log, command):
        super().__init__()
        self.log, self.command = Path(log), command

    def on_reset(self, seed):
        with self.log.open("a") as log:
            print(start_orphan(True, self.command), file=log)


class HangsInC(Plain):
    """Lists itself and a daemon, and then never lets Python handle a signal."""

    def __init__(self, log):
        super().__init__()
        Path(log).write_text(f"{os.getpid()} {start_orphan(True)}\n")
        libc = ctypes.PyDLL(None)
        libc.pthread_mutex_lock(lock := ctypes.create_string_buffer(64))
        libc.pthread_mutex_lock(lock)


class Spawns(Plain):
    """Starts children and orphans, in its session and not, and lists them once under way."""

    resets = 0

    def __init__(self, log):
        super().__init__()
        self.log = Path(log)
        self.children = [
            subprocess.Popen(["sleep", "600"], start_new_session=alone) for alone in (False, True)
        ]
        orphans = [start_orphan(alone) for alone in (False, True)]
        self.pids = [os.getpid(), *orphans, *(child.pid for child in self.children)]

    def on_reset(self, seed):
        self.resets += 1
        if self.resets > 50 and not self.log.exists():
            draft = self.log.with_suffix(".draft")
            draft.write_text(" ".join(map(str, self.pids)))
            draft.rename(self.log)


def not_an_environment():
    return 42
