import sys
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from leakfree_envs.drawing import Label, Layer, Scene, _raster, shapes

BLACK, WHITE, RED = (0, 0, 0), (255, 255, 255), (255, 0, 0)
ANY_NUMBER = st.floats() | st.floats(-50, 150) | st.integers(-2, 102).map(float)
ANY_POINTS = arrays(
    np.float64,
    st.tuples(st.integers(0, 5), st.just(4) | st.integers(1, 16), st.just(2)),  # quads are special
    elements=ANY_NUMBER,
)


def sampled(polygons, colors, background, window, size, samples=16):
    """The slow, plain way: test a grid of points against each polygon, then average."""
    xs, ys = (
        (np.arange(n * samples) + 0.5) * w / (n * samples)
        for w, n in zip(window, size, strict=True)
    )
    x, y = np.meshgrid(xs, ys)
    canvas = np.full((*x.shape, 3), background, float)
    for corners, color in zip(polygons, colors, strict=True):
        edges = zip(corners, np.roll(corners, -1, axis=0), strict=True)
        sides = np.array(
            [(b[0] - a[0]) * (y - a[1]) - (b[1] - a[1]) * (x - a[0]) for a, b in edges]
        )
        canvas[(sides > 0).all(axis=0) | (sides < 0).all(axis=0)] = color
    return canvas.reshape(size[1], samples, size[0], samples, 3).mean(axis=(1, 3))


@pytest.mark.parametrize("seed", range(8))
def test_overlapping_polygons_match_point_sampling(seed):
    rng = np.random.default_rng(seed)
    polygons, colors = rng.uniform(-30, 130, (25, 3, 2)), rng.integers(0, 256, (25, 3))
    scene = Scene((100, 80), (9, 99, 199), [Layer(polygons, colors, on_screen=True)])
    error = np.abs(
        scene.paint((23, 17)) - sampled(polygons, colors, (9, 99, 199), (100, 80), (23, 17))
    )
    assert error.mean() < 1
    assert error.max() < 255 / 8


@pytest.mark.parametrize("width", [1, 7, 8, 9, 96, 199])
def test_the_pixels_do_not_depend_on_the_cpu(width):
    rng = np.random.default_rng(width)
    layer = Layer(rng.uniform(-30, 230, (60, 3, 2)), rng.integers(0, 256, (60, 3)), bleed=(0.6, 1))
    scene = Scene((200, 160), (9, 99, 199), [layer], snap=True)
    quads = shapes.strokes(*rng.integers(-30, 230, (2, 60, 2)) // 20 * 20, 9)  # some are level
    scene.layers = [layer, Layer(quads, rng.integers(0, 256, (60, 3)), bleed=(0.3, 0.5))]
    plain = _raster.paint(scene, width, 37, 2, plain=True)
    np.testing.assert_array_equal(scene.paint((width, 37), darken=2), plain)


@pytest.mark.parametrize("turn", np.linspace(0, 6, 7))
def test_culling_drops_nothing_that_is_in_view(turn):
    corners = np.mgrid[-60:60:3, -60:60:3].reshape(2, -1).T
    squares = [shapes.box(x, y, x + 3.1, y + 3.1) for x, y in corners]
    layer = Layer(squares, RED)
    layer.place(7, -4, 0.4)
    image = Scene((90, 30), BLACK, [layer], camera=(2.5, turn, 10.0, 60.0)).paint((45, 15))
    assert (image == RED).all()


def test_shared_edges_leave_no_seam():
    squares = [
        shapes.box(x, y, x + 7.3, y + 7.3) for x in np.arange(15) * 7.3 for y in np.arange(15) * 7.3
    ]
    image = Scene((100, 100), BLACK, [Layer(squares * 2, RED)]).paint((31, 29))
    assert (image == RED).all()


def test_the_camera_and_a_layers_pose_agree_between_kernel_and_window():
    layer = Layer([shapes.box(0, 0, 4, 1)], WHITE)
    layer.place(1, 0, np.pi / 2)
    scene = Scene((20, 20), BLACK, [layer], camera=(2.0, np.pi / 2, 12.0, 6.0))
    expected = np.zeros((20, 20, 3))
    expected[12:14, 4:12] = 255
    np.testing.assert_array_equal(scene.paint((20, 20)), expected)
    corners, _ = scene.triangles()
    np.testing.assert_allclose([corners.min(axis=0), corners.max(axis=0)], [(4, 6), (12, 8)])


@settings(max_examples=400)
@given(
    points=ANY_POINTS,
    camera=st.just((1.0, 0.0, 0.0, 0.0)) | st.tuples(*[ANY_NUMBER] * 4),
    size=st.tuples(st.integers(1, 100), st.integers(1, 100)),
    snap=st.booleans(),
    bleed=st.tuples(st.floats(0, 1), st.floats(0, 1)),
)
def test_any_polygon_stays_in_bounds(points, camera, size, snap, bleed):
    layer = Layer(points, (200, 0, 50), bleed=bleed)
    scene = Scene((100, 100), (100, 0, 50), [layer], camera, snap=snap)
    image = scene.paint(size)
    np.testing.assert_array_equal(image, _raster.paint(scene, *size, 0, plain=True))
    # A stray or unbalanced write would spill into a channel that the two colours share.
    assert image.shape == (size[1], size[0], 3)
    assert (image[..., 1:] == (0, 50)).all()
    assert ((image[..., 0] >= 100) & (image[..., 0] <= 200)).all()


@given(
    shape=st.tuples(st.integers(0, 30), st.integers(0, 30)),
    corner=st.tuples(*[st.integers(-40, 40) | st.integers(-(2**31), 2**31 - 1)] * 2),
)
def test_a_label_is_clipped_to_the_image(shape, corner):
    image = Scene((20, 20), BLACK, label=Label(np.full(shape, 9, np.uint8), *corner)).paint(
        (20, 20)
    )
    width, height = (
        max(0, min(start + length, 20) - max(start, 0))
        for start, length in zip(corner, shape[::-1], strict=True)
    )
    assert image.sum() == 3 * 9 * width * height


def test_one_label_serves_every_size():
    scene = Scene((20, 20), BLACK, label=Label(np.full((4, 8), 200, np.uint8), 4, 8))
    for side in (20, 5, 10, 20):
        assert scene.paint((side, side)).mean() == pytest.approx(200 * 32 / 400)


@pytest.mark.parametrize(("corner", "color"), [(1e300, RED), (np.inf, BLACK), (np.nan, BLACK)])
def test_a_huge_polygon_is_painted_and_a_non_finite_one_is_not(corner, color):
    layer = Layer([shapes.box(-corner, -corner, corner, corner)], RED)
    assert (Scene((10, 10), BLACK, [layer]).paint((5, 5)) == color).all()


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: Layer(np.zeros((1, 17, 2)), RED), "shape"),
        (lambda: Scene((10, 10), BLACK, [None]).paint((5, 5)), "holds layers"),
        (lambda: Scene((10, 10), BLACK).paint((0, 5)), "pixels each way"),
        (lambda: Scene((10, 10), BLACK).paint((11, 5)), "cannot shrink"),
        (lambda: Scene((9, 9), RED, [Layer(np.zeros((40_000, 3, 2)), RED)]).paint((5, 5)), "most"),
    ],
)
def test_misuse_raises(misuse, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        misuse()


def test_painting_releases_the_gil():
    polygons = np.random.default_rng(0).uniform(0, 500, (100, 3, 2))
    scene = Scene((500, 500), BLACK, [Layer(polygons, RED)])
    ready, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(ready.wait()))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so the other thread runs only if the kernel lets go
    try:
        ready.set()
        assert any(scene.paint((500, 500)) is not None and ran for _ in range(500))
    finally:
        sys.setswitchinterval(interval)
        other.join()
