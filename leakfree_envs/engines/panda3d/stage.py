"""A small outdoor scene graph: sky, shared scenery, shadows and sunlit props, with a camera."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from leakfree_envs.engines.panda3d import library


class Stage:
    """Four layers, drawn in the order below. Attach nodes to them and move `camera`.

    Attributes:
        sky: Drawn behind everything. Keep it centred on the camera.
        scenery: Meshes whose colours already hold their lighting.
        shadows: Darkens what is under it.
        props: Lit by the sun, for meshes that turn.
    """

    def __init__(self, to_sun: Sequence[float], sunlight: float, ambient: float) -> None:
        core = library.load("core")
        self._root = core.NodePath("stage")
        # Other bins sort by address or by depth, which would let ties between pixels vary.
        self._root.set_bin("unsorted", 0)
        self.sky, self.scenery, self.shadows, self.props = (
            self._root.attach_new_node(layer, order)
            for order, layer in enumerate(("sky", "scenery", "shadows", "props"))
        )
        self.camera = self._root.attach_new_node(core.Camera("camera"))

        self.sky.set_depth_test(False)
        self.sky.set_depth_write(False)

        self.shadows.set_color((0.02, 0.05, 0.12, 0.33), 1)
        self.shadows.set_transparency(core.TransparencyAttrib.M_alpha)
        self.shadows.set_depth_write(False)

        sun, skylight = core.DirectionalLight("sun"), core.AmbientLight("skylight")
        sun.set_direction(-core.Vec3(*to_sun))
        for light, strength in ((sun, sunlight), (skylight, ambient)):
            light.set_color((strength, strength, strength, 1))
            self.props.set_light(core.NodePath(light))

    def set_lens(self, size: tuple[int, int], degrees: float, near: float, far: float) -> None:
        """Let the camera see `degrees` across the longer side of an image of `size`."""
        lens = library.load("core").PerspectiveLens()
        lens.set_film_size(size[0] / max(size), size[1] / max(size))
        lens.set_focal_length(0.5 / math.tan(math.radians(degrees / 2)))
        lens.set_near_far(near, far)
        self.camera.node().set_lens(lens)


def group(parts: Iterable[Any]) -> Any:
    """A new `NodePath` with `parts` as its children, in order."""
    root = library.load("core").NodePath("group")
    for part in parts:
        part.reparent_to(root)
    return root
