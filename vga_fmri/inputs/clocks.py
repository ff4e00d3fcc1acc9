"""Where a run lies on the clock of its labels."""

from collections.abc import Callable
from typing import NamedTuple

from vga_fmri.errors import InputError
from vga_fmri.stages.sheet import Entry
from vga_fmri.stages.timeline import Timeline, is_timed
from vga_fmri.stages.triggers import Clock, Train, find_trains

_AT_ZERO = 0.25  # of a volume


class Peer(NamedTuple):
    """One of the runs that the same rows score. `time` orders them, if anything does."""

    is_this: bool
    n_volumes: int | None
    time: str | None


def find_clock(
    timeline: Timeline, entries: list[Entry], peers: Callable[[], list[Peer]]
) -> Clock | None:
    """By the scanner's triggers among the rows. None if the labels count from the run's start."""
    timed = [e for e in entries if is_timed(e) and not timeline.words.is_stage(e.label)]
    trains = find_trains(map(timeline.interval, timed), timeline.repetition_time)
    n = timeline.n_volumes
    fitting = [train for train in trains if train.n_volumes == n]
    if not fitting and not any(t.is_named or t.n_volumes > 0.9 * n for t in trains):
        return None
    is_bids = timeline.sheet.path.name.endswith("events.tsv") and not timeline.sheet.of_eeg
    if is_bids and not trains[0].is_named:
        return None  # a task's events, on the clock that BIDS prescribes
    if len(trains) == 1 and _begins_at_zero(trains[0], n, is_bids) and (is_bids or not fitting):
        return None
    rivals = [peer for peer in peers() if peer.n_volumes in (n, None)]
    times = [peer.time for peer in rivals]
    if len(fitting) == len(rivals) == 1:
        return fitting[0].clock()
    if len(fitting) == len(rivals) == len(set(times) - {None}):
        in_order = sorted(rivals, key=lambda peer: peer.time or "")
        return next(t.clock() for t, peer in zip(fitting, in_order, strict=True) if peer.is_this)
    listed = ", ".join(f"{train.n_volumes:g} from {train.start:.2f} s" for train in trains[:8])
    raise InputError(
        f"{timeline.sheet.path}: its triggers {trains[0].label!r} mark volumes ({listed}), and it "
        f"is unclear which are the {n} of {timeline.run_name}. Give the first stored volume's time "
        "with --stage-offset, or for each run in a column stage_offset of its scans.tsv."
    )


def _begins_at_zero(train: Train, n_volumes: int, is_bids: bool) -> bool:
    """Whether the triggers agree that the run's first stored volume is at 0."""
    before = -train.start / train.step
    has_one_there = abs(before - round(before)) < _AT_ZERO and round(before) >= 0
    return has_one_there and (is_bids or train.n_volumes - round(before) <= n_volumes)
