"""The GL objects behind a window. Every call needs that window's context to be current."""

from typing import Any

import numpy as np
import pyglet
from numpy.typing import ArrayLike

_POLYGON_SHADERS = (
    """#version 330 core
    in vec2 position;
    in vec3 color;
    uniform vec2 size;
    out vec3 shade;
    void main() {
        gl_Position = vec4(2.0 * position / size - 1.0, 0.0, 1.0);
        shade = color;
    }""",
    """#version 330 core
    in vec3 shade;
    out vec4 pixel;
    void main() { pixel = vec4(shade, 1.0); }""",
)
_IMAGE_SHADERS = (
    """#version 330 core
    in vec2 position;
    out vec2 spot;
    void main() {
        gl_Position = vec4(position, 0.0, 1.0);
        spot = vec2(0.5, -0.5) * position + 0.5;
    }""",
    """#version 330 core
    in vec2 spot;
    uniform sampler2D picture;
    out vec4 pixel;
    void main() { pixel = vec4(texture(picture, spot).rgb, 1.0); }""",
)
_FIRST_CAPACITY = 3 * 8192  # vertices; enough for any frame of our own envs


class _Painter:
    _vertices: Any

    def __init__(self, vertex_shader: str, fragment_shader: str) -> None:
        shader = pyglet.graphics.shader
        self._shaders = (
            shader.Shader(vertex_shader, "vertex"),
            shader.Shader(fragment_shader, "fragment"),
        )
        self._program = shader.ShaderProgram(*self._shaders)

    def delete(self) -> None:
        for native in (self._vertices, self._program, *self._shaders):
            native.delete()


class TrianglePainter(_Painter):
    """Draws any triangles from one vertex list."""

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__(*_POLYGON_SHADERS)
        self._size = size
        self._allocate(_FIRST_CAPACITY)

    def draw(self, corners: ArrayLike, colors: ArrayLike) -> None:
        positions, shades = np.asarray(corners, np.float32), np.asarray(colors, np.uint8)
        count = positions.size // 2
        if positions.shape != (count, 2) or count % 3 or shades.shape not in ((3,), (count, 3)):
            raise ValueError(
                "corners must have shape (3 * triangles, 2), with one RGB color for all or for "
                f"each, not {positions.shape} with colors of shape {shades.shape}"
            )
        if count > self._vertices.count:
            self._vertices.delete()
            self._allocate(2 * count)
        for stored, fresh in ((self._vertices.position, positions), (self._vertices.color, shades)):
            values = np.frombuffer(stored, fresh.dtype).reshape(-1, fresh.shape[-1])
            values[:count] = fresh
            values[count:] = 0  # spare triangles have no area
        with self._program:
            self._program["size"] = self._size
            self._vertices.draw(pyglet.gl.GL_TRIANGLES)

    def _allocate(self, count: int) -> None:
        triangles = pyglet.gl.GL_TRIANGLES
        self._vertices = self._program.vertex_list(count, triangles, position="f", color="Bn")


class ImagePainter(_Painter):
    """Fills the window with an RGB image, from one texture."""

    def __init__(self) -> None:
        super().__init__(*_IMAGE_SHADERS)
        covering_triangle = (-1, -1, 3, -1, -1, 3)
        self._vertices = self._program.vertex_list(
            3, pyglet.gl.GL_TRIANGLES, position=("f", covering_triangle)
        )
        self._texture = pyglet.image.Texture.create(1, 1)

    def draw(self, image: ArrayLike) -> None:
        pixels = np.ascontiguousarray(image, dtype=np.uint8)
        if pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
            raise ValueError(f"an image must have shape (height, width, 3), not {pixels.shape}")
        height, width, _ = pixels.shape
        if (self._texture.width, self._texture.height) != (width, height):
            self._texture.delete()
            self._texture = pyglet.image.Texture.create(width, height)
        gl = pyglet.gl
        self._texture.bind()
        gl.glPixelStorei(gl.GL_UNPACK_ALIGNMENT, 1)
        area = (0, 0, width, height)
        gl.glTexSubImage2D(
            gl.GL_TEXTURE_2D, 0, *area, gl.GL_RGB, gl.GL_UNSIGNED_BYTE, pixels.ctypes.data
        )
        with self._program:
            self._vertices.draw(gl.GL_TRIANGLES)

    def delete(self) -> None:
        self._texture.delete()
        super().delete()
