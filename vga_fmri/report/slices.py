"""Rows of brain slices, cut in mm so that a grid's orientation cannot matter."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from vga_fmri.arrays import Array
from vga_fmri.images import Grid, transform

Cut = tuple[int, float]  # an axis, and a position on it in mm
_PIXEL_MM = 1.0
_MNI_EXTENT = (-78, 78), (-112, 78), (-64, 86)


class Mosaic:
    """Slices side by side, with the participant's left on the left."""

    def __init__(self, cuts: Sequence[Cut]) -> None:
        self.cuts = cuts
        spans = [np.arange(*extent, _PIXEL_MM) for extent in _MNI_EXTENT]
        height = max(len(spans[1 if axis == 2 else 2]) for axis, _ in cuts)
        planes = []
        for axis, position in cuts:
            across, up = (other for other in range(3) if other != axis)
            plane = np.full((height, len(spans[across]), 3), position, float)
            plane[..., across] = spans[across]
            plane[..., up] = (spans[up].mean() + (np.arange(height) - height / 2) * _PIXEL_MM)[
                :, None
            ]
            planes.append(plane)
        self._starts = np.cumsum([0] + [plane.shape[1] for plane in planes])
        self._positions = np.concatenate(planes, axis=1)

    def of(self, volume: Array, grid: Grid) -> Array:
        """The nearest voxel's value at each pixel, so that no cluster changes its shape."""
        voxels = np.rint(transform(np.linalg.inv(grid.affine), self._positions)).astype(int)
        inside = ((voxels >= 0) & (voxels < grid.shape)).all(axis=-1)
        picture = np.zeros(inside.shape, np.float32)
        picture[inside] = volume[tuple(voxels[inside].T)]
        return picture

    def draw_background(self, axes: Axes, volume: Array, grid: Grid) -> None:
        picture = self.of(volume, grid)
        brightest = np.percentile(picture, 99.5) or 1
        axes.imshow(picture, cmap="gray", vmin=0, vmax=brightest, origin="lower")
        axes.set(xticks=[], yticks=[])
        for (axis, position), start in zip(self.cuts, self._starts, strict=False):
            axes.text(start + 3, 4, f"{'xyz'[axis]} = {position:.0f}", color="white", size=7)
        axes.text(3, len(picture) - 4, "L", color="white", size=8, va="top")
