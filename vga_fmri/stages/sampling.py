"""Repetition times. Degrees depend on them, so unlike ones are never compared."""

from collections.abc import Iterable, Mapping

_ROUNDING = 0.01  # as a share
_SHORTEST, _LONGEST = 0.01, 30.0  # seconds


def is_repetition_time(seconds: float) -> bool:
    return _SHORTEST <= seconds <= _LONGEST


def are_alike(first: float, second: float) -> bool:
    return abs(first - second) <= _ROUNDING * max(first, second)


def distinct_times(times: Iterable[float]) -> list[float]:
    """One for each set of times that differ only by rounding, the shortest first."""
    distinct: list[float] = []
    for time in sorted(times):
        if not distinct or not are_alike(distinct[-1], time):
            distinct.append(time)
    return distinct


def spell_times(times: Iterable[float]) -> str:
    return " and ".join(f"{time:g}" for time in distinct_times(times)) + " s"


def pooling_warning(times: Mapping[str, Iterable[float]]) -> str | None:
    """What to tell of a study with these repetition times, by participant."""
    distinct = distinct_times(time for of_one in times.values() for time in of_one)
    if len(distinct) < 2:
        return None
    owners = {
        time: [name for name, of_one in times.items() if any(are_alike(time, t) for t in of_one)]
        for time in distinct
    }
    listed = "; ".join(f"{time:g} s for {', '.join(names)}" for time, names in owners.items())
    return (
        f"unlike repetition times are pooled: {listed}. The tests stay valid, but an effect's size "
        "and side depend on that time. --participant-label and --task-id select one."
    )
