from leakfree_envs.engines.box2d.assembly import Assembly, Kit
from leakfree_envs.pooling import Scope

class Mirror:
    """One episode's Box2D world, which `scope` tears down. Every call needs the GIL."""

    def __init__(self, scope: Scope, kit: Kit) -> None: ...
    @property
    def assembly(self) -> Assembly: ...
    def capsules(self) -> tuple[object, object]:
        """The `BatchEngine` and the `BatchWorld`, which are valid while this is."""

    def raise_failure(self) -> None:
        """Raise the exception that stopped the world, if one did."""
