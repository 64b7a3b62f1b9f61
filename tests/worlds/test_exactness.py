"""Random scenes in the installed Box2D and in ours, on every width."""

import collections

import numpy as np
import pytest

from leakfree_envs.worlds import Box, Circle, Scene, Worlds
from tests.support import ROOT, run_python
from tests.worlds import reference
from tests.worlds.reference import compare
from tests.worlds.scenes import JOINTS, Ours, Plan


def compare_many(seeds, **arguments):
    return sum((compare(seed, **arguments) for seed in seeds), collections.Counter())


def test_random_scenes_equal_box2d():
    seen = compare_many(range(24), worlds=3, steps=120)
    assert seen["events"] > 2000
    assert min(seen["asleep"], seen["hits"], seen["contacts"]) > 100


def test_those_scenes_have_every_shape_and_joint():
    calls = [call for seed in range(24) for call in Plan(seed).calls]
    assert {call.method for call in calls} == {"body", "ground", "fixture", *JOINTS}
    assert len({(call.method, type(call.shape)) for call in calls if call.shape}) == 10
    given = {name for call in calls for name in call.arguments}
    assert given >= {"sensor", "group", "mask", "restitution", "limits", "frequency", "collide"}


def test_full_packs_equal_box2d():
    assert compare_many([3, 5], worlds=40, steps=60)["events"] > 500


def test_a_crowd_equals_box2d():
    assert compare(2, worlds=2, steps=60, bodies=70)["events"] > 500


@pytest.mark.slow
def test_many_more_scenes_equal_box2d():
    seen = compare_many(range(100, 200), worlds=3, steps=200)
    seen += compare_many(range(200, 206), worlds=36, steps=150)
    seen += compare_many(range(210, 213), worlds=2, steps=100, bodies=256)
    assert seen["events"] > 50_000


def test_a_scene_equals_box2d_until_its_impulses_overflow():
    assert compare(10400, worlds=3, steps=300, widths=["single"])["blown apart"]


def test_the_comparison_notices_the_last_bit(monkeypatch):
    build = reference.Reference.__init__

    def build_heavier(self, plan, changes):
        build(self, plan, changes)
        x, y = self.world.gravity
        self.world.gravity = x, float(np.nextafter(np.float32(y), -100))

    monkeypatch.setattr(reference.Reference, "__init__", build_heavier)
    with pytest.raises(AssertionError, match="seed 1, step"):
        compare(1, worlds=1, steps=50)


def test_a_world_does_not_depend_on_the_size_of_its_batch():
    plan = Plan(5)
    changes = [plan.changes() for _ in range(300)]  # more than are sorted together
    with Ours(plan, changes) as together, Ours(plan, changes) as alone:
        together.worlds.step(40)
        for world in range(300):
            alone.worlds.step(40, which=world)
        assert together.worlds.clone_state() == alone.worlds.clone_state()


def test_a_reset_world_equals_a_new_one():
    plan = Plan(3)
    first, second = plan.changes(), plan.changes()
    with Ours(plan, [first]) as used, Ours(plan, [second]) as new:
        used.worlds.step(80)
        used.reset([second])
        for ours in (used, new):
            ours.worlds.step(80)
        assert used.worlds.clone_state() == new.worlds.clone_state()


def test_a_ray_tells_what_it_hit_and_which_way_that_faces():
    scene = Scene()
    wall = scene.ground(Box(3, 0.5), position=(5, 0), angle=np.pi / 2, category=2)
    ball = scene.body(Circle(1), position=(0, 4))
    with Worlds(scene, 2) as worlds:
        hits = worlds.cast((0, 0), [[(9, 0), (0, 6), (-9, 0)]])
        np.testing.assert_allclose(hits.fraction, [[0.5, 0.5, 1]] * 2, atol=1e-6)
        np.testing.assert_allclose(hits.normal[0], [(-1, 0), (0, -1), (0, 0)], atol=1e-6)
        assert hits.body.tolist() == [[wall, ball, -1]] * 2
        assert worlds.cast((0, 0), (9, 0), mask=1).body.tolist() == [-1, -1]


def test_the_guides_port_plays_the_originals_episodes_in_under_100_lines():
    port = ROOT / "examples" / "juggle.py"
    printed = run_python(
        "import runpy; runpy.run_path('juggle.py', None, '__main__')", cwd=port.parent
    )
    assert "steps are equal" in printed
    assert len(port.read_text().splitlines()) < 100
    task = port.read_text().partition("class ")[2].partition("\n\nif __name__")[0]
    assert task in (ROOT / "docs/guides/own-task.md").read_text()
