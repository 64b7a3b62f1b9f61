"""Draws one world of a task, as an array or in a window."""

from typing import Any

import numpy as np

from leakfree_envs import drawing
from leakfree_envs.drawing import Layer, shapes
from leakfree_envs.engines.pyglet import Window, acquire_window
from leakfree_envs.pooling import Scope
from leakfree_envs.worlds.episodes import Episodes
from leakfree_envs.worlds.results import Numbers, Outline
from leakfree_envs.worlds.scene import Color
from leakfree_envs.worlds.worlds import Worlds

RENDER_MODES = ["human", "rgb_array"]
View = tuple[float, float, float, float]

_GROUND = (120, 134, 150)
_PALETTE = ((230, 120, 60), (70, 130, 210), (90, 175, 100), (205, 90, 140), (225, 185, 60))
_TURNS = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_DISC = np.stack([np.cos(_TURNS), np.sin(_TURNS)], axis=1)


class Picture:
    """The window, if there is one, shows the first world."""

    def __init__(self, episodes: Episodes, mode: str | None) -> None:
        if mode not in (None, *RENDER_MODES):
            raise ValueError(f"render_mode must be None or one of {RENDER_MODES}, not {mode!r}")
        self._episodes, self._scope = episodes, Scope()
        self._window: Window | None = None
        self._whole: View | None = None
        fps = 1 / episodes.task.scene._time_step
        self.fps = round(fps) if abs(fps - round(fps)) < 1e-6 * fps else fps

    def frame(self, world: int) -> Any:
        scene = self._scene(world)
        return scene.paint(scene.size)

    def show(self) -> None:
        scene = self._scene(0)
        if self._window is None:
            self._window = acquire_window(self._scope, self._episodes.name, scene.size)
        with self._window.frame(self.fps, scene.background):
            self._window.draw_triangles(*scene.triangles())

    def close(self) -> None:
        self._window = None
        self._scope.release()

    def _scene(self, world: int) -> drawing.Scene:
        self._episodes.require_running(np.array([world]))
        task, worlds = self._episodes.task, self._episodes.worlds
        view = task.view(world)
        left, bottom, right, top = self._whole_scene() if view is None else map(float, view)
        if not (0 < right - left < np.inf and 0 < top - bottom < np.inf):
            raise ValueError(f"view() must give the left, bottom, right and top, not {view!r}")
        width, height = task.frame_size
        zoom = min(width / (right - left), height / (top - bottom))
        shift = (width - zoom * (left + right)) / 2, (height - zoom * (bottom + top)) / 2

        layers = [
            Layer(np.asarray(corners)[np.newaxis], color) for corners, color in task.scenery(world)
        ]
        for outline in worlds.outlines(world):
            layers += self._layers(outline, world, pixel=1 / zoom)
        return drawing.Scene((width, height), task.background, layers, (zoom, 0.0, *shift))

    def _layers(self, outline: Outline, world: int, pixel: float) -> list[Layer]:
        worlds, body, corners = self._episodes.worlds, outline.body, outline.corners
        moves = body._kind == "body"
        fill = worlds._scene._entries[outline.fixture].color or (
            _PALETTE[worlds._scene._entries[body].indices[0] % len(_PALETTE)] if moves else _GROUND
        )
        if len(corners) == 2:
            return [Layer(shapes.strokes(corners[0], corners[1], 2 * pixel), fill)]
        around = _around(outline)
        starts, ends = around, np.roll(around, -1, axis=0)
        if len(corners) == 1 and moves:  # a spoke, to show its turning
            angle = worlds.angle(body, [world])[0]
            rim = corners + outline.radius * np.array([np.cos(angle), np.sin(angle)])
            starts, ends = np.concatenate([starts, corners]), np.concatenate([ends, rim])
        rim_line = Layer(shapes.strokes(starts, ends, pixel), _darker(fill))
        return [rim_line] if outline.sensor else [Layer([around], fill), rim_line]

    def _whole_scene(self) -> View:
        if self._whole is None:
            with Worlds(self._episodes.worlds._scene) as described:
                points = np.concatenate([np.zeros((0, 2)), *map(_around, described.outlines(0))])
            low, high = (
                (points.min(axis=0), points.max(axis=0)) if len(points) else np.zeros((2, 2))
            )
            margin = max(0.1 * (high - low).max(), 0.5)
            self._whole = low[0] - margin, low[1] - margin, high[0] + margin, high[1] + margin
        return self._whole


def _around(outline: Outline) -> Numbers:
    corners = outline.corners
    return corners + outline.radius * _DISC if len(corners) == 1 else corners


def _darker(color: Color) -> Color:
    red, green, blue = (int(0.55 * each) for each in color)
    return red, green, blue
