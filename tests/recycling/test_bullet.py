"""The ways in which people keep pybullet's ids, and load its scenes, give the plain episodes."""

import gymnasium as gym
import pytest

from leakfree_envs import Recycled

bullet = pytest.importorskip("pybullet")


class Scene(gym.Env):
    """It observes the mass of each body, and of the ones that it has chosen."""

    observation_space = action_space = gym.spaces.Discrete(1)
    episodes = 0

    def __init__(self):
        self.client = bullet.connect(bullet.DIRECT)
        self.set_up()

    def set_up(self):
        self.bodies = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episodes += 1
        self.load()
        masses = [bullet.getDynamicsInfo(body, -1)[0] for body in self.chosen()]
        return 0, {"masses": masses, "bodies": bullet.getNumBodies()}

    def chosen(self):
        return self.bodies

    def add(self):
        return bullet.createMultiBody(self.np_random.uniform(1, 2))

    def close(self):
        bullet.disconnect(self.client)


class ReloadedForANewLevel(Scene):
    def set_up(self):
        self.loaded = None

    def load(self):
        level = min(self.episodes, 3)
        if level != self.loaded:
            bullet.resetSimulation()
            self.bodies, self.loaded = [self.add() for _ in range(level)], level


class ReloadedWhenDirty(Scene):
    is_dirty = True

    def load(self):
        if not self.is_dirty:
            self.is_dirty = self.episodes == 2
        else:
            bullet.resetSimulation()
            self.bodies, self.is_dirty = [self.add() for _ in range(self.episodes)], False


class AddedTo(Scene):
    def load(self):
        while len(self.bodies) < self.episodes // 2:
            self.bodies.append(bullet.createMultiBody(len(self.bodies) + 1))


class Keyed(Scene):
    def set_up(self):
        self.bodies = {}

    def load(self):
        for body in self.bodies:
            bullet.removeBody(body)
        self.bodies = {}
        for _ in range(self.np_random.integers(1, 5)):
            self.bodies[self.add()] = "red"


class Shuffled(Scene):
    def set_up(self):
        self.bodies = [bullet.createMultiBody(mass) for mass in range(1, 6)]

    def load(self):
        self.np_random.shuffle(self.bodies)


class TakenInTurn(Shuffled):
    def set_up(self):
        super().set_up()
        self.target = self.bodies[0]

    def load(self):
        self.target = self.bodies[(self.bodies.index(self.target) + 1) % 5]

    def chosen(self):
        return [self.target]


@pytest.mark.parametrize(
    "scene", [ReloadedForANewLevel, ReloadedWhenDirty, AddedTo, Keyed, Shuffled, TakenInTurn]
)
def test_the_scene_is_the_plain_envs(scene, caplog):
    def play(env):
        with env:
            return [env.reset(seed=None if number else 0) for number in range(8)]

    assert play(Recycled(scene, max_episodes=2)) == play(scene())
    assert caplog.text == ""
