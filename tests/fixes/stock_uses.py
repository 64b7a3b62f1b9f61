"""What programs do to the insides of Gymnasium's Box2D envs. Most are modelled on public code.

Run as a module, it prints each use's result, and whether our envs played it to its end.
"""

import contextlib
import copy
import json
import pickle
import sys
import types
from unittest import mock

import Box2D
import gymnasium as gym
import numpy as np
from gymnasium.envs.box2d import bipedal_walker, car_dynamics, car_racing, lunar_lander

LANDER, WALKER, CAR = "LunarLander-v3", "BipedalWalker-v3", "CarRacing-v3"
ACTIONS = {LANDER: 2, WALKER: np.float32([0.6, -0.4, 0.2, 0.8]), CAR: np.float32([0.2, 0.9, 0])}
USES, made = {}, []


def use(function):
    USES[function.__name__] = function
    return function


def make(env_id, **arguments):
    made.append(gym.make(env_id, **arguments).unwrapped)
    return made[-1]


def started(env_id, steps=0, **arguments):
    env = make(env_id, **arguments)
    env.reset(seed=1)
    play(env, steps)
    return env


def play(env, steps=12):
    """Rewards, and the last observation. CarRacing's pixels aren't exact, so its pose counts."""
    results = [env.step(ACTIONS[env.spec.id]) for _ in range(steps)]
    rewards = [float(result[1]) for result in results]
    if env.spec.id == CAR:
        return rewards, tuple(env.car.hull.position), env.car.hull.angle
    return rewards, [result[0].tolist() for result in results[-1:]]


def changing(env_id, steps=3, **arguments):
    """A use that changes an env which is under way, and then plays on."""

    def register(change):
        def run():
            env = started(env_id, steps, **arguments)
            return change(env), play(env, 4 if env_id == CAR else 12)

        USES[change.__name__] = run

    return register


def with_constants(name, env_id, module, **constants):
    def before_make():
        with mock.patch.dict(vars(module), constants):
            env = started(env_id)
            return env.observation_space.shape, play(env)

    def after_make():
        env = started(env_id)
        with mock.patch.multiple(module, **constants):
            env.reset(seed=2)
            return play(env)

    USES[name], USES[f"{name}_after_make"] = before_make, after_make


with_constants("engine_power", LANDER, lunar_lander, MAIN_ENGINE_POWER=26.0, INITIAL_RANDOM=300.0)
with_constants("leg_size", LANDER, lunar_lander, LEG_AWAY=30, LEG_H=12)
with_constants("motors", WALKER, bipedal_walker, MOTORS_TORQUE=40, SPEED_HIP=2)
with_constants("ground_friction", WALKER, bipedal_walker, FRICTION=0.1)
with_constants("grip", CAR, car_dynamics, FRICTION_LIMIT=40.0)
with_constants("image_size", CAR, car_racing, STATE_W=64, STATE_H=64)
with_constants("the_same_value", LANDER, lunar_lander, LEG_AWAY=20.0)


@use
def a_step_with_no_action_before_stock_takes_over():
    env = started(CAR, 2)
    env.step(None)
    return env.car.fuel_spent, play(env, 2)


@use
def a_constant_during_an_episode():
    env = started(LANDER, 5)
    with mock.patch.object(lunar_lander, "MAIN_ENGINE_POWER", 5.0):
        return play(env)


@use
def a_constant_for_one_episode():
    env = make(LANDER)
    with mock.patch.object(lunar_lander, "MAIN_ENGINE_POWER", 5.0):
        env.reset(seed=1)
        weak = play(env)
    env.reset()
    return weak, play(env)


@use
def stock_takes_over_after_a_constant_is_put_back():
    with mock.patch.object(bipedal_walker, "FRICTION", 0.3):
        env = make(WALKER)
    with mock.patch.object(bipedal_walker, "MOTORS_TORQUE", 30):
        env.reset(seed=1)
        play(env, 30)
    return env.scroll, len(env.drawlist), play(env)


@use
def a_constant_past_our_limits():
    with mock.patch.object(lunar_lander, "MAIN_ENGINE_POWER", -1e10):
        return play(started(LANDER), 1)


@use
def an_outline_edited_in_place():
    lunar_lander.LANDER_POLY[0] = (-14, 25)
    try:
        return play(started(LANDER))
    finally:
        lunar_lander.LANDER_POLY[0] = (-14, 17)


@use
def a_definition_edited_in_place():
    bipedal_walker.HULL_FD.density = 9.0
    try:
        return play(started(WALKER))
    finally:
        bipedal_walker.HULL_FD.density = 5.0


@use
def a_patched_step():
    step = lunar_lander.LunarLander.step
    with mock.patch.object(lunar_lander.LunarLander, "step", lambda env, _: step(env, 1)):
        return play(started(LANDER))


@use
def a_patched_car():
    env = started(CAR, 2)
    with mock.patch.object(car_dynamics.Car, "gas", lambda car, gas: None):
        return play(env, 3)


@use
def a_step_wrapped_on_the_instance():
    env = started(LANDER, 2)
    step = env.step
    env.step = lambda action: step(3)
    return play(env)


@use
def own_terrain_generator():
    env = make(WALKER)
    generate = env._generate_terrain
    env._generate_terrain = types.MethodType(lambda env, hardcore: generate(True), env)
    env.reset(seed=1)
    return len(env.terrain), play(env)


@use
def own_ground_definition():
    env = make(WALKER)
    env.fd_edge.friction = 0.05
    env.reset(seed=1)
    return play(env, 40)


@use
def gravity_before_every_episode():
    env = make(WALKER)
    env.world.gravity = (0, -4)
    env.reset(seed=1)
    return play(env)


@use
def gravity_that_outlasts_a_reset():
    env = started(CAR)
    env.world.gravity = (3, 0)
    env.reset(seed=2)
    first = play(env, 3)
    return first, env.start_alpha, play(env, 3)


@use
def gravity_that_a_reset_undoes():
    env = started(LANDER)
    env.world.gravity = (0, -2)
    env.reset(seed=2)
    return play(env)


@use
def weather_for_each_episode():
    env = started(LANDER, 3)
    env.gravity, env.enable_wind, env.wind_power, env.turbulence_power = -5.0, True, 19.0, 0.3
    env.reset()
    return play(env)


@use
def a_curriculum_turns_hardcore():
    env = make(WALKER)
    env.hardcore = True
    env.reset(seed=3)
    return env.terrain_y[::10], play(env)


@use
def stock_takes_over_a_later_episode():
    env = started(LANDER, 5, enable_wind=True)
    env.wind_power = 4.0
    env.reset()
    generator = env.np_random
    for _ in range(5):
        env.step(int(generator.integers(4)))
        env.lander.ApplyTorque(2.0, True)
    return len(env.drawlist), generator.random(), play(env), env.reset()[0].tolist()


@use
def colours_kept_between_episodes():
    env = started(CAR, domain_randomize=True)
    env.reset(options={"randomize": False})
    return env.start_alpha, env.road_color.tolist(), env.np_random.random()


@use
def own_generator():
    env = make(LANDER)
    env.np_random = np.random.default_rng(5)
    env.reset()
    return play(env), env.np_random_seed


@use
def a_position_kept_from_the_last_step():
    env = started(WALKER)
    kept, copied = env.hull.position, copy.copy(env.hull.position)
    play(env)
    return (env.hull.position - kept).length, (kept - copied).length


@use
def read_after_close():
    env = started(WALKER, 4)
    env.close()
    return env.hull.position.x


@use
def copies():
    env = started(LANDER, gravity=-6.0)
    clones = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    return b"leakfree" in pickle.dumps(env), [clone.reset(seed=2)[0].tolist() for clone in clones]


@use
def kinds():
    env = started(LANDER)
    return (
        isinstance(env, gym.envs.box2d.lunar_lander.LunarLander),
        isinstance(env.lander, Box2D.b2Body),
        isinstance(env.lander.position, Box2D.b2Vec2),
        type(env).__name__,
        env.lander is env.lander,
        hasattr(env, "no_such_name"),
        hasattr(env, "clone_state"),
    )


@use
def a_saved_spec():
    with gym.make(LANDER) as env:
        return json.loads(env.spec.to_json())


@use
def a_bad_argument():
    try:
        make(LANDER, gravity=-20.0)
    except AssertionError as error:
        return str(error)


@use
def human_mode():
    import pygame

    return play(started(LANDER, render_mode="human"), 1), pygame.display.get_surface().get_size()


@use
def a_patch_of_box2d_during_an_episode():
    env, step = started(LANDER, 3), Box2D.b2World.Step
    with mock.patch.object(Box2D.b2World, "Step", lambda world, dt, *_: step(world, dt / 2, 6, 2)):
        return play(env)


@use
def a_patch_of_box2d_between_episodes():
    env, create = started(WALKER), Box2D.b2World.CreateDynamicBody

    def damped(world, **arguments):
        return create(world, linearDamping=3, **arguments)

    with mock.patch.object(Box2D.b2World, "CreateDynamicBody", damped):
        env.reset(seed=2)
    return play(env)


@use
def a_patch_on_the_envs_type():
    env = started(LANDER)
    kind, step = type(env), type(env).step
    with mock.patch.object(kind, "step", lambda env, _: step(env, 1)):
        return play(env), env.particles, play(env)


@use
def another_of_the_envs_type():
    kind = type(make(LANDER))

    class Mine(kind):
        def _create_particle(self, *arguments):
            raise AssertionError

    envs = kind(None, True), Mine()
    return [(env.reset(seed=0)[0].tolist(), isinstance(env, kind)) for env in envs]


@use
def an_old_car_and_an_old_position():
    env = started(CAR)
    car, position = env.car, env.car.hull.position
    env.reset(seed=2)
    return car == env.car, isinstance(env.car, car_dynamics.Car), len(position)


@use
def options_that_only_ours_would_heed():
    env = make(LANDER)
    env.reset(seed=1, options={"physics": {"gravity": -1}, "level": 1, "mine": 2})
    return play(env)


@use
def closed_after_each_episode():
    env, results = make(LANDER), []
    for seed in range(3):
        env.close()
        env.reset(seed=seed)
        results.append(play(env))
    return results


@use
def statistics_after_close():
    env = started(CAR, 5)
    car = env.car
    env.close()
    return sum(tile.road_visited for tile in env.road), tuple(car.hull.position)


@use
def a_patch_through_a_parts_type():
    env = started(CAR)
    kind, gas = type(env.car), type(env.car).gas
    with mock.patch.object(kind, "gas", lambda car, pedal: gas(car, pedal / 10)):
        return play(env, 3), list(type(env.world.gravity)(1, 2))


@use
def a_constant_of_the_envs_own_module():
    env = make(WALKER)
    with mock.patch.object(sys.modules[type(env).__module__], "MOTORS_TORQUE", 20):
        env.reset(seed=1)
        return play(env)


@use
def the_types_of_rewards_and_rays():
    lander, walker = started(LANDER), started(WALKER)
    rewards = {type(lander.step(0)[1]).__name__ for _ in range(100)}
    return sorted(rewards), [ray.p2 for ray in walker.lidar]


@use
def a_class_attribute_named_as_one_of_our_constants():
    env = make(WALKER)
    with mock.patch.object(type(env), "motors_torque", 5, create=True):
        env.reset(seed=1)
        return play(env)


@changing(WALKER)
def a_set_of_bodies(env):
    legs = set(env.legs)
    return [joint.bodyB in legs for joint in env.joints]


@changing(CAR)
def a_tiles_colour_held(env):
    tile, under = env.road[4], env.car.wheels[0].tiles
    color, drawn = tile.color, [color for _, color in env.road_poly]
    color[0] = 255
    shown = [each[0] == 255 for each in drawn], [each[0] == 255 for _, each in env.road_poly]
    return (
        color is tile.color,
        color[0],
        [int(sum(each)) for each in shown],
        under is env.car.wheels[0].tiles,
    )


@use
def sparks_that_were_drawn():
    env = started(LANDER, render_mode="rgb_array")
    for _ in range(20):
        env.step(2), env.render()
    return len(env.particles), play(env)


@use
def an_unsigned_action():
    return float(started(LANDER).step(np.uint8(1))[1])


@changing(WALKER)
def a_body_held_as_stock_takes_over(env):
    hull, world = env.hull, env.world
    for body in env.drawlist:
        if body is not hull and body.type == Box2D.b2_dynamicBody:
            body.linearDamping = 5.0
    return world is env.world, hull in set(world.bodies), len(list(hull))


@use
def a_bad_action():
    env = started(LANDER, 2)
    try:
        env.step(7)
    except AssertionError as error:
        return str(error), play(env)


@changing(WALKER)
def a_mirrored_walker(env):
    env.joints = env.joints[2:] + env.joints[:2]


@changing(LANDER)
def a_method_of_a_body_wrapped(env):
    push = env.lander.ApplyLinearImpulse
    env.lander.ApplyLinearImpulse = lambda impulse, *rest: push((0, 1), *rest)


@changing(LANDER)
def a_pad_in_single_precision(env):
    env.helipad_y = np.float32(3.3)


@changing(CAR)
def all_grass(env):
    for wheel in env.car.wheels:
        wheel.tiles.clear()


@changing(CAR)
def tiles_and_lists_held_as_stock_takes_over(env):
    under, track = env.car.wheels[0].tiles, env.track
    seen, far = set(under), env.road[50]
    env.track.pop(), env.track.pop()
    now = env.car.wheels[0].tiles
    return len(track), track is env.track, seen == now == under, far.userData is far


@changing(LANDER)
def one_component(env):
    env.lander.linearVelocity.x = 5.0


@changing(LANDER)
def a_velocity_scaled_in_place(env):
    velocity = env.lander.linearVelocity
    velocity *= 0.5


@changing(LANDER)
def one_component_of_the_position(env):
    env.lander.position[0] = 8.0


@changing(LANDER)
def guarded_gravity(env):
    with contextlib.suppress(AttributeError):
        env.world.gravity = (env.world.gravity[0], -2)


@changing(LANDER)
def a_push(env):
    env.lander.ApplyForceToCenter((50, 0), True)


@changing(LANDER)
def a_start_pose(env):
    shift = Box2D.b2Vec2(9, 9) - env.lander.position
    for body in [env.lander, *env.legs]:
        body.position += shift
        body.linearVelocity, body.angle = np.zeros(2), 0.1


@changing(LANDER)
def a_heavier_hull(env):
    env.lander.fixtures[0].density *= 1.5
    env.lander.ResetMassData()
    return env.lander.mass, getattr(env.lander, "inertia", None)


@changing(LANDER)
def a_higher_pad(env):
    env.helipad_y += 2
    higher = play(env)
    env.reset()
    return higher


@changing(LANDER)
def stiffer_legs(env):
    for leg in env.legs:
        leg.joint.maxMotorTorque = 400


@changing(LANDER)
def the_ground_if_there_is_one(env):
    moon = getattr(env, "moon", None)
    return moon and [fixture.shape.vertices for fixture in moon.fixtures]


@changing(LANDER)
def a_misspelt_velocity(env):
    env.lander.velocity = (0, 0)


@changing(LANDER)
def a_tag_on_the_env(env):
    env.fuel = 3
    return env.fuel


@changing(LANDER)
def a_crash_by_decree(env):
    env.game_over, env.prev_shaping = True, 0.0


@changing(LANDER)
def an_obstacle_in_the_world(env):
    hull = env.lander
    env.world.CreateStaticBody(position=hull.position).CreateCircleFixture(radius=1)
    return hull == env.world.bodies[1], env.world.bodyCount


@changing(LANDER)
def a_joint_to_a_body_held_from_before(env):
    hull = env.lander
    env.world.CreateDistanceJoint(bodyA=env.moon, bodyB=hull, anchorA=(0, 0), anchorB=(10, 13))


@changing(LANDER)
def everything_in_its_dict(env):
    return sorted({"moon", "lander", "legs", "world", "gravity"} & set(vars(env)))


@changing(WALKER)
def the_centre_of_mass(env):
    bodies = [env.hull, *env.legs]
    moment = sum(body.position.x * body.mass for body in bodies)
    return moment, [env.legs[i].ground_contact for i in (1, 3)], [j.angle for j in env.joints]


@changing(WALKER)
def the_terrain_ahead(env):
    return env.terrain_x[50], env.terrain_y[50], [ray.fraction for ray in env.lidar]


@changing(WALKER)
def a_locked_knee(env):
    env.joints[1].limits = (-0.2, -0.1)


@changing(WALKER, steps=0)
def slippery_ground(env):
    for body in env.terrain:
        body.fixtures[0].friction = 0.01


@changing(CAR)
def the_speed(env):
    velocity = env.car.hull.linearVelocity
    return float(np.linalg.norm(velocity)), velocity[0] ** 2, velocity.length, len(velocity)


@changing(CAR)
def off_the_road(env):
    nearest = np.argmin(np.hypot(*(np.array(env.track)[:, 2:] - np.array(env.car.hull.position)).T))
    return [len(wheel.tiles) for wheel in env.car.wheels], int(nearest), env.tile_visited_count


@changing(CAR)
def the_road(env):
    return len(env.road), len(env.road_poly), np.array(env.road_poly[5][0]).tolist()


@changing(CAR)
def the_tiles_under_a_wheel(env):
    return sorted((tile.idx, tile.road_friction) for tile in env.car.wheels[0].tiles)


@changing(CAR)
def an_icy_road(env):
    for tile in env.road:
        tile.road_friction = 0.01


@changing(CAR)
def a_shorter_track(env):
    del env.track[100:]
    return len(env.track)


@changing(CAR)
def a_car_put_elsewhere(env):
    env.car.destroy()
    env.car = car_dynamics.Car(env.world, *env.track[40][1:4])


@changing(CAR)
def a_score_and_clock_set(env):
    env.reward, env.t, env.tile_visited_count = 50.0, 2.0, 9


@changing(CAR)
def the_pedals(env):
    env.car.gas(1.0)
    return [wheel.gas for wheel in env.car.wheels]


if __name__ == "__main__":
    outcomes = {}
    for name, function in USES.items():
        try:
            result = function()
        except Exception as error:
            result = {"raised": repr(error)}
        ours = all(type(env).__module__.startswith("leakfree_envs") for env in made)
        outcomes[name] = {"result": result, "ours": ours}
        while made:
            made.pop().close()
    print(json.dumps(outcomes))
