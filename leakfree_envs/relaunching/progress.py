"""Whether one more launch would bring the program any further."""

from leakfree_envs.relaunching import resuming, wording
from leakfree_envs.relaunching.launch import Launch

# Of a program that saves on a signal we see only signs, so one launch is no proof.
_MOST_DOUBTS, _MOST_UNSEEN = 5, 100
_LEAST_WORK = 0.25  # seconds
_BULK_PACE = 1e9  # bytes a second. Memory that comes as fast is a state being built, and no leak.


class Progress:
    """Judges each launch that did not end by itself.

    Attributes:
        doubt: What was amiss in the last launch of a program that saves on a signal.
        doubts: In how many launches in a row something was.
    """

    def __init__(self, max_relaunches: int | None) -> None:
        self._max_relaunches = max_relaunches
        self._folders: list[str] = []
        self._digests: set[tuple[str, str]] = set()
        self.doubts = 0
        self.doubt = ""

    def obstacle(self, launch: Launch, relaunches: int) -> str:
        """Why the run must end after this launch, or nothing."""
        judge = self._of_checkpoints if launch.statuses else self._of_signal
        found = judge(launch, is_relaunch=relaunches > 0)
        most = self._max_relaunches or (None if launch.statuses else _MOST_UNSEEN)
        if not found and relaunches == most:
            found = f"it has been relaunched {most:,} times. For more, raise --max-relaunches"
        return found

    def _of_checkpoints(self, launch: Launch, is_relaunch: bool) -> str:
        statuses, earlier_folders = launch.statuses, self._folders
        self._folders = [status.folder for status in statuses if status.has_checkpoint]
        self._digests.update((status.folder, status.loaded) for status in statuses)
        saved = {(status.folder, status.saved) for status in statuses if status.saved}
        is_new = bool(saved - self._digests)
        self._digests |= saved
        if not self._folders:
            return wording.NO_CHECKPOINT
        if not is_relaunch:
            return ""
        if earlier_folders and not any(status.loaded for status in statuses):
            return wording.loaded_nothing(earlier_folders)
        saving = sum(status.save_memory for status in statuses)
        if launch.full and launch.full.growth.start + saving >= launch.full.budget.size:
            stored = sum(status.file_size for status in statuses)
            return wording.starts_over(launch.full, saving, stored)
        if not is_new:
            return wording.SAME_STATE if saved else wording.SAVED_NOTHING
        return ""

    def _of_signal(self, launch: Launch, is_relaunch: bool) -> str:
        if not is_relaunch:
            return "" if launch.was_signalled else wording.NO_CHECKPOINT
        words = launch.link.words
        worked = (launch.asked_at or launch.ended) - words.get(resuming.HAS_READ, launch.began)
        is_unread = resuming.LISTENING in words and resuming.HAS_READ not in words
        is_sudden = worked - launch.seen_within < _LEAST_WORK + launch.gauge.peak / _BULK_PACE
        if is_sudden and launch.full and launch.full.size > 0.75 * launch.full.budget.size:
            self.doubt = wording.OVER_AT_ONCE
        elif not launch.was_signalled:
            self.doubt = wording.KILLED_UNSAVED
        else:
            self.doubt = wording.READ_NOTHING if is_unread and not self._max_relaunches else ""
        self.doubts = self.doubts + 1 if self.doubt else 0
        if self.doubts < _MOST_DOUBTS:
            return ""
        return f"{_MOST_DOUBTS} relaunches in a row made no progress. In the last, {self.doubt}"
