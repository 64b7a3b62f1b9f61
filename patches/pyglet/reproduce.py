"""Two ways to lose memory on each pyglet frame. Run: python patches/pyglet/reproduce.py

Each is shown beside the same frame drawn properly. With no DISPLAY it draws through EGL.
"""

import os
import sys
from pathlib import Path

import pyglet

sys.path.append(str(Path(__file__).parents[1]))
from meter import report, restart_with_an_exact_heap

VERTICES = 3000


def main():
    pyglet.options["headless"] = sys.platform == "linux" and not os.environ.get("DISPLAY")
    pyglet.options["shadow_window"] = False
    from pyglet import gl

    window = pyglet.window.Window(96, 96, visible=False)
    program = pyglet.shapes.get_default_shader()
    program.use()
    triangles = ("f", [0, 0, 8, 0, 0, 8] * (VERTICES // 3))

    def new_list():
        return program.vertex_list(VERTICES, gl.GL_TRIANGLES, position=triangles)

    def draw(vertex_list, delete=False, flush=True):
        vertex_list.draw(gl.GL_TRIANGLES)
        if flush:
            gl.glFinish()
        if delete:
            vertex_list.delete()

    kept = new_list()
    cases = {
        "one list, flushed": lambda: draw(kept),
        "one list, never flushed": lambda: draw(kept, flush=False),
        "a new list, deleted": lambda: draw(new_list(), delete=True),
        "a new list, not deleted": lambda: draw(new_list()),
    }
    for case, frame in cases.items():
        report(case, "frame", frame, calls=5)
    window.close()


if __name__ == "__main__":
    restart_with_an_exact_heap()
    main()
