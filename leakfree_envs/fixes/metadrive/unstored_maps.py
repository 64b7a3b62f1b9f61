"""Destroy the maps that no store holds. A map that is merely dropped keeps its Bullet bodies."""

import functools
import importlib
from typing import Any

from leakfree_envs.fixes.fix import Edits, require, require_code

# Each means to reuse its one map, but looks for it in the wrong place and builds one every reset.
_MULTI_AGENT_MANAGERS = {
    "marl_bottleneck": "MABottleneckPGMapManager",
    "marl_inout_roundabout": "MARoundaboutPGMapManager",
    "marl_intersection": "MAIntersectionPGMapManager",
    "marl_parking_lot": "MAParkinglotPGMapManager",
    "marl_racing_env": "RacingMapManager",
    "marl_tollgate": "MATollGatePGMapManager",
}


def mend(edits: Edits) -> None:
    from metadrive.manager.pg_map_manager import PGMapManager
    from metadrive.manager.scenario_map_manager import ScenarioMapManager

    _destroy_current_on_close(edits, PGMapManager)
    _destroy_current_on_close(edits, ScenarioMapManager)
    # A manager that found its map again would be handed a destroyed one.
    require_code(PGMapManager, "spawn_object", lacks=["spawned_objects", "super"])
    for module_name, class_name in _MULTI_AGENT_MANAGERS.items():
        module = importlib.import_module(f"metadrive.envs.marl_envs.{module_name}")
        require(module, class_name)
        _destroy_last_on_reset(edits, getattr(module, class_name))


def _destroy_current_on_close(edits: Edits, manager_class: Any) -> None:
    require(manager_class, "destroy")
    stock_destroy = manager_class.destroy

    @functools.wraps(stock_destroy)
    def destroy(manager: Any) -> None:
        current = manager.current_map
        stock_destroy(manager)
        _destroy(current)

    edits.set(manager_class, "destroy", destroy)


def _destroy_last_on_reset(edits: Edits, manager_class: Any) -> None:
    # Not in unload_map(): a subclass may keep a map of its own, and load it again.
    require_code(manager_class, "reset", uses=["spawned_objects", "spawn_object", "load_map"])
    stock_reset = manager_class.reset

    @functools.wraps(stock_reset)
    def reset(manager: Any) -> None:
        _destroy(vars(manager).pop("_last_built_map", None))
        stock_reset(manager)
        manager._last_built_map = manager.current_map

    edits.set(manager_class, "reset", reset)


def _destroy(road_map: Any) -> None:
    if road_map is not None and road_map.road_network is not None:  # else it is destroyed already
        road_map.destroy()
