"""Telling stages from the other events in a column such as `trial_type`."""

from typing import NamedTuple

import numpy as np

from vga_fmri.stages.vocabulary import Vocabulary, gap_kind

ROUNDING = 1.0  # seconds by which rounded times may overlap, or lie apart
_SHORTEST_EPOCH = 10.0  # a code that lasts less is a trigger or a button
_SHORTEST_CONDITION = 25  # volumes; an unknown label that never lasts as long is an event


class Interval(NamedTuple):
    start: float
    end: float
    label: str
    line: int


def lasting_rows(rows: list[Interval], words: Vocabulary, repetition_time: float) -> list[Interval]:
    """The stages, and other labels that behave like stages: long, and not during one."""
    stages = np.array([row[:2] for row in rows if words.is_stage(row.label)]).reshape(-1, 2)
    stretches: dict[str, tuple[float, float]] = {}
    lasting, during_stage = set(), set()
    for start, end, label, _ in sorted(rows):
        if words.is_stage(label) or gap_kind(words.spelled(label)):
            lasting.add(label)
            continue
        began, ended = stretches.get(label, (start, start))
        began = began if start <= ended + min(ROUNDING, (end - start) / 20) else start
        stretches[label] = began, end
        is_code = words.is_code(label)
        if end - began >= (_SHORTEST_EPOCH if is_code else _SHORTEST_CONDITION * repetition_time):
            lasting.add(label)
        # A small overlap makes no event: it is rounding, or else a fault that is reported.
        shared = (stages[:, 1].clip(max=end) - stages[:, 0].clip(start)).clip(0)
        if 2 * shared.sum() > end - start or (shared >= stages[:, 1] - stages[:, 0]).any():
            during_stage.add(label)
    return [row for row in rows if row.label in lasting - during_stage]
