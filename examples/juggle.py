"""juggle_box2d.py on `leakfree_envs.worlds`. Run it to see that the episodes are equal."""

import gymnasium as gym
import numpy as np

from leakfree_envs.worlds import Box, Circle, Scene, Task


class Juggle(Task):
    def __init__(self):
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (6,))
        self.action_space = gym.spaces.Box(-1, 1, (1,))
        self.scene = scene = Scene((0, -10), 1 / 60, velocity_iterations=8, position_iterations=3)
        post = scene.ground()
        paddle = scene.body(Box(2, 0.1), position=(0, 1), density=5)
        self.ball = scene.body(Circle(0.2), position=(0, 4), density=1, restitution=0.8)
        self.pivot = scene.hinge(post, paddle, at=(0, 1), limits=(-0.5, 0.5), motor_strength=80)

    def reset(self, which):
        start = self.random.uniform((-0.5, 3), (0.5, 4), which=which)
        self.worlds.reset({self.ball: {"position": start}}, which)

    def step(self, actions):
        self.worlds.set_motor(self.pivot, speed=4 * actions[:, 0].astype(float))
        self.worlds.step()
        return self.worlds.began(self.ball), self.worlds.position(self.ball)[:, 1] < 0

    def observe(self):
        worlds = self.worlds
        ball = worlds.position(self.ball), worlds.velocity(self.ball)
        paddle = worlds.joint_position(self.pivot), worlds.joint_speed(self.pivot)
        return np.column_stack([*ball, *paddle])


Juggle.register("Juggle-v0", max_episode_steps=500)

if __name__ == "__main__":
    import juggle_box2d  # noqa: F401

    ours, original = gym.make_vec("Juggle-v0", 16), gym.make_vec("JuggleOnBox2D-v0", 16)
    assert np.array_equal(ours.reset(seed=0)[0], original.reset(seed=0)[0])
    for _ in range(2000):
        actions = ours.action_space.sample()
        for mine, theirs in zip(ours.step(actions)[:4], original.step(actions)[:4], strict=True):
            assert np.array_equal(mine, theirs)
    ours.close()
    print("32,000 steps are equal")
