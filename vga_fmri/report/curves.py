"""A map's null distribution, and the curves behind what it found."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vga_fmri.group.findings import Finding
from vga_fmri.report.figures import new_figure
from vga_fmri.report.page import VIEW_COLOURS
from vga_fmri.settings import DEGREES, VIEWS
from vga_fmri.stats.anova import mean_interval

_SHOWN = 3


def curves_figure(finding: Finding) -> Figure:
    """The null distribution, then each cluster's or region's two curves with 95 % intervals."""
    curves, between = finding.curves[:_SHOWN], len(finding.stages) == 2
    figure = new_figure(2.3, automatic=False)
    figure.subplots_adjust(left=0.06, right=0.99, top=0.88, bottom=0.2, wspace=0.5)
    draw_null = _draw_null_sizes if finding.domain.has_clusters else _draw_null_z
    draw_null(figure.add_subplot(1, 1 + _SHOWN, 1), finding)
    for number, (row, levels) in enumerate(zip(finding.rows, curves, strict=False), 1):
        axes = figure.add_subplot(1, 1 + _SHOWN, number + 1)
        names = finding.stages if between else VIEWS
        for name, mean, margin, colour in zip(
            names, *mean_interval(levels), VIEW_COLOURS.values(), strict=True
        ):
            axes.fill_between(DEGREES, mean - margin, mean + margin, color=colour, alpha=0.25, lw=0)
            axes.plot(DEGREES, mean, color=colour, label=name)
        axes.set(xlabel="degree", ylabel="top − bottom CDF" if between else "CDF")
        axes.set_title(row["region"] or f"cluster {number}", size=9, parse_math=False)
        axes.legend(frameon=False, fontsize=8)
    return figure


def _draw_null_sizes(axes: Axes, finding: Finding) -> None:
    edges = np.unique(np.geomspace(1, finding.null.max() + 2, 40).round()) - 0.5
    axes.hist(finding.null[1:].clip(1), edges, color="#999999")
    for row in finding.rows:
        axes.axvline(row["size_voxels"], color=VIEW_COLOURS["top"], linewidth=1)
    axes.set(xscale="log", xlabel="largest cluster (voxels; 0 shown as 1)", ylabel="draws")
    axes.set_xlim(0.5, max(12, 1.5 * finding.null.max()))
    axes.minorticks_off()
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_title("null, and the clusters found", size=9)


def _draw_null_z(axes: Axes, finding: Finding) -> None:
    axes.hist(finding.null[1:], 40, color="#999999", histtype="stepfilled")
    for z in finding.strengths[: len(finding.rows)]:
        axes.axvline(z, color=VIEW_COLOURS["top"], linewidth=1)
    axes.set(xlabel="largest z", ylabel="draws")
    axes.set_title("null, and the regions found", size=9)
