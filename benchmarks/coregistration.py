"""How far from the reference `builtin` puts a real EPI whose header is wrong.

    python -m benchmarks.coregistration T1W BOLD [--reference T1W_TO_BOLD.txt] [--tries 100]

Each try adds faint noise, scales the values, and starts up to 60 mm and 25° from the reference.
Without a reference matrix, it is the fit of the untouched image.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from vga_fmri.arrays import Array
from vga_fmri.grids import Grid, transform
from vga_fmri.images import open_image, write_image
from vga_fmri.registration import builtin

FURTHEST_MM, WIDEST_DEGREES = 60, 25
TOLERATED_MM = 4


def errors(t1w: Path, bold: Path, reference: Path | None, folder: Path) -> Iterator[float]:
    """For one try after another, the mean distance in mm over the brain that the EPI shows."""
    anatomy = builtin.register_anatomy(open_image(t1w), 6, folder)
    image, run, random = open_image(bold), folder / "run", np.random.default_rng(0)
    mean = image.mean()
    run.mkdir()

    def to_voxels(values: Array, affine: Array) -> Array:
        write_image(run / "boldref.nii", np.float32(values), Grid.of(values.shape, affine))
        return builtin.coregister(run / "boldref.nii", anatomy, run)[0].anatomy_to_voxels

    if reference:
        truth = np.linalg.solve(image.grid.affine, np.loadtxt(reference))
    else:
        truth = to_voxels(mean, image.grid.affine)
    brain = transform(anatomy.tissues.grid.affine, np.argwhere(anatomy.tissues.mask))
    centre, voxels = brain.mean(axis=0), transform(truth, brain)
    shown = brain[((voxels >= 0) & (voxels < mean.shape)).all(axis=1)]
    while True:
        # Half of the tries are at the limits.
        directions = random.normal(size=(2, 3))
        axis, shift = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        share, moved = min(1, random.uniform(0, 2)), np.eye(4)
        rotation = Rotation.from_rotvec(share * WIDEST_DEGREES * axis, degrees=True).as_matrix()
        moved[:3, :3] = rotation
        moved[:3, 3] = centre - rotation @ centre + share * FURTHEST_MM * shift
        noisy = (mean + random.normal(0, 0.01 * mean.mean(), mean.shape)) * random.uniform(0.5, 2)
        found = to_voxels(noisy, moved @ np.linalg.inv(truth))
        apart = transform(np.linalg.solve(truth, found), shown) - shown
        yield float(np.linalg.norm(apart, axis=1).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("t1w", type=Path)
    parser.add_argument("bold", type=Path)
    parser.add_argument("--reference", type=Path)
    parser.add_argument("--tries", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tries = errors(options.t1w, options.bold, options.reference, Path(folder))
        found = np.fromiter(tries, float, options.tries)
    print(
        f"{options.bold.name}: {(found <= TOLERATED_MM).sum()} of {len(found)} within "
        f"{TOLERATED_MM} mm; median {np.median(found):.1f} mm, worst {found.max():.1f} mm"
    )


if __name__ == "__main__":
    main()
