"""The options that shape CarRacing's observations, checked once."""

import dataclasses
import math
from typing import Any

import numpy as np

from leakfree_envs.envs.arguments import whole_number
from leakfree_envs.envs.car_racing._rules import MAX_OBSERVATION_BYTES

PICTURE_SIZE = (96, 96)
_MAX_SIDE = 512
_MAX_FRAMES = 2**31 - 1
_STOCK_TIME_LIMIT = 1000


@dataclasses.dataclass(frozen=True)
class Pixels:
    grayscale: bool
    size: tuple[int, int]  # height and width
    frame_stack: int | None
    frame_skip: int
    max_frames: int | None

    @property
    def shape(self) -> tuple[int, ...]:
        stack = () if self.frame_stack is None else (self.frame_stack,)
        return (*stack, *self.size) if self.grayscale else (*stack, *self.size, 3)


def checked_pixels(
    grayscale: Any, size: Any, frame_stack: Any, frame_skip: Any, max_frames: Any
) -> Pixels:
    if not isinstance(grayscale, bool | np.bool_):
        raise ValueError(f"grayscale must be True or False, not {grayscale!r}")
    try:
        height, width = (whole_number("a side", side, 1, _MAX_SIDE) for side in size)
    except (TypeError, ValueError):
        raise ValueError(
            f"observation_size must be a height and a width from 1 to {_MAX_SIDE}, not {size!r}"
        ) from None
    if frame_stack is not None:
        frame_stack = whole_number("frame_stack", frame_stack, 1, 1000)
    frame_skip = whole_number("frame_skip", frame_skip, 1, 1000)
    if max_frames is not None:
        max_frames = whole_number("max_episode_frames", max_frames, 1, _MAX_FRAMES)
    elif frame_skip > 1:
        # Gymnasium's time limit counts steps, so skipping would make episodes that much longer.
        max_frames = _STOCK_TIME_LIMIT
    pixels = Pixels(bool(grayscale), (height, width), frame_stack, frame_skip, max_frames)
    if math.prod(pixels.shape) > MAX_OBSERVATION_BYTES:
        raise ValueError(
            f"an observation of shape {pixels.shape} is more than "
            f"{MAX_OBSERVATION_BYTES >> 20} MB: lower frame_stack or observation_size"
        )
    return pixels
