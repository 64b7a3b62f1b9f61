"""`leakfree run --relaunch` on real programs."""

import functools
import os
import re
import resource
import signal
import sys
from pathlib import Path

import psutil
import pytest

from leakfree_envs import CheckpointError, Checkpoints
from leakfree_envs.cli.main import main
from tests.processes import is_gone, wait_for
from tests.relaunching.conftest import RELAUNCH

OPEN = """
    import leakfree_envs, numpy as np
    checkpoints = leakfree_envs.Checkpoints("run")
    state = checkpoints.load() or np.random.seed(0) or {"update": 0, "sum": 0}
"""
TRAIN = """
    def train(updates, megabytes=2):
        while state["update"] < updates:
            lose(megabytes)
            state["update"] += 1
            state["sum"] += np.random.rand()
            checkpoints.offer(state)
"""
SAVES_ON_USR1 = """
    stop = []
    signal.signal(signal.SIGUSR1, lambda *_: stop.append(True))
    update = int(Path("saved").read_text()) if Path("saved").exists() else 0
    note("working")
    while update < UPDATES and not stop:
        lose(MEGABYTES, 0.02)
        update += 1
    time.sleep(0.1)
    Path("saved").write_text(str(update))
    sys.exit(255 if stop else 7)
"""
THROUGH_A_SHELL = ["bash", "-c", f"{sys.executable} train.py | cat; exit ${{PIPESTATUS[0]}}"]


def saves_on_usr1(updates, megabytes):
    return SAVES_ON_USR1.replace("UPDATES", str(updates)).replace("MEGABYTES", str(megabytes))


def test_a_leaking_program_finishes_under_the_budget_with_the_same_result(program):
    peak = """
        import atexit, psutil
        from leakfree_envs.processes.memory import process_memory
        atexit.register(lambda: note(launch, process_memory(os.getpid()).held))
    """
    program.write(OPEN, TRAIN, peak, "train(200); print(state); sys.exit(3)")
    relaunched = program.run("--max-memory 130MB", status=3)
    launches, sizes = zip(*(map(int, line.split()) for line in program.notes), strict=True)
    assert launches == tuple(range(program.relaunches + 1)) and program.relaunches >= 3
    assert max(sizes) < 130e6
    assert re.search(r"relaunched \d+ times in .* grew by [\d,.]+ .B/h.* cost .* s", program.said)
    assert f"leakfree watch --explain -- {sys.executable} train.py" in program.said
    for file in (program.folder / "run").iterdir():
        file.unlink()
    assert program.run(status=3) == relaunched
    assert int(program.notes[-1].split()[1]) > 400e6


@pytest.mark.slow
def test_a_leak_of_ten_times_the_kernels_limit(program):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (400 * 10**6,) * 2)

    program.write(OPEN, TRAIN, "train(2000); print(state['update'])")
    program.run(preexec_fn=limit, status=1)
    assert "MemoryError" in program.said
    assert program.run("", preexec_fn=limit) == "2000\n"
    assert program.relaunches >= 10 and "ulimit -v" in program.said


@pytest.mark.slow
def test_a_leak_in_a_worker_counts_and_nothing_outlives_a_launch(program):
    name = f"/dev/shm/leakfree-test-{os.getpid()}"
    worker = f"""
        import ctypes, mmap
        Path("{name}-data").write_text("the user's")
        with open("{name}", "xb+") as file:  # fails if the last launch's is still there
            file.truncate(10**6)
            (memory := mmap.mmap(file.fileno(), 0)).write(b"x" * 10**6)
        note("segment", ctypes.CDLL(None).shmget(0, 4096, 0o1600))
        if not os.fork():
            os.setsid(), signal.signal(signal.SIGTERM, signal.SIG_IGN), note("worker", os.getpid())
            while len(leak) < 100 and launch == 0:
                lose(2)
            time.sleep(600)
    """
    program.write(OPEN, TRAIN, worker, "train(30 if launch else 10**6, 0)")
    try:
        program.run("--max-memory 120MB --grace 0.7s")
        assert program.relaunches == 1 and not os.path.exists(name)
        assert Path(f"{name}-data").read_text() == "the user's"
    finally:
        for path in Path("/dev/shm").glob(f"{Path(name).name}*"):
            path.unlink()
    segments = [line.split()[1] for line in Path("/proc/sysvipc/shm").read_text().splitlines()]
    for kind, number in map(str.split, program.notes):
        assert is_gone(int(number)) if kind == "worker" else number not in segments
    assert len(program.notes) == 4


@pytest.mark.parametrize("command", [[sys.executable, "train.py"], THROUGH_A_SHELL])
@pytest.mark.slow
def test_a_program_that_saves_on_a_signal_is_relaunched_whatever_its_status(program, command):
    program.write(saves_on_usr1(90, 2))
    program.run("--signal usr1 --max-memory 90MB", command=command, status=7)
    assert program.relaunches >= 2 and "But" not in program.said
    assert (program.folder / "saved").read_text() == "90"


def test_sigint_is_heard_in_the_background_of_a_script(program):
    program.write("""
        try:
            while not launch:
                lose(2)
        except KeyboardInterrupt:
            note("saved")
    """)
    deaf = functools.partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    program.run("--signal INT --max-memory 50MB", preexec_fn=deaf)
    assert program.notes == ["saved"]


@pytest.mark.slow
def test_a_slow_start_is_not_taken_for_a_leak_that_will_go_on_while_it_saves(program):
    start = "[lose(1) for _ in range(100)]\n"
    program.write(start, saves_on_usr1(110, 1).replace("sleep(0.1)", "sleep(0.6)"))
    program.run("--signal USR1 --max-memory 200MB", status=7)
    assert 1 <= program.relaunches <= 3


@pytest.mark.parametrize(
    ("flags", "words"), [("", "not used leakfree_envs.Checkpoints"), ("--signal USR2", "SIGUSR2")]
)
@pytest.mark.slow
def test_a_program_that_cannot_save_is_told_so_and_never_stopped(program, flags, words):
    program.write("[lose(2) for _ in range(60)]; print(input())")
    with program.start(f"--max-memory 50MB {flags}", stdin=-1) as process:
        assert words in process.stderr.readline()
        process.stdin.write("its own input\n")
        assert program.finish(process) == "its own input\n"
    assert "cannot be relaunched" not in program.said and "no relaunch" in program.said


@pytest.mark.slow
def test_it_is_told_long_before_the_budget(program):
    program.write("input()", OPEN, "checkpoints.offer(state), time.sleep(100)")
    with program.start("", stdin=-1) as process:
        assert "cannot be relaunched" in process.stderr.readline()
        print(file=process.stdin, flush=True)
        assert "can be relaunched" in process.stderr.readline()


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (
            [OPEN, TRAIN, "state.setdefault('big', np.ones(10**7)); train(10**6, 0)"],
            r"needs 1\d\d MB as soon as it works.*budget of 80 MB.*checkpoint holds 80",
        ),
        (
            [OPEN.replace('"run"', 'f"run{launch}"'), TRAIN, "train(10**6)"],
            r"did not load the checkpoint in .*run0",
        ),
        (
            [OPEN, "while True:\n    lose(2), checkpoints.offer(state)"],
            "a state that it had saved before",
        ),
    ],
)
@pytest.mark.slow
def test_a_relaunch_that_is_of_no_use_ends_the_run(program, script, words):
    program.write(*script)
    program.run("--max-memory 80MB", status=2)
    assert re.search(words, program.said) and program.relaunches <= 2


@pytest.mark.parametrize(
    ("script", "flags", "relaunches", "words"),
    [
        ([saves_on_usr1(10**6, 1).replace(".exists()", ".is_dir()")], "", 5, "seems to start over"),
        ([saves_on_usr1(10**6, 0).replace('note("working")', "lose(32)")], "", 5, "as soon as it"),
        ([saves_on_usr1(10**6, 1)], "--max-relaunches 2", 2, "relaunched 2 times. For more"),
    ],
)
@pytest.mark.slow
def test_a_program_with_a_signal_cannot_loop_for_ever(program, script, flags, relaunches, words):
    program.write(*script)
    program.run(f"--signal USR1 --max-memory 35MB {flags}", status=2)
    assert program.relaunches == relaunches
    assert words in program.said.partition("the run ends here")[2]


@pytest.mark.slow
def test_the_same_state_in_another_folder_is_progress(program):
    program.write("""
        import leakfree_envs
        for seed in range(3):
            with leakfree_envs.Checkpoints(f"seed{seed}") as checkpoints:
                if checkpoints.load() is None:
                    while True:
                        lose(2), checkpoints.offer("the same")
    """)
    program.run("--max-memory 70MB")
    assert program.relaunches == 3


@pytest.mark.slow
def test_one_that_saves_and_runs_on_is_killed_and_keeps_its_budget(program):
    program.write("""
        update = int(Path("saved").read_text()) if launch else 0
        signal.signal(signal.SIGUSR1, lambda *_: Path("saved").write_text(str(update)))
        while launch < 2:
            lose(2), (update := update + 1)
        print(update)
    """)
    assert int(program.run("--signal USR1 --max-memory 100MB --grace 0.6s")) > 50
    assert program.said.count("--grace") == 2 and "cannot" not in program.said


@pytest.mark.slow
def test_one_that_is_nearly_always_saving_is_asked_too(program):
    program.write(
        OPEN.replace('"run"', '"run", every=0'),
        """
        while not launch and len(leak) < 200:
            leak.append(b"x" * 2_000_000), checkpoints.offer(lambda: time.sleep(0.02) or len(leak))
    """,
    )
    program.run("--max-memory 90MB")
    assert Checkpoints.peek(program.folder / "run") < 45


@pytest.mark.slow
def test_a_fault_in_the_supervisor_leaves_the_program_running(program):
    supervisor = """
        from leakfree_envs.cli.main import main
        from leakfree_envs.relaunching import gauge
        gauge.Gauge.read = None
        sys.exit(main(["run", "--relaunch", "--", "sh", "-c", "sleep 1; exit 4"]))
    """
    program.write(supervisor)
    program.run(status=4)
    assert "runs on without it" in program.said


@pytest.mark.slow
def test_a_save_that_outlasts_the_grace_is_killed(program):
    hang = """
        checkpoints.save(state), checkpoints.offer(state)
        while launch == 0:
            lose(2), checkpoints.offer(lambda: time.sleep(600))
    """
    program.write(OPEN, hang)
    program.run("--max-memory 80MB --grace 0.3s")
    assert program.relaunches == 1 and "--grace of 0.3 s" in program.said


@pytest.mark.parametrize(
    "cause",
    [
        "pass  # it has no checkpoint, and comes to no safe point",
        "checkpoints.save(state); lose(60, 0.15); checkpoints.close()",
        "checkpoints.save(state); resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))",
    ],
)
@pytest.mark.slow
def test_work_that_cannot_be_saved_is_not_killed(program, cause):
    busy = f"""
        import resource
        checkpoints.offer(state), lose(0), checkpoints.offer(state), time.sleep(0.1)
        {cause}
        for _ in range(120):
            lose(1)
            {"checkpoints.offer(state)" if "resource" in cause else "pass"}
        print("finished")
    """
    program.write(OPEN, busy)
    assert program.run("--max-memory 60MB --grace 0.2s") == "finished\n"
    assert program.relaunches == 0


@pytest.mark.parametrize(
    ("counted", "saves", "status", "relaunches"),
    [(True, "True", -9, 2), (True, "False", -9, 0), (False, "True", -9, 0)],
)
@pytest.mark.slow
def test_only_a_kill_for_memory_with_a_checkpoint_is_relaunched(
    program, counted, saves, status, relaunches
):
    """The kernel's count is played by a file. benchmarks/relaunch_limit.py meets the real one."""
    supervisor = """
        from leakfree_envs.cli.main import main
        from leakfree_envs.relaunching import launch
        launch.kills_for_memory = lambda: len(list(Path().glob("kill-*")))
        sys.exit(main(["run", "--relaunch", "--", sys.executable, "train.py"]))
    """
    killed = f"""
        state["update"] += 1
        checkpoints.offer(state)
        {saves} and launch < 2 and checkpoints.save(state)
        {counted} and Path(f"kill-{{launch}}").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    """
    program.write(supervisor, name="supervisor.py"), program.write(OPEN, killed)
    program.run(command=[sys.executable, "supervisor.py"], status=status)
    assert program.relaunches == relaunches
    assert ("killed by the kernel" in program.said) == counted


@pytest.mark.slow
def test_at_a_cgroups_limit_it_is_killed_before_the_kernel_takes_the_supervisor_too(program):
    supervisor = """
        from leakfree_envs.cli.main import main
        from leakfree_envs.processes.limits import MemoryRoom
        from leakfree_envs.relaunching import gauge
        free = lambda: 0 if Path("full").exists() else 10**9
        gauge.memory_room = lambda: MemoryRoom(10**9, free(), "cgroup")
        sys.exit(main(["run", "--relaunch", "--", sys.executable, "train.py"]))
    """
    stuck = """
        if not launch:
            checkpoints.offer(state), checkpoints.save(state), Path("full").touch(), time.sleep(600)
    """
    program.write(supervisor, name="supervisor.py"), program.write(OPEN, stuck)
    program.run(command=[sys.executable, "supervisor.py"])
    assert program.relaunches == 1 and "killed at the cgroup's limit" in program.said


@pytest.mark.parametrize(
    ("send", "number", "command", "status"),
    [
        (os.killpg, signal.SIGINT, [sys.executable, "train.py"], -signal.SIGINT),
        (os.killpg, signal.SIGTERM, THROUGH_A_SHELL, -signal.SIGTERM),
        (os.kill, signal.SIGTERM, [sys.executable, "train.py"], 75),
        (os.kill, signal.SIGTERM, THROUGH_A_SHELL, -signal.SIGTERM),
        (os.kill, signal.SIGKILL, THROUGH_A_SHELL, -signal.SIGKILL),
    ],
)
@pytest.mark.slow
def test_a_signal_saves_and_ends_the_run(program, send, number, command, status):
    slow = """
        import subprocess
        daemon = subprocess.Popen(["sleep", "600"], start_new_session=True, stdout=-3, stderr=-3)
        checkpoints.offer(state), note(os.getpid(), daemon.pid)
        while True:
            state["update"] += 1
            Path("update").write_text(str(state["update"]))
            time.sleep(0.01), checkpoints.offer(lambda: time.sleep(0.7) or state)
    """
    program.write(OPEN, slow)
    with program.start("", command) as process:
        wait_for(lambda: program.notes)
        send(process.pid, number)
        program.finish(process, status)
    assert program.relaunches == 0 and all(is_gone(int(pid)) for pid in program.notes[0].split())
    last = int((program.folder / "update").read_text())
    assert Checkpoints.peek(program.folder / "run")["update"] == last


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_program_once(program, send, number):
    program.write(f"""
        signal.signal({int(number)}, lambda *_: note("heard"))
        note("working")
        while len(Path("notes").read_text().split()) < 2:
            time.sleep(0.01)
        time.sleep(0.4), sys.exit(5)
    """)
    with program.start("") as process:
        wait_for(lambda: program.notes)
        send(process.pid, number)
        program.finish(process, 5)
    assert program.notes == ["working", "heard"]


def test_a_sigterm_that_would_kill_it_unsaved_becomes_its_own_signal(program):
    program.write(saves_on_usr1(10**6, 0))
    with program.start("--signal SIGUSR1") as process:
        wait_for(lambda: program.notes)
        process.terminate()
        program.finish(process, -signal.SIGTERM)
    assert (program.folder / "saved").exists() and program.notes == ["working"]


@pytest.mark.slow
def test_the_folder_stays_the_runs_between_two_launches(program):
    program.write("if launch:\n    note('between'), time.sleep(600)\n", OPEN, TRAIN, "train(10**6)")
    with program.start("--max-memory 70MB") as process:
        wait_for(lambda: program.notes)
        with pytest.raises(CheckpointError, match="another run"):
            Checkpoints(program.folder / "run")
        everything = psutil.Process(process.pid).children(recursive=True)
        everything[0].kill()  # the supervisor itself
        program.finish(process, -signal.SIGKILL)
    assert all(is_gone(one.pid) for one in everything)
    assert Checkpoints(program.folder / "run").load()["update"] > 0


@pytest.mark.slow
def test_every_launch_has_the_fixes_and_replace(program):
    mended = """
        import gymnasium as gym
        from leakfree_envs.fixes import registry
        env = gym.make("LunarLander-v3").unwrapped
        note("box2d" in registry.in_force(), "leakfree_envs.envs.lunar_lander" in sys.modules)
    """
    program.write(OPEN, TRAIN, mended, "train(0 if launch else 10**6)")
    program.run("--replace --max-memory 120MB")
    assert program.notes == ["True True"] * 2


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--grace 5m", "--grace goes with --relaunch"),
        ("--relaunch --signal KILL", "no program can save on SIGKILL"),
        ("--relaunch --signal STOPP", "not a signal"),
        ("--relaunch --max-memory lots", "not a size"),
        ("--relaunch --max-memory 600", "give a unit"),
        ("--relaunch --grace 0", "more than zero"),
        ("--relaunch --max-relaunches 1.5", "not a whole number"),
    ],
)
def test_bad_flags_are_named(flags, words, capsys):
    try:
        status = main(["run", *flags.split(), "--", "true"])
    except SystemExit as end:
        status = end.code
    assert status == 2 and words in capsys.readouterr().err


def test_a_program_that_cannot_start(program):
    program.run(command=[*RELAUNCH, "--", "train.py"], status=2)
    assert program.said.count("cannot run train.py") == 1
