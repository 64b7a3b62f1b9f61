"""What pybullet's EGL plugin keeps, and ways round it. Run: python patches/pybullet/reproduce.py

Each way of starting an episode gives the same scene: a robot above a textured floor.
"""

import importlib.util
import itertools
import statistics
import sys
from pathlib import Path

import pybullet
import pybullet_data

sys.path.append(str(Path(__file__).parents[1]))
from meter import heap_in_use, restart_with_an_exact_heap


def connect():
    pybullet.connect(pybullet.DIRECT)
    pybullet.setAdditionalSearchPath(pybullet_data.getDataPath())
    plugin = importlib.util.find_spec("eglRenderer").origin
    if pybullet.loadPlugin(plugin, "_eglRendererPlugin") < 0:
        sys.exit("pybullet could not load its EGL plugin")


def load_scene():
    pybullet.setGravity(0, 0, -10)
    pybullet.loadURDF("plane.urdf")
    pybullet.loadURDF("r2d2.urdf", (0, 0, 1))


def play():
    for _ in range(20):
        pybullet.stepSimulation()
    view = pybullet.computeViewMatrix((2, 2, 2), (0, 0, 0), (0, 0, 1))
    lens = pybullet.computeProjectionMatrixFOV(60, 1, 0.1, 20)
    pybullet.getCameraImage(32, 32, view, lens, renderer=pybullet.ER_BULLET_HARDWARE_OPENGL)


def reload():
    pybullet.resetSimulation()
    load_scene()
    play()


def reconnect():
    pybullet.disconnect()
    connect()
    load_scene()
    play()


def restore():
    pybullet.restoreState(start)
    play()


def report(case, start_episode, episodes=8):
    # The median, since the driver's threads take and drop megabytes at moments of their own.
    heap = []
    for _ in range(episodes):
        start_episode()
        heap.append(heap_in_use())
    growth = statistics.median(after - before for before, after in itertools.pairwise(heap))
    print(f"{case}: {growth:,} B per reset", flush=True)


if __name__ == "__main__":
    restart_with_an_exact_heap()
    connect()
    load_scene()
    start = pybullet.saveState()
    report("restoreState", restore)
    report("resetSimulation", reload)
    report("a new connection", reconnect)
