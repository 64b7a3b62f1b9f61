"""With `use_mesh_terrain=True`, every reset builds a collision mesh and keeps the one before."""

import functools
from typing import Any

from leakfree_envs.fixes.fix import Edits, require_code


def mend(edits: Edits) -> None:
    from metadrive.engine.core.terrain import Terrain

    kept, freed = ["mesh_collision_terrain", "_node_path_list"], ["removeNode", "remove_node"]
    require_code(Terrain, "_generate_collision_mesh", uses=kept, lacks=freed)
    stock_generate = Terrain._generate_collision_mesh

    @functools.wraps(stock_generate)
    def generate(terrain: Any, *args: Any, **kwargs: Any) -> None:
        previous = terrain.mesh_collision_terrain
        if previous is not None:
            terrain._node_path_list.remove(previous)
            previous.remove_node()
        stock_generate(terrain, *args, **kwargs)

    edits.set(Terrain, "_generate_collision_mesh", generate)
