"""Turns arrays into Panda3D meshes and Bullet shapes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.engines.panda3d import library

Floats = NDArray[np.floating[Any]]

# Measured: a triangle's vertices and indices, and its share of the bounding-volume tree.
MESH_SHAPE_BYTES_PER_TRIANGLE = 95
_HEIGHT_LEVELS = 2**16 - 1

_PAINTED_VERTEX = np.dtype([("vertex", "f4", 3), ("color", "u1", 4)])


def face_normals(triangles: Floats) -> Floats:
    """The unit normal of each of (n, 3, 3) triangles, whose corners run anticlockwise."""
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    unit: Floats = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-9)
    return unit


def painted_mesh(triangles: Floats, colors: Floats, tile: float | None = None) -> Any:
    """A `NodePath` that draws (n, 3, 3) triangles in the given colours, whatever the light.

    Args:
        triangles: The corners, anticlockwise as seen from the front.
        colors: RGB from 0 to 1: (n, 1, 3) for one a face, or (n, 3, 3) for one a corner.
        tile: Split it into squares this wide, so that those out of view are skipped.
    """
    vertices = np.empty((len(triangles), 3), _PAINTED_VERTEX)
    vertices["vertex"] = triangles
    vertices["color"][..., :3] = np.clip(colors * 255 + 0.5, 0, 255)
    vertices["color"][..., 3] = 255
    core = library.load("core")
    mesh = _mesh(_tiles(vertices, tile) if tile else [vertices], core.GeomVertexFormat.get_v3c4())
    mesh.set_attrib(core.ColorAttrib.make_vertex())
    return mesh


def lit_mesh(triangles: Floats, color: Sequence[float]) -> Any:
    """A `NodePath` that draws (n, 3, 3) triangles of one colour, shaded by the scene's lights."""
    core = library.load("core")
    normals = np.broadcast_to(face_normals(triangles)[:, None], triangles.shape)
    vertices = np.concatenate([triangles, normals], axis=-1).astype(np.float32)
    mesh = _mesh([vertices], core.GeomVertexFormat.get_v3n3())
    # Not colours on the vertices: under a light, the software pipe would square them.
    material = core.Material()
    material.ambient = material.diffuse = (*color, 1)
    mesh.set_material(material)
    return mesh


def heightfield_shape(heights: Floats) -> tuple[Any, float]:
    """A Bullet shape for heights[y, x] on a one-metre grid, and the height of its origin.

    The shape is centred on x = y = 0. Each cell's diagonal joins (x + 1, y) to (x, y + 1). The
    grid is fixed because Bullet would keep a body's scale in the shape, which worlds share.
    """
    core, bullet = library.load("core"), library.load("bullet")
    lowest = float(heights.min())
    span = float(heights.max()) - lowest or 1.0
    levels = np.rint((heights - lowest) * (_HEIGHT_LEVELS / span)).astype(np.uint16)
    texture = core.Texture()
    texture.setup_2d_texture(*levels.shape[::-1], texture.T_unsigned_short, texture.F_luminance)
    texture.set_ram_image(levels)
    image = core.PNMImage()
    texture.store(image)
    return bullet.BulletHeightfieldShape(image, span, bullet.Z_up), lowest + span / 2


def mesh_shape(triangles: Floats) -> Any:
    """A Bullet shape for a static body made of (n, 3, 3) triangles, of which there are some."""
    core, bullet = library.load("core"), library.load("bullet")
    corners = np.ascontiguousarray(triangles, np.float32).reshape(-1, 3)
    indices = np.arange(len(corners), dtype=np.intc)
    mesh = bullet.BulletTriangleMesh()
    mesh.add_array(core.PTA_LVecBase3f(corners.tobytes()), core.PTA_int(indices))
    return bullet.BulletTriangleMeshShape(mesh, dynamic=False)


def _tiles(vertices: NDArray[Any], width: float) -> Iterable[NDArray[Any]]:
    column, row = np.floor(vertices["vertex"][:, 0, :2] / width).astype(np.int32).T
    tile = column * 2**16 + row
    order = np.argsort(tile, kind="stable")
    starts = np.flatnonzero(np.diff(tile[order])) + 1
    return np.split(vertices.take(order, axis=0), starts)


def _mesh(parts: Iterable[NDArray[Any]], vertex_format: Any) -> Any:
    core = library.load("core")
    node = core.GeomNode("mesh")
    for part in parts:
        data = core.GeomVertexData("mesh", vertex_format, core.Geom.UH_static)
        data.modify_array_handle(0).copy_data_from(part.reshape(-1).view(np.uint8))
        faces = core.GeomTriangles(core.Geom.UH_static)
        faces.set_nonindexed_vertices(0, 3 * len(part))
        geom = core.Geom(data)
        geom.add_primitive(faces)
        geom.set_bounds_type(core.BoundingVolume.BT_box)
        node.add_geom(geom)
    return core.NodePath(node)
