"""A participant's page."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from vga_fmri.analysis.driving import histogram_gap
from vga_fmri.analysis.participant import Summary
from vga_fmri.analysis.screening import MOVED
from vga_fmri.arrays import Array
from vga_fmri.bids.images import Grid
from vga_fmri.bids.outputs import Staged, Writer
from vga_fmri.registration.quality import MIN_AGREEMENT
from vga_fmri.registration.template import brain_mask, mni_grid, template
from vga_fmri.report.page import GRAPH_NAMES, VIEW_COLOURS, new_figure, render
from vga_fmri.report.slices import Mosaic
from vga_fmri.settings import DEGREES, VIEWS
from vga_fmri.stages.matching import contrast_name
from vga_fmri.stages.segments import Segment, used_volumes

_FATES = {
    "used": "#009e73",
    "length-matched": "#003d2c",
    "censored": "#d55e00",
    "not used": "#bbbbbb",
}
_CENSORED = (MOVED, "non-steady state")
_CUTS = (2, -20), (2, 8), (2, 30), (2, 55), (1, -20), (0, -6)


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
        overlays={
            name: _overlay(mean, summary.grid, bool(summary.alignments))
            for name, mean in summary.overlays.items()
            if summary.grid
        },
        distributions=_distributions(summary.curves),
        global_distributions=_distributions(summary.global_curves),
    )
    Writer(folder, {}).path(f"{plan.name}.html").write_text(page, encoding="utf-8")
    return Staged((summary.folder, folder), summary.record())


def _stage_table(segments: list[Segment]) -> list[tuple[str, int, int, int, int]]:
    """Per stage: volumes scored, censored, otherwise lost, and used."""
    rows = []
    for stage, used in used_volumes(segments).items():
        own = [segment for segment in segments if segment.stage == stage]
        scored = sum(segment.n_volumes for segment in own)
        censored = sum(segment.n_volumes for segment in own if segment.reason in _CENSORED)
        rows.append((stage, scored, censored, scored - censored - used, used))
    return rows


def _hypnogram(summary: Summary, run: str) -> Figure:
    screening = summary.screening
    levels = [*used_volumes(screening.segments), "none"]
    figure = new_figure(2.5)
    stages, motion = figure.subplots(2, sharex=True, height_ratios=[3, 2])

    def draw(segments: list[Segment], fate: str, height: float) -> None:
        for level, stage in enumerate(levels):
            bars = [(s.first_volume, s.n_volumes) for s in segments if (s.stage or "none") == stage]
            stages.broken_barh(
                bars, (level - height / 2, height), color=_FATES[fate], linewidth=0.3
            )

    own = [segment for segment in screening.segments if segment.bold == run]
    draw([s for s in own if s.reason and s.reason not in _CENSORED], "not used", 0.8)
    draw([s for s in own if not s.reason], "used", 0.8)
    draw([s for s in own if s.reason in _CENSORED], "censored", 0.8)
    matched = [
        p for sample in screening.samples if sample.pair for p in sample.pieces if p.bold == run
    ]
    draw(matched, "length-matched", 0.25)
    stages.set_yticks(range(len(levels)), levels)
    stages.set(ylim=(len(levels) - 0.4, -0.6), xlim=(0, own[-1].volumes.stop))
    handles = [Patch(color=colour, label=fate) for fate, colour in _FATES.items()]
    figure.legend(handles=handles, loc="outside upper right", ncols=4, frameon=False, fontsize=8)
    _draw_motion(motion, summary, run)
    return figure


def _draw_motion(axes: Axes, summary: Summary, run: str) -> None:
    axes.set(xlabel="volume", ylabel="FD (mm)")
    nuisance, threshold = summary.screening.nuisances.get(run), summary.plan.denoising.fd_threshold
    if nuisance is None:
        axes.text(
            0.5, 0.5, "motion was not measured", ha="center", va="center", transform=axes.transAxes
        )
        axes.set_yticks([])
        return
    axes.stairs(nuisance.displacement, color="black", linewidth=0.7)
    if threshold:
        axes.axhline(threshold, color=_FATES["censored"], linestyle=":")


def _overlay(mean: Array, grid: Grid, in_mni: bool) -> Figure:
    figure, mosaic, standard = new_figure(2.2), Mosaic(_CUTS), mni_grid(2)
    axes = figure.subplots()
    mosaic.draw_background(axes, mean, grid)
    outlines = (
        [(template("wm", standard), "#ff4d4d"), (brain_mask(standard), "#ffd500")] if in_mni else []
    )
    for volume, colour in outlines:
        axes.contour(mosaic.of(volume, standard), [0.5], colors=colour, linewidths=0.5)
    return figure


def _distributions(curves: dict[tuple[str, str], Array]) -> Figure | None:
    if not curves:
        return None
    stages, graphs = (list(dict.fromkeys(names)) for names in zip(*curves, strict=True))
    figure = new_figure(1.9 * len(graphs))
    panels = figure.subplots(len(graphs), len(stages), sharex=True, sharey=True, squeeze=False)
    for (stage, graph), cdf in curves.items():
        axes = panels[graphs.index(graph), stages.index(stage)]
        for view, shares, style in zip(
            VIEWS, histogram_gap(np.asarray(cdf)), ("^-", "v--"), strict=True
        ):
            axes.plot(DEGREES, shares, style, color=VIEW_COLOURS[view], label=view, markersize=4)
        axes.set_title(f"{stage}, {GRAPH_NAMES[graph]}", size=9)
    panels[0, 0].legend(frameon=False, fontsize=8)
    figure.supxlabel("degree", size=9)
    figure.supylabel("share of nodes", size=9)
    return figure
