"""Telling stages from the other events in a column such as `trial_type`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vga_fmri.stages.vocabulary import UNCERTAIN, doubt, integer_code

ROUNDING = 0.05  # seconds by which rounded times may overlap
_SHORTEST_EPOCH = 10.0  # a number that lasts less is a trigger code
_SHORTEST_CONDITION = 25  # volumes; an unknown label that never lasts as long is an event


class Interval(NamedTuple):
    start: float
    end: float
    label: str
    line: int


def epoch_markers(
    rows: list[Interval], is_stage: Callable[[str], bool], numbers_are_codes: bool
) -> list[Interval]:
    """Among rows without a length: the stages, and numbers unless they may be triggers."""
    beside_stages = any(is_stage(row.label) for row in rows)

    def marks_epoch(label: str) -> bool:
        if is_stage(label):
            return True
        if code := integer_code(label):
            return numbers_are_codes or (beside_stages and code in ("1", "2", "3"))
        return beside_stages and doubt(label) == UNCERTAIN

    return [row for row in rows if marks_epoch(row.label)]


def lasting_rows(
    rows: list[Interval], is_stage: Callable[[str], bool], repetition_time: float
) -> list[Interval]:
    """The stages, and other labels that behave like stages: long, and never during one."""
    stages = np.array([row[:2] for row in rows if is_stage(row.label)]).reshape(-1, 2)
    stretches: dict[str, tuple[float, float]] = {}
    lasting, during_stage = set(), set()
    for start, end, label, _ in sorted(rows):
        if is_stage(label) or doubt(label):
            lasting.add(label)
            continue
        began, ended = stretches.get(label, (start, start))
        began = began if start <= ended + ROUNDING else start
        stretches[label] = began, end
        shortest = _SHORTEST_EPOCH if integer_code(label) else _SHORTEST_CONDITION * repetition_time
        if end - began >= shortest:
            lasting.add(label)
        if ((stages[:, 0] < end - ROUNDING) & (stages[:, 1] > start + ROUNDING)).any():
            during_stage.add(label)
    return [row for row in rows if row.label in lasting and row.label not in during_stage]
