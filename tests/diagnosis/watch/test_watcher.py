"""The watcher on real processes, with its pace and its cgroups supplied by the test."""

import contextlib
import json
import os
import subprocess
import sys
import types

import pytest

from leakfree_envs import Recycled
from leakfree_envs.diagnosis.reports import watch_report
from leakfree_envs.diagnosis.watch import watcher
from leakfree_envs.diagnosis.watch.output import Output
from leakfree_envs.processes.shared_memory import UnmappedMemory
from leakfree_envs.processes.tree import ProcessTree
from tests.processes import started
from tests.test_allocators import LIBRARIES, preloading

MB = 10**6
# Does as each line of its input says, and answers when it has.
OBEDIENT = "import sys\nfor line in sys.stdin: exec(line); print(flush=True)"


@contextlib.contextmanager
def obedient(**variables):
    command = [sys.executable, "-c", OBEDIENT]
    streams = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with started(command, env={**os.environ, **variables}, **streams) as process:

        def order(line):
            process.stdin.write(line.encode() + b"\n")
            process.stdin.flush()
            process.stdout.readline()

        order("import mmap, os; kept = []")
        yield process.pid, order


def tree_of(pid):
    return ProcessTree(pid, with_root=True, unmapped=UnmappedMemory())


def total(tree):
    return sum(usage.memory for usage in tree.usage().usages.values())


def test_shared_pages_count_once():
    with obedient() as (pid, order):
        tree = tree_of(pid)
        order("kept.append(b'x' * 50_000_000); wait, _ = os.pipe()")
        alone = total(tree)
        order("[os.fork() or (os.close(_), os.read(wait, 1), os._exit(0)) for n in range(3)]")
        assert len(tree.usage().usages) == 4
        assert alone > 50 * MB
        assert total(tree) == pytest.approx(alone, abs=10 * MB)


def test_a_mapped_file_is_not_growth(tmp_path):
    if "tmpfs" in subprocess.check_output(["stat", "-fc%T", tmp_path], text=True):
        tmp_path = None  # pages there can't be dropped, and rightly count
    with obedient() as (pid, order):
        order(f"import tempfile; f = tempfile.TemporaryFile(dir={str(tmp_path or '/var/tmp')!r})")
        order("f.truncate(30_000_000)")
        before = total(tree_of(pid))
        order("kept.append(mmap.mmap(f.fileno(), 0)); kept[0][::4096]")
        assert total(tree_of(pid)) - before < 5 * MB


def make_cgroup(folder, pid, version):
    """A /proc and a cgroup that has 400 MB of its 1,000 MB in use."""
    kind, line, limit, usage = {
        1: ("cgroup cgroup rw,memory", "4:memory:/job", "limit_in_bytes", "usage_in_bytes"),
        2: ("cgroup2 cgroup2 rw", "0::/job", "max", "current"),
    }[version]
    files = {
        "proc/self/mountinfo": f"30 20 0:26 / {folder}/cgroup rw - {kind}",
        f"proc/{pid}/cgroup": line,
        f"cgroup/job/memory.{limit}": 1000 * MB,
        f"cgroup/job/memory.{usage}": 400 * MB,
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{content}\n")
    return folder / "proc"


@pytest.fixture
def follow(monkeypatch):
    """Watches a process for 32 readings, with an order before each, by a clock of its own."""
    clock = types.SimpleNamespace(now=0, monotonic=lambda: clock.now, process_time=lambda: 0)
    monkeypatch.setattr(watcher, "time", clock)

    def run(pid, between_readings, **options):
        def wait(_):
            between_readings()
            clock.now += 5
            return clock.now < 160

        program = types.SimpleNamespace(
            pid=pid, command="train", tree=tree_of(pid), exit_status=None, wait=wait
        )
        return watcher.Watcher(program, **options).run()

    return run


@pytest.mark.parametrize(("version", "leaks"), [(1, True), (2, True), (2, False)])
def test_the_forecast_is_against_the_cgroups_limit(tmp_path, follow, capsys, version, leaks):
    with obedient() as (pid, order):
        line = "kept.append(b'x' * 1_000_000)" if leaks else "b'x' * 1_000_000"
        proc = make_cgroup(tmp_path, pid, version)
        follow(pid, lambda: order(line), json_path=str(tmp_path / "run.json"), proc=proc)

    document = json.loads((tmp_path / "run.json").read_text())
    assert "600 MB of the cgroup's 1 GB is left" in watch_report.outlook(document)
    expected = pytest.approx(600 * 5, rel=0.05) if leaks else None
    assert document["total"]["seconds_to_exhaustion"] == expected
    assert capsys.readouterr().err.count(f"pid {pid} grows by") == leaks


@pytest.mark.parametrize("source", ["ulimit", "user"])
def test_the_forecast_is_against_ulimit_or_the_users_limit(follow, source):
    with obedient() as (pid, order):
        if source == "ulimit":
            order(f"import resource; resource.setrlimit(resource.RLIMIT_AS, [{200 * MB}] * 2)")
        options = {"max_memory": 200 * MB} if source == "user" else {}
        document = follow(pid, lambda: order("kept.append(b'x' * 1_000_000)"), **options)
    assert (document["limit"]["source"], document["limit"]["bytes"]) == (source, 200 * MB)
    assert 130 * 5 < document["total"]["seconds_to_exhaustion"] < 170 * 5


@pytest.mark.parametrize(
    ("what", "opens", "closes"),
    [
        ("threads", "t = Timer(leaks * 600, int); t.daemon = True; t.start()", "t.join()"),
        ("descriptors", "d = os.open(os.devnull, 0)", "os.close(d)"),
        ("processes", "p = os.posix_spawnp('true', ['true'], {})", "os.waitpid(p, 0)"),
    ],
)
@pytest.mark.parametrize("leaks", [True, False])
def test_threads_descriptors_and_children_are_counted(follow, what, opens, closes, leaks):
    with obedient() as (pid, order):
        order(f"from threading import Timer; leaks = {leaks}")
        document = follow(pid, lambda: order(f"{opens}; leaks or {closes}"))
    [process] = [one for one in document["processes"] if one["pid"] == pid]
    assert [(one["what"], one["verdict"]) for one in process["piling_up"]] == [
        (what, "leak")
    ] * leaks


@pytest.mark.parametrize("allocator", LIBRARIES)
@pytest.mark.parametrize("leaks", [True, False])
def test_a_leak_is_forecast_under_each_allocator(follow, allocator, leaks):
    with obedient(**preloading(allocator)) as (pid, order):
        line = f"kept {'+=' if leaks else '='} [os.urandom(1000) for _ in range(1000)]"
        total = follow(pid, lambda: order(line))["total"]
    assert (total["seconds_to_exhaustion"] is not None) == leaks
    assert total["verdict"] not in (("flat", "bounded") if leaks else ("leak",))


@pytest.mark.parametrize("allocator", list(LIBRARIES)[1:])
def test_a_leak_that_fills_freed_memory_does_not_pass(follow, allocator):
    with obedient(**preloading(allocator)) as (pid, order):
        order("pins = [b'x' * int(1000) for _ in range(60_000)][::50]")
        line = "kept += [b'x' * int(1000) for _ in range(1000)]"
        assert follow(pid, lambda: order(line))["total"]["verdict"] == "inconclusive"


@pytest.mark.parametrize(("rewind", "verdict"), [("", "leak"), ("os.lseek(file, 0, 0)", "flat")])
def test_a_memfd_that_is_never_mapped_counts(follow, rewind, verdict):
    with obedient() as (pid, order):
        order("file = os.memfd_create('frames')")
        document = follow(pid, lambda: order(f"os.write(file, bytes(1_100_000)); {rewind}"))
    assert document["total"]["verdict"] == document["unmapped"]["verdict"] == verdict


def test_a_recycled_workers_budget_is_read_from_outside():
    with Recycled("CartPole-v1", max_memory="700MB") as env:
        env.reset()
        budgets = {p.pid: usage.budget for p, usage in tree_of(os.getpid()).usage().usages.items()}
    assert budgets[os.getpid()] is None
    assert 700 * MB in budgets.values()


def test_no_watch_overwrites_anothers_file(tmp_path):
    path, told = str(tmp_path / "run.json"), []
    ended, running, latest = (Output(path, told.append) for _ in range(3))
    for output, text in [(ended, "ended"), (running, "early"), (latest, "new")]:
        output.write(text)
    running.write("running")
    latest.write("latest")
    found = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert found == {"run.1.json": "ended", "run.2.json": "running", "run.json": "latest"}
    assert len(told) == 3
