"""Where voxels lie, and moving between grids."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import cast

import numpy as np

from vga_fmri.arrays import Array


@dataclass(frozen=True)
class Grid:
    """Where the voxels of an image lie."""

    shape: tuple[int, ...]
    rows: tuple[tuple[float, ...], ...]

    @classmethod
    def of(cls, shape: tuple[int, ...], affine: Array) -> Grid:
        return cls(tuple(map(int, shape[:3])), tuple(map(tuple, affine.tolist())))

    @property
    def affine(self) -> Array:
        return np.array(self.rows)

    @property
    def zooms(self) -> Array:
        return cast(Array, np.linalg.norm(self.affine[:3, :3], axis=0))

    @property
    def voxel_volume(self) -> float:
        return float(abs(np.linalg.det(self.affine)))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def positions(self) -> Array:
        """Each voxel's x, y, z in mm, on a last axis."""
        return transform(self.affine, np.moveaxis(np.indices(self.shape), 0, -1))

    def nearest(self, positions: Array) -> tuple[Array, Array]:
        """Which `positions` (…, 3) in mm lie within the grid, and (3, those) their voxels."""
        voxels = transform(np.linalg.inv(self.affine), positions)
        nearest = np.floor(voxels + 0.5 + 1e-6).astype(np.intp)
        inside = np.asarray(((nearest >= 0) & (nearest < self.shape)).all(axis=-1))
        return inside, nearest[inside].T

    def matches(self, other: Grid) -> bool:
        return self.shape == other.shape and np.allclose(self.rows, other.rows, atol=1e-3)


def transform(matrix: Array, points: Array) -> Array:
    """Apply a 4 × 4 matrix to the points on the last axis."""
    moved: Array = points @ matrix[:3, :3].T + matrix[:3, 3]
    return moved


def corners(shape: tuple[int, ...]) -> Array:
    """The eight outermost voxels."""
    return np.array(list(product(*((0, size - 1) for size in shape))))


def finest(grids: Sequence[Grid]) -> Grid:
    """The grid with the smallest voxels; of equals, the most usual, and then the first."""
    distinct = list(dict.fromkeys(grids))
    return min(
        distinct,
        key=lambda grid: (round(grid.voxel_volume, 2), -sum(map(grid.matches, grids))),
    )


def nearest_voxels(source: Grid, target: Grid, mask: Array) -> tuple[Array, Array]:
    """`Grid.nearest` in `source`, for the voxels of `mask` on `target`."""
    return source.nearest(transform(target.affine, np.argwhere(mask)))


def unmask(values: Array, mask: Array, outside: float = 0, dtype: type = np.float32) -> Array:
    """Put `values` (voxels, ...) back on the grid, in the order of a NIfTI file."""
    volume: Array = np.zeros(mask.shape + values.shape[1:], dtype, order="F")
    if outside:
        volume.fill(outside)
    volume[mask] = values
    return volume


def fortran_indices(mask: Array) -> Array:
    """Where the voxels of `mask`, taken in C order, are in a stored volume."""
    return cast(Array, np.ravel_multi_index(mask.nonzero(), mask.shape, order="F"))
