"""Run the real MetaDrive with no network and no GPU.

MetaDrive 0.4.3 downloads its models and textures on first use. `go_offline()` turns that off.
Physics needs nothing more. Cameras and windows need stand-ins, installed once:

    pip download --no-deps --dest wheels metadrive-simulator==0.3.0.1
    python tests/metadrive_offline.py wheels/metadrive_simulator-0.3.0.1-py3-none-any.whl

That older official wheel holds most of the assets, and the rest are generated here.
"""

import argparse
import importlib.util
import logging
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path, PurePosixPath

import numpy as np

STAND_INS = Path(sys.prefix, "share", "metadrive-stand-ins")
# llvmpipe has no more samples a pixel than this, and MetaDrive asks for 16.
MAX_SAMPLES = 4

FLAT_NORMAL = (128, 128, 255)
MATT = (230, 230, 230)
MISSING_TEXTURES = {
    "grass1/GroundGrassGreen002_COL_1K.jpg": (1024, (70, 120, 50)),
    "grass1/GroundGrassGreen002_NRM_1K.jpg": (1024, FLAT_NORMAL),
    "grass2/grass_path_2_rough_1k.png": (1024, MATT),
    "rock/brown_mud_leaves_01_diff_1k.png": (1024, (110, 90, 60)),
    "rock/brown_mud_leaves_01_nor_gl_1k.png": (1024, FLAT_NORMAL),
    "rock/brown_mud_leaves_01_rough_1k.png": (1024, MATT),
    "asphalt/diff_2k.png": (2048, (80, 80, 85)),
    "asphalt/normal_2k.png": (2048, FLAT_NORMAL),
    "asphalt/rough_2k.png": (2048, MATT),
}


def go_offline(mode="physics", small=True):
    """Import MetaDrive with its download turned off, and return a config for `mode`.

    `mode` is "physics", "camera" (84x84, through EGL) or "window" (needs a DISPLAY).
    Panda3D picks its display once, so a process keeps to one of the last two. Unless they are
    `small`, the terrain and the window have MetaDrive's default sizes, which take 4 GB.
    """
    os.environ.setdefault("LP_NUM_THREADS", "1")
    # Anisotropic filtering in software takes minutes a frame.
    os.environ["MESA_EXTENSION_OVERRIDE"] = (
        "-GL_EXT_texture_filter_anisotropic -GL_ARB_texture_filter_anisotropic"
    )
    from metadrive.component.sensors.rgb_camera import RGBCamera
    from metadrive.engine.base_engine import BaseEngine

    BaseEngine.try_pull_asset = staticmethod(lambda: None)
    config = {"log_level": logging.ERROR}
    if mode == "physics":
        return config

    use_stand_ins()
    _suit_software_gl({"camera": "p3headlessgl", "window": "pandagl"}[mode])
    config.update(preload_models=False)
    if mode == "camera":
        config.update(image_observation=True, sensors={"rgb_camera": (RGBCamera, 84, 84)})
    else:
        config.update(use_render=True)
    if small:
        config.update(map_region_size=256)
    if small and mode == "window":
        config.update(window_size=(160, 120))
    return config


def use_stand_ins():
    """Point MetaDrive at the installed stand-ins."""
    from metadrive.engine.asset_loader import AssetLoader

    if not STAND_INS.is_dir():
        raise FileNotFoundError(f"{STAND_INS} is missing.\n\n{__doc__}")
    AssetLoader.asset_path = PurePosixPath(STAND_INS, "assets")


def _suit_software_gl(display):
    from direct.filter.FilterManager import FilterManager
    from panda3d.core import load_prc_file_data

    load_prc_file_data("", f"load-display {display}\nmultisamples {MAX_SAMPLES}")
    # Panda3D would keep converted models in the user's home folder.
    load_prc_file_data("", f"model-cache-dir {STAND_INS / 'cache'}")
    create_buffer = FilterManager.createBuffer

    def create_capped_buffer(self, name, xsize, ysize, texgroup, depthbits=True, fbprops=None):
        if fbprops is not None:
            fbprops.multisamples = min(fbprops.multisamples, MAX_SAMPLES)
        return create_buffer(self, name, xsize, ysize, texgroup, depthbits, fbprops)

    FilterManager.createBuffer = create_capped_buffer


def install_stand_ins(wheel):
    """Fill STAND_INS from the 0.3.0.1 wheel, in the layout that 0.4.3 reads."""
    package = Path(importlib.util.find_spec("metadrive").origin).parent
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(wheel) as archive:
        archive.extractall(scratch, [name for name in archive.namelist() if "/assets/" in name])
        root = Path(scratch, "metadrive")
        models = root / "assets" / "models"
        for vehicle in list((models / "vehicle").iterdir()):
            vehicle.rename(models / vehicle.name)
        shutil.copytree(package / "shaders", root / "shaders")
        _generate_textures(root / "assets" / "textures")
        shutil.copytree(root, STAND_INS, dirs_exist_ok=True)


def _generate_textures(folder):
    from PIL import Image

    images = {
        name: Image.new("RGB", (size, size), colour)
        for name, (size, colour) in MISSING_TEXTURES.items()
    }
    wave = np.sin(np.linspace(0, 12 * np.pi, 2048))
    hills = 8192 + 6000 * np.outer(wave, wave)
    images["terrain/heightfield.png"] = Image.fromarray(hills.astype(np.uint16))
    for name, image in images.items():
        (folder / name).parent.mkdir(exist_ok=True)
        image.save(folder / name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Install stand-ins for MetaDrive's assets.")
    parser.add_argument("wheel", type=Path, help="the metadrive-simulator 0.3.0.1 wheel")
    install_stand_ins(parser.parse_args().wheel)
    print(f"Installed {STAND_INS}")
