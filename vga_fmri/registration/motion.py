"""What realignment needs whichever program does it: chunks in, one run and its motion out.

The programs see plain grids, with no rotation or offset, so that their conventions for oblique and
flipped images cannot matter. A *pose* is the 4 × 4 matrix from a voxel of the reference to where
that tissue was in a volume, in voxels.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy  # it loads `spatial`, which is slow to import, on first use

from vga_fmri.arrays import Array
from vga_fmri.denoise import count_non_steady
from vga_fmri.grids import Grid, corners, transform
from vga_fmri.images import Image, open_image, write_image, writing_run

CHUNK_BYTES = 2**26
_MARGIN = 3  # voxels of repeated edge; zeros there would dip the outer slices with every movement
_REFERENCE_VOLUMES = 20


@dataclass(frozen=True)
class Motion:
    """A run's head motion."""

    poses: Array
    parameters: Array  # (volumes, 6): translations in mm, rotations in radians
    n_non_steady: int
    finite: Array  # the voxels that were finite throughout

    def in_view(self, voxels: Array, kept: Array) -> Array:
        """Which of `voxels` (n, 3) stayed inside the field of view in all `kept` volumes."""
        last = np.array(self.finite.shape) - 1
        ends = corners(self.finite.shape)
        reach = np.max([np.abs(transform(pose, ends) - ends) for pose in self.poses[kept]], (0, 1))
        near_edge = np.flatnonzero(((voxels < reach) | (voxels > last - reach)).any(axis=1))
        inside, suspects = np.ones(len(voxels), bool), voxels[near_edge]
        for pose in self.poses[kept]:
            moved = transform(pose, suspects)
            inside[near_edge] &= ((moved > -1e-3) & (moved < last + 1e-3)).all(axis=1)
        return inside


def padded_grid(grid: Grid, x_sign: int) -> Grid:
    shape = tuple(size + 2 * _MARGIN for size in grid.shape)
    return Grid.of(shape, np.diag([*(grid.zooms * [x_sign, 1, 1]), 1]))


def write_reference(image: Image, grid: Grid, path: Path) -> Path:
    """The median of the early volumes, which is free of their settling and of brief jerks."""
    early = next(image.blocks(_REFERENCE_VOLUMES))
    return write_image(
        path, _padded(np.median(np.where(np.isfinite(early), early, 0), axis=-1)), grid
    )


def write_chunks(image: Image, reference: Path, folder: Path) -> Iterator[Path]:
    """The run in parts of bounded size. Non-finite samples take the reference's value."""
    target = open_image(reference)
    filler, finite = _cropped(target.read()), np.ones(image.grid.shape, bool)
    for number, block in enumerate(image.blocks(max(2, CHUNK_BYTES // target.volume_bytes))):
        sound = np.isfinite(block)
        finite &= sound.all(axis=-1)
        padded = _padded(block if sound.all() else np.where(sound, block, filler))
        # The reference leads every chunk: the programs refuse a single volume.
        led = np.concatenate([target.read(), padded], axis=-1)
        yield write_image(folder / f"chunk{number}.nii", led, target.grid)
    np.save(folder / "finite.npy", finite)


def join_chunks(
    image: Image, parts: Iterable[tuple[Path, Array]], chunk_folder: Path, folder: Path
) -> tuple[Path, Path, Motion]:
    """Join realigned chunks, each with its poses in mm. Returns the run, its mean and motion."""
    realigned, total = folder / "realigned.nii", np.zeros(image.grid.shape)
    rigid, brightness = [], []
    with writing_run(realigned, image.grid, image.n_volumes) as stream:
        for path, matrices in parts:
            block = _cropped(open_image(path).read())[..., 1:]
            stream.write(block.tobytes(order="F"))
            total += block.sum(axis=-1)
            brightness += block.mean(axis=(0, 1, 2), dtype=np.float64).tolist()
            rigid += list(matrices[1:])
    to_mm = np.diag([*image.grid.zooms, 1])
    to_mm[:3, 3] = _MARGIN * image.grid.zooms
    centre = transform(to_mm, (np.array(image.grid.shape) - 1) / 2)
    shifts = [transform(matrix, centre) - centre for matrix in rigid]
    angles = scipy.spatial.transform.Rotation.from_matrix(np.array(rigid)[:, :3, :3]).as_euler(
        "xyz"
    )
    motion = Motion(
        np.linalg.inv(to_mm) @ np.array(rigid) @ to_mm,
        np.column_stack([shifts, angles]),
        count_non_steady(np.array(brightness)),
        np.load(chunk_folder / "finite.npy"),
    )
    mean = write_image(
        folder / "boldref.nii", (total / image.n_volumes).astype(np.float32), image.grid
    )
    return realigned, mean, motion


def write_mean(image: Image, folder: Path) -> Path:
    """The image to register, for a run that is not realigned."""
    return write_image(folder / "boldref.nii", image.mean(), image.grid)


def _padded(values: Array) -> Array:
    return np.pad(values, [(_MARGIN, _MARGIN)] * 3 + [(0, 0)] * (values.ndim - 3), mode="edge")


def _cropped(values: Array) -> Array:
    return values[(slice(_MARGIN, -_MARGIN),) * 3]
