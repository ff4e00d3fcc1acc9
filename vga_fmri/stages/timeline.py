"""From a run's rows of labels to the stage of each volume."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.stages.events import ROUNDING, Interval, lasting_rows
from vga_fmri.stages.sheet import Entry, Sheet
from vga_fmri.stages.triggers import Clock
from vga_fmri.stages.vocabulary import UNCERTAIN, UNSCORED, Vocabulary, casts_doubt, gap_kind
from vga_fmri.tables import to_number

USUAL_EPOCH = 30.0
IGNORED = "(an event, ignored)"
_OFFSET = "if they are on the EEG's clock, give the first volume's time on it with --stage-offset"


@dataclass(frozen=True)
class Reading:
    """What a run's labels were taken to mean."""

    clock: str
    unit: str
    meanings: dict[str, str]  # by label
    spellings: dict[str, str]  # by label: itself, or what its code stands for


@dataclass(frozen=True)
class Timeline:
    """One run's time axis, and how to read a sheet onto it. No `clock` means the run's own."""

    sheet: Sheet
    words: Vocabulary
    run_name: str
    n_volumes: int
    repetition_time: float
    epoch_length: float | None = None
    clock: Clock | None = None

    @property
    def duration(self) -> float:
        return self.n_volumes * self.repetition_time

    def read(self, entries: list[Entry]) -> tuple[Array, Reading] | None:
        """The stage at the middle of each volume, or None if these rows hold no stages."""
        timed = "onset" in entries[0].times
        intervals, unit = self._by_onset(entries) if timed else self._by_position(entries)
        meaning = self.words.translate({interval.label for interval in intervals})
        scored = sorted(i for i in intervals if meaning[i.label] not in (UNSCORED, UNCERTAIN))
        if not scored and UNCERTAIN not in meaning.values():
            return None
        self._check_overlap(scored)
        self._check_extent(min(i.start for i in intervals), max(i.end for i in intervals))
        clock = self.clock or Clock(0, self.repetition_time, "the run's own")
        # Rounded, so that a middle that falls on a boundary goes to the later stage every time.
        middles = np.round(clock.start + (np.arange(self.n_volumes) + 0.5) * clock.step, 6)
        beneath = [i for i in intervals if meaning[i.label] == UNCERTAIN]
        above = [i for i in intervals if casts_doubt(self.words.spelled(i.label))]
        stages = np.full(self.n_volumes, UNSCORED, object)
        for interval in (*beneath, *scored):
            first, stop = middles.searchsorted(np.round(interval[:2], 6))
            stages[first:stop] = meaning[interval.label]
        for interval in above:
            # However brief, it spoils the volume that it falls in.
            shortfall = max(0, clock.step - (interval.end - interval.start)) / 2
            widened = interval.start - shortfall, interval.end + shortfall
            first, stop = middles.searchsorted(
                np.round(widened, 6), "right" if shortfall else "left"
            )
            stages[first:stop] = meaning[interval.label]
        labels = sorted({entry.label for entry in entries})
        meanings = {label: meaning.get(label, IGNORED) for label in labels}
        spellings = {label: self.words.spelled(label) for label in meaning}
        return stages, Reading(clock.source, unit, meanings, spellings)

    def _by_position(self, entries: list[Entry]) -> tuple[list[Interval], str]:
        """Rows that are volumes or epochs, numbered or in order."""
        columns = entries[0].times
        counter = next((role for role in ("volume", "epoch") if role in columns), None)
        if "duration" in columns and not counter:
            raise InputError(f"{self.sheet.path}: durations need onsets. Add a column 'onset'.")
        per_volume = counter == "volume" or (not counter and len(entries) == self.n_volumes)
        step = self.repetition_time if per_volume else self.epoch_length or USUAL_EPOCH
        positions = [self._time(e, counter) for e in entries] if counter else range(len(entries))
        first, unit = min(1, *positions), "volumes" if per_volume else f"epochs of {step:g} s"
        extent = (max(positions) - first + 1) * step
        most = self.duration + (step / 2 if per_volume else step + self.repetition_time)
        least = self.duration - max(step, USUAL_EPOCH) - self.repetition_time
        if not (self.clock or least <= extent <= most):
            raise self._misfit(
                f"{len(entries)} labels, read as {unit}, last {extent:g} s",
                f"Give one label per volume, or the epochs' length with --epoch-length; {_OFFSET}",
            )
        intervals = [
            Interval((position - first) * step, (position - first + 1) * step, e.label, e.line)
            for position, e in zip(positions, entries, strict=True)
        ]
        return intervals, unit

    def _by_onset(self, entries: list[Entry]) -> tuple[list[Interval], str]:
        """Rows with onsets, which last for their duration or else for one epoch."""
        among_events, is_stage = self.sheet.holds_events, self.words.is_stage
        entries = [e for e in entries if e.label or e.times["onset"]]
        if among_events:  # another event's missing time is no concern here
            entries = [e for e in entries if is_stage(e.label) or is_timed(e)]
        rows = [self.interval(entry) for entry in entries]
        flags = [row for row in rows if casts_doubt(self.words.spelled(row.label))]
        named = [row for row in rows if is_stage(row.label)]
        lengths = [row.end - row.start for row in named or rows if not gap_kind(row.label)]
        if lengths and max(lengths) < min(1.0, self.repetition_time / 2):
            return self._by_marker(rows, flags, "duration" in entries[0].times)
        for entry in entries:
            if is_stage(entry.label) and _length(entry) is None:
                raise InputError(
                    f"{self.sheet.path}, line {entry.line}: this stage has no duration, and "
                    "others do. Give it one."
                )
        rows = [row for row in rows if row.end > row.start]
        if among_events:
            rows = lasting_rows(rows, self.words, self.repetition_time)
        return [*rows, *(row for row in flags if row.end == row.start)], "seconds"

    def _by_marker(
        self, rows: list[Interval], flags: list[Interval], has_durations: bool
    ) -> tuple[list[Interval], str]:
        """Rows without a length. Among events with durations, a bare code is a trigger."""
        if self.sheet.holds_events:
            rows = [
                row
                for row in rows
                if self.words.is_stage(row.label)
                or (gap_kind(row.label) == UNCERTAIN and row.end - row.start < 1)
                or (not has_durations and self.words.is_code(row.label))
            ]
        step = self._epoch([row.start for row in rows if gap_kind(row.label) != UNSCORED])
        epochs = [row._replace(end=max(row.end, row.start + step)) for row in rows]
        others = [flag for flag in flags if epochs and flag not in rows]
        return [*epochs, *others], f"seconds, in epochs of {step:g} s"

    def interval(self, entry: Entry) -> Interval:
        start, length = self._time(entry, "onset"), _length(entry) or 0
        if length < 0:
            raise InputError(
                f"{self.sheet.path}, line {entry.line}: the row ends before it starts. Mend it."
            )
        return Interval(start, start + length, entry.label, entry.line)

    def _epoch(self, onsets: list[float]) -> float:
        steps = [round(b - a, 3) for a, b in pairwise(sorted(set(onsets)))]
        if self.epoch_length or not steps:
            return self.epoch_length or USUAL_EPOCH
        step = Counter(sorted(steps)).most_common(1)[0][0]
        regular = sum(abs(other - step) < step / 20 for other in steps)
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
            allowed = min(
                ROUNDING, (earlier.end - earlier.start) / 2, (later.end - later.start) / 2
            )
            if later.start < earlier.end - allowed:
                raise self._misfit(
                    f"line {earlier.line} ({earlier.label}, {earlier.start:g} to {earlier.end:g} "
                    f"s) overlaps line {later.line} ({later.label}, {later.start:g} to "
                    f"{later.end:g} s); the labels add up to "
                    f"{sum(i.end - i.start for i in scored):g} s",
                    "Give each moment one stage and each run its own rows, or drop a label that is "
                    "no stage with --stage-codes LABEL=n/a",
                )

    def _check_extent(self, start: float, end: float) -> None:
        finding = f"the labels run from {start:g} to {end:g} s"
        if self.clock:
            covered = min(end, self.clock.start + self.duration) - max(start, self.clock.start)
            if 2 * covered < self.duration:
                finding += f", the run starts at {self.clock.start:g} s"
                raise self._misfit(finding, "Check --stage-offset, or mark the rest with n/a")
            return
        # An EEG begins before the scanner does. Its labels can be on the run's clock only if they
        # begin and end with the run.
        slack = max(self.epoch_length or 0, USUAL_EPOCH)
        earliest_end = self.duration - slack if self.sheet.of_eeg else self.duration / 2
        latest_start = ROUNDING if self.sheet.of_eeg else self.duration
        if not earliest_end <= end <= self.duration + slack or start >= latest_start:
            raise self._misfit(
                finding,
                "Check the file and the repetition time, give times in seconds, and mark a long "
                f"unscored end with a row of n/a; {_OFFSET}",
            )
        if abs(end - self.n_volumes) <= 1 and abs(end - self.duration) > slack:
            raise self._misfit(
                f"{finding}, as if they counted volumes",
                "Give times in seconds, or mark the unscored end with a row of n/a",
            )

    def _misfit(self, finding: str, remedy: str) -> InputError:
        return InputError(
            f"{self.sheet.path}: {finding}, and {self.run_name} has {self.n_volumes} volumes that "
            f"last {self.duration:g} s. {remedy}."
        )


def is_timed(entry: Entry) -> bool:
    return to_number(entry.times.get("onset", "")) is not None and (_length(entry) or 0) >= 0


def _length(entry: Entry) -> float | None:
    onset, duration, end = (to_number(entry.times.get(r, "")) for r in ("onset", "duration", "end"))
    return end - onset if duration is None and end is not None and onset is not None else duration
