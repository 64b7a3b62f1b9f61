"""The memory limit, read from copies of what the kernel shows."""

import psutil
import pytest

from leakfree_envs.processes.limits import MemoryRoom, memory_room


@pytest.fixture
def room(tmp_path):
    def read(membership, mount, files):
        (tmp_path / "self").mkdir()
        (tmp_path / "self/cgroup").write_text(membership + "\n")
        (tmp_path / "self/mountinfo").write_text(
            f"1 0 8:1 / / rw - ext4 /dev/root rw\n2 1 0:2 {mount.format(tmp_path / 'fs')}\n"
        )
        for name, content in files.items():
            file = tmp_path / "fs" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{content}\n")
        return memory_room(proc=tmp_path)

    return read


def test_the_tightest_ancestor_counts_and_file_cache_is_free(room):
    files = {
        "job/step/memory.max": "max",
        "job/step/memory.current": 100,
        "job/memory.max": 1000,
        "job/memory.current": 700,
        "job/memory.stat": "anon 500\ninactive_file 200",
    }
    found = room("0::/job/step", "/ {} rw - cgroup2 cgroup2 rw", files)
    assert found == MemoryRoom(1000, 500, "cgroup")


def test_version_one_in_a_container(room):
    files = {"memory.limit_in_bytes": 1000, "memory.usage_in_bytes": 300}
    found = room("4:memory:/docker/ab", "/docker/ab {} rw - cgroup cgroup rw,memory", files)
    assert found == MemoryRoom(1000, 700, "cgroup")


def test_a_warm_cache_is_free_too(room):
    stat = "anon 100\ninactive_file 50\nactive_file 800\nshmem 30"
    files = {"memory.max": 1000, "memory.current": 980, "memory.stat": stat}
    assert room("0::/", "/ {} rw - cgroup2 cgroup2 rw", files).available == 870


@pytest.mark.parametrize("hard", ["max", 5000])
def test_the_limit_at_which_a_job_is_throttled_counts(room, hard):
    files = {"memory.max": hard, "memory.high": 1000, "memory.current": 300}
    assert room("0::/", "/ {} rw - cgroup2 cgroup2 rw", files) == MemoryRoom(1000, 700, "cgroup")


def test_version_one_tells_the_limit_of_an_ancestor_that_is_out_of_sight(room):
    files = {
        "memory.limit_in_bytes": 2**63 - 4096,
        "memory.usage_in_bytes": 600,
        "memory.stat": "hierarchical_memory_limit 1000\nactive_file 1\ntotal_active_file 200",
    }
    found = room("4:memory:/job/ab", "/job/ab {} rw - cgroup cgroup rw,memory", files)
    assert found == MemoryRoom(1000, 600, "cgroup")


def test_a_limit_above_the_machine_is_no_limit(room):
    files = {"memory.limit_in_bytes": 2**63 - 4096, "memory.usage_in_bytes": 300}
    found = room("4:memory:/", "/ {} rw - cgroup cgroup rw,memory", files)
    assert (found.source, found.limit) == ("machine", psutil.virtual_memory().total)


def test_a_system_without_proc(tmp_path):
    assert memory_room(proc=tmp_path).source == "machine"
