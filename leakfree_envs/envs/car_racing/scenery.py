"""The scene of a rendered frame: that of an observation (scenery.hpp), and the skid marks."""

import numpy as np

from leakfree_envs.drawing import Layer, Scene, shapes
from leakfree_envs.envs.car_racing import _rules
from leakfree_envs.envs.runner._batch import Slot

_RUBBER, _MUD = (0, 0, 0), (102, 102, 0)
_SKID_PIXELS = 2


def scene_with_skids(slot: Slot) -> Scene:
    scene, segments = _rules.scene(slot), _rules.skid_segments(slot)
    marks = shapes.strokes(segments[:, 0:2], segments[:, 2:4], _SKID_PIXELS / scene.camera[0])
    layers = list(scene.layers)
    layers.insert(_rules.LAYERS_BELOW_SKIDS, Layer(marks, np.where(segments[:, 4:], _MUD, _RUBBER)))
    scene.layers = layers
    return scene
