"""A pybullet env that leaks, though it removes every body it makes.

    leakfree soak examples/pybullet_leaky.py:Slalom --scenario reset --explain

pybullet_pooled.py is the same env with flat memory. docs/guides/porting.md leads there.
"""

import gymnasium as gym
import numpy as np
import pybullet
from pybullet_utils.bullet_client import BulletClient

MAX_PILLARS = 8
GOAL = 10.0  # metres along x
MAX_STEPS = 300


class Slalom(gym.Env):
    """Push a ball past a row of pillars. It sees its position and velocity, and the pillars."""

    def __init__(self):
        self.action_space = gym.spaces.Box(-1, 1, (2,), np.float32)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (4 + MAX_PILLARS,), np.float32)
        self.sim = BulletClient(pybullet.DIRECT)
        self.sim.setTimeStep(1 / 30)
        self.bodies = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        for body in self.bodies:
            self.sim.removeBody(body)

        shape = self.sim.createCollisionShape(pybullet.GEOM_SPHERE, radius=0.2)
        self.ball = self.sim.createMultiBody(1, shape)
        self.bodies = [self.ball]
        self.offsets = self.np_random.uniform(-1, 1, self.np_random.integers(4, MAX_PILLARS + 1))
        for index, offset in enumerate(self.offsets):
            shape = self.sim.createCollisionShape(pybullet.GEOM_CYLINDER, radius=0.3, height=4)
            pillar = self.sim.createMultiBody(0, shape, basePosition=(1.2 * (index + 1), offset, 0))
            self.bodies.append(pillar)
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

    def close(self):
        if self.sim.isConnected():
            self.sim.disconnect()
