"""Segments: the stretches of one stage that graphs are built on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from vga_fmri.settings import Method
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

    @property
    def counted(self) -> float:
        """The volumes that it stands for."""
        return self.n_volumes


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


def apply_minimums(segments: Iterable[Segment], method: Method) -> list[Segment]:
    """Leave out a participant's short segments, and then the stages with too little left."""
    min_segment, min_volumes = method.min_segment, method.mapping.min_volumes
    judged = [
        replace(s, reason=f"shorter than {min_segment} volumes")
        if not s.reason and s.n_volumes < min_segment
        else s
        for s in segments
    ]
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
