"""The watcher on real processes, with its pace and its cgroups supplied by the test."""

import contextlib
import json
import subprocess
import sys
import types

import pytest

from leakfree_envs.watching import report, watcher
from leakfree_envs.watching.tree import Tree
from tests.processes import started

MB = 10**6
# Does as each line of its input says, and answers when it has.
OBEDIENT = "import sys\nfor line in sys.stdin: exec(line); print(flush=True)"


@contextlib.contextmanager
def obedient():
    command = [sys.executable, "-c", OBEDIENT]
    with started(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def order(line):
            process.stdin.write(line.encode() + b"\n")
            process.stdin.flush()
            process.stdout.readline()

        order("import mmap, os; kept = []")
        yield process.pid, order


def total(tree):
    return sum(usage.memory for usage in tree.read().values())


def test_shared_pages_count_once():
    with obedient() as (pid, order):
        tree = Tree(pid)
        order("kept.append(b'x' * 50_000_000); wait, _ = os.pipe()")
        alone = total(tree)
        order("[os.fork() or (os.close(_), os.read(wait, 1), os._exit(0)) for n in range(3)]")
        assert len(tree.read()) == 4
        assert alone > 50 * MB
        assert total(tree) == pytest.approx(alone, abs=10 * MB)


def test_a_mapped_file_is_not_growth(tmp_path):
    if "tmpfs" in subprocess.check_output(["stat", "-fc%T", tmp_path], text=True):
        tmp_path = None  # pages there can't be dropped, and rightly count
    with obedient() as (pid, order):
        order(f"import tempfile; f = tempfile.TemporaryFile(dir={str(tmp_path or '/var/tmp')!r})")
        order("f.truncate(30_000_000)")
        before = total(Tree(pid))
        order("kept.append(mmap.mmap(f.fileno(), 0)); kept[0][::4096]")
        assert total(Tree(pid)) - before < 5 * MB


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


@pytest.mark.parametrize(("version", "leaks"), [(1, True), (2, True), (2, False)])
def test_the_forecast_is_against_the_cgroups_limit(tmp_path, monkeypatch, capsys, version, leaks):
    clock = types.SimpleNamespace(now=0, monotonic=lambda: clock.now, process_time=lambda: 0)
    monkeypatch.setattr(watcher, "time", clock)
    with obedient() as (pid, order):

        def wait(_):
            order("kept.append(b'x' * 1_000_000)" if leaks else "b'x' * 1_000_000")
            clock.now += 5
            return clock.now < 160

        program = types.SimpleNamespace(
            pid=pid, command="train", tree=Tree(pid), exit_status=None, wait=wait
        )
        proc = make_cgroup(tmp_path, pid, version)
        watcher.Watcher(program, str(tmp_path / "run.json"), proc=proc).run()

    document = json.loads((tmp_path / "run.json").read_text())
    assert "600 MB of the cgroup's 1 GB is left" in report.outlook(document)
    expected = pytest.approx(600 * 5, rel=0.05) if leaks else None
    assert document["total"]["seconds_to_exhaustion"] == expected
    assert capsys.readouterr().err.count(f"pid {pid} grows by") == leaks
