"""The designs of stages and contrasts: who has the paper's maps, and who has windows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.group.design import (
    Design,
    Member,
    Participant,
    keeps_enough,
    too_few,
    too_few_in_windows,
)
from vga_fmri.stages.sampling import are_alike, distinct_times
from vga_fmri.stages.windows import Cell

_UNLIKE_TIMES = "unlike repetition times in the two"


def stage_design(
    stages: tuple[str, ...], everyone: tuple[Participant, ...], is_matched: bool = True
) -> Design:
    """A contrast that the participant level did not match in length has windows only."""
    of_stages = (m for p in everyone for m in p.segment_maps if set(m.names.stages) == set(stages))
    segments = tuple(of_stages)
    with_maps = {maps.names.participant for maps in segments}
    lacking = {p.name: _why_no_maps(p, stages) for p in everyone if p.name not in with_maps}
    usual, short = (
        replace(
            _on_windows(stages, everyone, is_short),
            segments=segments,
            left_out_of_anovas=lacking if is_matched else {},
        )
        for is_short in (False, True)
    )
    n_possible = len(segments) if is_matched else len(short.members)

    def suffices(design: Design) -> bool:
        return not design.why_skipped and keeps_enough(len(design.members), n_possible)

    best = usual if suffices(usual) or len(usual.members) >= len(short.members) else short
    if suffices(best) or (too_few(len(segments)) and len(best.members) >= len(segments)):
        return best
    return replace(best, uses_segments=True, left_out=lacking)


def _on_windows(
    stages: tuple[str, ...], everyone: tuple[Participant, ...], is_short: bool
) -> Design:
    members, left_out = [], {}
    for participant in everyone:
        cells = [c for c in participant.cells if c.is_short == is_short and c.stage in stages]
        row = _contrast_row(cells, stages) if len(stages) == 2 else _stage_row(cells)
        if row.any():
            used = tuple(cell for cell, weight in zip(cells, row, strict=True) if weight)
            members.append(Member(participant, used, row[None, row != 0]))
            continue
        brief = (too_few_in_windows(s) for s in stages if all(c.stage != s for c in cells))
        reasons = *map(participant.why_lacking, stages), *brief, _UNLIKE_TIMES
        left_out[participant.name] = next(filter(None, reasons))
    return Design(stages, tuple(members), everyone, left_out)


def _why_no_maps(participant: Participant, stages: tuple[str, ...]) -> str:
    if lacking := next(filter(None, map(participant.why_lacking, stages)), None):
        return lacking
    if set(stages) in map(set, participant.unlike_pairs):
        return _UNLIKE_TIMES
    return f"fewer than {participant.min_volumes} usable volumes after length matching"


def _stage_row(cells: Sequence[Cell]) -> Array:
    """The mean of the sessions by their volumes, scaled to the variance of one volume."""
    volumes = np.array([cell.n_volumes for cell in cells])
    return np.asarray(volumes / np.sqrt(volumes.sum()))


def _contrast_row(cells: Sequence[Cell], stages: tuple[str, ...]) -> Array:
    """Likewise for the first stage minus the second, compared on like windows only."""
    row, total = np.zeros(len(cells)), 0.0
    times = distinct_times(cell.repetition_times[0] for cell in cells)
    for time, length in product(times, sorted({cell.lengths[0] for cell in cells})):
        alike = [
            set(cell.lengths) == {length} and all(are_alike(time, t) for t in cell.repetition_times)
            for cell in cells
        ]
        first, second = (
            np.multiply([cell.n_volumes * (cell.stage == stage) for cell in cells], alike)
            for stage in stages
        )
        if first.any() and second.any():
            precision = 1 / (1 / first.sum() + 1 / second.sum())
            row += precision * (first / first.sum() - second / second.sum())
            total += precision
    return np.asarray(row / np.sqrt(total or 1))
