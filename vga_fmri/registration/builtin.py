"""The route without FSL: niimath realigns and crops, greedy registers."""

import io
import os
import subprocess
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import scipy  # it loads `spatial`, which is slow to import, on first use
from scipy import ndimage

from vga_fmri.arrays import Array
from vga_fmri.grids import Grid, transform
from vga_fmri.images import Image, open_image, write_image
from vga_fmri.registration import motion
from vga_fmri.registration.quality import edge_agreement
from vga_fmri.registration.search import likely_poses
from vga_fmri.registration.template import (
    brain_mask,
    mni_grid,
    regrid,
    sample_at,
    template,
    upright_grid,
)
from vga_fmri.registration.tissues import Tissues
from vga_fmri.registration.warp import Trilinear
from vga_fmri.settings import SEED

_FINEST_MM = 2.0
_INVERSION_STEPS = 6
_SHADING_SD_MM = 25.0
_SEARCHED_STARTS = 2
_KEPT_AGREEMENT = 0.8
_BRIGHTEST = 2.0  # times the local tissue; fat would squeeze the brain into few histogram bins


@dataclass(frozen=True)
class Anatomy:
    """A T1w image that has been registered. `positions` is for a `Trilinear` onto `target`."""

    head: Path
    tissues: Tissues
    target: Grid
    positions: Path


def realign(image: Image, folder: Path, n_jobs: int = 1) -> tuple[Path, Path, motion.Motion]:
    """Rigid realignment with high-order interpolation; see `motion.join_chunks` for the result."""
    grid = motion.padded_grid(image.grid, x_sign=1)
    reference = motion.write_reference(image, grid, folder / "reference.nii")
    centre = (np.array(grid.shape) - 1) / 2 * grid.zooms

    def parts() -> Iterator[tuple[Path, Array]]:
        for chunk in motion.write_chunks(image, reference, folder):
            _niimath(folder, f"{chunk.name} -moco -1Dfile motion.1D -gz 0 moved.nii", n_jobs)
            # AFNI's order, and its sense: the correction, towards superior, left and posterior.
            roll, pitch, yaw, superior, left, posterior = np.loadtxt(folder / "motion.1D").T
            poses = np.tile(np.eye(4), (len(roll), 1, 1))
            angles = np.column_stack([yaw, pitch, -roll])
            poses[:, :3, :3] = scipy.spatial.transform.Rotation.from_euler(
                "yxz", angles, degrees=True
            ).as_matrix()
            shifts = np.column_stack([left, posterior, -superior])
            poses[:, :3, 3] = centre + np.einsum("vij,vj->vi", poses[:, :3, :3], shifts - centre)
            yield folder / "moved.nii", poses
            chunk.unlink()
            (folder / "moved.nii").unlink()

    return motion.join_chunks(image, parts(), folder, folder)


def crop_to_head(t1w: Image, millimetres: float, folder: Path) -> Path:
    """The T1w image along the scanner's axes, without the neck."""
    grid = upright_grid(t1w.grid, max(millimetres, t1w.grid.zooms.min().round(2)))
    write_image(folder / "whole.nii", regrid(t1w.mean(), t1w.grid, grid), grid)
    _niimath(folder, "whole.nii -robustfov -gz 0 head.nii")
    (folder / "whole.nii").unlink()
    return folder / "head.nii"


def register_anatomy(t1w: Image, resolution: float, folder: Path) -> Anatomy:
    """Register the whole head to the template, judging the fit within the template's brain."""
    head = open_image(crop_to_head(t1w, _FINEST_MM, folder))
    grid = mni_grid(float(head.grid.zooms[0]))
    brain = brain_mask(grid)
    write_image(folder / "template.nii", template("t1", grid), grid)
    write_image(
        folder / "mask.nii", ndimage.binary_dilation(brain, iterations=2).astype(np.uint8), grid
    )
    np.savetxt(folder / "start.mat", _centring(template("t1", grid), grid, head.mean(), head.grid))
    pair = "-i template.nii head.nii -gm mask.nii -m WNCC 2x2x2"
    _greedy(folder, f"{pair} -a -dof 6 -ia start.mat -search 300 12 12 -n 50x0x0 -o rigid.mat")
    _greedy(folder, f"{pair} -a -dof 12 -ia rigid.mat -n 50x30x0 -o affine.mat")
    _greedy(folder, f"{pair} -it affine.mat -n 60x30x10 -s 6mm 2mm -wp 0 -o warp.nii")
    affine = np.loadtxt(folder / "affine.mat")
    # ITK's displacements point left and back; greedy's matrices are in NIfTI's axes.
    field = nib.Nifti1Image.from_filename(folder / "warp.nii").get_fdata()[..., 0, :] * [-1, -1, 1]

    for name in ("template.nii", "mask.nii", "warp.nii"):
        (folder / name).unlink()

    def displacement(points: Array) -> Array:
        return np.stack([sample_at(field[..., axis], grid, points) for axis in range(3)], axis=-1)

    target = mni_grid(resolution)
    points = target.positions()
    shift = field if target == grid else displacement(points)
    np.save(folder / "positions.npy", transform(affine, points + shift).astype(np.float32))

    # The inverse, near the brain only: each step takes back the displacement found by the last.
    unscaled = transform(np.linalg.inv(affine), head.grid.positions())
    near = (
        sample_at(ndimage.binary_dilation(brain, iterations=6).astype(np.uint8), grid, unscaled) > 0
    )
    points = start = unscaled[near]
    for _ in range(_INVERSION_STEPS):
        points = start - displacement(points)
    white = template("wm", grid)
    shares = np.zeros((3, *head.grid.shape), np.float32)
    for share, values in zip(
        shares, (brain, white, brain * (1 - white - template("gm", grid))), strict=True
    ):
        share[near] = sample_at(values.astype(np.float32), grid, points)
    return Anatomy(
        head.path, Tissues.with_deep_csf(head.grid, *shares), target, folder / "positions.npy"
    )


def coregister(boldref: Path, anatomy: Anatomy, folder: Path) -> tuple[Trilinear, Tissues]:
    """Fit the mean BOLD rigidly to the T1w image. Returns the run's warp and its tissues."""
    bold, head = open_image(boldref), open_image(anatomy.head)
    mean = bold.mean()
    mean = _flattened(mean, mean >= mean.mean(), bold.grid)
    t1w = _flattened(head.mean(), anatomy.tissues.mask, head.grid)
    upright = upright_grid(bold.grid, float(head.grid.zooms[0]))
    region = ndimage.binary_dilation(anatomy.tissues.mask, iterations=2)
    write_image(folder / "head.nii", t1w, head.grid)
    write_image(folder / "mask.nii", region.astype(np.uint8), head.grid)
    write_image(folder / "bold.nii", regrid(mean, bold.grid, upright), upright)
    write_image(
        folder / "view.nii",
        (regrid(np.ones_like(mean), bold.grid, upright) > 0.99).astype(np.uint8),
        upright,
    )

    def fit(start: Array, schedule: str) -> Array:
        np.savetxt(folder / "start.mat", start)
        images = "-i head.nii bold.nii -gm mask.nii -mm view.nii -m NMI"
        _greedy(folder, f"{images} -a -dof 6 -ia start.mat {schedule} -o rigid.mat")
        return np.loadtxt(folder / "rigid.mat")

    def overlap(matrix: Array) -> Array:
        return np.asarray(
            region & (regrid(np.ones_like(mean), bold.grid, head.grid, matrix) > 0.99)
        )

    def agreement(matrix: Array) -> float:
        """A sliver can agree by chance, so its size counts too."""
        moved, shared = regrid(mean, bold.grid, head.grid, matrix), overlap(matrix)
        return edge_agreement(moved, t1w, shared, head.grid) * int(shared.sum())

    starts = likely_poses(t1w, region, head.grid, mean, bold.grid, _SEARCHED_STARTS)
    # The headers agree within a session; between sessions the head can lie anywhere.
    if 2 * overlap(np.eye(4)).sum() > overlap(starts[0]).sum():
        starts.insert(0, np.eye(4))
    to_bold = max((fit(start, "-n 30x0") for start in starts), key=agreement)
    for schedule in ("-n 30x20", "-n 20"):
        refined = fit(to_bold, schedule)
        # Mutual information also rises as the overlap shrinks, so a fit can run away.
        if agreement(refined) >= _KEPT_AGREEMENT * agreement(to_bold):
            to_bold = refined
    warp = Trilinear(anatomy.target, anatomy.positions, np.linalg.solve(bold.grid.affine, to_bold))
    return warp, anatomy.tissues.on(bold.grid, np.linalg.inv(to_bold))


def _flattened(values: Array, tissue: Array, grid: Grid) -> Array:
    """Without the coil's shading, which mutual information would take for anatomy."""
    local, weight = (
        ndimage.gaussian_filter(volume.astype(np.float32), _SHADING_SD_MM / grid.zooms)
        for volume in (values * tissue, tissue)
    )
    flat: Array = np.divide(values * weight, local, out=np.zeros_like(local), where=local > 0)
    return flat.clip(0, _BRIGHTEST)


def _centring(fixed: Array, fixed_grid: Grid, moving: Array, moving_grid: Grid) -> Array:
    """The translation from the centre of one image's bright voxels to the other's."""
    matrix = np.eye(4)
    for sign, values, grid in ((-1, fixed, fixed_grid), (1, moving, moving_grid)):
        bright = np.argwhere(values >= values.mean(dtype=np.float64) - 1e-6)
        matrix[:3, 3] += sign * transform(grid.affine, bright.mean(axis=0))
    return matrix


def _niimath(folder: Path, arguments: str, n_jobs: int = 1) -> None:
    import niimath  # an extra, which only this route needs

    environment = os.environ | {"OMP_NUM_THREADS": str(n_jobs), "FSLOUTPUTTYPE": "NIFTI"}
    subprocess.run([niimath.bin, *arguments.split()], cwd=folder, env=environment, check=True)


def _greedy(folder: Path, arguments: str) -> None:
    from picsl_greedy import Greedy3D  # a large library that only this route needs

    # One thread, since its sums depend on their order; bare names, since it splits at spaces.
    with chdir(folder):
        Greedy3D().execute(f"{arguments} -threads 1 -seed {SEED} -V 0", out=io.StringIO())
