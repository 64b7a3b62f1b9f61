"""When a Checkpoints saves and stops, and who may use its folder."""

import os
import random
import signal
import threading

import numpy as np
import pytest

from leakfree_envs import CheckpointError, Checkpoints
from tests.processes import wait_for

LOOP = """
    import leakfree_envs
    checkpoints = leakfree_envs.Checkpoints("run")
    state = checkpoints.load() or {"update": 0}
    while state["update"] < 10**6:
        state["update"] += 1
        time.sleep(0.01)
        Path("update").write_text(str(state["update"]))
        checkpoints.offer(state)
        if state["update"] == 2:
            note("working")
"""


def names(folder):
    return sorted(path.name for path in folder.glob("checkpoint-*"))


def test_it_saves_only_when_due_and_keeps_the_newest(tmp_path):
    calls = []
    with Checkpoints(tmp_path) as checkpoints:
        assert checkpoints.load() is None
        for update in range(1000):
            checkpoints.offer(lambda update=update: calls.append(update) or [update])
    assert (calls, names(tmp_path)) == ([0], [])  # the rehearsal
    with Checkpoints(tmp_path, every=0, keep=3) as checkpoints:
        for update in range(5):
            checkpoints.offer([update])
    assert names(tmp_path) == [f"checkpoint-00000{number}.zip" for number in (3, 4, 5)]
    assert Checkpoints(tmp_path).load() == [4]


def test_the_global_generators_go_on_and_saving_never_moves_them(tmp_path):
    def draws():
        return random.gauss(0, 1), np.random.normal(), state["draw"](), state["own"].random()

    def seeded():
        random.seed(1), np.random.seed(2), random.gauss(0, 1), np.random.normal()
        return {"draw": np.random.rand, "own": np.random.default_rng(3)}

    state = seeded()
    expected = draws()
    state = seeded()
    with Checkpoints(tmp_path, every=0) as checkpoints:
        checkpoints.offer(lambda: [random.random(), np.random.rand(), state][-1])
    assert draws() == expected
    assert Checkpoints.peek(tmp_path) and draws() != expected
    state = Checkpoints(tmp_path).load()
    assert draws() == expected


def test_a_callable_object_is_the_state_and_is_not_called(tmp_path):
    Checkpoints(tmp_path).save(np.poly1d([1, 2]))
    assert Checkpoints.peek(tmp_path)(1) == 3


def test_a_fresh_run_cannot_replace_an_earlier_one(tmp_path):
    Checkpoints(tmp_path).save("days of work")
    with pytest.raises(CheckpointError, match=r"call load\(\) first"):
        Checkpoints(tmp_path, every=0, keep=1).offer("fresh")
    assert Checkpoints.peek(tmp_path) == "days of work"


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"every": "often"}, ValueError, "not a duration"),
        ({"every": -1}, ValueError, "not a duration"),
        ({"keep": 0}, ValueError, "at least 1"),
        ({"keep": 1.5}, ValueError, "whole number"),
        ({"folder": ""}, ValueError, "needs a name"),
        ({"folder": __file__}, CheckpointError, "it is a file"),
    ],
)
def test_bad_arguments_are_named(tmp_path, arguments, error, words):
    with pytest.raises(error, match=words):
        Checkpoints(**{"folder": tmp_path, **arguments})


def test_misuse_is_named(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    with pytest.raises(CheckpointError, match="is None"):
        checkpoints.offer(lambda: None)
    with pytest.raises(CheckpointError, match=r"state\['me'\].*out of the state"):
        checkpoints.offer({"me": checkpoints})
    with pytest.raises(CheckpointError, match="another Checkpoints of this program"):
        Checkpoints(tmp_path / ".." / tmp_path.name)
    with pytest.raises(CheckpointError, match="no folder"):
        Checkpoints.peek(tmp_path / "typo")
    checkpoints.offer(1), checkpoints.offer(2), checkpoints.close()
    with pytest.raises(CheckpointError, match="closed"):
        checkpoints.offer(3)


def test_it_works_in_a_thread(tmp_path):
    thread = threading.Thread(target=lambda: Checkpoints(tmp_path, every=0).offer("saved"))
    thread.start(), thread.join()
    assert Checkpoints.peek(tmp_path) == "saved"


def test_two_runs_cannot_share_a_folder_but_a_killed_ones_worker_does_not_hold_it(program):
    program.write("""
        import leakfree_envs
        checkpoints = leakfree_envs.Checkpoints("run")
        checkpoints.save("first")
        os.fork(), note("working"), time.sleep(60)
    """)
    with program.start() as process:
        wait_for(lambda: len(program.notes) == 2)
        with pytest.raises(CheckpointError, match="in use by another run"):
            Checkpoints(program.folder / "run")
        assert Checkpoints.peek(program.folder / "run") == "first"
        process.kill(), process.wait()
        assert Checkpoints(program.folder / "run").load() == "first"


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGTERM, 75), (signal.SIGHUP, 75), (signal.SIGINT, -2)]
)
def test_a_signal_saves_the_last_update_and_ends_the_program(program, number, status):
    program.write(LOOP)
    with program.start() as process:
        wait_for(lambda: program.notes)
        process.send_signal(number)
        program.finish(process, status)
    last = int((program.folder / "update").read_text())
    assert Checkpoints.peek(program.folder / "run") == {"update": last}


def test_the_programs_own_handler_still_decides(tmp_path):
    heard = []
    signal.signal(signal.SIGTERM, handler := lambda *_: heard.append(True))
    with Checkpoints(tmp_path) as checkpoints:
        checkpoints.offer(1)
        signal.raise_signal(signal.SIGTERM)
        checkpoints.offer(2)
    assert (heard, Checkpoints.peek(tmp_path)) == ([True], 2)
    assert signal.getsignal(signal.SIGTERM) is handler


def test_a_second_ctrl_c_does_not_wait(tmp_path):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with Checkpoints(tmp_path) as checkpoints:
        checkpoints.offer(1)
        signal.raise_signal(signal.SIGINT)
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        checkpoints.offer(2)
    assert names(tmp_path) == []


def test_after_sigterm_an_exit_that_hangs_is_cut_short(program):
    program.write("""
        import atexit, leakfree_envs
        from leakfree_envs.relaunching import interruptions
        atexit.register(time.sleep, 600)  # as a Pool's does, once the signal has killed its workers
        checkpoints = leakfree_envs.Checkpoints("run")
        checkpoints.offer(1), signal.raise_signal(signal.SIGTERM)
        checkpoints.offer(lambda: setattr(interruptions, "_LEAST_PATIENCE", 0.2) or 2)
    """)
    program.run(status=75)
    assert Checkpoints.peek(program.folder / "run") == 2


def test_sigterm_still_ends_a_worker_and_a_program_whose_loop_is_over(program):
    program.write("""
        import leakfree_envs, multiprocessing
        from leakfree_envs.relaunching import interruptions
        interruptions._LEAST_PATIENCE = 0.2
        checkpoints = leakfree_envs.Checkpoints("run")
        checkpoints.offer(1)
        context = multiprocessing.get_context("fork")
        ready = context.Event()
        worker = context.Process(target=lambda: ready.set() or time.sleep(60))
        worker.start(), ready.wait(), worker.terminate(), worker.join()
        print(worker.exitcode, flush=True)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(60)
    """)
    assert program.run(status=-signal.SIGTERM) == "-15\n"
    assert os.listdir(program.folder / "run") == [".checkpoint-lock"]
