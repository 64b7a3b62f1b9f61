import itertools

import pytest

from leakfree_envs.soaking.sample_log import SampleLog


@pytest.mark.parametrize("capacity", [4, 7, 64])
def test_it_keeps_both_ends_and_an_even_spread_within_its_capacity(capacity):
    log = SampleLog(capacity)
    for newest in range(2000):
        log.append(newest)
        samples = log.samples
        assert (samples[0], samples[-1]) == (0, newest)
        assert min(newest + 1, capacity // 2) <= len(log) == len(samples) <= capacity
        assert len({b - a for a, b in itertools.pairwise(samples[:-1])}) <= 1
