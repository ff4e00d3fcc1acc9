"""The designs of stages and contrasts: who has the paper's maps, and who has windows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.group.design import Design, Member, Participant
from vga_fmri.stages.sampling import are_alike, distinct_times
from vga_fmri.stages.windows import Cell

Records = dict[str, dict[str, Any]]


def stage_design(
    stages: tuple[str, ...], records: Records, participants: Sequence[Participant]
) -> Design:
    seated = {participant.name: participant for participant in participants}
    members, absent = [], {}
    for name, record in records.items():
        maps = next((m for m in record["maps"] if set(m["stages"]) == set(stages)), None)
        lacking = [stage for stage in stages if not record["volumes"].get(stage)]
        minimum = f"fewer than {record['settings']['min_volumes']} usable volumes"
        if record["maps"] and name not in seated:
            absent[name] = "failed registration"
        elif maps:
            names = replace(seated[name].names, stages=tuple(maps["stages"]))
            members.append(
                Member(seated[name], names, n_volumes=maps["volumes"], details=maps["details"])
            )
        elif set(stages) in map(set, record["unlike_times"]):
            absent[name] = "unlike repetition times in the two"
        elif lacking:
            is_scored = lacking[0] in record["volumes"]
            absent[name] = f"{minimum} in {lacking[0]}" if is_scored else f"no {lacking[0]}"
        else:
            absent[name] = f"{minimum} after length matching"
    design = Design(stages, tuple(members), absent, len(seated))
    usual, short = (_on_windows(design, is_short) for is_short in (False, True))
    takes_usual = design.may_use(usual) or len(usual.members) >= len(short.members)
    return replace(design, on_windows=usual if takes_usual else short)


def _on_windows(design: Design, is_short: bool) -> Design:
    members = []
    for member in design.members:
        of_length = (cell for cell in member.participant.cells if cell.is_short == is_short)
        cells = [cell for cell in of_length if cell.stage in design.stages]
        row = _contrast_row(cells, design.stages) if design.is_contrast else _stage_row(cells)
        if row.any():
            used = tuple(cell for cell, weight in zip(cells, row, strict=True) if weight)
            members.append(replace(member, cells=used, mixtures=row[None, row != 0]))
    return replace(design, members=tuple(members))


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
