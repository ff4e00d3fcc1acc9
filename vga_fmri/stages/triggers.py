"""The scanner's triggers in a label file, which put a run on the labels' clock."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.stages.events import Interval

_NAMED = re.compile(r"\br\s*128\b|\bv\s+1\b|^tr$|volume|scan|trig|slice|ttl", re.IGNORECASE)
_FEWEST_VOLUMES = 10
_MOST_LOST = 2  # triggers in succession, within one run
_JITTER = 0.1  # of a step
_MOST_DRIFT = 0.01


@dataclass(frozen=True)
class Clock:
    """Where a run's volumes begin on the labels' clock, and how that is known."""

    start: float
    step: float
    source: str


@dataclass(frozen=True)
class Train:
    """Marks of one label, one a volume or one a slice, without a pause."""

    label: str
    start: float
    step: float  # per volume, with the two clocks' drift
    n_volumes: float

    @property
    def is_named(self) -> bool:
        """Whether its label says that it is the scanner's. A task can keep the same pace."""
        return bool(_NAMED.search(self.label))

    def clock(self) -> Clock:
        return Clock(self.start, self.step, f"the triggers {self.label!r}, from {self.start:.2f} s")


def find_trains(rows: Iterable[Interval], repetition_time: float) -> list[Train]:
    """The trains of the label that keeps the scanner's pace; of several, the likeliest label's."""
    onsets = defaultdict(set)
    for row in rows:
        if row.end - row.start < 1.01 * repetition_time:
            onsets[row.label].add(row.start)
    found = [_trains(label, np.sort(list(t)), repetition_time) for label, t in onsets.items()]

    def rank(trains: list[Train]) -> tuple[bool, float]:
        return trains[0].is_named, sum(train.n_volumes for train in trains)

    return max(filter(None, found), key=rank, default=[])


def _trains(label: str, onsets: Array, repetition_time: float) -> list[Train]:
    if len(onsets) < _FEWEST_VOLUMES:
        return []
    per_volume = max(1, round(repetition_time / np.median(np.diff(onsets))))
    steps = np.diff(onsets) * per_volume / repetition_time
    pauses = (abs(steps - steps.round()) > _JITTER) | (steps.round() > _MOST_LOST + 1)
    trains = []
    for part in np.split(np.arange(len(onsets)), 1 + np.flatnonzero(pauses)):
        marks = np.append(0, steps[part[:-1]].round().cumsum())
        if len(part) >= max(_FEWEST_VOLUMES * per_volume, 0.9 * marks[-1]):
            step, start = np.polyfit(marks / per_volume, onsets[part], 1)
            if abs(step / repetition_time - 1) < _MOST_DRIFT:
                trains.append(Train(label, float(start), float(step), (marks[-1] + 1) / per_volume))
    return trains
