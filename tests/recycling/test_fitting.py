"""The budgets, the spares and the trainer fit into the job's memory."""

import contextlib

import psutil
import pytest

from leakfree_envs import Recycled, RecycledVectorEnv
from leakfree_envs.processes.limits import MemoryRoom
from leakfree_envs.processes.memory import process_memory
from leakfree_envs.recycling import fitting
from tests.recycling.envs import MB, Walk
from tests.support import run_python

pytestmark = pytest.mark.slow

LIMIT = 500 * MB


def used_by_workers():
    return sum(process_memory(each.pid).held for each in psutil.Process().children(recursive=True))


@pytest.fixture
def others(monkeypatch):
    """A cgroup, which CI may not make: it holds the workers, and the bytes in this list."""
    sizes = [100 * MB]

    def room():
        return MemoryRoom(LIMIT, LIMIT - sum(sizes) - used_by_workers(), "cgroup")

    monkeypatch.setattr(fitting, "memory_room", room)
    monkeypatch.setattr(fitting, "_FRESH_FOR", 0)
    return sizes


def leaky():
    return Walk(leak_per_reset=5 * MB)


@pytest.mark.parametrize(("budget", "fits"), [("auto", True), ("2GB", False)])
def test_by_default_a_vector_stays_inside_the_limit(others, budget, fits, caplog):
    with contextlib.closing(RecycledVectorEnv([leaky] * 3, budget)) as envs:
        assert ("cgroup's limit of 500 MB" in caplog.text) != fits
        peak = max(envs.reset() and used_by_workers() for _ in range(32))
    assert (sum(others) + peak < LIMIT) == fits


@pytest.mark.slow
def test_lone_envs_share_it_and_give_way_to_a_trainer_that_grows(others, caplog):
    with Recycled(leaky) as one, Recycled(leaky) as other:
        for size in (100 * MB, 280 * MB):
            others[0] = size
            totals = [one.reset() and other.reset() and used_by_workers() for _ in range(40)]
            assert size + max(totals[5:]) < LIMIT
    assert caplog.text == ""


@pytest.mark.slow
def test_a_limit_on_address_space_is_kept_or_reported():
    code = """
        import logging, resource, sys, psutil
        from leakfree_envs import Recycled
        from tests.recycling.envs import MB, Walk

        logging.basicConfig(stream=sys.stdout)
        limit = psutil.Process().memory_info().vms + 300 * MB
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        with Recycled(lambda: Walk(leak_per_reset=10 * MB)) as env:
            for _ in range(80):
                env.reset()
            print(env.stats.failures, env.stats.recycles > 1)
        Recycled(Walk, "2GB").close()
    """
    first, second = run_python(code).splitlines()
    assert first == "0 True"
    assert "`ulimit -v` stops a worker at about" in second
