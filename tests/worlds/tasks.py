"""A task that does everything that could make a vector differ from separate envs."""

import gymnasium as gym
import numpy as np

from leakfree_envs.worlds import Box, Circle, Edges, Scene, Task, per_world


class Careless(Task):
    """Its rules ignore `which` where they can, draw in each, and step inside a reset."""

    def __init__(self, height=2.0):
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (7,), np.float64)
        self.action_space = gym.spaces.Discrete(3, start=-1)
        self.height, self.weights = height, np.array([1.0, 2.0])
        self.scene = scene = Scene()
        self.floor = scene.ground(Edges([(-3, 0), (0, 0), (3, 0)]), color=(0, 0, 0))
        self.ball = scene.body(Circle(0.3), position=(0, 2), density=1, restitution=0.5)
        self.cart = scene.body(Box(0.5, 0.2), position=(0, 0.3), density=1, color=(0, 0, 255))
        self.rail = scene.slider(self.floor, self.cart, at=(0, 0.3), axis=(1, 0), motor_strength=20)
        self.bounces, self.looks = per_world(0), per_world(0)
        self.total = per_world(0.0, lasting=True)
        self.wind = per_world([0.0, 0.0])

    def reset(self, which):
        height = (self.options or {}).get("height", self.height)
        start = self.random.uniform((-1, height), (1, height + 1))
        self.worlds.reset({self.ball: {"position": start, "radius": self.random.uniform(0.2, 0.4)}})
        self.wind = self.random.normal(0, 0.1, size=2)
        self.total += self.random.integers(1, 9)
        for world in range(len(self.worlds)):
            self.total[world] += self.random[world].exponential()
        self.worlds.apply_impulse(self.ball, self.wind)
        self.worlds.step(2)
        return {"start": start[which], "luck": {"total": self.total}}

    def step(self, actions):
        self.worlds.set_motor(self.rail, 2 * actions)
        self.worlds.apply_force(self.ball, self.wind * self.random.uniform(size=1))
        self.worlds.step(3)
        hit = self.worlds.began(self.ball)
        self.bounces += hit
        self.total += 1
        infos = {"hit": hit, "luck": {"total": self.total, "wind": self.wind}}
        infos |= {
            "speed": np.float32(self.wind[:, 0]),
            "_speed": hit,
            "word": np.where(hit, "ow", ""),
        }
        return hit - 0.1, self.bounces > 1, self.wind[:, 0] * self.steps > 2, infos

    def observe(self):
        self.looks += 1
        noise = self.random.normal()
        ball = self.worlds.position(self.ball) * self.weights
        return np.column_stack(
            [ball, self.worlds.joint_position(self.rail), noise, self.total, self.looks, self.steps]
        )


Careless.register("Careless-v0", max_episode_steps=20)
