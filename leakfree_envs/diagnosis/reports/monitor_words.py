"""The warning of a `MemoryMonitor`."""

from leakfree_envs.units import format_duration, format_size

Blame = tuple[str, str]  # where the growth is, and what to run next


def warning(name: str, per_second: float, seconds_left: float, blame: Blame) -> str:
    where, advice = blame
    return (
        f"MemoryMonitor({name}): this process grows steadily by {format_size(per_second * 3600)}/h,"
        f" {where}. At this pace memory runs out in {format_duration(seconds_left)}."
        f" A buffer that is still filling looks the same. {advice}"
    )


def inside(share: float, call: str, freed_by: str | None, leaking: int, envs: int) -> Blame:
    which = f", in {leaking} of the {envs} envs" if envs > 1 else ""
    place = f"the env's {call}()"
    if freed_by:
        place = f"the env, whose {call}() allocates more than its {freed_by}() frees"
    return f"{share:.0%} of it in {place}{which}", "`leakfree soak --explain` finds the lines."


def outside(share: float) -> Blame:
    advice = "`leakfree watch --explain` finds what the trainer keeps."
    return f"{share:.0%} of it outside the env", advice


def nobodys(blind_to: str) -> Blame:
    where = f"and it cannot be told whether in the env or outside: {blind_to}"
    return where, "Try `leakfree watch --explain`."
