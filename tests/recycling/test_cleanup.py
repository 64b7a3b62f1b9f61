"""Nothing outlives its trainer, however the trainer ends."""

import gc
import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest
from gymnasium.error import ClosedEnvironmentError

from leakfree_envs import Recycled, RecycledVectorEnv
from leakfree_envs.processes.channel import Channel, unnamed_memory
from leakfree_envs.processes.pickling import pack
from tests.processes import is_gone, names_below, started, wait_for
from tests.recycling.envs import Walk, WithHelpers, strike
from tests.recycling.interrupting import handling, once_waiting, signalling
from tests.support import ROOT

pytestmark = pytest.mark.ci

TRAINER = """
import os, signal, sys, time
from leakfree_envs import Recycled, RecycledVectorEnv
from tests.recycling.envs import WithHelpers, strike

def announce_and_hang(core):
    print("hanging", flush=True)
    strike("hang")

signal.signal(signal.SIGINT, signal.default_int_handler)
env = Recycled(WithHelpers)
env.reset()
if sys.argv[1] == "forked" and os.fork() == 0:  # a data loader, say, that holds our descriptors
    sys.stdin.read()
    os._exit(0)
if sys.argv[1] == "unclosed":
    print("done", flush=True)
    sys.stdin.readline()
else:
    env.run(announce_and_hang)
"""


def has_settled(launcher):
    """Twice a keeper, a worker, its child and its daemon, and no shell that is about to exit."""
    names = names_below(launcher)
    return (len(names), names.count("sleep")) == (8, 4)


@pytest.mark.parametrize(
    ("mode", "ending"),
    [
        ("hanging", signal.SIGKILL),
        ("forked", signal.SIGKILL),
        ("hanging", signal.SIGINT),
        ("unclosed", None),
    ],
)
def test_no_process_outlives_the_trainer(mode, ending):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", TRAINER, mode]
    with started(command, cwd=ROOT, **pipes) as trainer:
        assert trainer.stdout.readline()
        (launcher,) = (
            child
            for child in psutil.Process(trainer.pid).children()
            if os.getsid(child.pid) != trainer.pid
        )
        wait_for(lambda: has_settled(launcher))
        processes = [launcher, *launcher.children(recursive=True)]
        for process in processes:
            assert process.net_connections("inet") == []
            assert not any(held.path.startswith("/dev/shm") for held in process.memory_maps())
        if ending == signal.SIGINT:
            os.killpg(trainer.pid, ending)  # as a terminal does
        elif ending:
            trainer.send_signal(ending)
        else:
            trainer.stdin.close()
        assert trainer.wait(60) == -(ending or 0)
        wait_for(lambda: all(is_gone(process.pid) for process in processes))


class Closing(WithHelpers):
    def __init__(self, log, fault=None):
        super().__init__()
        self.log, self.fault = log, fault

    def close(self):
        with open(self.log, "a") as log:
            print(os.getpid(), file=log)
        strike(self.fault)


def test_every_env_is_closed_once_and_its_helpers_end(tmp_path):
    workers, pids = [], []
    with Recycled(lambda: Closing(tmp_path / "log"), max_episodes=1, prewarm=False) as env:
        for _ in range(3):
            env.reset()
            workers.append(env.pid)
            pids += env.pids
    assert list(map(int, (tmp_path / "log").read_text().split())) == workers
    assert not any(map(psutil.pid_exists, pids))


def test_an_exception_in_close_is_raised_after_cleaning_up(tmp_path):
    env = Recycled(lambda: Closing(tmp_path / "log", "raise"))
    with pytest.raises(ZeroDivisionError):
        env.close()
    env.close()


@pytest.mark.slow
def test_a_close_that_hangs_is_cut_off(tmp_path, caplog):
    Recycled(lambda: Closing(tmp_path / "log", "hang"), reset_timeout=5, prewarm=False).close()
    assert "timed out after 5 s during close" in caplog.text


@pytest.mark.slow
def test_a_thread_that_never_ends_does_not_keep_a_retired_worker(tmp_path):
    with Recycled(Walk, max_episodes=1) as env:
        env.reset()
        env.run(lambda core: threading.Thread(target=time.sleep, args=[600]).start())
        worker = env.pid
        env.reset()
        wait_for(lambda: is_gone(worker), seconds=25)


@pytest.mark.parametrize("closer", ["signal handler", "thread"])
def test_it_can_be_closed_while_a_call_waits(tmp_path, closer):
    class Stuck(Walk):
        def reset(self, **kwargs):
            (tmp_path / "stuck").touch()
            strike("hang")

    with (
        Recycled(Stuck, reset_timeout=60, max_failures=1) as env,
        handling(signal.SIGUSR1, lambda *_: env.close()),
        once_waiting(
            tmp_path / "stuck", env.close if closer == "thread" else signalling(signal.SIGUSR1)
        ),
        pytest.raises(ClosedEnvironmentError),
    ):
        env.reset()


@pytest.mark.slow
@pytest.mark.parametrize("vector", [False, True])
def test_a_busy_loop_that_another_thread_closes_gets_the_documented_error(vector):
    for delay in (0.01, 0.05):
        env = RecycledVectorEnv([Walk] * 2) if vector else Recycled(Walk, max_episodes=20)
        closer = threading.Timer(delay, env.close)
        closer.start()
        with pytest.raises(ClosedEnvironmentError):
            while True:
                env.reset()
                env.step([0, 0] if vector else 0)
        closer.join()


def test_a_hang_up_is_heard_even_if_a_request_follows_it():
    descriptors = (*os.pipe(), unnamed_memory())
    try:
        channel = Channel(*descriptors)
        channel.hang_up()
        channel.send(pack(("step", 0)))
        with pytest.raises(EOFError):
            channel.receive()
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def test_an_env_that_is_dropped_warns_and_cleans_up():
    env = Recycled(Walk)
    with pytest.warns(ResourceWarning, match="never closed"):
        del env
        gc.collect()
