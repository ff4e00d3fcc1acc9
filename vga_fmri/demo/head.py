"""A simulated head: the template, reshaped and placed in a scanner."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from vga_fmri.arrays import Array
from vga_fmri.grids import Grid, transform
from vga_fmri.registration.template import brain_mask, mni_grid, regrid, sample_at, template

_SOURCE = mni_grid(2)
_BRAIN_CENTRE = np.array([0.0, -18.0, 8.0])
_WAVELENGTH_MM = 140.0


@dataclass(frozen=True)
class Head:
    """`to_mni` is the affine part of the way from scanner to template; `waves` bend it."""

    to_mni: Array
    waves: Array

    @classmethod
    def random(cls, random: np.random.Generator) -> Head:
        to_mni = np.eye(4)
        turn = Rotation.from_euler("xyz", random.uniform(-8, 8, 3), degrees=True).as_matrix()
        to_mni[:3, :3] = turn * random.uniform(1.02, 1.12, 3)
        to_mni[:3, 3] = _BRAIN_CENTRE + random.uniform(-15, 15, 3)
        return cls(to_mni, random.uniform(-2, 2, 3))

    def in_mni(self, positions: Array) -> Array:
        straight = transform(self.to_mni, positions)
        bent: Array = straight + self.waves * np.sin(
            2 * np.pi * np.roll(straight, 1, -1) / _WAVELENGTH_MM
        )
        return bent

    def field_of_view(self, extent_mm: tuple[int, int, int], voxel_mm: float) -> Grid:
        """A grid around the brain, stored right to left as scanners do."""
        shape = np.ceil(np.array(extent_mm) / voxel_mm)
        affine = np.diag([-voxel_mm, voxel_mm, voxel_mm, 1.0])
        centre = transform(np.linalg.inv(self.to_mni), _BRAIN_CENTRE)
        affine[:3, 3] = centre - affine[:3, :3] @ (shape - 1) / 2
        return Grid.of(tuple(shape), affine)

    def scan(self, contrast: str, grid: Grid) -> Array:
        """A noiseless "t1" or "bold" image, about 1000 at its brightest."""
        source = mni_grid(float(grid.zooms.min()))
        return sample_at(_contrast(contrast, source), source, self.in_mni(grid.positions()))


@cache
def _contrast(contrast: str, grid: Grid) -> Array:
    brain, grey, white = brain_mask(_SOURCE), template("gm", _SOURCE), template("wm", _SOURCE)
    distance = ndimage.distance_transform_edt(~brain, sampling=2)
    scalp = (distance > 7) & (distance < 13)
    if contrast == "t1":
        values = 1000 * template("t1", _SOURCE) + 750 * scalp
    else:
        values = 1100 * brain * (1 - grey - white).clip(0) + 850 * grey + 650 * white + 150 * scalp
    return regrid(values, _SOURCE, grid)
