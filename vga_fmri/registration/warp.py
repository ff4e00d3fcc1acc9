"""Carrying values from a run's grid to the template's, in one trilinear step."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.grids import Grid, nearest_voxels, transform
from vga_fmri.jit import compiled


class Warp(Protocol):
    def __call__(self, values: Array, mask: Array, wanted: Array) -> Array:
        """Warp `values` (voxels of the run's `mask`, k), zero elsewhere, to the `wanted` voxels."""


@dataclass(frozen=True)
class SameGrid:
    """For a run that is in the maps' domain already."""

    def __call__(self, values: Array, mask: Array, wanted: Array) -> Array:
        if np.array_equal(mask, wanted):
            return values.astype(np.float32, copy=False)
        result = np.zeros((wanted.sum(), values.shape[1]), np.float32)
        result[mask[wanted]] = values[wanted[mask]]
        return result


@dataclass(frozen=True)
class OtherGrid:
    """For a run in the maps' space, on a grid of its own: each voxel takes the nearest."""

    source: Grid
    target: Grid

    def __call__(self, values: Array, mask: Array, wanted: Array) -> Array:
        rows = np.full(mask.shape, len(values))
        rows[mask] = np.arange(len(values))
        inside, nearest = nearest_voxels(self.source, self.target, wanted)
        result = np.zeros((len(inside), values.shape[1]), np.float32)
        result[inside] = np.pad(values, [(0, 1), (0, 0)])[rows[tuple(nearest)]]
        return result


@dataclass(frozen=True)
class Trilinear:
    """`positions` stores each template voxel's place in the anatomy, in mm."""

    grid: Grid
    positions: Path
    anatomy_to_voxels: Array

    def __call__(self, values: Array, mask: Array, wanted: Array) -> Array:
        rows = np.full(mask.shape, -1, np.int32)
        rows[mask] = np.arange(len(values))
        positions = np.load(self.positions).reshape(-1, 3).take(np.flatnonzero(wanted), axis=0)
        result = np.zeros((len(positions), values.shape[1]), np.float32)
        _interpolate(
            np.ascontiguousarray(values, np.float32),
            np.pad(rows, 1, constant_values=-1),
            transform(self.anatomy_to_voxels, positions) + 1,
            result,
        )
        return result


@compiled
def _interpolate(values: Array, rows: Array, points: Array, result: Array) -> None:
    for target in range(len(points)):
        x, y, z = points[target, 0], points[target, 1], points[target, 2]
        if not (
            0 < x < rows.shape[0] - 1 and 0 < y < rows.shape[1] - 1 and 0 < z < rows.shape[2] - 1
        ):
            continue
        for i in range(int(x), int(x) + 2):
            for j in range(int(y), int(y) + 2):
                for k in range(int(z), int(z) + 2):
                    row = rows[i, j, k]
                    if row >= 0:
                        weight = np.float32((1 - abs(x - i)) * (1 - abs(y - j)) * (1 - abs(z - k)))
                        for column in range(values.shape[1]):
                            result[target, column] += weight * values[row, column]
