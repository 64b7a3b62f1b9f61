"""MetaDrive: an engine that is gone after `close()`, and a bound on the maps it stores."""

from leakfree_envs.fixes.fix import Edits, Fix
from leakfree_envs.fixes.metadrive import closing, maps, terrain, unstored_maps


def _mend(edits: Edits) -> None:
    closing.mend(edits)
    maps.mend(edits)
    unstored_maps.mend(edits)
    terrain.mend(edits)


FIX = Fix(versions={"metadrive-simulator": ("0.4.3",)}, mends={"metadrive": _mend})
