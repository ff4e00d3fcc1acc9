"""The template that nilearn bundles, and the grids of the maps."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy import ndimage

from vga_fmri.arrays import Array, along_axes
from vga_fmri.denoise import FWHM_PER_SD
from vga_fmri.grids import Grid, corners, transform
from vga_fmri.images import open_image

SPACE = "MNI152NLin2009aSym"
_BOX = Grid.of((197, 233, 189), np.eye(4) + np.outer([-98, -134, -72, 0], [0, 0, 0, 1]))


def at_resolution(grid: Grid, millimetres: float) -> Grid:
    """The same field of view from the same first voxel, in cubic voxels of another size."""
    steps = millimetres / grid.zooms
    shape = np.floor((np.array(grid.shape) - 1) / steps + 1e-6).astype(int) + 1
    return Grid.of(tuple(shape), grid.affine @ np.diag([*steps, 1]))


def mni_grid(millimetres: float) -> Grid:
    return at_resolution(_BOX, millimetres)


def upright_grid(grid: Grid, millimetres: float) -> Grid:
    """A grid along the scanner's axes that holds all of `grid`."""
    outermost = transform(grid.affine, corners(grid.shape))
    affine = np.diag([millimetres] * 3 + [1.0])
    affine[:3, 3] = outermost.min(axis=0)
    return Grid.of(tuple(np.ceil(np.ptp(outermost, axis=0) / millimetres - 1e-3) + 1), affine)


def regrid(values: Array, source: Grid, target: Grid, to_source: Array | None = None) -> Array:
    """Resample a volume, blurred to the target's voxel size. `to_source` maps mm to mm."""
    extra_width = np.sqrt((target.zooms.min() ** 2 - source.zooms**2).clip(0))
    sds, values = extra_width / FWHM_PER_SD / source.zooms, values.astype(np.float32)
    world = target.affine if to_source is None else to_source @ target.affine
    voxels = np.linalg.solve(source.affine, world)
    steps = voxels.diagonal()[:3]
    if np.array_equal(voxels[:3, :3], np.diag(steps)):  # then each axis can be done on its own
        axes = zip(source.shape, target.shape, sds, steps, voxels[:3, 3], strict=True)
        return along_axes(values, (_resampler(*axis) for axis in axes))
    blurred = ndimage.gaussian_filter(values, sds)
    resampled: Array = ndimage.affine_transform(blurred, voxels, output_shape=target.shape, order=1)
    return resampled


def _resampler(n_old: int, n_new: int, sd: float, step: float, start: float) -> Array:
    blur = ndimage.gaussian_filter(np.eye(n_old, dtype=np.float32), (0, sd))
    return np.asarray(
        ndimage.affine_transform(blur, np.diag([1, step]), (0, start), (n_old, n_new), order=1)
    )


def sample_at(values: Array, grid: Grid, positions: Array) -> Array:
    """A volume's trilinear values at positions in mm; 0 outside."""
    voxels = np.moveaxis(transform(np.linalg.inv(grid.affine), positions), -1, 0)
    sampled: Array = ndimage.map_coordinates(values, voxels, np.float32, order=1)
    return sampled


def nilearn_data() -> Path:
    """Found by its path, since importing nilearn would cost every participant's process seconds."""
    package = find_spec("nilearn")
    assert package and package.origin
    return Path(package.origin).parent / "datasets" / "data"


@cache
def template(kind: str, grid: Grid) -> Array:
    """The skull-stripped "t1", or the probability of "gm" or "wm", from 0 to 1."""
    image = open_image(nilearn_data() / f"mni_icbm152_{kind}_tal_nlin_sym_09a_converted.nii.gz")
    values = image.read()[..., 0]
    return regrid(values / values.max(), image.grid, grid)


@cache
def brain_mask(grid: Grid) -> Array:
    mask: Array = ndimage.binary_fill_holes(template("t1", grid) > 0.2)
    return mask
