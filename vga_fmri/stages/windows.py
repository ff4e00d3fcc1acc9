"""Comparable windows: degrees depend on a graph's length, so unlike people get graphs of one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vga_fmri.settings import WINDOW_SECONDS, Method
from vga_fmri.stages.segments import Segment

_SHORTEST = 16  # volumes


@dataclass(frozen=True, kw_only=True)
class Window(Segment):
    """Windows overlap, so each stands for fewer volumes than it has."""

    weight: float
    early_weight: float  # the part of that in the first half of the participant's data

    @property
    def counted(self) -> float:
        return self.weight


@dataclass(frozen=True)
class Cell:
    """What is known of one participant's windows of one stage in one session."""

    participant: str
    session: str | None
    stage: str
    n_volumes: int
    lengths: Sequence[int]  # of the windows: one, unless the repetition times differ
    repetition_times: Sequence[float]
    mean_fd: float | None = None  # of all the volumes scored so, in mm
    moved_share: float | None = None  # of those volumes, censored for it
    global_asymmetry: float | None = None  # of the mean signal, before denoising


def window_length(method: Method, repetition_time: float) -> int:
    usual = max(round(WINDOW_SECONDS / round(repetition_time, 2)), _SHORTEST)
    return method.mapping.window or usual


def lay_windows(segments: Sequence[Segment], lengths: Sequence[int]) -> tuple[Window, ...]:
    """As few as cover each segment that is long enough, evenly spaced. `lengths` go by segment."""
    fitting = [
        (s, length) for s, length in zip(segments, lengths, strict=True) if s.n_volumes >= length
    ]
    windows, early_left = [], sum(segment.n_volumes for segment, _ in fitting) / 2
    for segment, length in fitting:
        n_windows = -(-segment.n_volumes // length)
        weight = segment.n_volumes / n_windows
        for offset in np.linspace(0, segment.n_volumes - length, n_windows).round():
            first, early = segment.first_volume + int(offset), min(weight, early_left)
            windows.append(
                Window(
                    segment.bold, segment.stage, first, length, weight=weight, early_weight=early
                )
            )
            early_left -= early
    return tuple(windows)
