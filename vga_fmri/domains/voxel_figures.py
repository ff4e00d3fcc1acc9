"""Thresholded maps of voxels: slices, the cortex, and the viewer."""

from collections.abc import Sequence
from dataclasses import dataclass

import nibabel as nib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from vga_fmri.arrays import Array
from vga_fmri.domains.cortex import cortex
from vga_fmri.domains.figures import Figures, ShownMap
from vga_fmri.domains.slices import Cut, Mosaic, nearest_values
from vga_fmri.drawing.figures import WIDTH, new_figure
from vga_fmri.drawing.page import VIEW_COLOURS
from vga_fmri.drawing.pictures import grey, paint
from vga_fmri.grids import Grid

_MOST_VIEWERS = 4
_USUAL_CUTS = (0, -6), (1, -20), (2, 8)
_FAINTEST_Z, _Z_RANGE = 2.0, (5, 12)
_LABELS, _KEY = 1.45, 0.55  # inches, at the left and at the bottom


@dataclass(frozen=True)
class VoxelFigures(Figures):
    grid: Grid
    background: tuple[Array, Grid]
    in_mni: bool

    def maps(self, maps: Sequence[ShownMap], criterion: str) -> Figure:
        """Three planes through each of the two strongest clusters."""
        mosaics = [Mosaic(_cuts(shown.locations)) for shown in maps]
        pictures = [grey(mosaic.smooth(*self.background)) for mosaic in mosaics]
        values = [m.nearest(_volume(s), self.grid) for m, s in zip(mosaics, maps, strict=True)]
        figure, rows = _rows(maps, pictures, values)
        for axes, mosaic, picture in zip(rows, mosaics, pictures, strict=True):
            for start, caption in mosaic.captions:
                axes.text(start + 3, len(picture) - 5, caption, color="white", size=9)
            for start in mosaic.left_marks:
                axes.text(start + 3, 4, "L", color="white", size=9, va="top")
        return figure

    def headline_maps(self, maps: Sequence[ShownMap]) -> dict[str, tuple[Figure, str]]:
        figures, found = {}, [shown for shown in maps if shown.locations]
        if found:
            caption = "The combined test's clusters with study-wide p ≤ 0.05."
            figures["findings"] = self.maps(found, "p_study"), caption
        if found and self.in_mni:
            caption = (
                "The same on the cortex of fsaverage5, from the side and from the middle. Deep "
                "clusters do not show."
            )
            figures["surfaces"] = self._on_cortex(found), caption
        return figures

    def viewers(self, maps: Sequence[ShownMap]) -> dict[str, str]:
        return {shown.heading: self._viewer(shown) for shown in maps[:_MOST_VIEWERS]}

    def null(self, axes: Axes, null: Array, found: Array) -> None:
        edges = np.unique(np.geomspace(1, null.max() + 2, 40).round()) - 0.5
        axes.hist(null[1:].clip(1), edges.tolist(), color="#999999")
        for size in found:
            axes.axvline(size, color=VIEW_COLOURS["top"], linewidth=1)
        axes.set(xscale="log", xlabel="largest cluster (voxels; 0 shown as 1)")
        axes.set_xlim(0.5, max(12, 1.5 * null.max()))
        axes.minorticks_off()
        axes.xaxis.set_major_formatter("{x:g}")

    def _on_cortex(self, maps: Sequence[ShownMap]) -> Figure:
        picture, positions = cortex()
        values = [nearest_values(_volume(shown), self.grid, positions) for shown in maps]
        figure, rows = _rows(maps, [picture] * len(maps), values)
        for side, x in (("left", 0.25), ("right", 0.75)):
            rows[0].text(x, 0.02, side, size=9, ha="center", transform=rows[0].transAxes)
        return figure

    def _viewer(self, shown: ShownMap) -> str:
        from nilearn.plotting import view_img  # slow to import

        volume, (background, grid) = _volume(shown), self.background
        limit = float(np.abs(volume).max())
        colours = _scale(np.linspace(-limit, limit, 256), (_FAINTEST_Z, limit), shown.is_signed)
        view = view_img(
            nib.Nifti1Image(volume, self.grid.affine),
            nib.Nifti1Image(background, grid.affine),
            cut_coords=[shown.locations[0][f"peak_{axis}"] for axis in "xyz"],
            cmap=ListedColormap(colours[0]),
            black_bg=True,
            dim=0,
            resampling_interpolation="nearest",
            width_view=900,
        )
        return str(view.get_standalone())


def _volume(shown: ShownMap) -> Array:
    return np.where(shown.survives, shown.z, 0).astype(np.float32)


def _cuts(locations: list[dict[str, float]]) -> list[Cut]:
    peaks = [
        (axis, location[f"peak_{'xyz'[axis]}"]) for location in locations[:2] for axis in range(3)
    ]
    return [*peaks, *_USUAL_CUTS][:6]


def _rows(
    maps: Sequence[ShownMap], pictures: list[Array], values: list[Array]
) -> tuple[Figure, list[Axes]]:
    strongest = max(np.abs(_volume(shown)).max() for shown in maps)
    limits = _FAINTEST_Z, float(np.clip(np.ceil(strongest), *_Z_RANGE))
    row_height = (WIDTH - _LABELS) * pictures[0].shape[0] / pictures[0].shape[1]
    height = row_height * len(maps) + _KEY
    figure, rows = new_figure(height, automatic=False), []
    for index, (shown, picture, z) in enumerate(zip(maps, pictures, values, strict=True), 1):
        box = (
            _LABELS / WIDTH,
            1 - index * row_height / height,
            1 - _LABELS / WIDTH,
            row_height / height,
        )
        rows.append(figure.add_axes(box))
        painted = paint(picture, z, limits, shown.is_signed)
        rows[-1].imshow((255 * painted).astype(np.uint8), interpolation="none")
        rows[-1].set_axis_off()
        n = len(shown.locations)
        label = f"{shown.heading}\nn = {shown.n_participants}, {n} cluster{'s' * (n > 1)}"
        figure.text(
            0.005,
            box[1] + box[3] / 2,
            label.replace(", ", "\n"),
            size=10,
            va="center",
            parse_math=False,
        )
    _draw_key(figure.add_axes((0.4, 0.28 / height, 0.33, 0.14 / height)), limits, maps)
    return figure, rows


def _draw_key(axes: Axes, limits: tuple[float, float], maps: Sequence[ShownMap]) -> None:
    signed = any(shown.is_signed for shown in maps)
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
