"""Thresholded maps of voxels: slices, surfaces, and the viewer."""

from collections.abc import Sequence
from dataclasses import dataclass

import nibabel as nib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from vga_fmri.arrays import Array
from vga_fmri.grids import Grid
from vga_fmri.group.findings import Finding
from vga_fmri.report.figures import WIDTH, new_figure
from vga_fmri.report.pictures import grey, paint
from vga_fmri.report.slices import Cut, Mosaic, nearest_values
from vga_fmri.report.surfaces import cortex

_USUAL_CUTS = (0, -6), (1, -20), (2, 8)
_FAINTEST_Z, _Z_RANGE = 2.0, (5, 12)
_LABELS, _KEY = 1.45, 0.55  # inches, at the left and at the bottom


@dataclass(frozen=True)
class MapDrawer:
    """Draws a row for each finding. `p` names the column by which clusters are shown."""

    grid: Grid
    background: tuple[Array, Grid]

    def slices(self, findings: Sequence[Finding], p: str = "p_fwe") -> Figure:
        """Three planes through each of the two strongest clusters."""
        mosaics = [Mosaic(_cuts(finding.surviving(p))) for finding in findings]
        pictures = [grey(mosaic.smooth(*self.background)) for mosaic in mosaics]
        values = [
            m.nearest(self._volume(f, p), self.grid) for m, f in zip(mosaics, findings, strict=True)
        ]
        figure, rows = _rows(findings, p, pictures, values)
        for axes, mosaic, picture in zip(rows, mosaics, pictures, strict=True):
            for start, caption in mosaic.captions:
                axes.text(start + 3, len(picture) - 5, caption, color="white", size=9)
            for start in mosaic.left_marks:
                axes.text(start + 3, 4, "L", color="white", size=9, va="top")
        return figure

    def surfaces(self, findings: Sequence[Finding], p: str) -> Figure:
        picture, positions = cortex()
        values = [nearest_values(self._volume(f, p), self.grid, positions) for f in findings]
        figure, rows = _rows(findings, p, [picture] * len(findings), values)
        for side, x in (("left", 0.25), ("right", 0.75)):
            rows[0].text(x, 0.02, side, size=9, ha="center", transform=rows[0].transAxes)
        return figure

    def viewer(self, finding: Finding) -> str:
        """A whole HTML document in which to click through a map."""
        from nilearn.plotting import view_img  # slow to import

        volume, (background, grid) = self._volume(finding, "p_fwe"), self.background
        limit = float(np.abs(volume).max())
        colours = _scale(np.linspace(-limit, limit, 256), (_FAINTEST_Z, limit), finding.is_signed)
        view = view_img(
            nib.Nifti1Image(volume, self.grid.affine),
            nib.Nifti1Image(background, grid.affine),
            cut_coords=[finding.results[0][f"peak_{axis}"] for axis in "xyz"],
            cmap=ListedColormap(colours[0]),
            black_bg=True,
            dim=0,
            resampling_interpolation="nearest",
            width_view=900,
        )
        return str(view.get_standalone())

    def _volume(self, finding: Finding, p: str) -> Array:
        volume = np.zeros(self.grid.shape, np.float32)
        shown = finding.labels <= len(finding.surviving(p))
        volume.put(finding.places[shown], finding.signed_z[shown])
        return volume


def _cuts(results: list[dict[str, float]]) -> list[Cut]:
    peaks = [(axis, result[f"peak_{'xyz'[axis]}"]) for result in results[:2] for axis in range(3)]
    return [*peaks, *_USUAL_CUTS][:6]


def _rows(
    findings: Sequence[Finding], p: str, pictures: list[Array], values: list[Array]
) -> tuple[Figure, list[Axes]]:
    strongest = max(np.abs(finding.signed_z).max() for finding in findings)
    limits = _FAINTEST_Z, float(np.clip(np.ceil(strongest), *_Z_RANGE))
    row_height = (WIDTH - _LABELS) * pictures[0].shape[0] / pictures[0].shape[1]
    height = row_height * len(findings) + _KEY
    figure, rows = new_figure(height, automatic=False), []
    for index, (finding, picture, z) in enumerate(zip(findings, pictures, values, strict=True), 1):
        box = (
            _LABELS / WIDTH,
            1 - index * row_height / height,
            1 - _LABELS / WIDTH,
            row_height / height,
        )
        rows.append(figure.add_axes(box))
        painted = paint(picture, z, limits, finding.is_signed)
        rows[-1].imshow((255 * painted).astype(np.uint8), interpolation="none")
        rows[-1].set_axis_off()
        n = len(finding.surviving(p))
        label = f"{finding.heading}\nn = {finding.n_participants}, {n} cluster{'s' * (n > 1)}"
        figure.text(
            0.005,
            box[1] + box[3] / 2,
            label.replace(", ", "\n"),
            size=10,
            va="center",
            parse_math=False,
        )
    _draw_key(figure.add_axes((0.4, 0.28 / height, 0.33, 0.14 / height)), limits, findings)
    return figure, rows


def _draw_key(axes: Axes, limits: tuple[float, float], findings: Sequence[Finding]) -> None:
    signed = any(finding.is_signed for finding in findings)
    lowest = -limits[1] * signed
    colours = _scale(np.linspace(lowest, limits[1], 200), limits, signed)
    axes.imshow(colours, extent=(lowest, limits[1], 0, 1), aspect="auto", interpolation="none")
    axes.set_yticks([])
    axes.tick_params(labelsize=9)
    for x, text, align in (
        (-0.02, "towards pits" * signed, "right"),
        (1.02, "towards peaks (z)" if signed else "z", "left"),
    ):
        axes.text(x, 0.5, text, size=10, ha=align, va="center", transform=axes.transAxes)


def _scale(z: Array, limits: tuple[float, float], signed: bool) -> Array:
    return paint(np.full((1, len(z), 3), 0.85), (z * (abs(z) >= limits[0]))[None], limits, signed)
