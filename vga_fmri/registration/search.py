"""Where a BOLD image lies in a head, wherever its header puts it.

An optimiser only finds the nearest fit. Here every shift is tried, for each of a lattice of
rotations, by correlating the directions of the two images' edges.
"""

from itertools import product

import numpy as np
import scipy  # it loads `spatial`, which is slow to import, on first use
from scipy import fft, ndimage

from vga_fmri.arrays import Array
from vga_fmri.grids import Grid, transform
from vga_fmri.registration.template import regrid, upright_grid

_VOXEL_MM = 6.0
_WIDEST_DEGREES = 30.0
_STEP_DEGREES = 12.0
_PAIRS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))


def likely_poses(
    head: Array, brain: Array, head_grid: Grid, bold: Array, bold_grid: Grid, n: int
) -> list[Array]:
    """The `n` best rigid matrices from the head's mm to the BOLD's, each of another rotation."""
    around_brain = _around(transform(head_grid.affine, np.argwhere(brain)), _VOXEL_MM)
    inside = regrid(brain, head_grid, around_brain) > 0.25
    head_edges = _directions(regrid(head, head_grid, around_brain)) * inside

    coarse = upright_grid(bold_grid, _VOXEL_MM / 2)
    blurred = ndimage.gaussian_filter(regrid(bold, bold_grid, coarse), 0.75)
    blurred[regrid(np.ones_like(bold), bold_grid, coarse) < 0.99] = np.nan
    bright = transform(coarse.affine, np.argwhere(blurred >= np.nanmean(blurred)))
    bright = bright[:: 1 + len(bright) // 2000]

    # Shifts wrap around, so half a brain of padding keeps both ends from counting at once.
    shape = tuple(fft.next_fast_len(size * 3 // 2, real=True) for size in around_brain.shape)
    head_spectra = fft.rfftn(head_edges, shape, axes=(1, 2, 3)).conj()
    found = []
    for rotation in _rotations():
        turned = _around(transform(rotation.T, bright), _VOXEL_MM)
        voxels = np.linalg.solve(coarse.affine, rotation @ turned.affine)
        view = ndimage.affine_transform(
            blurred, voxels, output_shape=np.minimum(turned.shape, shape), order=1, cval=np.nan
        )
        spectra = fft.rfftn(_directions(view), shape, axes=(1, 2, 3))
        scores = fft.irfftn((spectra * head_spectra).sum(axis=0), shape)
        wrapped = np.array(np.unravel_index(scores.argmax(), shape))
        centred = (np.array(view.shape) - around_brain.shape) / 2
        shift = np.eye(4)
        shift[:3, 3] = wrapped + np.round((centred - wrapped) / shape) * shape
        pose = rotation @ turned.affine @ shift @ np.linalg.inv(around_brain.affine)
        found.append((scores.max(), pose))
    return [pose for _, pose in sorted(found, key=lambda pair: -pair[0])[:n]]


def _rotations() -> list[Array]:
    reach = _WIDEST_DEGREES + _STEP_DEGREES / 4
    steps = _STEP_DEGREES * np.arange(-(reach // _STEP_DEGREES), reach // _STEP_DEGREES + 1)
    vectors = [vector for vector in product(steps, repeat=3) if np.linalg.norm(vector) <= reach]
    matrices = np.tile(np.eye(4), (len(vectors), 1, 1))
    matrices[:, :3, :3] = scipy.spatial.transform.Rotation.from_rotvec(
        vectors, degrees=True
    ).as_matrix()
    return list(matrices)


def _around(points: Array, millimetres: float) -> Grid:
    """An upright grid that holds the points, with a voxel to spare on each side."""
    affine = np.diag([millimetres] * 3 + [1.0])
    affine[:3, 3] = points.min(axis=0) - millimetres
    return Grid.of(tuple(np.ceil(np.ptp(points, axis=0) / millimetres) + 3), affine)


def _directions(volume: Array) -> Array:
    """(6, …) channels whose dot product is cos² − ⅓ between two edges, so 0 by chance."""
    slopes = np.array(np.gradient(volume))
    squares = (slopes**2).sum(axis=0)
    slopes = np.nan_to_num(slopes / np.sqrt(squares + np.nanmedian(squares) + 1e-30))
    third = (slopes**2).sum(axis=0) / 3
    return np.array(
        [slopes[i] ** 2 - third if i == j else 2**0.5 * slopes[i] * slopes[j] for i, j in _PAIRS]
    )
