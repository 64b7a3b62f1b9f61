"""What scenes and worlds refuse, and what they do at their limits."""

import contextlib
import random
import threading

import numpy as np
import pytest
from gymnasium.error import ClosedEnvironmentError

from leakfree_envs.pooling.pool import stats_by_name
from leakfree_envs.worlds import Box, Circle, Edges, Polygon, Scene, Worlds
from tests.worlds.scenes import Ours, Plan


class Toy:
    def __init__(self):
        self.scene = scene = Scene()
        self.floor = scene.ground(Edges([(-9, 0), (9, 0)]))
        self.ball = scene.body(Circle(0.5), position=(0, 1), density=1)
        self.arm = scene.body(Polygon([(0, 0), (1, 0), (0, 1)]), position=(4, 4), density=1)
        self.pivot = scene.hinge(self.floor, self.arm, at=(4, 4), limits=(-1, 1))
        self.rope = scene.rod(self.floor, self.arm, at=((4, 9), (4, 4)))


@pytest.fixture
def toy():
    toy = Toy()
    with Worlds(toy.scene, 3) as toy.worlds:
        yield toy


BAD_PARTS = {
    "bullets": lambda t: t.scene.body(Circle(1), bullet=True),
    "kinematic bodies": lambda t: t.scene.body(kinematic=True),
    "wheel joints": lambda t: t.scene.wheel(t.ball, t.arm),
    "pulley joints": lambda t: t.scene.CreatePulleyJoint(),
    "use slider": lambda t: t.scene.prismatic(t.ball, t.arm),
    "chain shapes": lambda t: t.scene.chain([(0, 0), (1, 1)]),
    "setting a mass": lambda t: t.scene.body(Circle(1), mass=3),
    "can't have Edges": lambda t: t.scene.body(Edges([(0, 0), (1, 1)])),
    "called linear_damping": lambda t: t.scene.body(Circle(1), linearDamping=1),
    "a shape is a Circle": lambda t: t.scene.body([(0, 0), (1, 0), (0, 1)]),
    "needs a shape": lambda t: t.scene.body(density=1),
    "3 to 16 pairs": lambda t: t.scene.body(Polygon([(i, i * i) for i in range(17)])),
    "is flat": lambda t: t.scene.ground(Polygon([(0, 0), (1, 1), (2, 2)])),
    "no usable mass": lambda t: t.scene.body(Circle(1e9), density=1e9),
    "radius must be from": lambda t: t.scene.body(Circle(0)),
    "position must be from": lambda t: t.scene.body(position=(0, np.nan)),
    "position must be two": lambda t: t.scene.body(position=3),
    "friction must be from 0": lambda t: t.scene.fixture(t.ball, Circle(1), friction=-1),
    "density must be numbers": lambda t: t.scene.fixture(t.ball, Circle(1), density="1"),
    "category must be a whole": lambda t: t.scene.fixture(t.ball, Circle(1), category=2**16),
    "color must be": lambda t: t.scene.fixture(t.ball, Circle(1), color="red"),
    "must move": lambda t: t.scene.weld(t.ball, t.ball, at=(0, 0)),
    "either at=": lambda t: t.scene.hinge(t.ball, t.arm),
    "either axis": lambda t: t.scene.slider(t.ball, t.arm, at=(0, 0)),
    "a direction": lambda t: t.scene.slider(t.ball, t.arm, at=(0, 0), axis=(0, 0)),
    "lower one": lambda t: t.scene.hinge(t.ball, t.arm, at=(0, 0), limits=(1, -1)),
    "another scene": lambda t: t.scene.hinge(t.ball, Toy().arm, at=(0, 0)),
    "body or ground": lambda t: t.scene.hinge(t.ball, t.pivot, at=(0, 0)),
    "4,096 fixtures on the ground": lambda t: t.scene.ground(Edges(np.ones((4097, 2)))),
    "velocity_iterations": lambda _: Scene(velocity_iterations=1001),
    "time_step": lambda _: Scene(time_step=0),
}


@pytest.mark.parametrize("cause", BAD_PARTS)
def test_a_scene_refuses_by_name_and_stays_as_it_was(toy, cause):
    with pytest.raises((TypeError, ValueError, NotImplementedError, AttributeError), match=cause):
        BAD_PARTS[cause](toy)
    with Worlds(toy.scene, 3) as again:
        assert again.clone_state() == toy.worlds.clone_state()
    assert toy.scene.ground() == Toy().scene.ground()


def test_a_scene_is_refused_at_its_first_part_too_many():
    scene = Scene()
    bodies = [scene.body(Circle(0.1), position=(i, 0)) for i in range(256)]
    for body in bodies:
        scene.fixture(body, Box(0.1, 0.1), density=1)
        for other in bodies[:2] if body not in bodies[:2] else bodies[2:4]:
            scene.rod(body, other, anchors=((0, 0), (0, 0)))
    for limit, add in {
        "256 moving bodies": scene.body,
        "512 fixtures": lambda: scene.fixture(bodies[0], Circle(1)),
        "512 joints": lambda: scene.weld(*bodies[:2], at=(0, 0)),
    }.items():
        with pytest.raises(ValueError, match=f"at most {limit}"):
            add()
    with Worlds(scene, 2) as worlds:
        worlds.step(5)
        assert (worlds.position(bodies)[..., 1] < 0).all()


BAD_CALLS = {
    "takes a moving body": lambda t: t.worlds.position(t.floor),
    "that the scene gave": lambda t: t.worlds.position(int(t.ball)),
    "another scene": lambda t: t.worlds.angle(Toy().ball),
    "after these worlds": lambda t: t.worlds.angle(t.scene.body()),
    "hinge or slider": lambda t: t.worlds.set_motor(t.rope, 1),
    "of one length": lambda t: t.worlds.spin([[t.ball], [t.ball, t.arm]]),
    "no world 3": lambda t: t.worlds.apply_torque(t.ball, 1, which=[0, 3]),
    "no world -1": lambda t: t.worlds.step(which=-1),
    "3 booleans": lambda t: t.worlds.step(which=[True, False]),
    "twice": lambda t: t.worlds.step(which=[1, 1]),
    "times must be": lambda t: t.worlds.step(0.02),
    "nan in world 2": lambda t: t.worlds.apply_torque(t.ball, [1, 1, np.nan]),
    "strength must be from 0": lambda t: t.worlds.set_motor(t.pivot, 1, [1, 1, -1]),
    r"shape \(3, 2\)": lambda t: t.worlds.apply_force(t.ball, [1, 2, 3]),
    "needs a speed or strength": lambda t: t.worlds.set_motor(t.pivot),
    "needs a force": lambda t: t.worlds.apply_force(t.ball, None, at=(0, 0)),
    "start and end": lambda t: t.worlds.cast(np.zeros((3, 2)), np.ones((3, 5, 2))),
    "not 'colour'": lambda t: t.worlds.reset({t.ball: {"position": (1, 1), "colour": 1}}),
    "must be a dict": lambda t: t.worlds.reset([0, 1]),
    "radius must be": lambda t: t.worlds.reset({t.ball: {"radius": [1, 1, -1]}}),
    "world 1 would have a flat": lambda t: t.worlds.reset(
        {t.arm: {"corners": [[(0, 0), (1, 0), (0, 1)], np.ones((3, 2))]}}, [0, 1]
    ),
    "lower limit": lambda t: t.worlds.reset({t.pivot: {"limits": (1, -1)}}),
}


@pytest.mark.parametrize("cause", BAD_CALLS)
def test_a_bad_call_names_its_cause_and_changes_no_world(toy, cause):
    toy.worlds.step(3)
    before = toy.worlds.clone_state()
    with pytest.raises((TypeError, ValueError, IndexError), match=cause):
        BAD_CALLS[cause](toy)
    assert toy.worlds.clone_state() == before


def test_lists_add_axes_and_which_chooses_rows(toy):
    worlds = toy.worlds
    worlds.reset({toy.ball: {"position": [(1, 2), (3, 4)]}, toy.scene: {"gravity": (0, 0)}}, [2, 0])
    assert worlds.position([[toy.ball, toy.arm]]).shape == (3, 1, 2, 2)
    assert worlds.position(toy.ball).tolist() == [[3, 4], [0, 1], [1, 2]]
    assert worlds.position(toy.ball, np.array([False, True, True])).tolist() == [[0, 1], [1, 2]]
    assert worlds.angle([], which=[]).shape == (0, 0)
    worlds.step()
    assert (worlds.velocity(toy.ball)[:, 1] < 0).tolist() == [False, True, False]
    assert worlds.joint_position(toy.rope) == pytest.approx([5, 5, 5], abs=1e-3)


def test_contacts_begin_last_and_end(toy):
    worlds, both = toy.worlds, [toy.ball, toy.arm]
    worlds.step(40, which=[0, 1])
    assert worlds.began(both, toy.floor).tolist() == [[True, False], [True, False], [False, False]]
    assert not worlds.began(toy.ball, [toy.arm]).any()
    worlds.step(which=[0, 1])
    assert worlds.touching(toy.floor).tolist() == [True, True, False]
    assert not worlds.began(toy.ball).any()
    contacts = worlds.contacts()
    assert (contacts.world.tolist(), contacts.a[0], contacts.b[0]) == ([0, 1], toy.ball, toy.floor)
    assert contacts.normal[0].tolist() == [0, 1]
    assert contacts.normal_impulses[0, 0] == pytest.approx(worlds.mass(toy.ball)[0] * 10 / 60)

    worlds.remove(toy.ball, 0)
    assert not worlds.ended(toy.ball).any()
    worlds.step()
    assert worlds.ended(toy.ball).tolist() == [True, False, False]
    assert worlds.present(toy.ball).tolist() == [False, True, True]
    worlds.reset()
    assert worlds.present(toy.ball).all()


def stacked(edges):
    scene = Scene()
    scene.ground(Edges([(-1, 0), (1, 0)] * (edges // 2) + [(-1, 0)]))
    return scene, [scene.body(Box(1, 1), density=1, group=-1) for _ in range(3)]


def test_contacts_grow_up_to_the_limit_and_none_is_dropped():
    scene, boxes = stacked(4096)
    with Worlds(scene, 2) as worlds:
        worlds.reset({boxes[0]: {"present": [False, True]}})
        with pytest.raises(RuntimeError, match="world 1 has more than 8,192 pairs"):
            worlds.step()
        assert np.count_nonzero(worlds.events().world == 0) == 8192
        worlds.reset({boxes[0]: {"present": False}}, 1)
        worlds.step()


def test_a_world_that_diverges_is_stopped_and_does_not_disturb_its_pack():
    scene = Scene()
    speck, ball = (scene.body(Circle(1e-3), position=(x, 0), density=1) for x in (0, 1))
    scene.rod(speck, ball, anchors=((0, 0), (0, 0)))
    with Worlds(scene, 4) as worlds, Worlds(scene, 4) as calm:
        worlds.reset({speck: {"density": 1e-25}}, 1)
        worlds.apply_force(speck, (1e9, 0), which=1)
        with pytest.raises(FloatingPointError, match="world 1"):
            worlds.step()
        calm.step()
        assert worlds.clone_state([0, 2, 3]) == calm.clone_state([0, 2, 3])
        with pytest.raises(FloatingPointError, match="Reset it"):
            worlds.step()
        worlds.reset(which=1)
        worlds.step()


@pytest.mark.parametrize("seed", range(6))
def test_extreme_numbers_end_in_an_error_or_a_world(seed):
    dice, outcomes = random.Random(seed), set()
    extremes = [0, 1e-30, 1e-6, 1, 1e4, 1e9, -1, -1e9]
    for plan in map(Plan, range(8 * seed, 8 * seed + 8)):
        with Ours(plan, [plan.changes()] * 3) as ours:
            fields = [
                (e.part, name, field)
                for e in ours.scene._entries
                for name, field in e.fields.items()
            ]
            for _ in range(25):
                changes = {}
                for part, name, field in dice.sample(fields, 3):
                    shape = (3, *field.places.shape[1:])
                    values = [
                        dice.choice(extremes[: dice.choice([6, 8])]) for _ in range(np.prod(shape))
                    ]
                    changes.setdefault(part, {})[name] = np.reshape(values, shape)
                try:
                    ours.worlds.reset(changes)
                    ours.worlds.step(8)
                    ours.worlds.cast([[(0, 0), (1e9, -1e9)]], [[(0, 0), (-1e9, 1e9)]])
                    ours.worlds.restore_state(ours.worlds.clone_state())
                    outcomes.add("stepped")
                except (ValueError, FloatingPointError) as error:
                    assert "snapshot" not in str(error)
                    outcomes.add("refused")
    assert outcomes == {"stepped", "refused"}


def test_closed_worlds_are_given_back_and_refuse_use():
    toy, lent = Toy(), lambda: stats_by_name()["batch storage"].live
    worlds = Worlds(toy.scene, 2)
    before = lent()
    worlds.close()
    worlds.close()
    assert lent() == before - 1
    for use in (worlds.step, worlds.reset, worlds.events, lambda: worlds.angle(toy.ball)):
        with pytest.raises(ClosedEnvironmentError):
            use()
    with pytest.warns(ResourceWarning, match="without close"):
        Worlds(toy.scene)
    assert lent() == before - 1


def test_another_thread_is_refused_in_the_middle_of_a_step():
    toy = Toy()
    with Worlds(toy.scene, 256) as worlds:
        stepping, refusals = threading.Thread(target=worlds.step, args=(2000,)), set()
        stepping.start()
        while stepping.is_alive():
            try:
                worlds.position(toy.ball)
            except RuntimeError as error:
                refusals.add(str(error))
                with contextlib.suppress(RuntimeError):
                    worlds.reset()
        assert refusals == {"another thread is in the middle of a step of these worlds"}


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_tuple_of_columns_is_not_read_as_rows(count):
    scene = Scene()
    ball = scene.body(Circle(1))
    with Worlds(scene, count) as worlds, pytest.raises(ValueError, match="position must have"):
        worlds.reset({ball: {"position": (np.zeros(count), np.ones(count))}})
