import contextlib
import json
import os
import pty
import signal
import subprocess

import pytest

from leakfree_envs.cli.main import main
from leakfree_envs.diagnosis.reports.soak_result import Result, exit_status
from leakfree_envs.diagnosis.soak import runner
from leakfree_envs.processes.starting import python_command
from leakfree_envs.registration import STOCK_TWINS
from tests.processes import hear_signals, is_gone, started, wait_for
from tests.support import FLAT, ROOT

SPECIMENS = ROOT / "tests/diagnosis/soak/specimens.py"
SOAK = python_command("leakfree_envs.cli.main", "soak")


def soak(*arguments):
    try:
        return main(["soak", *map(str, arguments)])
    except SystemExit as refusal:
        return refusal.code


def test_a_leak_beside_a_broken_target(tmp_path, capsys):
    saved, page = tmp_path / "soak.json", tmp_path / "soak.html"
    status = soak(
        *("Nowhere-v0", f"{SPECIMENS}:Malloc", "--kwargs", '{"leak": true}'),
        *("--scenario", "reset", "--duration", "3s", "--max-memory", "2 GiB"),
        *("--json", saved, "--html", page),
    )
    printed = capsys.readouterr().out
    assert status == 1
    assert "48 B leak" in printed
    assert "unknown id 'Nowhere-v0'" in printed

    document = json.loads(saved.read_text())
    broken, leak = document["results"]
    assert (document["format"], broken["verdict"]) == (1, "error")
    assert (leak["scenario"], leak["verdict"], leak["meter"]) == ("reset", "leak", "heap")
    assert leak["low"] <= leak["bytes_per_op"] <= leak["high"]
    assert len(leak["samples"]["heap"]) == len(leak["samples"]["ops"]) >= 12
    assert document["versions"]["gymnasium"]
    assert document["machine"]["memory_bytes"] > 0
    assert page.read_text().count("<polyline") == 1

    assert main(["report", str(saved)]) == 0
    assert capsys.readouterr().out.startswith(printed)


def test_every_form_of_target(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_envs.py").write_text(
        "import gymnasium as gym\n"
        "def make(): return gym.make('CartPole-v1')\n"
        "gym.register('lab/Mine-v0', 'gymnasium.envs.classic_control:CartPoleEnv')\n"
    )
    package = tmp_path / "src dir/robots"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("from gymnasium.envs.classic_control import *")
    (package / "json.py").write_text("from . import CartPoleEnv")
    targets = ["my_envs:make", "my_envs:lab/Mine-v0", "src dir/robots/json.py:CartPoleEnv"]
    soak(*targets, "--scenario", "step", "--duration", "0.1", "--json", "out.json")
    results = json.loads((tmp_path / "out.json").read_text())["results"]
    assert [result["target"] for result in results if result["ops"]] == targets


@pytest.mark.parametrize(
    ("verdicts", "status"),
    [
        ("flat bounded", 0),
        ("flat inconclusive", 3),
        ("inconclusive error flat", 2),
        ("error inconclusive leak", 1),
    ],
)
def test_exit_status(verdicts, status):
    control = Result("stock", "reset", "leak", control=True)
    assert exit_status([control, *(Result("a", "step", v) for v in verdicts.split())]) == status


def test_a_crash_of_ours_exits_with_2(monkeypatch):
    monkeypatch.setattr(runner, "Client", None)
    assert soak("CartPole-v1") == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--duration", "soon"], "not a duration"),
        (["--duration", "0"], "more than zero"),
        (["--max-memory", "lots"], "not a size"),
        (["--scenario", "reset,jump"], "unknown scenario 'jump'"),
        (["--kwargs", "{'a': 1}"], "is not JSON"),
        (["--kwargs", "[1]"], "not a JSON object"),
        (["--json", "missing/out.json"], "there is no folder missing"),
        (["--html", "."], "it is a folder"),
        (["--json", "a", "--html", "./a"], "the same file"),
        (["--patch"], "--patch needs a target"),
    ],
)
def test_bad_arguments_are_refused_before_the_run(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert soak(*arguments) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert not printed.out
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "stop",
    [
        signal.SIGHUP,
        pytest.param(signal.SIGINT, marks=pytest.mark.slow),
        pytest.param(signal.SIGTERM, marks=pytest.mark.slow),
        pytest.param(signal.SIGKILL, marks=pytest.mark.slow),
    ],
    ids=lambda stop: stop.name,
)
def test_stopping_keeps_the_results_and_leaves_no_process(tmp_path, stop):
    log, saved = tmp_path / "pids", tmp_path / "soak.json"
    command = [*SOAK, "Nowhere-v0", "tests.diagnosis.soak.awkward:Spawns", "--scenario", "reset"]
    command += ["--kwargs", json.dumps({"log": str(log)}), "--duration", "1h", "--json", saved]
    options = {"stdout": subprocess.PIPE, "text": True, "preexec_fn": hear_signals}
    with started(command, cwd=ROOT, **options) as process:
        wait_for(lambda: log.exists() and saved.exists())
        process.send_signal(stop)
        printed, _ = process.communicate(timeout=60)
        wait_for(lambda: all(is_gone(int(pid)) for pid in log.read_text().split()))
    document = json.loads(saved.read_text())
    assert not document["complete"]
    assert document["results"][0]["target"] == "Nowhere-v0"
    if stop != signal.SIGKILL:
        assert process.returncode == 130
        assert document["results"][1]["stopped"] == "interrupted"
        assert "Spawns" in printed


def test_a_target_that_hangs_in_native_code_ends_with_a_killed_soak(tmp_path):
    log = tmp_path / "pids"
    command = [
        *SOAK,
        "tests.diagnosis.soak.awkward:HangsInC",
        "--kwargs",
        json.dumps({"log": str(log)}),
    ]
    with started(command, cwd=ROOT) as process:
        wait_for(lambda: log.exists() and log.read_text().endswith("\n"))
        process.kill()
    wait_for(lambda: all(is_gone(int(pid)) for pid in log.read_text().split()))


def test_a_terminal_gets_a_progress_bar_and_no_codes_from_the_target():
    screen, terminal = pty.openpty()
    command = [*SOAK, "tests.diagnosis.soak.awkward:Raises", "--scenario", "step"]
    variables = {**os.environ, "TERM": "xterm", "COLUMNS": "200"}
    shown = b""
    with started(command, cwd=ROOT, stdout=terminal, stderr=terminal, env=variables):
        os.close(terminal)
        with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as output:
            while chunk := output.read(4096):
                shown += chunk
    assert b"100%" in shown
    assert rb"[bold]solver[/bold] \x1b[2J" in shown
    assert b"\x1b[2J" not in shown


@pytest.mark.slow
def test_patch_shows_before_and_after_and_only_after_counts(tmp_path, capsys):
    saved = tmp_path / "soak.json"
    arguments = ["--scenario", "reset", "--duration", "3", "--json", saved]
    assert soak("--patch", "LunarLander-v3", *arguments) == 0
    before, after = json.loads(saved.read_text())["results"]
    assert (before["patched"], before["verdict"]) == (False, "leak")
    assert (after["patched"], after["verdict"]) == (True, "flat")
    assert "box2d" in after["fixes"]
    assert "LunarLander-v3 (patched)" in capsys.readouterr().out


@pytest.mark.slow
def test_the_bundled_soak_clears_ours_and_catches_the_stock_leaks(tmp_path, capsys):
    saved = tmp_path / "soak.json"
    status = soak("--scenario", "reset", "--json", saved)
    assert status == 0, capsys.readouterr().out
    results = {result["target"]: result for result in json.loads(saved.read_text())["results"]}
    for stock, ours in STOCK_TWINS.items():
        assert results[stock]["control"]
        for env_id in (ours, f"LeakFreeBatch/{stock}"):
            assert not results[env_id]["control"]
            assert abs(results[env_id]["bytes_per_op"]) < FLAT
    assert results["CarRacing-v3"]["verdict"] == results["LunarLander-v3"]["verdict"] == "leak"
