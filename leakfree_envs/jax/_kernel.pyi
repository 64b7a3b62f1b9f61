from leakfree_envs.envs.runner._batch import Slot

RESET: object
"""XLA's handlers, as capsules."""
STEP: object

class Kind:
    """A task with its arguments, which a compiled program names by `id`.

    The first slot that is given for an id has its task copied, for as long as the process lasts.
    Its cache is emptied when this object goes.
    """

    def __init__(self, id: int, slot: Slot) -> None: ...
    @property
    def state_bytes(self) -> int: ...
    def empty_cache(self) -> int:
        """Free the envs that are kept between calls, and give their number."""
