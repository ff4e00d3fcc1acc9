"""Repetition times and time steps. Degrees depend on them, so unlike ones are never compared."""

from collections.abc import Iterable, Mapping

from vga_fmri.settings import NATIVE, Method

FEWEST_STEPS = 4  # in a graph of averaged volumes
_ROUNDING = 0.01  # as a share
_SHORTEST, _LONGEST = 0.01, 30.0  # seconds


def is_repetition_time(seconds: float) -> bool:
    return _SHORTEST <= seconds <= _LONGEST


def volumes_per_step(method: Method, repetition_time: float) -> int:
    """How many volumes are averaged: the number that comes nearest the time step. A tie goes up."""
    if method.mapping.time_step == NATIVE:
        return 1
    ratio = float(method.mapping.time_step) / round(repetition_time, 2)
    return max(int(round(ratio, 6) + 0.5), 1)


def shortest_segment(method: Method, repetition_time: float) -> int:
    """In volumes. Every phase of the averaging must leave enough steps for a graph."""
    averaged = volumes_per_step(method, repetition_time)
    return max(method.min_segment, (FEWEST_STEPS + 1) * averaged - 1 if averaged > 1 else 0)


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
