"""Thresholded maps of voxels: slices, and the viewer."""

from collections.abc import Sequence

import nibabel as nib
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from vga_fmri.arrays import Array
from vga_fmri.group.findings import Finding
from vga_fmri.images import Grid
from vga_fmri.report.figures import new_figure
from vga_fmri.report.findings import heading
from vga_fmri.report.slices import Mosaic

_USUAL_HEIGHTS = 8, 36, -16, 56, 22, -4, 46, -30
_FAINTEST_Z = 3.0

Background = tuple[Array, Grid]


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
        axes.set_ylabel(f"{heading(finding)}\nn = {finding.n_participants}\n{found}", size=9)
    colours = ScalarMappable(scale, "autumn")
    figure.colorbar(
        colours, ax=list(rows), label="z", shrink=min(0.9, 2 / len(rows)), aspect=12, pad=0.01
    )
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
    volume.put(finding.places, finding.z)
    return volume
