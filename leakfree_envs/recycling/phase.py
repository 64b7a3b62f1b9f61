"""Where a recycled env stands in its episode."""

import enum


class Phase(enum.Enum):
    """A reset that succeeds leads from any of these to PLAYING."""

    NEW = enum.auto()  # never reset
    PLAYING = enum.auto()
    RESUMING = enum.auto()  # replayed on a new worker, which has yet to answer the lost request
    ENDED = enum.auto()  # on a worker that, like a plain env, can be stepped past the end
    LOST = enum.auto()  # with its worker, which the next step reports
    LOST_AFTER_ENDING = enum.auto()
    ABANDONED = enum.auto()  # in mid-episode, for a reset that has not yet succeeded
    OVER = enum.auto()  # ended, and only a reset can follow

    def after_loss(self) -> "Phase":
        return _AFTER_LOSS.get(self, self)

    def after_replay(self) -> "Phase":
        return Phase.ENDED if self is Phase.LOST_AFTER_ENDING else Phase.RESUMING

    def awaiting_reset(self) -> "Phase":
        return _AWAITING_RESET.get(self, self)


# Tuples, as a step looks in them, and hashing a member is slow.
UNDER_WAY = (Phase.PLAYING, Phase.RESUMING)
CAN_STEP = (*UNDER_WAY, Phase.ENDED)
HAS_LOSS_TO_REPORT = (Phase.LOST, Phase.LOST_AFTER_ENDING)
HAS_ENDED = (Phase.ENDED, Phase.LOST_AFTER_ENDING, Phase.OVER)

_AFTER_LOSS = {**dict.fromkeys(UNDER_WAY, Phase.LOST), Phase.ENDED: Phase.LOST_AFTER_ENDING}
_AWAITING_RESET = {**dict.fromkeys(UNDER_WAY, Phase.ABANDONED), Phase.ENDED: Phase.OVER}
