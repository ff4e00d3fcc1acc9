"""Whether a registration worked, judged by its result alone."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from vga_fmri.arrays import Array
from vga_fmri.grids import Grid
from vga_fmri.registration.template import brain_mask, mni_grid, regrid, template

MIN_AGREEMENT = 0.3
_JUDGED_AT_MM = 3.0
_EDGE_SD_MM = 2.5
_NUDGE_VOXELS = 3


@dataclass(frozen=True)
class Alignment:
    """Edge agreement with the template as registered, and the best after a nudge of 9 mm."""

    agreement: float
    nudged: float

    @property
    def failed(self) -> bool:
        return self.agreement < max(MIN_AGREEMENT, self.nudged)


def judge_alignment(warped_bold: Array, in_view: Array, grid: Grid) -> Alignment:
    """Compare a mean BOLD image in MNI space with the template."""
    common = mni_grid(_JUDGED_AT_MM)
    bold, view = regrid(warped_bold, grid, common), regrid(in_view, grid, common) > 0.99
    brain = ndimage.binary_dilation(brain_mask(common))

    def agreement(step: int, axis: int) -> float:
        moved, seen = (np.roll(volume, step, axis) for volume in (bold, view))
        return edge_agreement(moved, template("t1", common), brain & seen, common)

    nudges = [(step, axis) for axis in range(3) for step in (-_NUDGE_VOXELS, _NUDGE_VOXELS)]
    return Alignment(round(agreement(0, 0), 3), round(max(agreement(*n) for n in nudges), 3))


def edge_agreement(first: Array, second: Array, region: Array, grid: Grid) -> float:
    """How parallel two images' edges are, whatever their contrast: 0 by chance, 1 at best."""
    region = ndimage.binary_erosion(region, border_value=1)  # the field of view's rim is no edge
    if not region.any():
        return 0.0
    a, b = (_edges(volume, region, grid) for volume in (first, second))
    weight = ((a**2).sum(axis=0) * (b**2).sum(axis=0)).sum()
    return float(1.5 * ((a * b).sum(axis=0) ** 2).sum() / weight - 0.5) if weight else 0.0


def _edges(volume: Array, region: Array, grid: Grid) -> Array:
    """Gradients, with strong ones shortened so that a few cannot outvote the rest."""
    smooth = ndimage.gaussian_filter(volume, _EDGE_SD_MM / grid.zooms)
    gradients = np.array([slope[region] for slope in np.gradient(smooth)], np.float64)
    squares = (gradients**2).sum(axis=0)
    shortened: Array = gradients / np.sqrt(squares + np.median(squares) + 1e-30)
    return shortened
