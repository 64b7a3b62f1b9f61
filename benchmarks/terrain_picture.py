"""Save the frame that the docs show.

python benchmarks/terrain_picture.py docs/images/terrain-drive.png
"""

import argparse
import runpy
from pathlib import Path

import gymnasium as gym
from panda3d import core

import leakfree_envs  # noqa: F401

DRIVER = Path(__file__).resolve().parent.parent / "examples" / "terrain_driver.py"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("png")
    parser.add_argument("--seed", type=int, default=23)
    parser.add_argument("--steps", type=int, default=99)
    args = parser.parse_args()

    drive = runpy.run_path(str(DRIVER))["drive"]
    with gym.make("LeakFreeTerrainDrive-v0", render_mode="rgb_array") as env:
        state, _ = env.reset(seed=args.seed)
        for _ in range(args.steps):
            state, *_ = env.step(drive(state))
        frame = env.render()

    picture = core.Texture()
    picture.setup_2d_texture(frame.shape[1], frame.shape[0], picture.T_unsigned_byte, picture.F_rgb)
    picture.set_ram_image_as(frame[::-1].tobytes(), "RGB")
    if not picture.write(core.Filename.from_os_specific(args.png)):
        parser.error(f"could not write {args.png}")


if __name__ == "__main__":
    main()
