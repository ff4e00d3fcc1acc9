"""A participant's time course: the whole brain's asymmetry, window by window."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from vga_fmri.arrays import Array
from vga_fmri.inputs.plan import Plan
from vga_fmri.measures.degrees import main_score
from vga_fmri.stages.windows import WindowSet


class Point(NamedTuple):
    """One window. Times are in seconds from the run's first volume."""

    bold: str
    onset: float
    duration: float
    stage: str
    weight: float
    asymmetry: float


def traced_graph(graphs: Sequence[str]) -> str:
    return "vg" if "vg" in graphs else graphs[0]


def timecourse_columns(graphs: Sequence[str]) -> tuple[str, ...]:
    return *Point._fields[:-1], main_score([traced_graph(graphs)])


def timecourse(
    plan: Plan, window_sets: Sequence[WindowSet], by_run: Mapping[str, Mapping[int, Array]]
) -> list[Point]:
    """From each run's `timecourses`. Short windows are taken only if there are no others."""
    is_short, points = all(windows.is_short for windows in window_sets), []
    for run, by_set in by_run.items():
        seconds, own = plan.repetition_times[run], []
        for index in (index for index in by_set if window_sets[index].is_short == is_short):
            stage, pieces = window_sets[index].stage, window_sets[index].pieces
            windows = (window for window in pieces if window.bold == run)
            for window, value in zip(windows, by_set[index].tolist(), strict=True):
                onset = round(window.first_volume * seconds, 6)
                duration = round(window.n_volumes * seconds, 6)
                own.append(Point(run, onset, duration, stage, window.weight, value))
        points += sorted(own)
    return points
