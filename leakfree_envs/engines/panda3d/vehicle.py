"""A Bullet world with one four-wheel-drive car in it, made anew for every episode."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from leakfree_envs.engines.panda3d import library
from leakfree_envs.engines.panda3d.rendering import collect_states

Vector = Sequence[float]

GRAVITY = 9.81


@dataclasses.dataclass(frozen=True)
class CarSpec:
    """Metres and kilograms, about the centre of mass: x is right, y forward and z up."""

    mass: float
    half_extents: tuple[float, float, float]
    wheel_mounts: tuple[tuple[float, float, float], ...]  # the first two steer
    wheel_radius: float
    stiffness: float
    damping: float
    grip: float
    roll_influence: float


class Motion(NamedTuple):
    """The car's place and axes in the world, and its velocities along its own axes."""

    position: Vector
    rotation: Any  # a quaternion
    right: Vector
    forward: Vector
    up: Vector
    velocity: Vector
    spin: Vector


class CarWorld:
    """A car on a heightfield. Obstacles are only ever tested for touch, so they cost no steps.

    A reused Bullet world drifts from a fresh one, so only the shapes come from elsewhere.
    """

    def __init__(self, spec: CarSpec, ground: Any, ground_height: float, obstacles: Any) -> None:
        core, bullet = library.load("core"), library.load("bullet")
        self._world = bullet.BulletWorld()
        self._world.set_gravity(0, 0, -GRAVITY)

        floor = bullet.BulletRigidBodyNode("ground")
        floor.add_shape(ground)
        floor.set_transform(core.TransformState.make_pos((0, 0, ground_height)))
        self._world.attach(floor)

        self._obstacles = bullet.BulletRigidBodyNode("obstacles")
        if obstacles is not None:
            self._obstacles.add_shape(obstacles)

        self._chassis = bullet.BulletRigidBodyNode("chassis")
        self._chassis.add_shape(bullet.BulletBoxShape(core.Vec3(*spec.half_extents)))
        self._chassis.set_mass(spec.mass)
        self._chassis.set_deactivation_enabled(False)
        self._world.attach(self._chassis)

        self._vehicle = bullet.BulletVehicle(self._world, self._chassis)
        self._vehicle.set_coordinate_system(bullet.Z_up)
        self._world.attach(self._vehicle)
        for mount in spec.wheel_mounts:
            _fit(self._vehicle.create_wheel(), mount, spec)
        self._wheel_count = len(spec.wheel_mounts)
        self._tick = 0.0

    def place(self, position: Vector, heading: float) -> None:
        """Put the car level at `position`, turned `heading` degrees anticlockwise from +y."""
        pose = library.load("core").TransformState.make_pos_hpr(tuple(position), (heading, 0, 0))
        self._chassis.set_transform(pose)
        self._vehicle.reset_suspension()  # Bullet leaves the springs' lengths uninitialised

    def drive(self, steering: float, push: float, brake: float, seconds: float, steps: int) -> None:
        """Simulate `seconds`, steered by degrees to the left, with forces in newtons in all."""
        vehicle, tick = self._vehicle, seconds / steps
        # Bullet ignores the brake on a driven wheel, and takes it as an impulse.
        wheel_push, wheel_brake = push / self._wheel_count, brake * tick / self._wheel_count
        vehicle.set_steering_value(steering, 0)
        vehicle.set_steering_value(steering, 1)
        for wheel in range(self._wheel_count):
            vehicle.apply_engine_force(wheel_push, wheel)
            vehicle.set_brake(wheel_brake, wheel)
        for _ in range(steps):
            # Not Bullet's own substeps, whose count would depend on rounding.
            self._world.do_physics(tick, 0)
        self._tick = tick
        collect_states()

    def motion(self) -> Motion:
        pose = self._chassis.get_transform()
        rotation = pose.get_norm_quat()
        to_car = rotation.conjugate()
        # Bullet has added the springs' push for the next tick, but not the gravity that it offsets.
        velocity = self._chassis.get_linear_velocity() - (0, 0, GRAVITY * self._tick)
        return Motion(
            position=tuple(pose.get_pos()),
            rotation=tuple(rotation),
            right=tuple(rotation.get_right()),
            forward=tuple(rotation.get_forward()),
            up=tuple(rotation.get_up()),
            velocity=tuple(to_car.xform(velocity)),
            spin=tuple(to_car.xform(self._chassis.get_angular_velocity())),
        )

    def touches_obstacle(self) -> bool:
        contacts = self._world.contact_test_pair(self._chassis, self._obstacles)
        return bool(contacts.get_num_contacts())

    def wheels(self) -> list[tuple[float, float, float]]:
        """Each wheel's spring length, and its steering and rolling angles in radians."""
        return [
            (wheel.raycast_info.suspension_length, wheel.steering, wheel.rotation)
            for wheel in self._vehicle.get_wheels()
        ]

    def close(self) -> None:
        # The vehicle has bare pointers to the world and the chassis, so it goes first.
        self._world.remove(self._vehicle)
        del self._vehicle, self._world, self._chassis, self._obstacles
        collect_states()


def _fit(wheel: Any, mount: Vector, spec: CarSpec) -> None:
    wheel.set_chassis_connection_point_cs(mount)
    wheel.set_wheel_direction_cs((0, 0, -1))
    wheel.set_wheel_axle_cs((1, 0, 0))
    wheel.set_wheel_radius(spec.wheel_radius)
    wheel.set_max_suspension_force(spec.mass * GRAVITY * 3)
    wheel.set_suspension_stiffness(spec.stiffness)
    wheel.set_wheels_damping_compression(spec.damping)
    wheel.set_wheels_damping_relaxation(spec.damping)
    wheel.set_friction_slip(spec.grip)
    wheel.set_roll_influence(spec.roll_influence)
