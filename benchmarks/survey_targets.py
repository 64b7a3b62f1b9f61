"""The envs of benchmarks/survey.py that an id alone can't make. Each imports its own library."""

import importlib.util
import sys
import tempfile
from pathlib import Path

import gymnasium as gym

sys.path.append(str(Path(__file__).parents[1] / "tests"))


def recorded_cart_pole():
    env = gym.make("CartPole-v1", render_mode="rgb_array")
    return gym.wrappers.RecordVideo(env, tempfile.mkdtemp(dir="."), episode_trigger=lambda _: True)


def lift_with_a_camera():
    import robosuite

    return robosuite.make("Lift", robots="Panda", camera_heights=32, camera_widths=32)


def metadrive():
    from metadrive_offline import go_offline

    config = go_offline()
    from metadrive import MetaDriveEnv

    return MetaDriveEnv(config)


def cheetah():
    from dm_control import suite

    return suite.load("cheetah", "run")


class BulletScene(gym.Env):
    """The usual pybullet env, which loads its scene anew at each reset, drawn through EGL."""

    observation_space = action_space = gym.spaces.Discrete(1)

    def __init__(self):
        import pybullet
        import pybullet_data
        from pybullet_utils.bullet_client import BulletClient

        self.sim = BulletClient(pybullet.DIRECT)
        self.sim.setAdditionalSearchPath(pybullet_data.getDataPath())
        plugin = importlib.util.find_spec("eglRenderer").origin
        if self.sim.loadPlugin(plugin, "_eglRendererPlugin") < 0:
            raise RuntimeError("pybullet could not load its EGL plugin")

    def reset(self, *, seed=None, options=None):
        self.sim.resetSimulation()
        self.sim.loadURDF("plane.urdf")
        self.sim.loadURDF("r2d2.urdf", (0, 0, 1))
        self.sim.getCameraImage(32, 32)
        return 0, {}

    def step(self, action):
        self.sim.stepSimulation()
        return 0, 0.0, False, False, {}

    def close(self):
        self.sim.disconnect()
