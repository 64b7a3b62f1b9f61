"""`leakfree watch` as a real process: streams, signals, exit status and files."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from leakfree_envs.cli.main import main
from leakfree_envs.processes.starting import python_command
from tests.processes import hear_signals, started, wait_for

# Names each signal that it gets, and ends on SIGTERM.
LISTENER = """
import signal
wanted = {signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGTERM:
    print(number.name, flush=True)
raise SystemExit(5)
"""
# Four forked workers with the same command line, of which the third leaks.
WORKERS = """
import os, sys, time
for rank in range(4):
    if not os.fork():
        kept = []
        for _ in range(800):
            kept.append(b"x" * 100_000 * (rank == 2))
            time.sleep(0.01)
        os._exit(0)
for _ in range(4):
    os.wait()
"""


def watching(*arguments, launcher=(), **options):
    command = [*launcher, *python_command("leakfree_envs.cli.main", "watch", *map(str, arguments))]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return started(command, preexec_fn=hear_signals, **streams, **options)


def python(code):
    return "--", sys.executable, "-c", code


def test_streams_arguments_and_status_pass_through(tmp_path):
    script = 'cat; echo "$1" >&2; exit 7'
    with watching("--json", tmp_path / "w.json", "--", "sh", "-c", script, "sh", "--json") as watch:
        out, err = watch.communicate(b"\xff\x00 no newline")
    assert (watch.returncode, out) == (7, b"\xff\x00 no newline")
    assert err.startswith(b"--json\n")
    assert b"exited with status 7" in err
    document = json.loads((tmp_path / "w.json").read_text())
    assert (document["format"], document["kind"], document["exit_status"]) == (1, "watch", 7)


@pytest.mark.parametrize("name", ["KILL", "INT"])
def test_it_dies_of_the_signal_that_the_program_died_of(name):
    with watching("--", "sh", "-c", f"kill -{name} $$") as watch:
        _, err = watch.communicate()
    assert watch.returncode == -signal.Signals[f"SIG{name}"]
    assert f"killed by SIG{name}".encode() in err


def test_each_signal_arrives_once_whether_sent_to_the_watch_or_its_group():
    with watching(*python(LISTENER)) as watch:
        assert watch.stdout.readline() == b"ready\n"
        for number in (signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
            for send in (os.killpg, os.kill):
                send(watch.pid, number)
                assert watch.stdout.readline().strip().decode() == number.name
                watch.send_signal(signal.SIGUSR2)  # a repeat would arrive before this
                assert watch.stdout.readline() == b"SIGUSR2\n"
        watch.terminate()
        assert (watch.communicate()[0], watch.returncode) == (b"", 5)


def test_the_program_has_the_terminal_and_one_ctrl_c():
    keyboard, terminal = pty.openpty()
    code = f"import os; assert os.tcgetpgrp(0) == os.getpgrp()\n{LISTENER}"
    own_terminal = ("sh", "-c", f'exec "$@" <{os.ttyname(terminal)}', "sh")
    with watching(*python(code), launcher=own_terminal) as watch:
        assert watch.stdout.readline() == b"ready\n"
        os.write(keyboard, b"\x03")
        assert watch.stdout.readline() == b"SIGINT\n"
        watch.terminate()
        assert (watch.communicate()[0], watch.returncode) == (b"", 5)
    os.close(keyboard)
    os.close(terminal)


def test_what_nohup_ignores_stays_ignored():
    with watching("--", "sh", "-c", "kill -HUP $$; echo alive", launcher=["nohup"]) as watch:
        assert watch.communicate()[0] == b"alive\n"


def test_the_files_and_the_program_survive_a_kill(tmp_path, capsys):
    saved, page = tmp_path / "run.json", tmp_path / "run.html"
    with watching("--json", saved, "--html", page, "--", "cat", bufsize=0) as watch:
        wait_for(page.exists)
        watch.kill()
        watch.wait()
        watch.stdin.write(b"alive\n")
        assert watch.stdout.readline() == b"alive\n"
    assert page.read_text().endswith("</html>\n")
    assert main(["report", str(saved)]) == 0
    assert "still running, or was killed" in capsys.readouterr().out


def test_a_file_that_can_no_longer_be_written_costs_the_program_nothing(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    script = f"mv {folder} {folder}.old; exit 4"
    with watching("--json", folder / "run.json", "--", "sh", "-c", script) as watch:
        _, err = watch.communicate()
    assert watch.returncode == 4
    assert b"cannot write" in err


def test_a_restarted_job_keeps_the_record_of_the_run_before(tmp_path):
    for status in (3, 4):
        with watching("--json", tmp_path / "run.json", "--", "sh", "-c", f"exit {status}") as watch:
            _, err = watch.communicate()
    assert b"the earlier run.json is now" in err
    saved = {path.name: json.loads(path.read_text()) for path in tmp_path.iterdir()}
    assert (saved["run.1.json"]["exit_status"], saved["run.json"]["exit_status"]) == (3, 4)


def test_a_system_without_posix_signals_is_refused_in_a_sentence(monkeypatch, capsys):
    monkeypatch.delattr(signal, "SIGCHLD")
    assert main(["watch", "--", "true"]) == 2
    assert capsys.readouterr().err.count("\n") == 1


def test_a_daemon_is_followed(tmp_path):
    saved = tmp_path / "run.json"
    with watching("--json", saved, "--", "sh", "-c", "(sleep 987 &); cat") as watch:
        wait_for(lambda: saved.exists() and '"command": "sleep 987"' in saved.read_text())
        processes = json.loads(saved.read_text())["processes"]
    assert not any(p["pid"] == watch.pid or "sigpending" in p["command"] for p in processes)


@pytest.mark.parametrize("ending", ["ctrl-c", "duration", "its own"])
def test_a_running_process_is_joined_and_left_alone(tmp_path, ending):
    saved = tmp_path / "run.json"
    limit = ("--duration", "300ms") if ending == "duration" else ()
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as program,
        watching("--pid", program.pid, "--json", saved, *limit) as watch,
    ):
        wait_for(saved.exists)
        if ending == "ctrl-c":
            watch.send_signal(signal.SIGINT)
        elif ending == "its own":
            program.kill()
        assert watch.wait() == 0
        assert (program.poll() is None) == (ending != "its own")
    document = json.loads(saved.read_text())
    assert document["complete"]
    assert [process["pid"] for process in document["processes"]] == [program.pid]


@pytest.mark.slow
def test_one_leaking_worker_among_four_is_named(tmp_path):
    with watching("--json", tmp_path / "run.json", *python(WORKERS)) as watch:
        _, err = watch.communicate()
    processes = json.loads((tmp_path / "run.json").read_text())["processes"]
    assert [p["child_number"] for p in processes if p["verdict"] == "leak"] == [3]
    assert b"memory runs out in" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name either a program or a --pid"),
        (["--pid", "1", "--", "true"], "name either a program or a --pid"),
        (["--pid", str(2**22 + 1)], "there is no running process"),
        (["--pid", "-3"], "there is no running process"),
        (["--pid", "1", "--duration", "soon"], "is not a duration"),
        (["--max-memory", "0", "--", "touch", "ran"], "more than zero"),
        (["--duration", "5", "--", "true"], "--duration goes with --pid"),
        (["--json", "absent/run.json", "--", "touch", "ran"], "there is no folder absent"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        sys.exit(main(["watch", *arguments]))
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("program", "hint"),
    [("absent.py", "try: leakfree watch -- python"), ("python a.py", "if that is a whole command")],
)
def test_a_program_that_cannot_start_is_named(program, hint):
    with watching("--", program) as watch:
        _, err = watch.communicate()
    assert watch.returncode == 2
    assert f"cannot run {program}: No such file or directory ({hint}" in err.decode()
