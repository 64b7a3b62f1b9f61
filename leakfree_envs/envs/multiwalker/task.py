"""Multiwalker's rules. Episodes equal PettingZoo's bit for bit, so every sum keeps its order."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from leakfree_envs.envs.arguments import checked, whole_number
from leakfree_envs.envs.multiwalker import course
from leakfree_envs.envs.multiwalker.course import SCALE, STEP
from leakfree_envs.stored_names import public
from leakfree_envs.worlds import Edges, Scene, Task, per_world

Array = NDArray[Any]

FPS = 50
OWN_READINGS, READINGS = 24, 31  # of a walker; and with those of its neighbours and the package
_TOP_SPEEDS = np.array([4.0, 6.0, 4.0, 6.0])
_KNEE_OFFSETS = np.array([0, 1.0, 0, 1.0])
_TURNS = [1.5 * ray / 10.0 for ray in range(10)]
_RAYS = np.array([(math.sin(turn), -math.cos(turn)) for turn in _TURNS]) * (160 / SCALE)


@public("leakfree_envs.envs.multiwalker")
class Multiwalker(Task):
    """Walkers carry a long package to the right, on their hulls. The arguments are PettingZoo's.

    Observations, actions and rewards have a row for each walker. `info["terminated"]` marks those
    that are out: their actions are ignored, and after that step their rewards are 0. The episode
    terminates when all are.
    """

    background = (215, 215, 255)

    def __init__(
        self,
        n_walkers: int = 3,
        position_noise: float = 1e-3,
        angle_noise: float = 1e-3,
        forward_reward: float = 1.0,
        terminate_reward: float = -100.0,
        fall_reward: float = -10.0,
        shared_reward: bool = True,
        terminate_on_fall: bool = True,
        remove_on_fall: bool = True,
        terrain_length: int = 200,
        max_cycles: int = 500,
    ) -> None:
        self.n_walkers = count = whole_number("n_walkers", n_walkers, 1, 51)
        self.terrain_length = whole_number("terrain_length", terrain_length, 2, 4097)
        self.max_cycles = (
            max_cycles if max_cycles == math.inf else checked("max_cycles", max_cycles, 1, 1e300)
        )
        noises = (
            checked("position_noise", position_noise, 0),
            checked("angle_noise", angle_noise, 0),
        )
        self.noises = np.repeat(noises, (6, 1))
        self.forward_reward = checked("forward_reward", forward_reward)
        self.terminate_reward = checked("terminate_reward", terminate_reward)
        self.fall_reward = checked("fall_reward", fall_reward)
        self.local_ratio = 1 - checked("shared_reward", shared_reward)
        self.terminate_on_fall, self.remove_on_fall = bool(terminate_on_fall), bool(remove_on_fall)
        self.package_length = 240 / SCALE * (count / 1.75)
        self.observation_space = spaces.Box(-np.inf, np.inf, (count, READINGS), np.float32)
        self.action_space = spaces.Box(-1, 1, (count, 4), np.float32)
        self.reward_shape = (count,)

        self.scene = scene = Scene((0, -10), 1 / FPS, 180, 60)
        self.package = course.add_package(scene, count)
        self.flat = np.arange(terrain_length)[:, None] * [STEP, 0.0] + [0, course.GROUND_LEVEL]
        self.terrain = scene.ground(
            Edges(self.flat), body_for_each_edge=True, friction=2.5, color=(76, 204, 76)
        )
        self.walkers = [course.add_walker(scene, course.start_of(i)) for i in range(count)]
        self.hulls = [walker.bodies[0] for walker in self.walkers]
        self.joints = [walker.joints for walker in self.walkers]
        # By a body's number: which walker's hull it is, or which of all the feet; or -1.
        self.hull_of, self.foot_of = np.full((2, self.joints[-1][-1]), -1)
        self.hull_of[self.hulls] = range(count)
        self.foot_of[[foot for each in self.walkers for foot in each.bodies[2::2]]] = range(
            2 * count
        )

        self.fallen = per_world(np.zeros(count, np.bool_))
        self.removed = per_world(np.zeros(count, np.bool_))
        self.feet_down = per_world(np.zeros(2 * count, np.bool_))
        self.dropped = per_world(False)
        self.tilt_shaping = per_world(np.zeros(count))
        self.package_shaping = per_world(0.0)

    def reset(self, which: Array) -> None:
        points, pushes = np.tile(self.flat, (len(which), 1, 1)), np.zeros((len(which), 1, 2))
        for i, world in enumerate(which.tolist()):
            points[i, :, 1] = course.draw_heights(self.random[world], self.terrain_length)
            # PettingZoo gives each walker of each episode a new stream from the latest seed.
            pushes[i, 0, 0] = np.random.default_rng(max(self.random.seed(world) or 0, 0)).uniform(
                -5, 5
            )
        self.worlds.reset({self.terrain: {"points": points}}, which)
        self.worlds.apply_force(self.hulls, pushes, which=which)
        self.package_shaping = self._progress(self.worlds.position(self.package)[:, 0])

    def step(self, actions: Array) -> tuple[Array, Array, Array, dict[str, Array]]:
        were_out = self.fallen.copy()
        self._remove_the_fallen()
        self._drive(np.clip(actions, -1, 1).astype(np.float32))
        self.worlds.step()
        self._follow_contacts()

        x = self.worlds.position(self.package)[:, 0]
        tilt, progress = -5.0 * np.abs(self.worlds.angle(self.hulls)), self._progress(x)
        rewards = np.where(self.removed, 0, tilt - self.tilt_shaping)
        rewards += (progress - self.package_shaping)[:, None]
        self.tilt_shaping, self.package_shaping = tilt, progress
        rewards[self.fallen] += self.fall_reward
        if not self.terminate_on_fall:
            rewards[self.fallen] += self.terminate_reward
        failed = self.dropped | (x < 0) | (self.terminate_on_fall & self.fallen.any(axis=1))
        rewards[failed] += self.terminate_reward
        arrived = x > (self.terrain_length - course.LONGEST_PATCH) * STEP
        are_out = self.fallen | (failed | arrived)[:, None]

        local = self.local_ratio
        rewards = rewards.mean(axis=1, keepdims=True) * (1.0 - local) + rewards * local * local
        rewards = np.where(were_out, 0, rewards + 0.0)
        return rewards, are_out.all(axis=1), self.steps >= self.max_cycles, {"terminated": are_out}

    def observe(self) -> Array:
        worlds = self.worlds
        position, velocity = worlds.position(self.hulls), worlds.velocity(self.hulls)
        seen = np.empty((*position.shape[:2], READINGS))
        seen[..., 0] = worlds.angle(self.hulls)
        seen[..., 1] = 2.0 * worlds.spin(self.hulls) / FPS
        seen[..., 2:4] = 0.3 * velocity * (600 / SCALE, 400 / SCALE) / FPS
        seen[..., [4, 6, 9, 11]] = worlds.joint_position(self.joints) + _KNEE_OFFSETS
        seen[..., [5, 7, 10, 12]] = worlds.joint_speed(self.joints) / _TOP_SPEEDS
        seen[..., [8, 13]] = self.feet_down.reshape(len(seen), -1, 2)
        eyes = position[:, :, None]
        seen[..., 14:OWN_READINGS] = worlds.cast(eyes, eyes + _RAYS, mask=1).fraction
        seen[..., OWN_READINGS:] = self._surroundings(position)
        seen[self.removed] = 0
        return seen

    def view(self, world: int) -> tuple[float, float, float, float]:
        x = self.worlds.position(self.package, world)[0, 0]
        width = 20 + 10 * STEP * max(self.n_walkers - 3, 0)
        left = max(x - 0.45 * width, 0)
        return left, 0, left + width, width * self.frame_size[1] / self.frame_size[0]

    def scenery(self, world: int) -> Iterator[tuple[Any, tuple[int, int, int]]]:
        left, _, right, _ = self.view(world)
        for outline in self.worlds.outlines(world):
            if outline.body == self.terrain and left - STEP <= outline.corners[0, 0] <= right:
                start, end = outline.corners
                yield [start, end, (end[0], 0), (start[0], 0)], (102, 153, 76)

    def _progress(self, x: Array) -> Array:
        return self.forward_reward * 130 * x / SCALE

    def _remove_the_fallen(self) -> None:
        """A step late, so that the step of its fall still shows a walker."""
        leaving = self.fallen & ~self.removed & self.remove_on_fall
        for i in np.flatnonzero(leaving.any(axis=0)).tolist():
            self.worlds.remove(self.walkers[i].bodies, leaving[:, i])
        self.removed |= leaving

    def _drive(self, efforts: Array) -> None:
        speeds, strengths = _TOP_SPEEDS * np.sign(efforts), course.STRENGTH * np.abs(efforts)
        if self.remove_on_fall:
            return self.worlds.set_motor(self.joints, speeds, strengths)
        for i, joints in enumerate(self.joints):  # a walker that lies there keeps its last setting
            up = ~self.fallen[:, i]
            self.worlds.set_motor(joints, speeds[up, i], strengths[up, i], up)
        return None

    def _follow_contacts(self) -> None:
        events = self.worlds.events()
        sides = np.stack([events.a, events.b], axis=1)
        body, other = sides.ravel(), sides[:, ::-1].ravel()
        world, began = events.world.repeat(2), events.began.repeat(2)
        hull, foot = self.hull_of[body], self.foot_of[body]

        falls = began & (hull >= 0) & (other != self.package)
        self.fallen[world[falls], hull[falls]] = True
        self.dropped[world[began & (body == self.package) & (self.hull_of[other] < 0)]] = True
        # The latest event wins: leaving one edge lifts a foot that is on two.
        self.feet_down[world[foot >= 0], foot[foot >= 0]] = began[foot >= 0]

    def _surroundings(self, position: Array) -> Array:
        """The way to each neighbour and to the package, and the package's angle, with noise."""
        exact = np.zeros((*position.shape[:2], READINGS - OWN_READINGS))
        exact[:, 1:, 0:2] = position[:, :-1] - position[:, 1:]
        exact[:, :-1, 2:4] = position[:, 1:] - position[:, :-1]
        exact[..., 4:6] = self.worlds.position(self.package)[:, None] - position
        exact /= self.package_length
        exact[..., 6] = self.worlds.angle(self.package)[:, None]

        here = ~self.removed[..., None]
        known = np.zeros(exact.shape, np.bool_)
        known[:, 1:, 0:2], known[:, :-1, 2:4], known[..., 4:] = here[:, :-1], here[:, 1:], True
        known &= here
        noise, counts = np.zeros(exact.shape), known.sum(axis=(1, 2))
        for count in np.unique(counts).tolist():
            alike = counts == count
            noise[known & alike[:, None, None]] = self.random.normal(
                size=count, which=alike
            ).ravel()
        return np.where(known, exact + self.noises * noise, 0)
