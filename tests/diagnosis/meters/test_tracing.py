import pytest

from leakfree_envs.diagnosis.meters.tracing import steady_gain
from tests.support import run_python


@pytest.mark.parametrize(
    ("level", "gain"),
    [
        (lambda t: 10 * t, 100),
        (lambda t: 10 * t + t % 5 * 1000, 100),
        (lambda t: t // 20 * 200, 100),
        (lambda t: 10**6 + 10 * t if t else 0, 100),
        (lambda t: min(t, 22) * 10, 0),
        (lambda t: t % 7 * 1000, 0),
        (lambda t: 1000 * (t > 40), 0),
    ],
    ids=["leak", "under a sawtooth", "bursts", "copied", "cache", "working set", "one-off"],
)
def test_only_what_keeps_adding_up_is_a_gain(level, gain):
    assert steady_gain([level(t) for t in range(60)]) == gain


def test_a_malloc_that_ctypes_calls_is_seen_and_so_is_its_free(tmp_path):
    pytest.importorskip("memray")
    code = f"""
        import ctypes
        from leakfree_envs.diagnosis.meters.tracing import PARTS, NativeTrace

        libc = ctypes.CDLL(None)
        libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
        address = bytes(libc.malloc)
        trace = NativeTrace({str(tmp_path / "capture")!r}, 0.02)
        with trace.recording():
            for _ in range(PARTS + 1):
                libc.malloc(50_000)
                libc.free(libc.malloc(900_000))
                trace.mark()
        large = [growth for growth in trace.growth() if growth.per_part > 10_000]
        print([growth.python[0].line for growth in large], bytes(libc.malloc) == address)
    """
    assert run_python(code) == "[11] True\n"
