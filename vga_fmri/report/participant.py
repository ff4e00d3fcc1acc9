"""A participant's page. Its charts are SVG templates: matplotlib would cost more than the maps."""

from bisect import bisect
from collections import defaultdict
from pathlib import Path

import numpy as np

from vga_fmri.drawing.page import VIEW_COLOURS, render
from vga_fmri.measures.driving import histogram_gap
from vga_fmri.outputs.names import page_name
from vga_fmri.outputs.staging import Staged, Writer
from vga_fmri.participant.screening import CENSORED
from vga_fmri.participant.summary import Curves, Summary
from vga_fmri.registration.quality import MIN_AGREEMENT
from vga_fmri.settings import DEGREES
from vga_fmri.stages.matching import Sample, contrast_name
from vga_fmri.stages.segments import Segment, cut, used_volumes
from vga_fmri.stages.vocabulary import UNSCORED


def report_participant(summary: Summary, folder: Path) -> Staged:
    plan, screening = summary.plan, summary.screening
    runs = dict.fromkeys(segment.bold for segment in screening.segments)
    page = render(
        "participant.html",
        plan=plan,
        summary=summary,
        stages=_stage_table(screening.segments),
        contrasts={contrast_name(s.pair): s for s in screening.samples if s.pair},
        min_agreement=MIN_AGREEMENT,
        hypnograms={run: _hypnogram(summary, run) for run in runs},
        overlays={name: plan.domain.overlay(image) for name, image in summary.overlays.items()},
        own_maps={
            stage: plan.domain.own_map(own.values, own.mask, list(summary.overlays.values()))
            for stage, own in summary.asymmetry.items()
        },
        distributions=_distributions(summary.curves),
        global_distributions=_distributions(summary.global_curves),
    )
    Writer(folder, {}).path(page_name(plan.name)).write_text(page, encoding="utf-8")
    return Staged((summary.folder, folder), summary.record())


def _stage_table(segments: list[Segment]) -> list[tuple[str, int, int, int, int]]:
    """Per stage: volumes scored, censored, otherwise lost, and used."""
    rows = []
    for stage, used in used_volumes(segments).items():
        of_stage = [segment for segment in segments if segment.stage == stage]
        scored = sum(segment.n_volumes for segment in of_stage)
        censored = sum(segment.n_volumes for segment in of_stage if segment.reason in CENSORED)
        rows.append((stage, scored, censored, scored - censored - used, used))
    return rows


def _hypnogram(summary: Summary, run: str) -> str:
    screening = summary.screening
    segments = [segment for segment in screening.segments if segment.bold == run]
    n_volumes = segments[-1].volumes.stop
    displacement = screening.runs[run].displacement if run in screening.runs else None
    return render(
        "hypnogram.svg",
        levels=[*used_volumes(screening.segments), None],
        n_volumes=n_volumes,
        fates={
            "used": [s for s in segments if not s.reason],
            "length-matched": _matched(screening.samples, run, n_volumes),
            "censored": [s for s in segments if s.reason in CENSORED],
            "not used": [s for s in segments if s.reason and s.reason not in CENSORED],
        },
        displacement=[] if displacement is None else displacement.round(3).tolist(),
        threshold=summary.plan.method.denoising.fd_threshold,
        traces=_traces(summary, run, segments),
        largest=max((abs(point.asymmetry) for point in summary.timecourse), default=0) or 1,
    )


def _matched(samples: list[Sample], run: str, n_volumes: int) -> list[Segment]:
    """What is in a contrast at any width of margin."""
    stages = np.full(n_volumes, UNSCORED, object)
    for sample in (sample for sample in samples if sample.pair):
        for piece in (piece for piece in sample.pieces if piece.bold == run):
            stages[piece.volumes] = sample.stage
    return [segment for segment in cut(run, stages) if segment.stage]


def _traces(summary: Summary, run: str, segments: list[Segment]) -> list[list[tuple[float, float]]]:
    """For each segment with windows: their middles in volumes, and their asymmetries."""
    traces, starts = defaultdict(list), [segment.first_volume for segment in segments]
    for point in (point for point in summary.timecourse if point.bold == run):
        middle = (point.onset + point.duration / 2) / summary.plan.repetition_times[run]
        traces[bisect(starts, middle)].append((middle, point.asymmetry))
    return list(traces.values())


def _distributions(curves: Curves) -> str | None:
    if not curves:
        return None
    stages, graphs = (list(dict.fromkeys(names)) for names in zip(*curves, strict=True))
    shares = {key: histogram_gap(np.asarray(cdf)).round(4) for key, cdf in curves.items()}
    return render(
        "distributions.svg",
        stages=stages,
        graphs=graphs,
        shares=shares,
        tenths=int(10 * np.max(list(shares.values()))) + 1,
        degrees=DEGREES,
        colours=VIEW_COLOURS,
    )
