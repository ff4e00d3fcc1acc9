"""Brain, white-matter and CSF masks on a run's grid."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from vga_fmri.arrays import Array
from vga_fmri.grids import Grid
from vga_fmri.registration.template import regrid

_PURE = 0.9
_FEWEST_VOXELS = 20
_VENTRICLE_DEPTH_MM = 20.0  # CSF nearer the surface is mixed with cortex


@dataclass(frozen=True)
class Tissues:
    """Shares of each voxel, from 0 to 1."""

    grid: Grid
    brain: Array
    white_matter: Array
    csf: Array

    @classmethod
    def with_deep_csf(cls, grid: Grid, brain: Array, white_matter: Array, csf: Array) -> Tissues:
        depth = ndimage.distance_transform_edt(brain > 0.5, sampling=grid.zooms)
        return cls(grid, brain, white_matter, csf * (depth >= _VENTRICLE_DEPTH_MM))

    def on(self, grid: Grid, to_own: Array) -> Tissues:
        """On another grid, whose mm `to_own` maps to this one's."""
        maps = self.brain, self.white_matter, self.csf
        return Tissues(grid, *(regrid(values, self.grid, grid, to_own) for values in maps))

    @property
    def mask(self) -> Array:
        return self.brain >= 0.5


def purest(shares: Array) -> Array:
    """The voxels that are 90 % of a tissue, or else the 20 that come closest."""
    threshold = min(_PURE, np.sort(shares)[-_FEWEST_VOXELS:].min(initial=1))
    pure: Array = (shares >= threshold) & (shares > 0)
    return pure
