"""Gray and resized frames, against Gymnasium's wrappers."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers

from leakfree_envs.drawing import _raster


def showing(picture):
    env = gym.Env()
    env.observation_space = gym.spaces.Box(0, 255, picture.shape, np.uint8)
    return env


def colours(greens):
    """Pictures of every colour with one of these levels of green."""
    red, blue = np.mgrid[:256, :256].astype(np.uint8)
    return [np.stack([red, np.full_like(red, green), blue], axis=-1) for green in greens]


@pytest.mark.parametrize("stride", [10, pytest.param(1, marks=pytest.mark.slow)])
def test_gray_equals_the_wrappers_to_the_byte(stride):
    neutral = np.repeat(np.arange(256, dtype=np.uint8), 3).reshape(16, 16, 3)
    for picture in [neutral, *colours(range(0, 256, stride))]:
        expected = wrappers.GrayscaleObservation(showing(picture)).observation(picture)
        for plain in (False, True):
            assert np.array_equal(_raster.frame(picture, True, *expected.shape, plain), expected)


@pytest.mark.parametrize("gray", [True, False])
def test_resizing_is_within_a_level_of_the_wrappers(gray):
    pytest.importorskip("cv2")
    rng = np.random.default_rng(0)
    picture = rng.integers(0, 256, (96, 96, 3), np.uint8)
    picture[:48] = np.where(picture[:48] > 127, 255, 0)  # the hardest case for the weights
    source = _raster.frame(picture, gray, 96, 96)
    sizes = [(side, side) for side in (*range(1, 131), 192, 224, 288, 512)]
    for height, width in sizes + rng.integers(1, 200, (60, 2)).tolist():
        expected = wrappers.ResizeObservation(showing(source), (height, width)).observation(source)
        frame = _raster.frame(picture, gray, width, height)
        assert np.abs(frame - expected.astype(int)).max() <= 1, (height, width)
        assert np.array_equal(frame, _raster.frame(picture, gray, width, height, plain=True))


@pytest.mark.parametrize("size", [(1, 1), (7, 50), (84, 84), (200, 31)])
def test_resizing_keeps_a_flat_colour(size):
    for level in (0, 1, 100, 254, 255):
        assert (_raster.frame(np.full((96, 96, 3), level, np.uint8), False, *size) == level).all()
