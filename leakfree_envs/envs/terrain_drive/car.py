"""The car: its build, and how an action works its controls."""

from leakfree_envs.engines.panda3d.vehicle import CarSpec, CarWorld

STEPS_PER_SECOND = 20
PHYSICS_STEPS = 3

SPEC = CarSpec(
    mass=1000.0,
    half_extents=(1.0, 1.8, 0.35),
    wheel_mounts=((-0.85, 1.2, 0.05), (0.85, 1.2, 0.05), (-0.85, -1.2, 0.05), (0.85, -1.2, 0.05)),
    wheel_radius=0.45,
    stiffness=30.0,
    damping=2.8,
    grip=1.5,
    roll_influence=0.7,
)
RIDE_HEIGHT = 0.72  # of the centre of mass, at rest

FULL_LOCK = 32.0  # degrees
STEERING_RATE = 5.0  # full locks a second
TOP_SPEED = 15.0  # where the engine has no push left
FULL_PUSH = 7000.0
FULL_BRAKE = 9000.0


def turn_wheel(steering: float, wanted: float) -> float:
    """The steering, from -1 to 1, one step later."""
    limit = STEERING_RATE / STEPS_PER_SECOND
    return steering + clip(clip(wanted) - steering, limit)


def drive(world: CarWorld, steering: float, pedal: float, speed: float) -> None:
    """Simulate one step. A positive `pedal` is throttle, and a negative one brakes."""
    pedal = clip(pedal)
    push = max(pedal, 0.0) * FULL_PUSH * clip(1 - max(speed, 0.0) / TOP_SPEED)
    brake = max(-pedal, 0.0) * FULL_BRAKE
    world.drive(-steering * FULL_LOCK, push, brake, 1 / STEPS_PER_SECOND, PHYSICS_STEPS)


def clip(value: float, limit: float = 1.0) -> float:
    return max(-limit, min(limit, value))
