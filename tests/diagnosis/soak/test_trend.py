"""The judge, on made-up series of 80 unevenly spaced samples over 2,000 operations."""

import collections
import itertools
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leakfree_envs.diagnosis.meters.catalog import Scale
from leakfree_envs.diagnosis.verdict.trend import MIN_SAMPLES, judge

SCALE = Scale(floor=4096, tolerance=16, material=131_072)
OPS = 2000


def trend_of(curve, noise=0.0, seed=0, samples=80, ops=OPS):
    rng = random.Random(seed)
    gaps = list(itertools.accumulate(rng.uniform(0.6, 1.4) for _ in range(samples - 1)))
    xs = [0.0] + [ops * gap / gaps[-1] for gap in gaps]
    return judge(xs, [5e7 + curve(x) + rng.gauss(0, noise) for x in xs], SCALE)


def verdicts(make_curve, noise=0.0, samples=80):
    """Over 100 seeds. `make_curve` takes a random generator."""
    trends = (trend_of(make_curve(random.Random(s)), noise, s, samples) for s in range(100))
    return collections.Counter(trend.verdict for trend in trends)


def strikes(rng, count, size):
    times = [rng.uniform(0, OPS) for _ in range(count)]
    return lambda x: size * sum(time <= x for time in times)


def saw(period, height=1e7):
    return lambda x: x % period / period * height


@pytest.mark.parametrize("samples", [MIN_SAMPLES, 30, 250])
@pytest.mark.parametrize("noise", [0, 500])
def test_a_steady_leak_is_sized_within_its_interval(samples, noise):
    trend = trend_of(lambda x: 48 * x, noise, samples=samples)
    assert trend.verdict == "leak"
    assert trend.slope == pytest.approx(48, rel=0.05)
    assert trend.low - 1e-6 <= 48 <= trend.high + 1e-6


@pytest.mark.parametrize("samples", [16, 60])
def test_a_busy_machine_spaces_samples_wildly(samples):
    for seed in range(100):
        rng = random.Random(seed)
        xs = list(itertools.accumulate(3 * rng.lognormvariate(0, 1.2) for _ in range(samples)))
        slope = max(2 * SCALE.floor / (xs[-4] - xs[samples // 4]), 20)
        assert judge(xs, [slope * x for x in xs], SCALE).verdict == "leak"


@pytest.mark.parametrize(
    "curve",
    [
        lambda x: 48 * x + min(x, 400) * 5e4,
        lambda x: 48 * x + min(x, 900) * 5e4,
        lambda x: 48 * x - (x > 100) * 1e7,
    ],
    ids=["warm-up", "long warm-up", "early release"],
)
def test_the_start_of_a_run_neither_hides_a_leak_nor_swells_it(curve):
    trend = trend_of(curve)
    assert (trend.verdict, round(trend.slope)) == ("leak", 48)


@pytest.mark.parametrize(
    "curve",
    [
        lambda x: x // 220 * 1e6,
        lambda x: 800 * 1.125 ** math.ceil(math.log(x + 1, 1.125)),
        lambda x: x * x,
        lambda x: max(x - 1000, 0) * 1e4,
        lambda x: 48 * x + (x > 1300) * 1e6,
        lambda x: saw(130)(x) + 3e4 * x,
    ],
    ids=["periodic", "list", "speeding up", "late start", "with a jump", "under a sawtooth"],
)
def test_uneven_leaks_are_leaks(curve):
    assert trend_of(curve).verdict == "leak"


def test_random_strikes_are_found_and_never_cleared():
    found = verdicts(lambda rng: strikes(rng, 100, 1e5))
    assert found["leak"] >= 95
    assert set(found) <= {"leak", "inconclusive"}


def test_a_slope_under_the_tolerance_is_a_leak_only_once_it_adds_up():
    assert trend_of(lambda x: 8 * x).verdict == "flat"
    assert trend_of(lambda x: 8 * x, ops=100_000).verdict == "leak"


@pytest.mark.parametrize("samples", [MIN_SAMPLES, 80])
@pytest.mark.parametrize("noise", [0, 100, 10_000])
def test_noise_is_flat(noise, samples):
    assert verdicts(lambda rng: lambda x: 0, noise, samples) == {"flat": 100}


def test_a_few_small_steps_are_flat():
    assert verdicts(lambda rng: strikes(rng, 3, 1e4), noise=100) == {"flat": 100}


@pytest.mark.parametrize("noise", [0, 2000, 20_000])
def test_flat_names_a_leak_that_the_same_run_does_see(noise):
    detectable = trend_of(lambda x: 0, noise).detectable
    assert trend_of(lambda x: 1.5 * detectable * x, noise).verdict == "leak"
    assert trend_of(lambda x: 0.1 * detectable * x, noise).verdict == "flat"


def growing_array(first, factor):
    """Its capacity after x operations of 400 B each."""
    return lambda x: first * factor ** max(math.ceil(math.log((400 * x + 1) / first, factor)), 0)


@pytest.mark.parametrize("first", range(500, 1000, 25))
@pytest.mark.parametrize(
    ("factor", "xs"),
    [
        (2, [0, 1, 22, 24, 96, 98, 116, 157, 191, 202, 216, 236, 249, 272, 292, 306]),
        (1.5, [0, 15, 30, 32, 169, 171, 186, 201, 220, 235, 252, 271, 284, 303]),
    ],
)
def test_an_array_that_doubles_never_passes_on_the_few_samples_of_a_busy_machine(first, factor, xs):
    sizes = [*map(growing_array(first, factor), xs)]
    assert judge(xs, sizes, SCALE).verdict in ("leak", "inconclusive")


def test_a_jump_between_two_close_samples_shows_a_doubling_where_every_sample_rose():
    xs = [0, 1, 8, 16, 38, 40, 167, 169, 184, 195, 206, 229, 246, 272, 293, 308]
    doubling = [1024 * size for size in (0, 1, 3, 7, 15, 31, *[127] * 10)]
    assert judge(xs, doubling, SCALE).verdict == "inconclusive"
    assert judge(xs, [800 * min(x, 160) for x in xs], SCALE).verdict in ("flat", "bounded")


@pytest.mark.parametrize("full_at", [100, 800, 1200, 1500])
def test_a_ring_buffer_that_filled_is_bounded(full_at):
    trend = trend_of(lambda x: min(x, full_at) * 1e4, noise=300)
    assert trend.verdict == "bounded"
    assert abs(trend.slope) < 16
    assert trend.growth == pytest.approx(full_at * 1e4, rel=0.01)


def test_a_sawtooth_of_any_period_is_never_a_leak():
    found = verdicts(lambda rng: saw(2 * 700 ** rng.random()))
    assert found["bounded"] >= 95
    assert not found["leak"]


@pytest.mark.parametrize(
    "xs",
    [
        [0, 20, 40, *range(2800, 3060, 20)],
        [0, 20, 40, 2860, 2880, 3360, 3380, 3400, 3420, 3460, 3500, 3520, 3560],
        [0, 20, 40, *range(1080, 1260, 20)],
        [0, 20, 40, 60, 80, *range(1880, 2040, 20)],
    ],
    ids=["one tooth after a gap", "two teeth", "no fall", "no fall and a rough slope"],
)
def test_a_busy_machines_few_samples_of_a_sawtooth_are_no_leak(xs):
    assert judge(xs, [saw(256)(x + 20) for x in xs], SCALE).verdict == "inconclusive"
    assert judge(xs, [saw(256)(x + 20) + 1e5 * x for x in xs], SCALE).verdict == "leak"


def test_a_pool_that_grows_to_the_largest_scene_is_no_leak():
    def records(rng):
        sizes = list(itertools.accumulate((rng.gauss(3e5, 3e4) for _ in range(OPS + 1)), max))
        return lambda x: sizes[int(x)]

    assert set(verdicts(records)) <= {"flat", "bounded"}


@pytest.mark.parametrize(
    "curve",
    [
        lambda x: 1e6 * -math.expm1(-x / 800),
        lambda x: (x + 300) // 600 * 1e6,
        lambda x: max(x - 1650, 0) * 1e4,
    ],
    ids=["slowing", "three strikes", "only at the end"],
)
def test_what_could_go_either_way_is_inconclusive(curve):
    trend = trend_of(curve)
    assert trend.verdict == "inconclusive"
    assert trend.reason


def test_a_small_leak_in_a_handful_of_operations_is_inconclusive():
    assert trend_of(lambda x: 48 * x, ops=40, samples=20).verdict == "inconclusive"


@pytest.mark.parametrize("count", [0, 1, 2, MIN_SAMPLES - 1])
def test_too_few_samples_are_inconclusive(count):
    assert judge(range(count), [1e6 * i for i in range(count)], SCALE).verdict == "inconclusive"


@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 2**48)), max_size=60))
def test_any_series_gets_finite_figures(readings):
    xs = list(itertools.accumulate(gap for gap, _ in readings))
    trend = judge(xs, [y for _, y in readings], SCALE)
    assert trend.low <= trend.slope <= trend.high
    assert math.isfinite(trend.low + trend.high + trend.detectable)
    assert trend.verdict != "leak" or trend.slope > 0


def sampled_as_the_soak_does(curve, rng, samples):
    """With small batches at first, and a gap where the target is left alone."""
    xs = [0, 1, 5, 21] + [OPS * (at + rng.random()) / samples for at in range(1, samples)]
    xs = sorted([298, 300, 1000, 1002, *(x for x in xs if not 298 < x < 1002)])
    return judge(xs, [curve(x) for x in xs], SCALE)


@pytest.mark.parametrize("factor", [1.5, 2, 4])
@pytest.mark.parametrize("samples", [30, 120])
def test_an_array_that_doubles_never_passes(factor, samples):
    for seed in range(200):
        rng = random.Random(seed)
        capacity = growing_array(500 * factor ** rng.random(), factor)
        assert sampled_as_the_soak_does(capacity, rng, samples).verdict in ("leak", "inconclusive")


@pytest.mark.parametrize("full_at", [30, 100, 400, 900])
def test_a_buffer_that_filled_between_ever_later_samples_is_no_doubling(full_at):
    for seed in range(50):
        trend = sampled_as_the_soak_does(lambda x: min(x, full_at) * 1e4, random.Random(seed), 40)
        assert trend.verdict == "bounded"
