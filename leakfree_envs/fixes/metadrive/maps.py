"""Keep only the maps used last. MetaDrive builds a dropped one again when it is next needed."""

import functools
from numbers import Integral
from typing import Any

from leakfree_envs.fixes.fix import Edits, UnrecognisedLibrary, require_code

BOUND_KEY = "max_stored_maps"
DEFAULT_BOUND = 32  # about 5 MB each


def mend(edits: Edits) -> None:
    from metadrive.envs.base_env import BASE_DEFAULT_CONFIG
    from metadrive.manager.pg_map_manager import PGMapManager
    from metadrive.manager.scenario_map_manager import ScenarioMapManager

    if BOUND_KEY in BASE_DEFAULT_CONFIG:
        raise UnrecognisedLibrary(f"this MetaDrive has {BOUND_KEY} already, so it has been changed")
    BASE_DEFAULT_CONFIG[BOUND_KEY] = DEFAULT_BOUND
    edits.on_undo(lambda: BASE_DEFAULT_CONFIG.pop(BOUND_KEY, None))
    _bound_store(edits, PGMapManager, "maps")
    _bound_store(edits, ScenarioMapManager, "_stored_maps")


def _bound_store(edits: Edits, manager_class: Any, store_name: str) -> None:
    # It must build again a map that it doesn't find in this store.
    require_code(manager_class, "reset", uses=[store_name, "load_map"])
    stock_reset = manager_class.reset

    @functools.wraps(stock_reset)
    def reset(manager: Any) -> Any:
        bound = _read_bound(manager.engine.global_config)
        seed = manager.engine.global_random_seed
        store = getattr(manager, store_name)
        stored = store.get(seed)
        result = stock_reset(manager)

        # Only a map that reset() built can be built again: one loaded from a file has to stay.
        built = vars(manager).setdefault("_built_maps", {})  # seed -> name, least recent first
        name = _name(store.get(seed))
        was_built = built.pop(seed, None) == name
        if name is not None and (stored is None or was_built):
            built[seed] = name
        while bound is not None and len(built) > bound:
            oldest = next(iter(built))
            if built.pop(oldest) == _name(store.get(oldest)):
                store[oldest].destroy()
                store[oldest] = None
        return result

    edits.set(manager_class, "reset", reset)


def _name(stored_map: Any) -> str | None:
    """What tells one map from another of the same seed, without keeping it alive."""
    return None if stored_map is None else str(stored_map.name)


def _read_bound(config: Any) -> int | None:
    bound = config.get(BOUND_KEY, DEFAULT_BOUND)
    if bound is None:
        return None
    if isinstance(bound, bool) or not isinstance(bound, Integral) or int(bound) < 1:
        raise ValueError(
            f"{BOUND_KEY} must be a whole number from 1 up, or None for no bound, not {bound!r}; "
            "store_map=False stores none"
        )
    return int(bound)
