"""The free lists as read from outside, against glibc's own count of them."""

import os
import platform
import subprocess
import sys

import psutil
import pytest

from leakfree_envs.processes import tree
from leakfree_envs.processes.free_lists import freed_memory, libc_variables
from tests.processes import wait_for

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it reads glibc's heap")

CHURN = """
import ctypes, random, sys
class Info(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in "a b c d e f fast used free top".split()]
libc, rng, blocks = ctypes.CDLL(None), random.Random(int(sys.argv[1])), []
libc.mallinfo.restype = Info
libc.mallopt(-1, 2**30)  # M_TRIM_THRESHOLD: or printing the count could trim the heap
for rounds in sys.stdin:
    for _ in range(int(rounds)):
        largest, kept = rng.choice((2000, 20_000, 100_000)), rng.random()
        blocks += [b"x" * rng.randrange(1100, largest) for _ in range(rng.randrange(2000))]
        blocks = [block for block in blocks if rng.random() < kept]
    print(libc.mallinfo().free, flush=True)
"""


@pytest.fixture(params=range(3))
def child(request):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CHURN, str(request.param)], **pipes) as started:
        yield started
        started.kill()


def churn(child):
    print(1, file=child.stdin, flush=True)
    return int(child.stdout.readline())


def test_it_is_what_malloc_itself_counts(child):
    counts, found = [], []
    for _ in range(12):
        counts.append(churn(child))
        # On its way to the next line it calls malloc, which sorts the lists.
        wait_for(lambda: psutil.Process(child.pid).status() == psutil.STATUS_SLEEPING)
        found.append(freed_memory(child.pid, libc_variables(child.pid)))
    assert found == pytest.approx(counts, abs=20_000)
    assert max(counts) > 5e6


def test_a_tree_walks_them_again_only_once_the_process_has_run(child, monkeypatch):
    member, walks = tree.Member(child.pid), []
    monkeypatch.setattr(tree, "freed_memory", lambda *a: walks.append(a) or freed_memory(*a))
    for _ in range(6):
        count = churn(child)
        wait_for(lambda: psutil.Process(child.pid).status() == psutil.STATUS_SLEEPING)
        assert [member.usage().freed for _ in range(10)] == pytest.approx([count] * 10, abs=20_000)
    assert len(walks) <= 12  # it may be marked as asleep just before it is


def test_lists_that_change_while_they_are_read_give_no_wild_figure(child):
    churn(child)
    print(10**9, file=child.stdin, flush=True)
    variables = libc_variables(child.pid)
    assert 1e5 < max(freed_memory(child.pid, variables) for _ in range(500)) < 1e9


def test_a_process_that_has_gone_or_has_no_glibc_has_none():
    assert freed_memory(2**22 + 1, libc_variables(os.getpid())) == 0
    assert freed_memory(os.getpid(), range(0)) == 0
