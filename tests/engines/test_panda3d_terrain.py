"""The terrain cache, and the meshes and shapes that go in it."""

import gc

import numpy as np
import pytest

import leakfree_envs
from leakfree_envs import Scope
from leakfree_envs.engines import panda3d as engine
from leakfree_envs.engines.panda3d import geometry, terrain

core = pytest.importorskip("panda3d.core")
bullet = pytest.importorskip("panda3d.bullet")

TRIANGLES = 1000
MESH_BYTES = TRIANGLES * 3 * 16


@pytest.fixture(autouse=True)
def empty_cache():
    engine.shutdown()
    yield
    engine.set_terrain_cache_size(terrain.DEFAULT_BUDGET)


def build():
    triangles = np.random.default_rng(0).uniform(-1, 1, (TRIANGLES, 3, 3)) + np.array([0, 5, 0])
    node = geometry.painted_mesh(triangles, np.ones(3))
    return engine.Terrain(node=node, shapes=[geometry.mesh_shape(triangles)])


def vertex_bytes_alive():
    lists = (
        core.GeomVertexArrayData.get_independent_lru(),
        core.GeomVertexArrayData.get_small_lru(),
    )
    return sum(lru.get_total_size() for lru in lists)


@pytest.mark.parametrize("pipe", ["software", "egl"])
def test_evicted_terrain_is_really_freed_but_not_while_in_use(pipe):
    scene = core.NodePath("scene")
    camera = scene.attach_new_node(core.Camera("camera"))
    engine.render(camera, 16, pipe=pipe)
    gc.collect()  # or an earlier test's mesh could go in the middle of this one
    before = vertex_bytes_alive()
    with Scope() as scope:
        held = engine.acquire_terrain(scope, "hills", build)
        shape = held.shapes[0]
        held.node.instance_to(scene)  # and never detached, as a careless env might
        leakfree_envs.set_terrain_cache_size(0)
        assert engine.render(camera, 16, pipe=pipe).any()
        assert vertex_bytes_alive() - before >= MESH_BYTES
    assert vertex_bytes_alive() == before
    assert (held.node, held.shapes, shape.get_ref_count()) == (None, (), 1)


def test_the_budget_counts_vertices_textures_and_extra_bytes():
    def textured():
        made = build()
        texture = core.Texture()
        texture.setup_2d_texture(256, 256, texture.T_unsigned_byte, texture.F_rgba)
        made.node.set_texture(texture)
        made.node = core.NodePath("root").attach_new_node(made.node.node()).get_parent()
        made.extra_bytes = 1_000_000
        return made

    sizes = []
    for make in (build, textured):
        with Scope() as scope:
            engine.acquire_terrain(scope, make, make, keep=False)
            sizes.append(engine.terrain_cache_stats().nbytes)
    assert sizes[0] == pytest.approx(MESH_BYTES, abs=10_000)
    assert sizes[1] - sizes[0] == 256 * 256 * 4 + 1_000_000


def test_terrains_that_claim_no_bytes_are_bounded_too():
    engine.set_terrain_cache_size("100KB")
    for key in range(200):
        with Scope() as scope:
            engine.acquire_terrain(scope, key, engine.Terrain)
    assert 0 < engine.terrain_cache_stats().entries < 50


def test_shutdown_frees_only_the_terrain_not_in_use():
    with Scope() as scope:
        with Scope() as finished:
            idle = engine.acquire_terrain(finished, "idle", build)
        busy = engine.acquire_terrain(scope, "busy", build)
        engine.shutdown()
        assert (idle.node is None, busy.node is None) == (True, False)


@pytest.mark.parametrize("size", ["lots", -1, None, float("nan")])
def test_a_bad_size_leaves_the_budget_alone(size):
    engine.set_terrain_cache_size("256MB")
    with pytest.raises(ValueError, match="is not a size"):
        engine.set_terrain_cache_size(size)
    assert engine.terrain_cache_stats().budget == 256_000_000


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (engine.Terrain(), "must be a function"),
        (lambda: core.NodePath("hills"), "must return a Terrain"),
        (lambda: engine.Terrain(node=core.GeomNode("hills")), "must be a NodePath"),
        (lambda: engine.Terrain(extra_bytes=-1), "extra_bytes"),
    ],
)
def test_a_bad_build_is_named_and_not_cached(make, message):
    entries = engine.terrain_cache_stats().entries
    with Scope() as scope, pytest.raises((TypeError, ValueError), match=message):
        engine.acquire_terrain(scope, "key", make)
    assert engine.terrain_cache_stats().entries == entries
