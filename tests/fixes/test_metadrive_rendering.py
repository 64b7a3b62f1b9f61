"""The MetaDrive fix with a camera and with a window, on real OpenGL.

Textures and geometry live in Panda3D's own allocator, so that is the precise meter. RSS is read in
a plain loop, on a smaller terrain than benchmarks/metadrive_memory.py's default one.
"""

import gc
import json

import pytest

from tests.support import run_python

pytestmark = pytest.mark.metadrive

SIMPLE_SCENE = {"map": "S", "traffic_density": 0, "show_terrain": False}


def measure_closes(mode, extra_config):
    """Print what each close leaves: three patched, then two stock. Needs a fresh process."""
    import hashlib

    import psutil

    from leakfree_envs import patch, unpatch
    from tests.metadrive_offline import go_offline

    config = {**go_offline(mode), **SIMPLE_SCENE, **extra_config}
    from direct.showbase.MessengerGlobal import messenger
    from metadrive import MetaDriveEnv
    from panda3d.core import ConfigPageManager, MemoryUsage, RenderState, TransformState

    def make_reset_close():
        env = MetaDriveEnv(config)
        observation, _ = env.reset()
        seen = observation["image"] if mode == "camera" else observation
        env.close()
        gc.collect()
        return {
            "bytes": MemoryUsage.get_panda_heap_array_size(),
            "seen": [hashlib.sha256(seen.tobytes()).hexdigest(), float(seen.std())],
            "counts": [
                RenderState.get_num_states(),
                TransformState.get_num_states(),
                ConfigPageManager.get_global_ptr().get_num_explicit_pages(),
                len(messenger._id2object),
                psutil.Process().num_fds(),
            ],
        }

    patch("metadrive")
    patched = [make_reset_close() for _ in range(3)]
    unpatch("metadrive")
    print(json.dumps([patched, [make_reset_close() for _ in range(2)]]))


@pytest.mark.parametrize(
    ("mode", "extra_config", "share_left"),
    [("camera", {}, 0.01), ("window", {"manual_control": True}, 0.05)],
)
def test_closing_frees_the_scene(mode, extra_config, share_left, display):
    code = f"from {__name__} import measure_closes; measure_closes({mode!r}, {extra_config!r})"
    printed = run_python(code, env={"DISPLAY": display if mode == "window" else None})
    patched, stock = json.loads(printed.splitlines()[-1])

    stock_growth = stock[1]["bytes"] - stock[0]["bytes"]
    patched_growth = patched[2]["bytes"] - patched[1]["bytes"]
    assert stock_growth > 5_000_000
    assert patched_growth < share_left * stock_growth
    assert patched[1]["counts"] == patched[2]["counts"]
    assert stock[0]["counts"] != stock[1]["counts"]
    assert all(cycle["seen"] == stock[0]["seen"] for cycle in patched)
    assert stock[0]["seen"][1] > 0.01, "the observation is blank"


def resident_after_closes(cycles):
    """Print RSS after each cycle of the loop that users run, and after one that isn't trimmed."""
    import psutil

    from leakfree_envs import patch
    from leakfree_envs.fixes.metadrive import closing
    from tests.metadrive_offline import go_offline

    config = {**go_offline("window"), "map_region_size": 512}
    from metadrive import MetaDriveEnv

    patch("metadrive")
    for cycle in range(cycles + 1):
        if cycle == cycles:
            closing.trim_heap = lambda: None
        env = MetaDriveEnv(config)
        env.reset()
        env.close()
        print("RSS", psutil.Process().memory_info().rss)


def test_a_plain_loop_with_a_window_stays_within_100_mb_of_its_second_cycle(display):
    code = f"from {__name__} import resident_after_closes; resident_after_closes(4)"
    lines = run_python(code, env={"DISPLAY": display}).splitlines()
    _, second, *later, untrimmed = (int(line[4:]) for line in lines if line.startswith("RSS "))
    assert max(later) - second < 100e6 < untrimmed - second


def test_a_reset_frees_the_last_collision_mesh():
    code = """
        from leakfree_envs import patch
        from tests.metadrive_offline import go_offline, use_stand_ins
        from tests.support import heap_per_op

        config = {**go_offline(), "map": "S", "traffic_density": 0, "use_mesh_terrain": True}
        use_stand_ins()
        from metadrive import MetaDriveEnv

        for _ in ("stock", "patched"):
            env = MetaDriveEnv(config)
            growth = heap_per_op(env.reset, ops=1, rounds=3, warmup=1)
            for _ in range(20):
                env.step([0, 1])
            print(growth, tuple(env.agent.origin.get_pos()), sep=";")
            env.close()
            patch("metadrive")
    """
    stock, patched = (line.split(";") for line in run_python(code).splitlines())
    assert float(stock[0]) > 10_000_000
    assert float(patched[0]) < 0.01 * float(stock[0])
    assert patched[1] == stock[1]
