"""Windows: degrees depend on a graph's length, so everyone's scores come from graphs of one."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.settings import SHORT_WINDOW_SECONDS, WINDOW_SECONDS, Method
from vga_fmri.stages.sampling import FEWEST_STEPS, volumes_per_step
from vga_fmri.stages.segments import Piece, Segment

_FEWEST_BY_DEFAULT = 16  # samples in a window
# How many windows cover a volume. Short ones only stand in for the others, and are laid sparsely.
_OVERLAP, _SHORT_OVERLAP = 8, 2
# A brief segment's weight is shared by so many, which then begin at several phases of a wave.
_FEWEST_STARTS = 6


class Window(Piece):
    """One graph. Its weight follows its chance of clearing the margins."""

    @property
    def graphs(self) -> list[tuple[int, int]]:
        return super().graphs[:1]


@dataclass(frozen=True)
class WindowSet:
    """One participant's windows of one stage in one session."""

    stage: str
    session: str | None
    is_short: bool
    pieces: tuple[Piece, ...]

    @cached_property
    def n_volumes(self) -> int:
        """Each counts once, however many windows cover it."""
        covered: dict[str, set[int]] = defaultdict(set)
        for window in self.pieces:
            covered[window.bold].update(range(window.first_volume, window.volumes.stop))
        return sum(map(len, covered.values()))

    def halves(self) -> Array:
        """Which windows (2, windows) lie in the first and in the second half of their own run's.

        Those across the middle are in neither, so the halves share no volume.
        """
        runs = np.array([window.bold for window in self.pieces])
        firsts, stops, weights = np.transpose(
            [(window.first_volume, window.volumes.stop, window.weight) for window in self.pieces]
        )
        halves = np.zeros((2, len(runs)), bool)
        for own in (np.flatnonzero(runs == run) for run in set(runs)):
            before = weights[own].cumsum()
            after = before[-1] - np.append(0, before)[firsts[own].searchsorted(stops[own])]
            if (smaller_half := np.minimum(before, after).round(9)).any():
                middle = stops[own][smaller_half.argmax()]
                halves[:, own] = stops[own] <= middle, firsts[own] >= middle
        return halves


@dataclass(frozen=True)
class Cell:
    """What is known of a `WindowSet`."""

    participant: str
    session: str | None
    stage: str
    n_volumes: int
    lengths: Sequence[int]  # of the windows in volumes: one, unless the repetition times differ
    repetition_times: Sequence[float]
    mean_fd: float | None = None  # of all the volumes scored so, in mm
    moved_share: float | None = None  # of those volumes, censored for it
    is_short: bool = False
    columns: Sequence[str] = ()  # the scores in its file, in their order


def window_steps(method: Method, repetition_time: float, is_short: bool) -> int | None:
    """The time steps in a window. None if there are no short windows beside the usual ones."""
    averaged, seconds = volumes_per_step(method, repetition_time), round(repetition_time, 2)
    if typed := method.mapping.window:
        return None if is_short else max(typed // averaged, FEWEST_STEPS)
    usual = max(round(WINDOW_SECONDS / (averaged * seconds)), _FEWEST_BY_DEFAULT)
    short = max(round(SHORT_WINDOW_SECONDS / seconds), _FEWEST_BY_DEFAULT) // averaged
    if not is_short:
        return usual
    return short if FEWEST_STEPS <= short < usual else None


def lay_windows(
    segments: Sequence[Segment],
    method: Method,
    repetition_times: Mapping[str, float],
    clearances: Mapping[str, Array],
    is_short: bool,
) -> tuple[Piece, ...]:
    """Evenly spaced over each segment, from end to end. A run without a clearance has no margin."""
    windows = []
    for segment in segments:
        run, time = segment.bold, repetition_times[segment.bold]
        averaged, n_steps = volumes_per_step(method, time), window_steps(method, time, is_short)
        if not n_steps or (length := n_steps * averaged) > segment.n_volumes:
            continue
        last, overlap = segment.n_volumes - length, _SHORT_OVERLAP if is_short else _OVERLAP
        n_due = math.ceil(last * overlap / length) + 1
        firsts = segment.first_volume + _offsets(last, max(n_due, _FEWEST_STARTS), averaged)
        weights = np.full(len(firsts), n_due / len(firsts))
        if run in clearances:
            weights *= clearances[run][0, firsts] * clearances[run][1, firsts + length - 1]
        windows += [
            Window(run, first, length, averaged, weight)
            for first, weight in zip(firsts.tolist(), weights.tolist(), strict=True)
        ]
    return tuple(windows)


def _offsets(last: int, n_windows: int, averaged: int) -> Array:
    """From 0 to `last`. They take the phases of the averaging in turn, so that every one counts."""
    even = np.linspace(0, last, n_windows)
    phases = np.arange(len(even)) % averaged
    in_phase = phases + averaged * np.rint((even - phases) / averaged).astype(int)
    return np.unique(np.append(in_phase[:-1].clip(0, last), last))
