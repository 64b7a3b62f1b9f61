"""What can go wrong with a checkpoint."""

from leakfree_envs.stored_names import public


@public("leakfree_envs")
class CheckpointError(Exception):
    """A state can't be saved or loaded, or its folder can't be used. The message says why."""


class Damaged(CheckpointError):
    """A file is not as it was written."""


def described(error: BaseException) -> str:
    return str(error) if isinstance(error, CheckpointError) else f"{type(error).__name__}: {error}"
