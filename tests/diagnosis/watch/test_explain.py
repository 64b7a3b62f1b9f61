"""`leakfree watch --explain` on real programs, with its waits shortened."""

import json
import os
import signal
import subprocess
import sys

import pytest

from leakfree_envs.cli.main import main
from leakfree_envs.diagnosis.watch.explainer import conclude
from tests.processes import started, wait_for
from tests.support import ROOT, require_programs
from tests.test_allocators import preloading

HASTY = """
import sys
from leakfree_envs.cli.main import main
from leakfree_envs.diagnosis.watch import explainer
explainer._YOUNGEST, explainer._TRACE_SECONDS = 1, (SECONDS, 10, 30)
sys.exit(main())
"""
# The second of its two workers leaks. Its input's end stops it, and it then reports on itself.
WORKERS = """
import ctypes, os, random, select, signal, sys, threading, time

def work(leaks):
    frames = []
    while not select.select([0], [], [], 0.01)[0]:
        if leaks:
            frames.append(bytearray(b"x") * 30_000)

random.seed(0)
state = random.getstate()
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
if not (first := os.fork()):
    work(False)
    os._exit(0)
if os.fork():
    os.wait(), os.wait()
    sys.exit(6)
random.setstate(state)
os.kill(os.getpid(), signal.SIGUSR1)  # which would end it, had any thread left it unblocked
work(True)
links = [os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")]
print(
    random.getstate() == state,
    signal.sigpending() == {signal.SIGUSR1},
    not any("socket" in link for link in links),
    (sys.getprofile(), sys.getswitchinterval(), threading.active_count()) == (None, 0.005, 1),
)
"""
LEAKING = """
import select
kept = []
while not select.select([0], [], [], 0.01)[0]:
    kept.append(bytearray(b"x") * 30_000)
import threading
assert threading.current_thread() is threading.main_thread()
"""
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


class Watch:
    def __init__(self, folder):
        self.folder, self.saved = folder, folder / "run.json"

    def script(self, code):
        (self.folder / "train.py").write_text(code)
        return [sys.executable, str(self.folder / "train.py")]

    def running(self, *arguments, seconds=2):
        (scratch := self.folder / "scratch").mkdir()
        code = HASTY.replace("SECONDS,", f"{seconds},")
        options = ["watch", "--explain", "--json", self.saved, *map(str, arguments)]
        variables = {**os.environ, "TMPDIR": str(scratch)}
        return started([sys.executable, "-c", code, *options], env=variables, text=True, **PIPES)

    def explained(self):
        processes = json.loads(self.saved.read_text())["processes"] if self.saved.exists() else []
        return [process for process in processes if process["explanation"]]

    def wait(self):
        wait_for(self.explained, seconds=400)
        [process] = self.explained()
        return process, process["explanation"]


@pytest.fixture
def watch(tmp_path):
    pytest.importorskip("memray")
    return Watch(tmp_path)


@pytest.mark.slow
def test_a_worker_is_named_by_line_and_holder_and_left_as_it_was(watch, capsys):
    page = watch.folder / "run.html"
    with watch.running("--html", page, "--", *watch.script(WORKERS)) as running:
        process, found = watch.wait()
        wait_for(lambda: "frames (list) → bytearray" in page.read_text())
        printed, told = running.communicate()
    assert (running.returncode, printed) == (6, "True True True True\n")
    assert process["child_number"] == 2
    assert found["lines"][0]["own"].endswith('in work  frames.append(bytearray(b"x") * 30_000)')
    assert [h["path"] for h in found["holders"]] == [
        "train.py, in work(): frames (list) → bytearray"
    ]
    assert told.index("frames (list) → bytearray") < told.index("Watched ")
    assert not list((watch.folder / "scratch").iterdir())
    assert main(["report", str(watch.saved)]) == 0
    assert "100%  " in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["killed", "exits"])
def test_a_program_that_ends_while_traced_still_gives_its_line(watch, ending):
    with watch.running("--", *watch.script(LEAKING), seconds=500) as running:
        wait_for(lambda: any(m.stat().st_size > 500 for m in watch.folder.glob("*/*/*/marks")), 400)
        if ending == "killed":
            os.kill(json.loads(watch.saved.read_text())["pid"], signal.SIGKILL)
        running.communicate()
    assert running.returncode == (-signal.SIGKILL if ending == "killed" else 0)
    assert "kept.append(" in watch.wait()[1]["lines"][0]["own"]


@pytest.mark.slow
def test_a_leak_is_still_found_after_the_loading_of_data_was_taken_for_one(watch):
    loading = """
import os, time
data = []
while not os.path.exists(__file__ + ".loaded"):
    data.append(bytearray(b"x") * 100_000)
    time.sleep(0.01)
"""
    with watch.running("--", *watch.script(loading + LEAKING.replace("30_000", "8_000"))):
        assert "data.append(" in watch.wait()[1]["lines"][0]["own"]
        (watch.folder / "train.py.loaded").touch()
        wait_for(lambda: "train.py: kept (list)" in watch.saved.read_text(), seconds=400)
    assert "data.append(" not in watch.saved.read_text()


@pytest.mark.slow
def test_without_memray_the_holder_is_still_named(watch):
    code = f"import sys; sys.modules['memray'] = None\n{LEAKING}"
    with watch.running("--", *watch.script(code)):
        _, found = watch.wait()
    assert found["holders"][0]["path"] == "train.py: kept (list) → bytearray"
    assert "install memray" in found["notes"][0]


@pytest.mark.slow
def test_a_running_process_is_attached_to(watch):
    if not hasattr(sys, "remote_exec"):
        require_programs("gdb")
    allow_debuggers = "import ctypes; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))"
    with started(watch.script(allow_debuggers + LEAKING), **PIPES) as program:
        with watch.running("--pid", program.pid):
            _, found = watch.wait()
        assert (program.communicate(), program.returncode) == ((b"", b""), 0)
    assert found["holders"][0]["path"] == "train.py: kept (list) → bytearray", found
    assert "kept.append(" in found["lines"][0]["own"]


@pytest.mark.slow
def test_a_program_in_another_language_is_refused_in_a_sentence(watch):
    leak = "my @kept; while (1) { push @kept, 'x' x 30000; select undef, undef, undef, 0.01 }"
    require_programs("perl")
    with watch.running("--", "perl", "-e", leak):
        assert watch.wait()[1]["notes"] == ["It was not looked into: it is not a Python program."]


@pytest.mark.slow
def test_losses_that_keep_their_graphs_in_real_training(watch):
    pytest.importorskip("stable_baselines3")
    program = [sys.executable, ROOT / "benchmarks/faulty_training.py", "losses"]
    with watch.running("--", *program, seconds=5):
        _, found = watch.wait()
    assert "policy(torch.as_tensor(state))" in found["lines"][0]["own"]
    assert "stats.losses (list) → Tensor, with its graph" in found["holders"][0]["path"]


@pytest.mark.slow
def test_old_models_in_cycles_are_named_though_memory_only_heaves(watch):
    code = """
import gc, select
class Model:
    def __init__(self):
        self.weights, self.callback = bytearray(b"x") * 5_000_000, self.__init__
gc.disable()
count = 0
while not select.select([0], [], [], 0.02)[0]:
    Model()
    if (count := count + 1) % 30 == 0:
        last = [Model() for _ in range(5)]
        gc.collect()
        del last
"""
    with watch.running("--", *watch.script(code)) as running:
        _, found = watch.wait()
        _, told = running.communicate()
    assert found["holders"][0]["path"].startswith("garbage in cycles: Model.callback")
    assert "The usual remedy: Call gc.collect()" in told.partition("Watched ")[2]


@pytest.mark.slow
def test_cpps_new_is_traced_under_tcmalloc(watch, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", preloading("tcmalloc")["LD_PRELOAD"])
    code = """
import Box2D, select
while not select.select([0], [], [], 0.01)[0]:
    for _ in range(200):
        Box2D.b2PolygonShape().thisown = False
"""
    with watch.running("--", *watch.script(code)):
        assert "b2PolygonShape()" in watch.wait()[1]["lines"][0]["own"]


def test_the_programs_own_sitecustomize_still_runs(watch, monkeypatch):
    (watch.folder / "sitecustomize.py").write_text("print('theirs', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(watch.folder))
    code = "import sitecustomize, sys; print(sitecustomize.__file__, 'numpy' in sys.modules)"
    with watch.running("--", sys.executable, "-c", code) as running:
        printed, _ = running.communicate()
    assert printed.endswith(f"theirs\ntheirs\n{watch.folder}/sitecustomize.py False\n")


def found_in_a_trace(line_gain, grown, **holder):
    """Over 6 parts of 10 s, in which the process grows by `grown` bytes each."""
    holder = {"path": "a", "count": 600, "bytes": 6 * line_gain, "types": [], **holder}
    holders = [{"garbage": False, "capacity": None, "opaque": False, "habit": None, **holder}]
    return {
        "troubles": [],
        "marks": [(second, second * grown / 10) for second in range(61)],
        "sites": [{"per_part": line_gain, "own": "train.py:1", "python": [], "native": []}],
        "objects": {"holders": holders, "types": [], "complete": True},
    }


@pytest.mark.parametrize(
    ("found", "accused"),
    [
        (found_in_a_trace(10**7, grown=10**7), True),
        (found_in_a_trace(10**6, grown=10**6), True),
        (found_in_a_trace(10**5, grown=10**7), False),
        (found_in_a_trace(10**7, grown=10**7, capacity=10**6), False),
    ],
    ids=["a leak", "slowed by the trace", "statistics beside a filling buffer", "a deque"],
)
def test_only_what_accounts_for_the_growth_is_accused(found, accused):
    explanation = conclude(found, pace=10**6)
    assert (bool(explanation["lines"]), bool(explanation["holders"])) == (accused, accused)
