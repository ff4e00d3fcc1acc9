"""From a run's rows of labels to the stage of each volume."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.stages.events import ROUNDING, Interval, epoch_markers, lasting_rows
from vga_fmri.stages.sheet import Entry, Sheet
from vga_fmri.stages.vocabulary import (
    UNCERTAIN,
    UNSCORED,
    code_key,
    doubt,
    sleep_stage,
    translate,
)
from vga_fmri.tables import to_number

USUAL_EPOCH = 30.0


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

    def _by_position(self, entries: list[Entry]) -> list[Interval]:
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
            Interval((position - first) * step, (position - first + 1) * step, e.label, e.line)
            for position, e in zip(positions, entries, strict=True)
        ]

    def _by_onset(self, entries: list[Entry]) -> list[Interval]:
        """Rows with onsets, which last for their duration or else for one epoch."""
        among_events = self.sheet.holds_events
        entries = [e for e in entries if e.label or e.times["onset"]]
        if among_events:  # another event's missing time is no concern here
            entries = [e for e in entries if self._is_stage(e.label) or _is_timed(e)]
        rows = [self._interval(entry) for entry in entries]
        named = [row for row in rows if self._is_stage(row.label)]
        lengths = [row.end - row.start for row in named or rows if not doubt(row.label)]
        if lengths and max(lengths) < min(1.0, self.repetition_time / 2):
            if among_events:
                rows = epoch_markers(rows, self._is_stage, "duration" not in entries[0].times)
            step = self._epoch([row.start for row in rows if doubt(row.label) != UNSCORED])
            return [row._replace(end=row.start + step) for row in rows]
        for entry in entries:
            if self._is_stage(entry.label) and _length(entry) is None:
                raise InputError(
                    f"{self.sheet.path}, line {entry.line}: this stage has no duration, and "
                    "others do. Give it one."
                )
        rows = [row for row in rows if row.end > row.start]
        return lasting_rows(rows, self._is_stage, self.repetition_time) if among_events else rows

    def _interval(self, entry: Entry) -> Interval:
        start, length = self._time(entry, "onset"), _length(entry) or 0
        if length < 0:
            raise InputError(
                f"{self.sheet.path}, line {entry.line}: the row ends before it starts. Mend it."
            )
        return Interval(start, start + length, entry.label, entry.line)

    def _is_stage(self, label: str) -> bool:
        return bool(sleep_stage(label)) or code_key(label) in self.codes

    def _epoch(self, onsets: list[float]) -> float:
        steps = [round(b - a, 3) for a, b in pairwise(sorted(set(onsets)))]
        if self.epoch_length or not steps:
            return self.epoch_length or USUAL_EPOCH
        step = Counter(sorted(steps)).most_common(1)[0][0]
        regular = sum(abs(other - step) < ROUNDING for other in steps)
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

    def _check_overlap(self, scored: list[Interval]) -> None:
        for earlier, later in pairwise(scored):
            if later.start < earlier.end - ROUNDING:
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


def _length(entry: Entry) -> float | None:
    onset, duration, end = (to_number(entry.times.get(r, "")) for r in ("onset", "duration", "end"))
    return end - onset if duration is None and end is not None and onset is not None else duration


def _is_timed(entry: Entry) -> bool:
    return to_number(entry.times["onset"]) is not None and (_length(entry) or 0) >= 0
