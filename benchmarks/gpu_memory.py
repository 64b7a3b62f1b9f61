"""Whether the soak, the watch and `Recycled` see a leak on a real GPU, and pass its clean twin.

    python benchmarks/gpu_memory.py

It needs an NVIDIA GPU, PyTorch with CUDA, and the `gpu` extra. Exits with 1 if one is wrong.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym

from leakfree_envs import Recycled, soak
from leakfree_envs.units import format_size

TEXTURE_BYTES = 2**20


class Textures(gym.Env):
    """Uploads a texture at each reset, and keeps them all if it is to `leak`."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, leak):
        self.leak, self.textures = leak, []

    def reset(self, *, seed=None, options=None):
        import torch

        super().reset(seed=seed)
        time.sleep(0.01)
        if not self.leak:
            self.textures.clear()
        self.textures.append(torch.ones(TEXTURE_BYTES, dtype=torch.uint8, device="cuda"))
        return 0, {"held": torch.cuda.memory_reserved()}

    def step(self, action):
        return 0, 0.0, True, False, {}


def soak_finds(leak):
    (result,) = soak(Textures, kwargs={"leak": leak}, scenarios="reset", duration=15)
    print("soak:", result)
    return (result.verdict, result.meter) == ("leak", "gpu")


def watch_finds(leak):
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder, "watch.json")
        watch = [sys.executable, "-m", "leakfree_envs", "watch", "--json", record, "--"]
        subprocess.run([*watch, sys.executable, __file__, "train", str(leak)], check=True)
        return json.loads(record.read_text())["gpu"]["verdict"] == "leak"


def recycling_finds(leak):
    with Recycled(lambda: Textures(leak), max_gpu_memory="1GB", prewarm=False) as env:
        most = max(env.reset()[1]["held"] for _ in range(1500))
        print(
            f"Recycled: {env.stats.recycles} recycles, and at most {format_size(most)} of textures"
        )
        return env.stats.recycles > 0


def main():
    if sys.argv[1:2] == ["train"]:
        env = Textures(sys.argv[2] == "True")
        for _ in range(2500):
            env.reset()
        return 0
    tools = (soak_finds, watch_finds, recycling_finds)
    wrong = [
        (tool.__name__, leak) for tool in tools for leak in (True, False) if tool(leak) != leak
    ]
    print(f"Wrong: {wrong}" if wrong else "Each found the leak, and none accused its twin.")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
