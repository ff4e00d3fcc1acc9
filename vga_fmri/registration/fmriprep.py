"""The fMRIPrep route: its ITK transforms, read by ITK itself.

A transform "from A to B" resamples images from A to B, so it maps *points* from B to A.
"""

from pathlib import Path

import numpy as np
import SimpleITK

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.grids import Grid
from vga_fmri.registration.template import mni_grid
from vga_fmri.registration.warp import Trilinear

_TO_ITK = np.array([-1.0, -1.0, 1.0])  # ITK's axes point left and back


def read_positions(to_template: Path, resolution: float, folder: Path) -> Path:
    """Store each template voxel's place in the T1w image."""
    grid = mni_grid(resolution)
    field = SimpleITK.TransformToDisplacementField(
        _read(to_template),
        SimpleITK.sitkVectorFloat64,
        grid.shape,
        (grid.affine[:3, 3] * _TO_ITK).tolist(),
        grid.zooms.tolist(),
        np.diag(_TO_ITK).ravel().tolist(),
    )
    shifts = SimpleITK.GetArrayFromImage(field).transpose(2, 1, 0, 3) * _TO_ITK
    np.save(folder / "positions.npy", np.ascontiguousarray(grid.positions() + shifts, np.float32))
    return folder / "positions.npy"


def run_warp(positions: Path, to_anatomy: Path | None, bold: Grid, resolution: float) -> Trilinear:
    """The warp of a run in native space or, without `to_anatomy`, in T1w space."""
    to_bold = _matrix(to_anatomy) if to_anatomy else np.eye(4)
    return Trilinear(mni_grid(resolution), positions, np.linalg.solve(bold.affine, to_bold))


def _matrix(path: Path) -> Array:
    linear = _read(path)
    origin, *axes = (
        _TO_ITK * linear.TransformPoint(p) for p in [[0, 0, 0], *np.diag(_TO_ITK).tolist()]
    )
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([*(axes - origin), origin])
    return matrix


def _read(path: Path) -> SimpleITK.Transform:
    try:
        return SimpleITK.ReadTransform(str(path))
    except RuntimeError:
        raise InputError(f"{path}: this is no readable ITK transform. Get it again.") from None
