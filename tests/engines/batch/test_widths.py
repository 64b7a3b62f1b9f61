"""The widths' sines. tests/worlds compares whole scenes on each width with Box2D."""

import numpy as np
import pytest

from leakfree_envs.engines.batch import _engine


def rotations(width, angles):
    _engine.use_width(width)
    results = np.empty((2, len(angles)), np.float32)
    _engine.rotations(angles, *results)
    return results


@pytest.mark.parametrize("width", _engine.widths()[1:])
def test_sines_in_lanes_are_the_c_librarys(width):
    rng = np.random.default_rng(0)
    eighths = (np.arange(-160, 160) * np.pi / 4).astype(np.float32)  # where the method changes
    beside = eighths.view(np.int32)[:, None] + np.arange(64, dtype=np.int32) - 32
    angles = np.concatenate(
        [
            rng.uniform(-4, 4, 2**19).astype(np.float32),
            rng.uniform(-130, 130, 2**19).astype(np.float32),
            rng.integers(0, 2**32, 2**16, np.uint32).view(np.float32),
            beside.ravel().view(np.float32),
        ]
    )
    np.testing.assert_array_equal(rotations(width, angles), rotations("single", angles))


def test_an_unknown_width_is_refused():
    with pytest.raises(ValueError, match=r"single.*not 'mmx'"):
        _engine.use_width("mmx")
