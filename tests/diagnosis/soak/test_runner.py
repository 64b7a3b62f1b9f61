"""Limits, failures and unusual targets."""

import atexit
import dataclasses
import math

import gymnasium as gym
import pytest

from leakfree_envs.diagnosis.soak.plan import Settings, jobs_for
from leakfree_envs.diagnosis.soak.runner import Soak
from tests.diagnosis.soak import awkward, simulators, specimens
from tests.processes import is_gone


def run(target, scenarios="reset", kwargs=None, **settings):
    settings = Settings(**{"duration": math.inf, "max_ops": 2000, **settings})
    return Soak(jobs_for(target, settings, scenarios, kwargs)).run()


@pytest.mark.parametrize("scenario", ["reset", "step"])
def test_a_run_stops_at_an_exact_count(scenario):
    (result,) = run(specimens.Plain, scenario, max_ops=10_007)
    assert result.ops == result.samples["ops"][-1] == 10_007
    assert (result.verdict, result.missing_meters) == ("flat", [])
    assert abs(result.bytes_per_op) < 0.1, "the soak's own bookkeeping was counted"


@pytest.mark.slow
def test_files_that_stop_appearing_do_not_use_up_a_counted_run():
    class WritesAtFirst(simulators.Simulator):
        reset_seconds = 0

        def __init__(self):
            super().__init__()
            self.folder, self.count = self.folder_in_memory(), 0

        def on_step(self):
            self.count += 1
            if self.count < 400:
                (self.folder / str(self.count)).write_bytes(b"x")

    (result,) = run(WritesAtFirst, "step", max_ops=10_000)
    assert len(result.samples["ops"]) >= 16
    assert result.plain_loop


@pytest.mark.slow
def test_news_of_a_leak_comes_before_its_explanation_and_again_after():
    settings = Settings(duration=math.inf, max_ops=2000, explain=True)
    soak = Soak(jobs_for(specimens.PythonObjects, settings, "reset", {"leak": True}))
    news = []
    soak.run(on_news=lambda: news.extend(soak.results))
    assert [result.verdict for result in news] == ["leak", "leak"]
    assert [bool(result.holders) for result in news] == [False, True]


def test_nested_spaces_one_step_episodes_and_output(capfd):
    results = run(awkward.Unusual, scenarios=None, max_ops=60)
    verdicts = {result.scenario: result.verdict for result in results}
    assert verdicts == {"reset": "flat", "step": "flat", "lifecycle": "flat"}
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
def test_a_vector_environment():
    (result,) = run(lambda: gym.make_vec("CartPole-v1", 2, "async"), "step", max_ops=2000)
    assert result.passed, result.message
    assert result.samples["processes"][-1] >= 2


def test_a_slow_environment_is_told_how_long_to_run():
    (result,) = run(awkward.Slow, duration=0.5)
    assert result.verdict == "inconclusive"
    assert "Run again with --scenario reset --duration" in result.message


@pytest.mark.slow
def test_a_slow_environment_gets_overtime_for_a_verdict():
    (result,) = run(awkward.Slow, "step", duration=0.5, overtime=100)
    assert result.verdict == "flat"
    assert result.ops >= 3 * awkward.Slow.episode_steps


def test_a_fast_leak_stops_at_the_memory_limit(tmp_path):
    log = tmp_path / "rss"
    (result,) = run(awkward.Gushes, "step", {"log": log}, max_memory=200_000_000)
    assert (result.verdict, result.stopped) == ("leak", "limit")
    assert result.bytes_per_op == pytest.approx(5e6, rel=0.1)
    assert int(log.read_text() or 0) < 220e6


def test_a_fast_leak_stops_before_descriptors_run_out():
    (result,) = run(awkward.FewDescriptors)
    assert (result.verdict, result.meter, result.stopped) == ("leak", "descriptors", "limit")
    assert max(result.samples["descriptors"]) < 100
    assert "descriptors run out" in result.message


@pytest.mark.parametrize(("command", "leaks"), [("sleep 120", True), ("true", False)])
def test_daemons_are_counted_and_ended(tmp_path, command, leaks):
    log = tmp_path / "pids"
    (result,) = run(awkward.Daemons, kwargs={"log": log, "command": command}, max_ops=40)
    assert (result.meters["processes"] == "leak") == leaks
    assert all(is_gone(int(pid)) for pid in log.read_text().split())


@pytest.mark.parametrize(
    ("target", "settings", "expected"),
    [
        (awkward.Raises, {}, ["RuntimeError: the [bold]solver", "in on_step"]),
        (awkward.RaisesWithNote, {}, ["raised RuntimeError: no such joint"]),
        (awkward.misspelt, {}, ["raised SyntaxError", '"arm.py", line 1']),
        (awkward.Segfaults, {}, ["SIGSEGV", "in on_step", "about to read nothing"]),
        (awkward.Exits, {}, ["exited with status 7"]),
        (awkward.Hangs, {"timeout": 2}, ["hung", "--timeout", "in on_step"]),
        (awkward.OldApi, {}, ["five values"]),
        (awkward.FewSeeds, {}, ["no such scenario", "reset(seed=3)", "--seeds"]),
        (awkward.not_an_environment, {}, ["returned int"]),
        (specimens.Plain, {"max_memory": 1_000_000}, ["just to start", "--max-memory"]),
        ("CartPol-v1", {}, ["unknown id", "CartPole"]),
        ("no_such_module:Env", {}, ["No module named 'no_such_module'"]),
        ("gymnasium:Nothing", {}, ["defines no 'Nothing'"]),
        ("gymnasium.core:Nothing", {}, ["defines no 'Nothing', and has Env, Wrapper"]),
        ("gymnasium.core:CartPol-v1", {}, ["unknown id 'CartPol-v1'", "`CartPole`"]),
        ("missing.py:Env", {}, ["there is no file missing.py"]),
        ("env.py", {}, ["names no factory"]),
    ],
    ids=lambda value: getattr(value, "__name__", value if isinstance(value, str) else ""),
)
def test_a_failure_names_its_cause(target, settings, expected):
    (result,) = run(target, **settings)
    assert result.verdict == "error"
    for phrase in expected:
        assert phrase in result.message + result.detail


def test_asking_to_render_what_cannot_is_an_error():
    (result,) = run(specimens.Plain, "render")
    assert result.verdict == "error"
    assert "no render mode" in result.message


def test_a_platform_without_a_heap_meter_says_so_and_uses_the_rest(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import psutil; del psutil.heap_info")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (result,) = run(specimens.PythonObjects, kwargs={"leak": True})
    assert result.missing_meters == ["heap"]
    assert (result.verdict, result.meter) == ("leak", "python_objects")
    assert result.count_per_op == pytest.approx(2, rel=0.05)


def test_the_target_is_closed_and_its_exit_handlers_run(tmp_path):
    class Tidy(specimens.Plain):
        def close(self):
            atexit.register((tmp_path / "tidied").touch)

    run(Tidy, max_ops=1)
    assert (tmp_path / "tidied").exists()


def test_pool_statistics_are_kept():
    class Borrows(specimens.Plain):
        def __init__(self):
            from leakfree_envs import ResourcePool

            self.pool = ResourcePool(object, name="things")

        def on_reset(self, seed):
            self.pool.acquire()

    (result,) = run(Borrows)
    assert result.meters["pooled"] == "leak"
    assert result.pools["things"]["live"] >= 2000


@pytest.mark.parametrize("name", ["duration", "max_ops", "max_memory", "timeout", "seeds"])
def test_settings_must_be_positive(name):
    with pytest.raises(ValueError, match=name):
        dataclasses.replace(Settings(), **{name: 0})


async def awaits():
    pass


@pytest.mark.parametrize("target", [awaits, lambda: (yield)])
def test_a_call_that_runs_no_body_is_refused(target):
    (result,) = run(target, "call")
    assert (result.verdict, "runs none of its body" in result.message) == ("error", True)
