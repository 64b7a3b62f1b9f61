import pytest

from leakfree_envs.processes.limits import MemoryRoom, kills_for_memory
from leakfree_envs.relaunching.budget import Growth, fit


@pytest.mark.parametrize(
    ("size", "start", "available", "given", "expected", "source"),
    [
        (300, 100, 700, None, 850, "cgroup"),
        (300, 100, 300, None, 450, "cgroup"),  # others hold 400
        (900, 900, 100, None, 950, "cgroup"),  # large, and has not grown
        (990, 990, 10, None, 980, "cgroup"),
        (300, 100, 700, 900, 900, "user"),
        (300, 100, 700, 2000, 950, "cgroup"),
    ],
)
def test_the_budget(size, start, available, given, expected, source):
    budget = fit(size, start, MemoryRoom(1000, available, "cgroup"), given)
    assert (budget.size, budget.source) == (expected, source)


@pytest.mark.parametrize(
    ("size_at", "expected"),
    [
        (lambda t: 100 + 3 * t, 2 * 3 * 5),
        (lambda t: 100 + 40 * (t // 20), 2 * 40),
        (lambda t: 100 + 500 * (t > 150), 0),  # a buffer
        (lambda t: 100 + 50 * (t % 4), 0),
        (lambda t: 100 + 30 * min(t, 20), 0),  # a warm-up
        (lambda t: 100 + 1000 * t, (2100 - 100) / 2),
    ],
)
def test_the_allowance_is_for_growth_that_repeats(size_at, expected):
    growth = Growth(0, 100, 100)
    for second in range(1, 200):
        growth.add(second, size_at(second), lead=5)
    assert growth.allowance(2100) == expected


def test_the_cgroups_count_of_kills_comes_before_the_machines(tmp_path):
    (tmp_path / "self").mkdir(), (tmp_path / "job").mkdir()
    assert kills_for_memory(tmp_path) is None
    (tmp_path / "vmstat").write_text("pgfault 9\noom_kill 7\n")
    assert kills_for_memory(tmp_path) == 7
    (tmp_path / "self/cgroup").write_text("0::/job\n")
    (tmp_path / "self/mountinfo").write_text(f"1 1 0:1 / {tmp_path} rw - cgroup2 cgroup2 rw\n")
    (tmp_path / "job/memory.events").write_text("oom 5\noom_kill 2\noom_group_kill 0\n")
    assert kills_for_memory(tmp_path) == 2
