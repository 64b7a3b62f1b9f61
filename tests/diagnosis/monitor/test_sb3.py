import json
import subprocess
import sys

import pytest

from leakfree_envs.processes.starting import python_command
from tests.processes import started
from tests.support import ROOT, run_python

pytestmark = pytest.mark.slow
MB = 10**6


@pytest.fixture(autouse=True)
def _needs_sb3():
    pytest.importorskip("stable_baselines3")


def monitored(case):
    run = json.loads(
        run_python(f"from tests.diagnosis.monitor.sb3_runs import *; monitored({case!r})")
    )
    growth = run["growth"]
    return growth["reset"] + growth["step"] + growth["render"], growth["outside"], run["warnings"]


@pytest.mark.parametrize("case", ["ppo", "sac"])
def test_a_trainers_buffers_are_not_blamed_on_the_env(case):
    in_env, _, warnings = monitored(case)
    assert in_env < 1 * MB
    assert warnings == []


def test_a_leaking_env_is_found_under_ppos_rise_and_fall():
    in_env, _, [warning] = monitored("ppo on a leaking env")
    assert in_env == pytest.approx(6144 * 8000, rel=0.2)
    assert "in the env's step()" in warning


def test_kept_loss_tensors_are_growth_outside_the_env():
    in_env, outside, [warning] = monitored("ppo keeping losses")
    assert outside > 10 * MB
    assert in_env < 1 * MB
    assert "outside the env" in warning


def test_watch_names_the_one_leaking_worker_among_four(tmp_path):
    record = str(tmp_path / "run.json")
    code = f"from tests.diagnosis.monitor.sb3_runs import *; four_workers({record!r})"
    arguments = ["watch", "--json", record, "--", sys.executable, "-c", code]
    command = python_command("leakfree_envs.cli.main", *arguments)
    streams = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    with started(command, cwd=ROOT, text=True, **streams) as watch:
        printed, report = watch.communicate()
    assert watch.returncode == 0, report

    workers = json.loads(printed)
    processes = json.loads((tmp_path / "run.json").read_text())["processes"]
    assert set(workers) <= {process["pid"] for process in processes}
    assert [p["pid"] for p in processes if p["verdict"] == "leak"] == [workers[2]], report
    assert f"pid {workers[2]} (child " in report


def test_the_example_logs_the_figures():
    example = [sys.executable, str(ROOT / "examples" / "monitor_sb3.py"), "512"]
    log = subprocess.run(example, capture_output=True, text=True, check=True).stdout
    assert "memory/" in log
    assert "outside" in log
