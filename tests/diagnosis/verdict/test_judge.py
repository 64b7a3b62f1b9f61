"""Each rule of the judge, on made-up series of 80 unevenly spaced samples over 2,000 operations."""

import bisect
import collections
import dataclasses
import itertools
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leakfree_envs.diagnosis.meters.catalog import Scale
from leakfree_envs.diagnosis.reports.reasons import phrase
from leakfree_envs.diagnosis.verdict.finding import Finding, Reason, together
from leakfree_envs.diagnosis.verdict.judge import judge
from leakfree_envs.diagnosis.verdict.series import MIN_SAMPLES, Allowance, Reserve, Series
from tests.support import ROOT

SCALE = Scale(grain=4096, material=131_072)
OPS, MB = 2000, 1e6


def places(seed=0, samples=80):
    rng = random.Random(seed)
    gaps = list(itertools.accumulate(rng.uniform(0.6, 1.4) for _ in range(samples - 1)))
    return [0.0] + [OPS * gap / gaps[-1] for gap in gaps]


def judged(curve, noise=0.0, seed=0, samples=80, scale=SCALE, **known):
    rng, xs = random.Random(-seed), places(seed, samples)
    return judge(Series(xs, [5e7 + curve(x) + rng.gauss(0, noise) for x in xs], scale, **known))


def verdicts(make_curve, noise=0.0, **options):
    """Over 100 seeds. `make_curve` takes a random generator."""
    found = (judged(make_curve(random.Random(s)), noise, s, **options) for s in range(100))
    return collections.Counter("passed" if one.passed else one.verdict for one in found)


def at(*times, size=MB):
    return lambda x: size * bisect.bisect(times, x)


def strikes(rng, count, size=MB):
    return at(*sorted(rng.uniform(0, OPS) for _ in range(count)), size=size)


def saw(period, height=10 * MB):
    return lambda x: x % period / period * height


def array(first, factor):
    """Its capacity after x operations of 400 B each."""
    return lambda x: first * factor ** max(math.ceil(math.log((400 * x + 1) / first, factor)), 0)


def cache(rng, levels, episodes):
    seen, sizes = set(), []
    for _ in range(episodes + 1):
        sizes.append(1e5 * len(seen))
        seen.add(rng.randrange(levels))
    return lambda x: sizes[int(x / OPS * episodes)]


def jumps(*times):
    """Each is twice the last."""
    return lambda x: MB * 2 ** bisect.bisect(times, x)


def pace_falls_to(share):
    return lambda x: (min(x, 1250) + share * max(x - 1250, 0)) * 1e4


RECYCLED = {"excuse": (Reason.RECYCLED, MB)}
ROUGH = strikes(random.Random(1), 30)
LONG, BY_CLOCK = {"is_long": True}, {"is_long": True, "by_clock": True}
SHAPES = {
    "a straight line": (lambda x: 48 * x, {}, Reason.STEADY),
    "however gentle": (lambda x: 4 * x, {}, Reason.STEADY),
    "after a long warm-up": (lambda x: 48 * x + min(x, 900) * 5e4, {}, Reason.STEADY),
    "that starts late": (lambda x: max(x - 950, 0) * 1e4, {}, Reason.STEADY),
    "beside one jump": (lambda x: 48 * x + (x > 1300) * MB, {}, Reason.STEADY),
    "after a release": (lambda x: 48 * x - (x > 900) * 10 * MB, {}, Reason.STEADY),
    "in many even steps": (lambda x: x // 55 * MB, {}, Reason.STEADY),
    "an array that doubles": (array(600, 2), {}, Reason.DOUBLING),
    "rare strikes, briefly": (ROUGH, {}, Reason.UNEVEN),
    "rare strikes, for long": (ROUGH, LONG, Reason.LASTING),
    "once far faster": (lambda x: ROUGH(x) + min(x, 480) * 2e5, LONG, Reason.UNEVEN),
    "under a sawtooth": (lambda x: saw(130)(x) + 3e4 * x, LONG, Reason.LASTING),
    "a cache": (lambda x: MB * -math.expm1(-x / 800), LONG, Reason.SLOWING),
    "a large cache": (lambda x: MB * -math.expm1(-x / 6000), LONG, Reason.SLOWING),
    "a cache's few entries": (at(*range(0, 1200, 70), 1400, 1700, 1900), LONG, Reason.SLOWING),
    "a ring that has just filled": (lambda x: min(x, 1750) * 1e4, BY_CLOCK, Reason.SLOWING),
    "the root of a count": (lambda x: MB * x**0.5, LONG, Reason.SLOWING),
    "the root of the time": (lambda x: MB * x**0.5, BY_CLOCK, Reason.LASTING),
    "one jump": (at(1100), LONG, Reason.UNSETTLED),
    "five jumps": (at(600, 900, 1300, 1700, 1950), LONG, Reason.UNSETTLED),
    "only at the end": (lambda x: max(x - 1650, 0) * 1e4, LONG, Reason.UNSETTLED),
    "four small steps": (at(600, 1000, 1400, 1800, size=3000), LONG, Reason.UNSETTLED),
    "a jump after noise": (lambda x: saw(70, 1e5)(x) + (x > 1900) * MB, {}, Reason.UNSETTLED),
    "a creep": (lambda x: x, {}, Reason.FAINT),
    "two long teeth": (saw(900), {}, Reason.LONG_TEETH),
    "three small steps": (at(600, 1000, 1400, size=3000), {}, Reason.SMALL_STEPS),
    "an early jump": (at(400), {}, Reason.LEVELLED),
    "a ring that filled": (lambda x: min(x, 1400) * 1e4, {}, Reason.LEVELLED),
    "a sawtooth": (saw(170), {}, Reason.SAWTOOTH),
    "one release": (lambda x: -(x > 1200) * 10 * MB, {}, Reason.SAWTOOTH),
    "freed at the very end": (lambda x: x * 1e4 * (x < 1900), {}, Reason.LONG_TEETH),
    "a step under the grain": (at(1400, size=3000), {}, Reason.LEVEL),
    "rare dips": (lambda x: -(x % 600 > 570) * MB, {}, Reason.LEVEL),
    "a straight line that has paused": (
        lambda x: min(x, 1955) * 1e4,
        {"samples": 250},
        Reason.SLOWING,
    ),
    "one that all but keeps pace": (lambda x: 1e4 * x - 0.1 * x * x, {}, Reason.STEADY),
    "the root of a short time": (lambda x: MB * x**0.5, {"by_clock": True}, Reason.SLOWING),
    "half the pace, on a count": (pace_falls_to(0.55), LONG, Reason.SLOWING),
    "half the pace, on a clock": (pace_falls_to(0.55), BY_CLOCK, Reason.LASTING),
    "a third of it": (pace_falls_to(0.3), BY_CLOCK, Reason.SLOWING),
    "an array that stopped doubling": (
        jumps(20, 60, 120, 240, 480),
        {"samples": 250},
        Reason.LEVELLED,
    ),
    "larger jumps, all at once": (jumps(1300, 1400, 1500, 1600, 1700), {}, Reason.UNSETTLED),
    "a leak after one long rise": (
        lambda x: 48 * x + saw(60, 1e3)(x) + (x < 900) * MB,
        {},
        Reason.STEADY,
    ),
    "a young recycled worker": (lambda x: 0, {"samples": 3, **RECYCLED}, Reason.RECYCLED),
    "one that lacks": (
        lambda x: x * x,
        {"lacks": Reason.SPARE_MEMORY, **RECYCLED},
        Reason.RECYCLED,
    ),
    "no excuse for a jump": (at(1100), {"excuse": (Reason.FILLING_A_QUEUE, 0)}, Reason.UNSETTLED),
    "teeth, and one long release": (
        lambda x: saw(170)(x) + (x < 1100) * 50 * MB,
        {},
        Reason.SAWTOOTH,
    ),
    "nothing": (lambda x: 0, {}, Reason.LEVEL),
    "too few samples": (lambda x: MB * x, {"samples": MIN_SAMPLES - 1}, Reason.FEW_SAMPLES),
    "lacking": (lambda x: 0, {"lacks": Reason.FEW_EPISODES}, Reason.FEW_EPISODES),
    "a leak lacks nothing": (lambda x: 48 * x, {"lacks": Reason.FEW_EPISODES}, Reason.STEADY),
    "excused": (lambda x: 48 * x, RECYCLED, Reason.RECYCLED),
    "no excuse needed": (lambda x: 0, {"excuse": (Reason.FILLING_A_QUEUE, 0)}, Reason.LEVEL),
}


@pytest.mark.parametrize(("curve", "known", "reason"), SHAPES.values(), ids=SHAPES)
def test_each_shape_has_its_reason(curve, known, reason):
    assert judged(curve, **known).reason is reason


@pytest.mark.parametrize("samples", [MIN_SAMPLES, 30, 250])
@pytest.mark.parametrize("noise", [0, 300])
def test_a_steady_leak_is_sized_within_its_interval(samples, noise):
    found = judged(lambda x: 48 * x + min(x, 300) * 5e4, noise, samples=samples)
    assert (found.verdict, found.pace) == ("leak", pytest.approx(48, rel=0.05))
    assert found.low - 1e-6 <= 48 <= found.high + 1e-6


def test_a_lone_jump_is_in_the_pace_that_is_told():
    found = judged(at(1250))
    assert found.low < MB / 1500 < found.high


def test_a_busy_machine_spaces_samples_wildly():
    for seed in range(100):
        rng = random.Random(seed)
        xs = list(itertools.accumulate(3 * rng.lognormvariate(0, 1.2) for _ in range(60)))
        assert judge(Series(xs, [1000 * x for x in xs], SCALE)).verdict == "leak"


@pytest.mark.parametrize("count", [5, 10, 100])
def test_random_strikes_never_pass(count):
    found = verdicts(lambda rng: strikes(rng, count), **LONG)
    assert not found["passed"]
    assert found["leak"] >= 90 or count < 100


@pytest.mark.parametrize("factor", [1.125, 1.5, 2, 4])
def test_an_array_that_grows_by_a_factor_never_passes(factor):
    assert not verdicts(lambda rng: array(500 * factor ** rng.random(), factor))["passed"]


def test_a_large_strike_that_repeats_never_passes_once_it_was_seen():
    def periodic(rng):
        period = rng.uniform(100, OPS - 1)
        return lambda x: x // period * 20 * MB

    assert not verdicts(periodic)["passed"]


def test_a_cache_of_levels_is_no_leak_unless_it_has_hardly_slowed_and_is_straight_by_chance():
    assert not verdicts(lambda rng: cache(rng, 200, 600), **LONG)["leak"]
    assert verdicts(lambda rng: cache(rng, 200, 200))["leak"] <= 2


@pytest.mark.parametrize("noise", [0, 100, 10_000, MB])
@pytest.mark.parametrize("samples", [30, 200])
def test_noise_is_no_leak_and_mostly_passes(noise, samples):
    found = verdicts(lambda rng: lambda x: 0, noise, samples=samples, **LONG)
    assert not found["leak"]
    assert found["passed"] >= (100 if noise <= 100 else 70)


def test_a_sawtooth_of_any_period_is_no_leak_and_mostly_passes():
    found = verdicts(lambda rng: saw(2 * 200 ** rng.random()), **LONG)
    assert not found["leak"]
    assert found["passed"] >= 90


def test_a_floor_that_rises_by_one_tooth_in_all_is_seen():
    def frames(rng):
        teeth = saw(2 * 20 ** rng.random())
        return lambda x: teeth(x) + 5000 * x

    found = verdicts(frames, samples=200, **LONG)
    assert not found["passed"]
    assert found["leak"] >= 50
    assert verdicts(frames, samples=50)["passed"] <= 10


def test_a_pool_that_grows_to_the_largest_scene_mostly_passes():
    def records(rng):
        sizes = list(itertools.accumulate((rng.gauss(3e5, 3e4) for _ in range(OPS + 1)), max))
        return lambda x: sizes[int(x)]

    assert verdicts(records)["passed"] >= 90


CLEAN = [curve for curve, known, reason in SHAPES.values() if Finding(reason).passed and not known]


@pytest.mark.parametrize("curve", CLEAN)
@pytest.mark.parametrize("noise", [0, 2000])
def test_a_leak_within_the_bound_that_a_pass_claims_does_not_pass(curve, noise):
    for seed in range(30):
        if not (claim := judged(curve, noise, seed)).passed:
            continue
        rng = random.Random(seed)
        period = claim.longest_wait * rng.choice((1, rng.random(), 0.01))
        size, offset = claim.least_pace * period, period * rng.random()
        leaking = judged(lambda x: curve(x) + (x + offset) // period * size, noise, seed)  # noqa: B023
        assert not leaking.passed, seed


COARSE = dataclasses.replace(SCALE, is_coarse=True)
RESTS = {
    "nothing": (lambda x: 0, {}, False),
    "a warm-up": (at(400), {}, False),
    "teeth that come right down": (lambda x: (x % 100 > 50) * MB, {"samples": 120}, False),
    "one small step": (at(700, size=1000), {}, True),
    "a small step, long ago": (at(700, size=1000), LONG, False),
    "a small step, in the later 60%": (at(900, size=1000), LONG, True),
    "an arena": (at(1400, size=4000), {"scale": COARSE}, False),
    "an arena, in a long run": (at(1400, size=4000), {"scale": COARSE, **LONG}, False),
    "more than an arena": (at(1400, size=5000), {"scale": COARSE}, True),
    "noise": (lambda x: 0, {"noise": 5000}, True),
    "noise, for long": (lambda x: 0, {"noise": 5000, **LONG}, False),
    "a material gain within the noise": (at(1000, size=MB), {"noise": MB, **LONG}, True),
    "spare memory": (lambda x: 0, {"spare": MB}, True),
    "spare memory, for long": (lambda x: 0, {"spare": MB, **LONG}, False),
}


@pytest.mark.parametrize(("curve", "known", "is_tentative"), RESTS.values(), ids=RESTS)
def test_a_pass_is_tentative_until_the_floor_is_at_rest(curve, known, is_tentative):
    found = judged(curve, **known)
    assert (found.passed, found.is_tentative) == (True, is_tentative)


def test_addresses_that_stopped_growing_are_flat_and_still_watched():
    found = judged(at(700, 1400), scale=Scale(SCALE.grain, math.inf))
    assert (found.verdict, found.is_tentative) == ("flat", True)


def test_a_little_growth_may_be_living_off_one_request():
    assert judged(lambda x: x, reserve=Reserve([0] * 80)).reason is Reason.FAINT


def test_one_long_tooth_among_short_ones_is_no_measure_of_them():
    found = judged(lambda x: saw(400)(x) + (x < 100) * 50 * MB, samples=60)
    assert found.reason is Reason.SAWTOOTH


def test_the_last_tooth_may_be_as_long_as_the_longest():
    ys = [MB * x for length in (12, 12, 26, 12, 12, 12, 12, 25) for x in range(length)]
    assert judge(Series(range(len(ys)), ys, SCALE)).reason is Reason.SAWTOOTH


def test_a_few_episodes_are_too_few_to_creep():
    found = judge(Series(range(5), [0, 0, 0, 5000, 5000], SCALE, least_samples=4))
    assert found.reason is Reason.SMALL_STEPS


def test_a_ring_that_fills_between_ever_later_samples_is_no_array():
    xs = [0, 1, 3, 7, 15, 31, 63, 127, *range(130, 400, 10)]
    assert judge(Series(xs, [min(x, 127) * MB for x in xs], SCALE)).verdict == "inconclusive"


def test_the_warm_up_is_no_part_of_what_a_pass_claims():
    found = judged(at(100, 200, 300, 1400, size=20_000))
    assert found.longest_wait == pytest.approx(0.75 * OPS / 6)


def test_a_run_that_was_stopped_at_its_limit_never_passes():
    found = judge(Series([0, 1, 2], [0, 0, 0], SCALE, allowance=Allowance(0, 2)))
    assert (found.verdict, found.may_leak) == ("inconclusive", True)


def test_spare_memory_widens_the_claim():
    bare, spare = (judged(lambda x: 0, spare=size).least_pace for size in (0, 10 * MB))
    assert spare - bare == pytest.approx(10 * MB / OPS)


@pytest.mark.parametrize(
    ("asked", "known", "reason", "pace"),
    [
        (lambda x: 1e4 * x, {}, Reason.STEADY, 1e4),
        (lambda x: 0, {}, Reason.FILLING, 1e4),
        (lambda x: 0, {"untouched": 2, "free": 1}, Reason.FILLING_TOO_MUCH, 1e4),
        (lambda x: 0, {"may_be_an_allocators": True}, Reason.MAY_BE_FILLING, 1e4),
        (at(1200, size=64 * MB), {}, Reason.MAY_BE_FILLING, 1e4),
        (lambda x: 48 * x, {}, Reason.STEADY, 48),
        (array(600, 2), {}, Reason.DOUBLING, None),
    ],
)
def test_pages_are_a_leak_only_if_more_is_asked_for(asked, known, reason, pace):
    found = judged(lambda x: 1e4 * x, reserve=Reserve([*map(asked, places())], **known))
    assert found.reason is reason
    assert pace is None or found.pace == pytest.approx(pace)


@pytest.mark.parametrize(
    ("pages", "used_up", "known", "reason"),
    [
        (0, lambda x: 1e4 * x, {}, Reason.REFILLING),
        (1e5, lambda x: 1e4 * x, {"reserve": Reserve([0] * 80)}, Reason.REFILLING),
        (1e5, lambda x: 1e4 * x, {}, Reason.STEADY),
        (0, lambda x: 1e4 * x, RECYCLED, Reason.RECYCLED),
        (0, ROUGH, {}, Reason.UNEVEN),
        (0, saw(170), {}, Reason.LEVEL),
        (0, at(1100), {}, Reason.LEVEL),
    ],
    ids=["alone", "beside a buffer", "with pages", "excused", "unevenly", "teeth", "a trim"],
)
def test_a_leak_is_seen_while_it_uses_up_what_was_freed(pages, used_up, known, reason):
    freed = [100 * MB - used_up(x) for x in places()]
    assert judged(lambda x: pages * x, freed=freed, **known).reason is reason


@pytest.mark.parametrize(
    ("sizes", "until", "reason"),
    [
        ([0, MB, 2 * MB], 1000, Reason.PAST_ALLOWANCE),
        ([0, MB, 2 * MB], 10, Reason.WITHIN_ALLOWANCE),
        ([0, MB], 1000, Reason.MAY_PASS_ALLOWANCE),
        ([0, 0, MB], 1000, Reason.MAY_PASS_ALLOWANCE),
        ([0, 10 * MB, 12 * MB], 1000, Reason.MAY_PASS_ALLOWANCE),
        ([0, 500 * MB, 500 * MB], 1000, Reason.WITHIN_ALLOWANCE),
        ([0, 1000, 2000], 1e9, Reason.LEVEL),
    ],
    ids=["on course", "soon over", "once", "once, late", "scenes vary", "a working set", "grain"],
)
def test_growth_that_will_end_is_held_to_its_allowance(sizes, until, reason):
    series = Series(range(len(sizes)), sizes, SCALE, allowance=Allowance(256 * MB, until))
    assert judge(series).reason is reason


def test_parts_together_have_the_worst_reason_and_the_leaks_paces():
    leak = Finding(Reason.STEADY, 5, to_go=math.inf)
    both = together([Finding(Reason.FILLING, 100, to_go=7), leak, leak])
    assert (both.reason, both.pace, both.lasts(20)) == (Reason.STEADY, 10, 2)


@given(
    st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 2**48)), max_size=90), st.booleans()
)
def test_any_series_gets_finite_figures(readings, is_long):
    xs, ys = list(itertools.accumulate(gap for gap, _ in readings)), [y for _, y in readings]
    found = judge(Series(xs, ys, SCALE, is_long, reserve=Reserve(ys[::-1])))
    assert found.low <= found.pace <= found.high
    assert math.isfinite(found.low + found.high + found.least_pace)
    assert found.verdict != "leak" or found.pace > 0


@pytest.mark.parametrize("reason", Reason)
def test_each_reason_has_its_words_and_its_place_in_the_manual(reason):
    found = Finding(reason)
    needs_words = found.verdict in ("bounded", "inconclusive") or reason is Reason.REFILLING
    assert bool(phrase(found)) == needs_words
    assert f"`{reason.value}`" in (ROOT / "docs/reference/verdicts.md").read_text()


def test_a_long_wait_between_readings_of_a_staircase_is_no_one_off():
    xs = [x for x in range(0, OPS, 15) if not 600 < x < 1000]
    found = judge(Series(xs, [x // 70 * 70_000 for x in xs], SCALE, is_long=True))
    assert found.verdict == "leak"
    assert found.pace == pytest.approx(1000, rel=0.05)
