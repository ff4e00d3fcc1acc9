"""Segments: the stretches of one stage that graphs are built on."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from vga_fmri.settings import Method
from vga_fmri.stages.sampling import shortest_segment
from vga_fmri.stages.vocabulary import UNCERTAIN, UNSCORED, in_order
from vga_fmri.tables import tsv_text


@dataclass(frozen=True)
class Segment:
    """Consecutive volumes of one run. It is used unless it has a `reason` not to be."""

    bold: str
    stage: str | None
    first_volume: int
    n_volumes: int
    reason: str | None = None

    @property
    def volumes(self) -> slice:
        return slice(self.first_volume, self.first_volume + self.n_volumes)


@dataclass(frozen=True)
class Piece:
    """Volumes that graphs are built on: a segment, or a part of one."""

    bold: str
    first_volume: int
    n_volumes: int
    volumes_per_step: int
    weight: float

    @property
    def volumes(self) -> slice:
        return slice(self.first_volume, self.first_volume + self.n_volumes)

    @property
    def graphs(self) -> list[tuple[int, int]]:
        """The first volume and the number of nodes, for each phase of the averaging."""
        return [
            (self.first_volume + phase, (self.n_volumes - phase) // self.volumes_per_step)
            for phase in range(self.volumes_per_step)
        ]


def cut(bold: str, stages: Iterable[str]) -> list[Segment]:
    """Split a run wherever its stage changes."""
    segments, first = [], 0
    for stage, volumes in groupby(stages):
        length = len(list(volumes))
        if stage in (UNSCORED, UNCERTAIN):
            segments.append(Segment(bold, None, first, length, stage.strip("()")))
        else:
            segments.append(Segment(bold, stage, first, length))
        first += length
    return segments


def censor(segment: Segment, reasons: Sequence[str | None]) -> list[Segment]:
    """Split a segment around the volumes of its run that have a reason to be left out."""
    if segment.reason:
        return [segment]
    parts, first = [], segment.first_volume
    for reason, volumes in groupby(reasons[segment.volumes]):
        length = len(list(volumes))
        parts.append(replace(segment, first_volume=first, n_volumes=length, reason=reason))
        first += length
    return parts


def without_short(
    segments: Iterable[Segment], method: Method, repetition_times: Mapping[str, float]
) -> list[Segment]:
    """The same segments, with a reason for each that is too short for a graph."""
    shortest = {run: shortest_segment(method, time) for run, time in repetition_times.items()}
    judged = []
    for segment in segments:
        needed = shortest.get(segment.bold, method.min_segment)
        is_short = not segment.reason and segment.n_volumes < needed
        reason = f"shorter than {needed} volumes" if is_short else segment.reason
        judged.append(replace(segment, reason=reason))
    return judged


def apply_minimums(
    segments: Iterable[Segment], method: Method, repetition_times: Mapping[str, float]
) -> list[Segment]:
    """Leave out a participant's short segments, and then the stages with too little left."""
    judged = without_short(segments, method, repetition_times)
    min_volumes = method.mapping.min_volumes
    totals = used_volumes(judged)
    return [
        replace(s, reason=f"fewer than {min_volumes} volumes in this stage")
        if s.stage and not s.reason and totals[s.stage] < min_volumes
        else s
        for s in judged
    ]


def segments_table(segments: Iterable[Segment]) -> str:
    columns = "bold", "stage", "first_volume", "n_volumes", "used", "reason"
    rows = (
        (s.bold, s.stage, s.first_volume, s.n_volumes, not s.reason, s.reason) for s in segments
    )
    return tsv_text(columns, rows)


def used_volumes(segments: Iterable[Segment]) -> dict[str, int]:
    """Volumes in use per stage; 0 for a stage that is scored but never used."""
    totals: Counter[str] = Counter()
    for segment in segments:
        if segment.stage:
            totals[segment.stage] += 0 if segment.reason else segment.n_volumes
    return {stage: totals[stage] for stage in in_order(totals)}
