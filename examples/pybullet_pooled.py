"""The env of pybullet_leaky.py with flat memory: its bodies are moved about, and never remade.

leakfree soak examples/pybullet_pooled.py:Slalom
"""

import gymnasium as gym
import numpy as np
import pybullet
from pybullet_utils.bullet_client import BulletClient

from leakfree_envs import PooledEnv, ResourcePool

MAX_PILLARS = 8
GOAL = 10.0  # metres along x
MAX_STEPS = 300
UPRIGHT = (0, 0, 0, 1)
PARKED = (0, 0, -100)


class Slalom(PooledEnv):
    """Push a ball past a row of pillars. It sees its position and velocity, and the pillars."""

    def __init__(self):
        self.action_space = gym.spaces.Box(-1, 1, (2,), np.float32)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (4 + MAX_PILLARS,), np.float32)
        self.sim = None

    def connect(self):
        self.sim = BulletClient(pybullet.DIRECT)
        self.lifetime_scope.defer(self.disconnect)
        self.sim.setTimeStep(1 / 30)
        shape = self.sim.createCollisionShape(pybullet.GEOM_SPHERE, radius=0.2)
        self.ball = self.sim.createMultiBody(1, shape)

        shape = self.sim.createCollisionShape(pybullet.GEOM_CYLINDER, radius=0.3, height=4)
        self.pillars = ResourcePool(
            create=lambda: self.sim.createMultiBody(0, shape, basePosition=PARKED),
            destroy=self.sim.removeBody,
            reset=lambda pillar: self.place(pillar, PARKED),
            max_idle=MAX_PILLARS,  # room for all: each one that is removed leaks
            name="pillars",
        )
        self.lifetime_scope.defer(self.pillars.close)

    def disconnect(self):
        self.sim.disconnect()
        self.sim = None

    def place(self, body, position):
        self.sim.resetBasePositionAndOrientation(body, position, UPRIGHT)  # also stops it

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)  # parks the last episode's pillars
        if self.sim is None:
            self.connect()

        self.place(self.ball, (0, 0, 0))
        self.sim.performCollisionDetection()  # forgets the last episode's contacts
        self.offsets = self.np_random.uniform(-1, 1, self.np_random.integers(4, MAX_PILLARS + 1))
        for index, offset in enumerate(self.offsets):
            pillar = self.episode_scope.acquire(self.pillars)
            self.place(pillar, (1.2 * (index + 1), offset, 0))
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        force = (*np.clip(action, -1, 1), 0)
        position, _ = self.sim.getBasePositionAndOrientation(self.ball)
        self.sim.applyExternalForce(self.ball, -1, force, position, pybullet.WORLD_FRAME)
        self.sim.stepSimulation()
        self.steps += 1
        observation = self.observe()
        x = float(observation[0])
        return observation, x - position[0], x > GOAL, self.steps >= MAX_STEPS, {}

    def observe(self):
        position, _ = self.sim.getBasePositionAndOrientation(self.ball)
        velocity, _ = self.sim.getBaseVelocity(self.ball)
        absent = np.zeros(MAX_PILLARS - len(self.offsets))
        return np.array([*position[:2], *velocity[:2], *self.offsets, *absent], np.float32)
