"""From a run's rows of labels to the stage of each volume."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.stages.sheet import Entry, Sheet
from vga_fmri.stages.vocabulary import (
    UNCERTAIN,
    UNSCORED,
    code_key,
    doubt,
    integer_code,
    sleep_stage,
    translate,
)
from vga_fmri.tables import to_number

USUAL_EPOCH = 30.0
_SHORTEST_EPOCH = 10.0  # a number that lasts less, among other events, is a trigger code
_SHORTEST_CONDITION = 25  # volumes; an unknown label that never lasts as long is an event
_ROUNDING = 0.05  # seconds by which rounded times may overlap


class _Interval(NamedTuple):
    start: float
    end: float
    label: str
    line: int


@dataclass(frozen=True)
class Timeline:
    """The time axis of one run, and how to read a sheet onto it."""

    sheet: Sheet
    run_name: str
    n_volumes: int
    repetition_time: float
    codes: Mapping[str, str]
    epoch_length: float | None = None
    study_names_wake: bool = False

    @property
    def duration(self) -> float:
        return self.n_volumes * self.repetition_time

    def stage_per_volume(self, entries: list[Entry]) -> Array | None:
        """The stage at the middle of each volume, or None if these rows hold no stages."""
        if not entries:
            return None
        timed = "onset" in entries[0].times
        intervals = self._by_onset(entries) if timed else self._by_position(entries)
        labels = {interval.label for interval in intervals}
        meaning = translate(labels, self.codes, self.sheet.path, self.study_names_wake)
        scored = sorted(i for i in intervals if meaning[i.label] not in (UNSCORED, UNCERTAIN))
        if not scored and UNCERTAIN not in meaning.values():
            return None
        self._check_overlap(scored)
        self._check_extent(min(i.start for i in intervals), max(i.end for i in intervals))
        # Rounded, so that a middle that falls on a boundary goes to the later stage every time.
        middles = np.round((np.arange(self.n_volumes) + 0.5) * self.repetition_time, 6)
        stages = np.full(self.n_volumes, UNSCORED, object)
        painted = [i for i in intervals if meaning[i.label] == UNCERTAIN] + scored
        bounds = middles.searchsorted(np.round([(i.start, i.end) for i in painted], 6))
        for interval, (first, stop) in zip(painted, bounds.tolist(), strict=True):
            stages[first:stop] = meaning[interval.label]
        return stages

    def _by_position(self, entries: list[Entry]) -> list[_Interval]:
        """Rows that are volumes or epochs, numbered or in order."""
        columns = entries[0].times
        counter = next((role for role in ("volume", "epoch") if role in columns), None)
        if "duration" in columns and not counter:
            raise InputError(f"{self.sheet.path}: durations need onsets. Add a column 'onset'.")
        per_volume = counter == "volume" or (not counter and len(entries) == self.n_volumes)
        step = self.repetition_time if per_volume else self.epoch_length or USUAL_EPOCH
        positions = [self._time(e, counter) for e in entries] if counter else range(len(entries))
        first = min(1, *positions)
        extent = (max(positions) - first + 1) * step
        if abs(extent - self.duration) > max(step, USUAL_EPOCH) + self.repetition_time:
            unit = "volumes" if per_volume else f"epochs of {step:g} s"
            raise self._misfit(
                f"{len(entries)} labels, read as {unit}, last {extent:g} s",
                "Give one label per volume, or the epochs' length with --epoch-length",
            )
        return [
            _Interval((position - first) * step, (position - first + 1) * step, e.label, e.line)
            for position, e in zip(positions, entries, strict=True)
        ]

    def _by_onset(self, entries: list[Entry]) -> list[_Interval]:
        """Rows with onsets, which last for their duration or else for one epoch."""
        rows = [self._interval(e) for e in entries if e.label or e.times["onset"]]
        named = [row for row in rows if self._is_stage(row.label)]
        lengths = [row.end - row.start for row in named or rows if not doubt(row.label)]
        if lengths and max(lengths) < min(1.0, self.repetition_time / 2):
            if self.sheet.holds_events:
                numbers = "duration" not in entries[0].times
                rows = [row for row in rows if self._is_marked_epoch(row.label, named, numbers)]
            step = self._epoch([row.start for row in rows if doubt(row.label) != UNSCORED])
            return [row._replace(end=row.start + step) for row in rows]
        for row, entry in zip(rows, entries, strict=False):
            if row.line == entry.line and row.end == row.start and self._is_stage(row.label):
                self._time(entry, "duration" if "duration" in entry.times else "end")
        rows = [row for row in rows if row.end > row.start]
        return self._without_events(rows) if self.sheet.holds_events else rows

    def _interval(self, entry: Entry) -> _Interval:
        start = self._time(entry, "onset")
        duration, end = (to_number(entry.times.get(role, "")) for role in ("duration", "end"))
        end = start + duration if duration is not None else start if end is None else end
        if end < start:
            raise InputError(
                f"{self.sheet.path}, line {entry.line}: the row ends before it starts. Mend it."
            )
        return _Interval(start, end, entry.label, entry.line)

    def _is_stage(self, label: str) -> bool:
        return bool(sleep_stage(label)) or code_key(label) in self.codes

    def _is_marked_epoch(self, label: str, named: list[_Interval], numbers: bool) -> bool:
        """Among events without durations: stages, and codes unless they may be triggers."""
        if integer_code(label) and not self._is_stage(label):
            return numbers or (bool(named) and integer_code(label) in ("1", "2", "3"))
        return self._is_stage(label) or (bool(named) and doubt(label) == UNCERTAIN)

    def _without_events(self, rows: list[_Interval]) -> list[_Interval]:
        """Keep stages, and other labels that behave like stages: long, and never beside one."""
        stages = np.array([row[:2] for row in rows if self._is_stage(row.label)]).reshape(-1, 2)
        longest: dict[str, float] = {}
        stretch: dict[str, tuple[float, float]] = {}
        beside_stage = set()
        for start, end, label, _ in sorted(rows):
            if self._is_stage(label) or doubt(label):
                continue
            began, ended = stretch.get(label, (start, start))
            stretch[label] = began if start <= ended + _ROUNDING else start, end
            longest[label] = max(longest.get(label, 0), end - stretch[label][0])
            if ((stages[:, 0] < end - _ROUNDING) & (stages[:, 1] > start + _ROUNDING)).any():
                beside_stage.add(label)
        shortest = _SHORTEST_CONDITION * self.repetition_time
        events = beside_stage | {
            label
            for label, length in longest.items()
            if length < (_SHORTEST_EPOCH if integer_code(label) else shortest)
        }
        return [row for row in rows if row.label not in events]

    def _epoch(self, onsets: list[float]) -> float:
        steps = [round(b - a, 3) for a, b in pairwise(sorted(set(onsets)))]
        if self.epoch_length or not steps:
            return self.epoch_length or USUAL_EPOCH
        step = Counter(sorted(steps)).most_common(1)[0][0]
        regular = sum(abs(other - step) < _ROUNDING for other in steps)
        if 2 * regular <= len(steps) or step > 2 * USUAL_EPOCH:
            raise InputError(
                f"{self.sheet.path}: the rows have no durations, and their onsets are not one "
                "epoch apart. Add a column 'duration', or give --epoch-length."
            )
        return step

    def _time(self, entry: Entry, role: str) -> float:
        number = to_number(entry.times[role])
        if number is None:
            raise InputError(
                f"{self.sheet.path}, line {entry.line}: the {role} {entry.times[role]!r} is not a "
                "number. Write plain numbers, with times in seconds from the run's start."
            )
        return number

    def _check_overlap(self, scored: list[_Interval]) -> None:
        for earlier, later in pairwise(scored):
            if later.start < earlier.end - _ROUNDING:
                raise self._misfit(
                    f"line {earlier.line} ({earlier.label}, {earlier.start:g} to {earlier.end:g} "
                    f"s) overlaps line {later.line} ({later.label}, {later.start:g} to "
                    f"{later.end:g} s); the labels add up to "
                    f"{sum(i.end - i.start for i in scored):g} s",
                    "Give each moment one stage, and each run its own rows",
                )

    def _check_extent(self, start: float, end: float) -> None:
        slack = 2 * max(self.epoch_length or 0, USUAL_EPOCH)
        if not self.duration / 2 <= end <= self.duration + slack or start >= self.duration:
            raise self._misfit(
                f"the labels run from {start:g} to {end:g} s",
                "Check the file and the repetition time, give times in seconds from the run's "
                "start, and mark a long unscored end with a row of n/a",
            )

    def _misfit(self, finding: str, remedy: str) -> InputError:
        return InputError(
            f"{self.sheet.path}: {finding}, and {self.run_name} has {self.n_volumes} volumes that "
            f"last {self.duration:g} s. {remedy}."
        )
