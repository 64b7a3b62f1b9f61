"""Whose files are, when turns or operations to find that out are scarce."""

import collections
import fcntl
import math
import os
import time
import types

import pytest

from leakfree_envs.diagnosis.soak.plan import Run
from leakfree_envs.diagnosis.soak.unclaimed import UnclaimedFiles


class Files:
    """A family that has grown with each of three batches, and goes on doing so if it is `own`."""

    def __init__(self, folder, *, own=True, max_ops=math.inf, budget=60, look=lambda: None):
        self.family, self.run, self.grows = f"{folder}/abc*", Run(), True
        self.unmapped = types.SimpleNamespace(unclaimed=collections.Counter(), claimed=set())
        unclaimed = UnclaimedFiles(
            self.run, self.unmapped, self.work, lambda: max_ops - self.run.ops, look, budget
        )
        for batch in range(3):
            self.work(100)
            self.grows = own or batch < 2
            unclaimed.check(may_try=True)

    def work(self, ops):
        time.sleep(0.001)
        self.run.ops += (done := int(min(ops, 100)))
        self.unmapped.unclaimed[self.family] += 200 * done * self.grows
        return True


@pytest.mark.parametrize(("gives_way", "maker"), [(True, "own"), (False, "untried")])
def test_files_are_not_overlooked_while_another_soak_has_the_turn(tmp_path, gives_way, maker):
    others_turn = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(others_turn, fcntl.LOCK_EX)

    def look():
        if gives_way:
            fcntl.flock(others_turn, fcntl.LOCK_UN)

    files = Files(tmp_path, budget=60 if gives_way else 0.5, look=look)
    os.close(others_turn)
    assert files.run.files == {files.family: maker}


@pytest.mark.parametrize(("own", "maker"), [(True, "own"), (False, "other")])
def test_a_trial_leaves_most_of_a_counted_run_to_the_samples(tmp_path, own, maker):
    files = Files(tmp_path, own=own, max_ops=10_000)
    assert files.run.files == {files.family: maker}
    assert files.run.ops < 3000


def test_files_are_not_called_anothers_for_want_of_operations(tmp_path):
    files = Files(tmp_path, max_ops=400)
    assert (files.run.files, files.run.ops) == ({files.family: "untried"}, 300)
