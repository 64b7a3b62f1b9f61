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
        large = [site for site in trace.growth() if site["per_part"] > 10_000]
        print([site["python"][0].line for site in large], bytes(libc.malloc) == address)
    """
    assert run_python(code) == "[11] True\n"


def test_a_native_threads_growth_goes_to_the_line_that_ran_meanwhile(tmp_path):
    pytest.importorskip("memray")
    code = f"""
        import ctypes, time
        from leakfree_envs.diagnosis.meters.tracing import PARTS, NativeTrace

        libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
        text, kept = ctypes.create_string_buffer(b"x" * 50_000), []
        trace = NativeTrace({str(tmp_path / "capture")!r}, 0.02)
        with trace.recording():
            for _ in range(PARTS + 1):
                kept += [bytearray(9) for _ in range(50)]
                time.sleep(0.03)
                libc.pthread_create(ctypes.byref(thread), None, libc.strdup, text)
                libc.pthread_join(thread, None)
                trace.mark()
        sites = [site for site in trace.growth() if not site["python"]]
        total = sum(site["per_part"] for site in sites if site["own"].line in range(10, 15))
        print(round(total, -3))
    """
    assert run_python(code) == "50000.0\n"


def test_a_native_threads_growth_is_whole_when_each_part_falls_to_another_line(tmp_path):
    pytest.importorskip("memray")
    code = f"""
        import ctypes
        from leakfree_envs.diagnosis.meters.tracing import PARTS, NativeTrace

        libc, text = ctypes.CDLL(None), ctypes.create_string_buffer(b"x" * 50_000)
        source = "kept = [bytearray(9) for _ in range(50)]; thread = ctypes.c_ulong(); "
        source += "libc.pthread_create(ctypes.byref(thread), None, libc.strdup, text); "
        source += "libc.pthread_join(thread, None)"
        lines = [compile("\\n" * part + source, "user.py", "exec") for part in range(PARTS + 1)]
        trace = NativeTrace({str(tmp_path / "capture")!r}, 0.02)
        with trace.recording():
            for line in lines:
                exec(line)
                trace.mark()
        sites = [site for site in trace.growth() if not site["python"]]
        print(round(sum(site["per_part"] for site in sites), -3), all(s["own"] for s in sites))
    """
    assert run_python(code) == "50000.0 True\n"
