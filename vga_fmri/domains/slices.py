"""Rows of brain slices, cut in mm so that a grid's orientation cannot matter."""

from collections.abc import Sequence

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.grids import Grid
from vga_fmri.registration.template import sample_at

Cut = tuple[int, float]  # an axis, and a position on it in mm
_MNI_EXTENT = (-78, 78), (-112, 78), (-64, 86)
_HEIGHT = 190  # in pixels, which are 1 mm wide


class Mosaic:
    """Slices side by side, with the participant's left on the left."""

    def __init__(self, cuts: Sequence[Cut]) -> None:
        spans, planes = [np.arange(*extent) for extent in _MNI_EXTENT], []
        for axis, position in cuts:
            across, up = (other for other in range(3) if other != axis)
            plane = np.full((_HEIGHT, len(spans[across]), 3), position, np.float32)
            plane[..., across] = spans[across]
            plane[..., up] = (spans[up].mean() + _HEIGHT / 2 - np.arange(_HEIGHT))[:, None]
            planes.append(plane)
        starts = np.cumsum([0] + [plane.shape[1] for plane in planes[:-1]]).tolist()
        names = (f"{'xyz'[axis]} = {position:z.0f}" for axis, position in cuts)
        self.captions = list(zip(starts, names, strict=True))
        self.left_marks = [start for start, cut in zip(starts, cuts, strict=True) if cut[0]][:1]
        self._positions = np.concatenate(planes, axis=1)

    def nearest(self, volume: Array, grid: Grid) -> Array:
        return nearest_values(volume, grid, self._positions)

    def smooth(self, volume: Array, grid: Grid) -> Array:
        return sample_at(volume, grid, self._positions)


def nearest_values(volume: Array, grid: Grid, positions: Array) -> Array:
    """The nearest voxel's value at each position, so that no cluster changes its shape."""
    inside, voxels = grid.nearest(positions)
    values = np.zeros(inside.shape, np.float32)
    values[inside] = volume[tuple(voxels)]
    return values
