import pytest

from leakfree_envs.units import format_duration, format_size, parse_duration, parse_size


@pytest.mark.parametrize(
    ("typed", "size"),
    [
        ("2GB", 2 * 10**9),
        (" 2 GiB ", 2 * 2**30),
        ("512m", 512 * 2**20),
        ("1.5kb", 1500),
        ("90", 90),
        (4096, 4096),
        (2e9, 2 * 10**9),
    ],
)
def test_sizes(typed, size):
    assert parse_size(typed) == size


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [("90", 90), ("20s", 20), ("5 min", 300), ("1.5H", 5400), ("1h30m", 5400), (0.5, 0.5)],
)
def test_durations(typed, seconds):
    assert parse_duration(typed) == seconds


@pytest.mark.parametrize("parse", [parse_size, parse_duration])
@pytest.mark.parametrize(
    "typed", ["", "lots", "-1", "1,5m", "2 parsecs", "1e999", "1h 30", float("nan"), None, True]
)
def test_nonsense_is_refused_with_an_example(parse, typed):
    with pytest.raises(ValueError, match="write it like"):
        parse(typed)


def test_formatting():
    sizes = [0, -0.001, 16, 999.6, 2640, -118_000, 2.5e9]
    assert list(map(format_size, sizes)) == [
        "0 B", "0 B", "16 B", "1 KB", "2.64 KB", "-118 KB", "2.5 GB",
    ]  # fmt: skip
    assert list(map(format_duration, [90, 600, 9000, 3e5])) == [
        "90 s", "10 min", "2.5 h", "3.47 days",
    ]  # fmt: skip
