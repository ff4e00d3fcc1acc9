"""The group's figures: thresholded maps, cluster curves, null distributions and the viewer."""

from collections.abc import Sequence

import nibabel as nib
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from vga_fmri.analysis.findings import Finding
from vga_fmri.arrays import Array
from vga_fmri.bids.images import Grid
from vga_fmri.report.page import GRAPH_NAMES, VIEW_COLOURS, new_figure
from vga_fmri.report.slices import Mosaic
from vga_fmri.settings import DEGREES, VIEWS
from vga_fmri.stages.matching import contrast_name

CURVES_SHOWN = 7
_USUAL_HEIGHTS = 8, 36, -16, 56, 22, -4, 46, -30
_FAINTEST_Z = 3.0

Background = tuple[Array, Grid]


def title(finding: Finding) -> str:
    return f"{contrast_name(finding.stages)}, {GRAPH_NAMES[finding.graph]}"


def maps_figure(findings: Sequence[Finding], grid: Grid, background: Background) -> Figure:
    """A row of axial slices per map. The slices pass through the largest clusters' peaks."""
    peaks = sorted((-row["size_voxels"], row["peak_z"]) for f in findings for row in f.rows)
    heights: list[float] = []
    for height in [height for _, height in peaks] + list(_USUAL_HEIGHTS):
        if len(heights) < len(_USUAL_HEIGHTS) and all(
            abs(height - other) >= 6 for other in heights
        ):
            heights.append(height)
    mosaic = Mosaic([(2, height) for height in sorted(heights)])
    scale = Normalize(_FAINTEST_Z, max(5, *(f.z.max(initial=0) for f in findings)))
    figure = new_figure(1.5 * len(findings) + 0.1)
    rows = figure.subplots(len(findings), squeeze=False)[:, 0]
    for axes, finding in zip(rows, findings, strict=True):
        mosaic.draw_background(axes, *background)
        picture = np.ma.masked_equal(mosaic.of(_volume(finding, grid), grid), 0)
        axes.imshow(picture, cmap="autumn", norm=scale, origin="lower", interpolation="nearest")
        found = f"{len(finding.rows) or 'no'} cluster{'' if len(finding.rows) == 1 else 's'}"
        axes.set_ylabel(f"{title(finding)}\nn = {finding.n_participants}\n{found}", size=9)
    colours = ScalarMappable(scale, "autumn")
    figure.colorbar(
        colours, ax=list(rows), label="z", shrink=min(0.9, 2 / len(rows)), aspect=12, pad=0.01
    )
    return figure


def clusters_figure(finding: Finding) -> Figure:
    """The null distribution, then each cluster's two curves with 95 % intervals."""
    from statsmodels.stats.weightstats import DescrStatsW  # slow to import

    curves, between = finding.curves[:CURVES_SHOWN], len(finding.stages) == 2
    n_rows = len(curves) // 4 + 1
    figure = new_figure(2.3 * n_rows)
    null = figure.add_subplot(n_rows, 4, 1)
    largest = finding.null[1:]
    edges = np.unique(np.geomspace(1, finding.null.max() + 2, 40).round()) - 0.5
    null.hist(largest.clip(1), edges, color="#999999")
    for row in finding.rows:
        null.axvline(row["size_voxels"], color=VIEW_COLOURS["top"], linewidth=1)
    null.set(xscale="log", xlabel="largest cluster (voxels; 0 shown as 1)", ylabel="draws")
    null.set_xlim(0.5, max(12, 1.5 * finding.null.max()))
    null.minorticks_off()
    null.xaxis.set_major_formatter("{x:g}")
    null.set_title("null, and the clusters found", size=9)
    for number, cluster in enumerate(curves, 1):
        axes = figure.add_subplot(n_rows, 4, number + 1)
        names = finding.stages if between else VIEWS
        for name, values, colour in zip(
            names, cluster.swapaxes(0, 1), VIEW_COLOURS.values(), strict=True
        ):
            axes.fill_between(
                DEGREES, *DescrStatsW(values).tconfint_mean(), color=colour, alpha=0.25, linewidth=0
            )
            axes.plot(DEGREES, values.mean(axis=0), color=colour, label=name)
        axes.set(xlabel="degree", ylabel="top − bottom CDF" if between else "CDF")
        axes.set_title(f"cluster {number}", size=9)
        axes.legend(frameon=False, fontsize=8)
    return figure


def viewer(finding: Finding, grid: Grid, background: Background) -> str:
    """A whole HTML document in which to click through a map."""
    from nilearn.plotting import view_img  # slow to import

    peak = [finding.rows[0][f"peak_{axis}"] for axis in "xyz"]
    view = view_img(
        nib.Nifti1Image(_volume(finding, grid), grid.affine),
        nib.Nifti1Image(background[0], background[1].affine),
        cut_coords=peak,
        cmap="autumn",
        symmetric_cmap=False,
        black_bg=True,
        dim=0,
        resampling_interpolation="nearest",
        width_view=900,
    )
    return str(view.get_standalone())


def _volume(finding: Finding, grid: Grid) -> Array:
    volume = np.zeros(grid.shape, np.float32)
    volume.put(finding.voxels, finding.z)
    return volume
