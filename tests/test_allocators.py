"""Each malloc's count, in a process that has really loaded it."""

import ctypes.util
import json
import os
import types

import psutil
import pytest

from leakfree_envs import allocators
from tests.support import run_python

LIBRARIES = {
    "malloc": None,
    "jemalloc": "jemalloc",
    "tcmalloc": "tcmalloc_minimal",
    "mimalloc": "mimalloc",
}


def preloading(name):
    """The environment variables that give a process this allocator."""
    if LIBRARIES[name] is None:
        return {}
    if name == "mimalloc" and "LEAKFREE_MIMALLOC" in os.environ:  # noxfile.py's newer releases
        return {"LD_PRELOAD": os.environ["LEAKFREE_MIMALLOC"]}
    library = ctypes.util.find_library(LIBRARIES[name])
    return {"LD_PRELOAD": library or pytest.skip(f"lib{LIBRARIES[name]} is not installed")}


@pytest.mark.parametrize("name", LIBRARIES)
def test_the_count_follows_small_and_huge_blocks(name):
    code = """
        import json, os
        from leakfree_envs.allocators import own_allocator
        from leakfree_envs.processes.memory import reserves_ahead

        allocator, counts = own_allocator(), []
        for size, count in ((1000, 50_000), (50_000_000, 1)):
            before = allocator.in_use()
            blocks = [b"x" * size for _ in range(count)]
            counts.append(allocator.in_use() - before)
            pins = blocks[1::1000]
            del blocks
            counts.append(allocator.in_use() - before)
            del pins
        print(json.dumps([allocator.name, reserves_ahead(os.getpid()), counts]))
    """
    found, reserving, counts = json.loads(run_python(code, env=preloading(name)))
    assert (found, reserving) == (name, None if name == "malloc" else name)
    assert counts[0::2] == pytest.approx([55e6, 55e6], rel=0.25)
    assert counts[1::2] == pytest.approx([0, 0], abs=2e5)


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_count_that_claims_to_see_all_threads_does_and_is_safe_beside_them(name):
    code = """
        import threading
        from leakfree_envs.allocators import own_allocator

        def churn(size=1000):
            kept.extend(b"x" * size for _ in range(50_000))
            has_leaked.set()
            while not is_over.is_set():
                [b"\\xff" * size * 2**power for power in range(10) for _ in range(10)]

        allocator, kept = own_allocator(), []
        has_leaked, is_over = threading.Event(), threading.Event()
        before = allocator.in_use()
        threading.Thread(target=churn).start()
        has_leaked.wait()
        counts = [allocator.in_use() - before for _ in range(30)]
        is_over.set()
        print(allocator.sees_all_threads == (50e6 < min(counts) <= max(counts) < 100e6))
    """
    assert run_python(code, env=preloading(name)) == "True\n"


@pytest.mark.mimalloc31
def test_a_mimalloc_whose_count_would_miss_a_leak_gives_none():
    code = "from leakfree_envs.allocators import own_allocator; print(own_allocator())"
    assert run_python(code, env=preloading("mimalloc")) == "None\n"


def test_on_windows_a_block_counts_once(monkeypatch):
    # psutil finds a large block twice there: on its walk of the heap, and among the private pages.
    found = types.SimpleNamespace(heap_used=50_000_000, mmap_used=50_003_968)
    monkeypatch.setattr(psutil, "heap_info", lambda: found)
    monkeypatch.setattr(allocators, "sys", types.SimpleNamespace(platform="win32"))
    assert allocators.Allocator().in_use() == 50_000_000


def test_a_trim_reaches_a_malloc_that_is_not_the_systems():
    code = """
        import psutil
        from leakfree_envs.allocators import trim_heap

        blocks = [b"x" * 100_000 for _ in range(1000)]
        del blocks
        for trim in (psutil.heap_trim, trim_heap):
            before = psutil.Process().memory_info().rss
            trim()
            print(before - psutil.Process().memory_info().rss)
    """
    by_glibcs, by_ours = map(int, run_python(code, env=preloading("tcmalloc")).split())
    assert by_glibcs < 5e6
    assert by_ours > 80e6


def test_a_count_of_32_bits_is_followed_past_its_end(monkeypatch):
    sizes = [10**6, *(gigabytes * 10**9 for gigabytes in (1, 2, 3, 4, 5, 6, 5, 3, 1))]
    # As psutil reports glibc's int: sign-extended, then read as unsigned.
    reported = iter(ctypes.c_uint64(ctypes.c_int32(size).value).value for size in sizes)
    monkeypatch.setattr(
        psutil, "heap_info", lambda: types.SimpleNamespace(heap_used=next(reported), mmap_used=0)
    )
    allocator = allocators._OldGlibc()
    assert [allocator.in_use() for _ in sizes[1:]] == sizes[1:]
