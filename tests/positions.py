"""Where a registration samples from, and truths to compare that with."""

import joblib
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation
from shared import DATA, REAL_BOLD
from studies import HEAD, save

from vga_fmri.grids import transform
from vga_fmri.images import open_image
from vga_fmri.registration import builtin
from vga_fmri.registration.template import brain_mask, sample_at


def sampled_positions(warp, grid, target):
    """Each template voxel's scanner position, and whether that is well inside the run's `grid`."""
    columns = np.column_stack([grid.positions().reshape(-1, 3), np.ones(grid.size)])
    warped = warp(columns, np.ones(grid.shape, bool), np.ones(target.shape, bool))
    warped = warped.reshape(*target.shape, 4)
    return warped[..., :3], warped[..., 3] > 0.9999


def template_difference(folder):
    """For each voxel of the builtin route's template, the same place in FSL's."""
    fsl_head = open_image(DATA / "fsl-standard/MNI152_T1_2mm.nii.gz")
    return np.load(builtin.register_anatomy(fsl_head, 2, folder).positions)


def distances_from_fsl(work_dir, target, places=None):
    """In mm over the brain, between the real participant's registration and FSL's reference."""
    warp = joblib.load(next(work_dir.rglob("warp.joblib")))
    ours, inside = sampled_positions(warp, open_image(REAL_BOLD).grid, target)
    reference = open_image(DATA / "studyforrest-via-fsl/scanner-xyz.nii.gz")
    xyz, places = reference.read(), target.positions() if places is None else places
    theirs = np.stack([sample_at(xyz[..., axis], reference.grid, places) for axis in range(3)], -1)
    known = sample_at(np.float32(xyz.any(axis=-1)), reference.grid, places) > 0.999
    return np.linalg.norm(ours - theirs, axis=-1)[inside & known & brain_mask(target)]


def known_motion(folder):
    """A run whose last volumes moved, and a function that checks its realignment."""
    grid = HEAD.field_of_view((190, 220, 190), 4.0)
    still = ndimage.gaussian_filter(HEAD.scan("bold", grid), 0.7) + 10
    centre, poses = (np.array(grid.shape) - 1) / 2, np.tile(np.eye(4), (27, 1, 1))
    for pose, amounts in zip(
        poses[21:], np.random.default_rng(0).uniform(-1, 1, (6, 6)), strict=True
    ):
        pose[:3, :3] = Rotation.from_rotvec(6 * amounts[:3], degrees=True).as_matrix()
        pose[:3, 3] = centre - pose[:3, :3] @ centre + 1.5 * amounts[3:]
    volumes = [
        ndimage.affine_transform(still, np.linalg.inv(pose), mode="nearest") for pose in poses
    ]
    values = np.stack(volumes, axis=-1)
    values[20, 20, 15, 3] = np.nan

    def check(realigned, boldref, motion):
        voxels = np.argwhere(still > 400)
        for found, true in zip(motion.poses, poses, strict=True):
            assert np.abs(transform(found, voxels) - transform(true, voxels)).max() < 0.15
        assert np.argwhere(~motion.finite).tolist() == [[20, 20, 15]]
        steady = tuple(voxels[motion.in_view(voxels, np.ones(27, bool))].T)
        before, after = (
            np.nanstd(v[steady], axis=-1).mean() for v in (values, open_image(realigned).read())
        )
        assert after < 0.1 * before
        assert open_image(boldref).grid.matches(grid)

    return open_image(save(folder / "moving.nii", values, grid.affine, tr=2)), check
