"""A small env on pybox2d: keep a bouncing ball on a tilting paddle. juggle.py is its port."""

import Box2D
import gymnasium as gym
import numpy as np


class Bounces(Box2D.b2ContactListener):
    began = False

    def BeginContact(self, contact):
        self.began = True


class JuggleOnBox2D(gym.Env):
    def __init__(self):
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (6,))
        self.action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        x, y = self.np_random.uniform((-0.5, 3), (0.5, 4))
        self.bounces = Bounces()
        self.world = Box2D.b2World(gravity=(0, -10), contactListener=self.bounces)
        post = self.world.CreateStaticBody()
        paddle = self.world.CreateDynamicBody(position=(0, 1))
        paddle.CreatePolygonFixture(box=(2, 0.1), density=5)
        self.ball = self.world.CreateDynamicBody(position=(x, y))
        self.ball.CreateCircleFixture(radius=0.2, density=1, restitution=0.8)
        self.pivot = self.world.CreateRevoluteJoint(
            bodyA=post,
            bodyB=paddle,
            anchor=(0, 1),
            enableLimit=True,
            lowerAngle=-0.5,
            upperAngle=0.5,
            enableMotor=True,
            maxMotorTorque=80,
        )
        return self.observe(), {}

    def step(self, action):
        self.pivot.motorSpeed = 4 * float(action[0])
        self.bounces.began = False
        self.world.Step(1 / 60, 8, 3)
        return self.observe(), float(self.bounces.began), self.ball.position.y < 0, False, {}

    def observe(self):
        place, velocity = self.ball.position, self.ball.linearVelocity
        readings = [place.x, place.y, velocity.x, velocity.y, self.pivot.angle, self.pivot.speed]
        return np.array(readings, np.float32)


gym.register("JuggleOnBox2D-v0", JuggleOnBox2D, max_episode_steps=500)
