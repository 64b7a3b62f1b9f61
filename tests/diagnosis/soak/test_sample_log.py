import itertools

import pytest

from leakfree_envs.diagnosis.meters.sample_log import SampleLog


@pytest.mark.parametrize("capacity", [4, 7, 64])
def test_it_keeps_both_ends_and_an_even_spread_within_its_capacity(capacity):
    log = SampleLog(capacity)
    for newest in range(2000):
        log.append(newest)
        samples = log.samples
        assert (samples[0], samples[-1]) == (0, newest)
        assert min(newest + 1, capacity // 2) <= len(log) == len(samples) <= capacity
        assert len({b - a for a, b in itertools.pairwise(samples[:-1])}) <= 1


def test_several_entries_at_once_are_as_one_by_one():
    at_once, one_by_one = SampleLog(8), SampleLog(8)
    for sample, times in enumerate([1, 0, 7, 3, 100, 1, 1, 37, 0, 1000, 5]):
        at_once.append(sample, times)
        for _ in range(times):
            one_by_one.append(sample)
        assert at_once.samples == one_by_one.samples
