"""Drive Project Chrono's Gator to a goal, on rigid ground or on soil that deforms.

    python examples/gator.py [--ground scm] [--episodes 3]

Needs conda-forge's pychrono 7.0.0. Restoring a Chrono system's state is not exact, so every
episode builds its own, and `patch("chrono")` is what lets the last one go.
"""

import argparse
import math
import sys

import gymnasium as gym
import numpy as np
import pychrono as chrono
import pychrono.vehicle as vehicles

import leakfree_envs

FIELD = 60.0  # metres on a side
ARRIVAL_RADIUS = 2.0
PHYSICS_STEP = 0.002  # seconds
PHYSICS_STEPS_PER_ACTION = 50
TIME_LIMIT = 20.0

chrono.SetChronoDataPath(f"{sys.prefix}/share/chrono/data/")
vehicles.SetDataPath(f"{sys.prefix}/share/chrono/data/vehicle/")


class GatorEnv(leakfree_envs.PooledEnv):
    """Action: steering (left is positive) and throttle (negative brakes), each from -1 to 1.

    Observation: metres to the goal ahead and to the left, speed ahead and to the left, yaw rate.
    Reward: metres gained on the goal, +10 on arrival, -10 for leaving the field or rolling over.
    The seed picks the goal and the ground's grip.
    """

    def __init__(self, ground="rigid"):
        if ground not in GROUNDS:
            raise ValueError(f"ground must be one of {', '.join(GROUNDS)}, not {ground!r}")
        self.ground = ground
        self.action_space = gym.spaces.Box(-1, 1, (2,), np.float32)
        self.observation_space = gym.spaces.Box(-2 * FIELD, 2 * FIELD, (5,), np.float32)
        self._gator = self._terrain = None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)  # drops the last episode's terrain, then its Gator
        self._gator = make_gator(self.ground)
        self.episode_scope.defer(setattr, self, "_gator", None)
        self._terrain = GROUNDS[self.ground](self._gator, grip=self.np_random.uniform(0.6, 0.9))
        self.episode_scope.defer(setattr, self, "_terrain", None)

        distance, bearing = self.np_random.uniform((12, -0.8), (20, 0.8))
        self._goal = (distance * math.cos(bearing), distance * math.sin(bearing))
        return self._observe(), {}

    def step(self, action):
        if self._gator is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        action = np.asarray(action, dtype=float)
        if action.shape != (2,) or not np.isfinite(action).all():
            raise ValueError(f"the action must be two finite numbers, not {action!r}")
        distance_before = self._distance()
        self._drive(*np.clip(action, -1, 1))

        chassis = self._gator.GetChassisBody()
        arrived = self._distance() < ARRIVAL_RADIUS
        off_field = max(abs(chassis.GetPos().x), abs(chassis.GetPos().y)) > FIELD / 2 - 3
        failed = off_field or chassis.GetRot().GetZaxis().z < 0.3
        reward = distance_before - self._distance() + 10 * arrived - 10 * failed
        out_of_time = self._gator.GetSystem().GetChTime() >= TIME_LIMIT
        return self._observe(), reward, arrived or failed, out_of_time, {"is_success": arrived}

    def _drive(self, steering, pedal):
        inputs = vehicles.Inputs()
        inputs.m_steering = steering
        inputs.m_throttle, inputs.m_braking = max(pedal, 0.0), max(-pedal, 0.0)
        system = self._gator.GetSystem()
        for _ in range(PHYSICS_STEPS_PER_ACTION):
            self._terrain.Synchronize(system.GetChTime())
            self._gator.Synchronize(system.GetChTime(), inputs, self._terrain)
            self._terrain.Advance(PHYSICS_STEP)
            self._gator.Advance(PHYSICS_STEP)

    def _distance(self):
        position = self._gator.GetChassisBody().GetPos()
        return math.dist(self._goal, (position.x, position.y))

    def _observe(self):
        chassis = self._gator.GetChassisBody()
        goal = chassis.TransformPointParentToLocal(chrono.ChVectorD(*self._goal, 0))
        speed = chassis.TransformDirectionParentToLocal(chassis.GetPos_dt())
        return np.array([goal.x, goal.y, speed.x, speed.y, chassis.GetWvel_loc().z], np.float32)


def make_gator(ground):
    gator = vehicles.Gator()
    gator.SetContactMethod(chrono.ChContactMethod_SMC)
    gator.SetInitPosition(chrono.ChCoordsysD(chrono.ChVectorD(0, 0, 0.4)))
    # Soil needs tires with a tread to press into it.
    gator.SetTireType(
        vehicles.TireModelType_RIGID_MESH if ground == "scm" else vehicles.TireModelType_TMEASY
    )
    gator.SetTireStepSize(PHYSICS_STEP)
    gator.Initialize()
    gator.GetSystem().SetNumThreads(1, 1, 1)  # a process that has run OpenMP threads cannot fork
    return gator


def make_rigid_ground(gator, grip):
    material = chrono.ChMaterialSurfaceSMC()
    material.SetFriction(grip)
    terrain = vehicles.RigidTerrain(gator.GetSystem())
    terrain.AddPatch(material, chrono.ChVectorD(0, 0, 0), chrono.ChVectorD(0, 0, 1), FIELD, FIELD)
    terrain.Initialize()
    return terrain


def make_soil(gator, grip):
    terrain = vehicles.SCMDeformableTerrain(gator.GetSystem(), False)  # no mesh to draw
    terrain.SetSoilParameters(
        Bekker_Kphi=2e6,
        Bekker_Kc=0,
        Bekker_n=1.1,
        Mohr_cohesion=0,
        Mohr_friction=math.degrees(math.atan(grip)),
        Janosi_shear=0.01,
        elastic_K=2e8,
        damping_R=3e4,
    )
    for axle in gator.GetVehicle().GetAxles():
        for wheel in axle.GetWheels():  # only the soil under a wheel is simulated
            box = chrono.ChVectorD(0.7, 0.4, 0.7)
            terrain.AddMovingPatch(wheel.GetSpindle(), chrono.ChVectorD(0, 0, 0), box)
    terrain.Initialize(FIELD, FIELD, 0.1)
    return terrain


GROUNDS = {"rigid": make_rigid_ground, "scm": make_soil}


def head_for_the_goal(observation):
    ahead, left, speed = observation[:3]
    return np.clip([2 * math.atan2(left, ahead), 4 - speed], -1, 1).astype(np.float32)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--ground", choices=GROUNDS, default="rigid")
    parser.add_argument("--episodes", type=int, default=3)
    args = parser.parse_args()

    leakfree_envs.patch("chrono")
    with GatorEnv(args.ground) as env:
        for seed in range(args.episodes):
            observation, info = env.reset(seed=seed)
            total, over = 0.0, False
            while not over:
                action = head_for_the_goal(observation)
                observation, reward, terminated, truncated, info = env.step(action)
                total, over = total + reward, terminated or truncated
            print(f"seed {seed}: {'arrived' if info['is_success'] else 'lost'}, return {total:.1f}")


if __name__ == "__main__":
    main()
