"""What counts as a process's memory, on new kernels and old, and on a GPU."""

import mmap
import os
import subprocess
import sys
import tempfile
import types

import pytest

from leakfree_envs.processes import descendants, gpu, memory
from leakfree_envs.processes.tree import ProcessTree
from tests.processes import started, wait_for

MB = 2**20
SIZE = 32 * MB


@pytest.fixture(params=["current", "no Pss_File", "no smaps_rollup"])
def kernel(request, monkeypatch):
    def read_proc(pid, name):
        text = descendants.read_proc(pid, name)
        if name != "smaps_rollup" or request.param == "current":
            return text
        lines = text.splitlines(keepends=True) if request.param == "no Pss_File" else []
        return b"".join(line for line in lines if not line.startswith(b"Pss_"))

    monkeypatch.setattr(memory, "read_proc", read_proc)


@pytest.mark.parametrize(
    ("kind", "held", "shared"),
    [
        ("anonymous", SIZE, 0),
        ("anonymous and shared", SIZE, SIZE),
        ("tmpfs file", SIZE, SIZE),
        ("file that is read", 0, 0),
        ("file that is copied on writing", SIZE, 0),
    ],
)
def test_only_what_the_kernel_cannot_drop_counts(kernel, on_disk, kind, held, shared):
    with tempfile.TemporaryFile(dir="/dev/shm" if "tmpfs" in kind else on_disk) as file:
        file.truncate(SIZE)
        private = kind == "anonymous" or "copied" in kind
        flags = mmap.MAP_PRIVATE if private else mmap.MAP_SHARED
        pages = mmap.mmap(file.fileno() if "file" in kind else -1, SIZE, flags)
    with pages:
        before = memory.process_memory(os.getpid())
        for start in range(0, SIZE, mmap.PAGESIZE):
            if pages[start] == 0 and "read" not in kind:
                pages[start] = 1
        after = memory.process_memory(os.getpid())
    assert after.exact
    assert after.held - before.held == pytest.approx(held, abs=4 * MB)
    assert after.shared_memory - before.shared_memory == shared


FAMILY = f"""
import os, sys
data = b"x" * {SIZE}
if os.fork() and os.fork():
    while sys.stdin.readline():
        data += b"x" * {SIZE}
        print(flush=True)
else:
    os.read(os.pipe()[0], 1)
"""


@pytest.mark.parametrize("kernel_lists_children", [True, False])
def test_a_tree_counts_shared_pages_once(monkeypatch, kernel_lists_children):
    monkeypatch.setattr(descendants, "_KERNEL_LISTS_CHILDREN", kernel_lists_children)
    command = ["sh", "-c", '"$@"; true', "sh", sys.executable, "-S", "-c", FAMILY]
    with started(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as shell:
        wait_for(lambda: len(descendants.below(shell.pid)) == 3)
        tree = ProcessTree(shell.pid)
        assert SIZE < tree.memory() < 1.5 * SIZE
        shell.stdin.write(b"\n")
        shell.stdout.readline()
        assert tree.memory() > 2 * SIZE
        assert 3 * SIZE < tree.memory(exact=True) < 3.5 * SIZE


def test_a_process_that_has_gone_holds_nothing():
    with subprocess.Popen(["true"]) as child:
        pass
    assert memory.process_memory(child.pid) == memory.Memory(0)
    assert memory.counted_memory(child.pid) == 0


class Driver:
    """The answers of NVML for one GPU with 900 bytes in use. CI has no GPU to ask."""

    NVMLError = LookupError

    def __init__(self, sizes):
        listed = [types.SimpleNamespace(pid=pid, usedGpuMemory=size) for pid, size in sizes.items()]
        self.nvmlDeviceGetCount = lambda: 1
        self.nvmlDeviceGetHandleByIndex = lambda index: index
        self.nvmlDeviceGetMemoryInfo = lambda _: types.SimpleNamespace(used=900)
        self.nvmlDeviceGetComputeRunningProcesses = lambda _: listed
        self.nvmlDeviceGetGraphicsRunningProcesses = lambda _: listed


@pytest.mark.parametrize(
    ("listed", "asked", "expected"),
    [
        ({1: 100, 2: 200, 3: 400}, [1, 2, 9], gpu.GpuMemory(300)),
        ({3: 400}, [1], gpu.GpuMemory(0)),
        ({4001: 100}, [9], gpu.GpuMemory(0)),
        ({4001: 100}, [1], gpu.GpuMemory(900, whole_device=True)),
        ({}, [1], gpu.GpuMemory(900, whole_device=True)),
        ({1: None}, [1], gpu.GpuMemory(900, whole_device=True)),
    ],
)
def test_a_gpu_figure_says_when_it_is_the_whole_devices(monkeypatch, listed, asked, expected):
    monkeypatch.setattr(gpu, "_library", lambda _: Driver(listed))
    monkeypatch.setattr(gpu, "_has_a_gpu_open", lambda pid: pid <= 3)
    monkeypatch.setattr(gpu, "_HOSTS_PID_NAMESPACE", "not the one of this test")
    assert gpu.gpu_memory(asked) == expected


@pytest.mark.parametrize("slices", [{1: 300}, {}])
def test_a_gpu_that_mig_splits_is_read_by_its_slices_or_not_at_all(monkeypatch, slices):
    driver = Driver({})
    driver.nvmlInit, driver.nvmlDeviceGetMaxMigDeviceCount = lambda: None, lambda _: 7
    driver.nvmlDeviceGetHandleByIndex = lambda _: "forbidden"
    driver.nvmlDeviceGetMigDeviceHandleByIndex = lambda _, index: slices[index] and index
    driver.nvmlDeviceGetMemoryInfo = lambda device: types.SimpleNamespace(used=slices[device])
    monkeypatch.setitem(sys.modules, "pynvml", driver)
    monkeypatch.setattr(gpu, "_library", gpu._library.__wrapped__)
    monkeypatch.setattr(gpu, "_has_a_gpu_open", lambda pid: pid == 1)
    monkeypatch.setattr(gpu, "_HOSTS_PID_NAMESPACE", "not the one of this test")
    expected = [gpu.GpuMemory(0), gpu.GpuMemory(300, whole_device=True)] if slices else [None] * 2
    assert [gpu.gpu_memory([]), gpu.gpu_memory([1])] == expected


def test_a_process_that_uses_no_gpu_has_no_figure_or_zero():
    with started(["sleep", "60"]) as child:
        assert gpu.gpu_memory([child.pid]) in (None, gpu.GpuMemory(0))
