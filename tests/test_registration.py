"""Realignment and registration, against known truth and against other programs."""

import shutil
import subprocess

import nibabel as nib
import numpy as np
import pytest
import SimpleITK
from oracle import ts2vg_cdf
from positions import distances_from_fsl, known_motion, sampled_positions, template_difference
from scipy import ndimage
from scipy.spatial.transform import Rotation
from shared import DATA, needs_data, slow
from studies import GRID, HEAD, SPACE, events, load, run, save, standard_run

from benchmarks import coregistration
from vga_fmri.demo.head import Head
from vga_fmri.demo.study import write_t1w
from vga_fmri.grids import Grid, transform
from vga_fmri.images import open_image, write_image
from vga_fmri.registration import builtin, fmriprep, motion
from vga_fmri.registration.quality import judge_alignment
from vga_fmri.registration.template import brain_mask, mni_grid, regrid


def test_realignment_recovers_known_motion_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(motion, "CHUNK_BYTES", 2**22)
    image, check = known_motion(tmp_path)
    check(*builtin.realign(image, tmp_path))


def test_voxels_that_leave_the_view_are_known():
    poses = np.tile(np.eye(4), (3, 1, 1))
    poses[1, 2, 3], poses[2, 0, 3] = 1.5, -4
    moved = motion.Motion(poses, np.zeros((3, 6)), 0, np.ones((6, 6, 6), bool))
    inside = moved.in_view(np.argwhere(moved.finite), np.array([True, True, False]))
    assert np.array_equal(inside.reshape(6, 6, 6), np.indices((6, 6, 6))[2] < 4)


@pytest.mark.parametrize("other_session", [False, True])
def test_builtin_finds_a_known_head_in_any_orientation(tmp_path, other_session):
    random = np.random.default_rng(7)
    head = later = Head.random(random)
    write_t1w(tmp_path / "t1.nii", head, random, 4.0)
    sagittal = nib.load(tmp_path / "t1.nii").as_reoriented([[2, 1], [0, -1], [1, -1]])
    sagittal.to_filename(tmp_path / "sagittal.nii")
    if other_session:
        moved = nib.affines.from_matvec(
            Rotation.from_euler("x", 12, degrees=True).as_matrix(), [9, -45, 60]
        )
        later = Head(head.to_mni @ moved, head.waves)
    view = later.field_of_view((170, 200, 130), 5.0)
    tilt = nib.affines.from_matvec(Rotation.from_euler("x", 10, degrees=True).as_matrix())
    grid = Grid.of(view.shape, view.affine @ tilt)
    boldref = save(tmp_path / "boldref.nii", later.scan("bold", grid), grid.affine)
    anatomy = builtin.register_anatomy(open_image(tmp_path / "sagittal.nii"), 6, tmp_path)
    (tmp_path / "run").mkdir()
    warp, tissues = builtin.coregister(boldref, anatomy, tmp_path / "run")
    positions, inside = sampled_positions(warp, grid, warp.grid)
    errors = np.linalg.norm(later.in_mni(positions) - warp.grid.positions(), axis=-1)
    assert np.median(errors[inside & brain_mask(warp.grid)]) < 2
    bold = open_image(boldref).mean()
    assert bold[tissues.white_matter > 0.9].mean() < 700 < 950 < bold[tissues.csf > 0.7].mean()


@needs_data
@pytest.mark.parametrize("scan", [pytest.param("epi", marks=slow), "slab"])
def test_a_real_epi_is_found_wherever_its_header_puts_it(tmp_path, scan):
    names = "T1w.nii.gz", f"{scan}.nii.gz", f"T1w-to-{scan}.txt"
    tries = coregistration.errors(*(DATA / "pycortex-S1" / name for name in names), tmp_path)
    assert np.fromiter(tries, float, 2).max() < coregistration.TOLERATED_MM


def test_misalignment_is_told_from_alignment():
    grid = mni_grid(4)
    bold, seen = HEAD.scan("bold", grid), np.ones(grid.shape)
    assert not judge_alignment(bold, seen, grid).failed
    pitched = nib.affines.from_matvec(Rotation.from_euler("x", 25, degrees=True).as_matrix())
    noise = np.random.default_rng(0).random(grid.shape)
    for wrong in (
        np.roll(bold, 2, 2),
        bold[:, :, ::-1],
        regrid(bold, grid, grid, pitched),
        noise,
        0 * bold,
    ):
        assert judge_alignment(wrong, seen, grid).failed


@needs_data
@pytest.mark.parametrize("shading_mm", [pytest.param(np.inf, marks=slow), 130])
def test_the_real_participant_lands_where_fsl_puts_it(tmp_path, shading_mm):
    bids = shutil.copytree(DATA / "studyforrest", tmp_path / "bids", copy_function=shutil.copyfile)
    t1w = open_image(next(bids.rglob("*T1w.nii.gz")))
    shading = np.exp(t1w.grid.positions()[..., 1] / shading_mm)  # fourfold from back to front
    write_image(t1w.path, np.float32(t1w.mean() * shading), t1w.grid)
    options = "--stages=none", "-w", tmp_path / "work"
    assert run(bids, tmp_path / "out", "participant", *options) == 0
    assert np.median(distances_from_fsl(tmp_path / "work", mni_grid(2))) < 4
    aligned = np.median(
        distances_from_fsl(tmp_path / "work", mni_grid(2), template_difference(tmp_path))
    )
    assert aligned < 2.5
    cdf = load(
        tmp_path / "out", "*space-MNI152NLin2009aSym_stage-oneback_graph-vg_view-top_cdf.nii.gz"
    )
    covered = cdf[cdf.any(axis=-1)]
    assert len(covered) > 180_000 and (np.diff(covered) >= 0).all()
    assert covered[:, -1].mean() == pytest.approx(0.87, abs=0.02)


@pytest.fixture
def transforms(tmp_path):
    """A volume warped through a rigid ITK transform and a composite one, as fMRIPrep has them."""
    rigid = SimpleITK.Euler3DTransform((3, -9, 5), 0.1, -0.05, 0.2, (4, -6, 9))
    affine = SimpleITK.AffineTransform(
        (1.05, 0.1, 0, -0.08, 0.95, 0.05, 0, 0.1, 0.9), (-5, 8, 2), (0, 20, 10)
    )
    shifts = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(0, 60, (24, 28, 24, 3)), 2, axes=(0, 1, 2)
    )
    field = SimpleITK.GetImageFromArray(shifts, isVector=True)
    field.SetSpacing((10, 10, 10))
    field.SetOrigin((-115, -120, -100))
    both = SimpleITK.CompositeTransform([affine, SimpleITK.DisplacementFieldTransform(field)])
    SimpleITK.WriteTransform(rigid, tmp_path / "coreg.txt")
    SimpleITK.WriteTransform(both, tmp_path / "warp.h5")
    grid = HEAD.field_of_view((200, 240, 200), 8.0)
    values = np.float32(
        ndimage.gaussian_filter(np.random.default_rng(1).normal(size=grid.shape), 1)
    )
    save(tmp_path / "bold.nii", values, grid.affine)
    positions = fmriprep.read_positions(tmp_path / "warp.h5", 6, tmp_path)
    warp = fmriprep.run_warp(positions, tmp_path / "coreg.txt", grid, 6)
    everywhere = np.ones(warp.grid.shape, bool)
    warped = warp(values.reshape(-1, 1), np.ones(grid.shape, bool), everywhere).reshape(
        everywhere.shape
    )
    save(tmp_path / "target.nii", np.float32(everywhere), warp.grid.affine)
    return warped, sampled_positions(warp, grid, warp.grid)[1]


def test_fmriprep_transforms_equal_itks_resampling(tmp_path, transforms):
    ours, inside = transforms
    chain = SimpleITK.CompositeTransform(
        [SimpleITK.ReadTransform(tmp_path / n) for n in ("coreg.txt", "warp.h5")]
    )
    images = (SimpleITK.ReadImage(tmp_path / name) for name in ("bold.nii", "target.nii"))
    theirs = SimpleITK.GetArrayFromImage(SimpleITK.Resample(*images, chain)).T
    assert inside.mean() > 0.5 and np.allclose(ours[inside], theirs[inside], atol=1e-4)


@pytest.mark.skipif(not shutil.which("antsApplyTransforms"), reason="ANTs is not installed")
def test_fmriprep_transforms_equal_ants(tmp_path, transforms):
    ours, inside = transforms
    command = (
        "antsApplyTransforms -d 3 -i bold.nii -r target.nii -o ants.nii -t warp.h5 -t coreg.txt"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True)
    assert np.allclose(ours[inside], load(tmp_path, "ants.nii")[inside], atol=1e-4)


def test_zeros_outside_the_mask_do_not_bleed_in(tmp_path):
    """Every voxel has the same series, so every covered voxel must get the same CDF."""
    series = np.random.default_rng(2).integers(900, 999, 120, dtype="i2")
    standard_run(
        tmp_path, "sub-01_task-sleep", np.tile(series, (*GRID.shape, 1)), events((0, 240, "W"))
    )
    for path in tmp_path.rglob("*space-*"):
        path.rename(str(path).replace(SPACE, "T1w"))
    (tmp_path / "sub-01/anat").mkdir()
    shift = SimpleITK.CompositeTransform([SimpleITK.TranslationTransform(3, (3, 4, -2))])
    SimpleITK.WriteTransform(
        shift, tmp_path / f"sub-01/anat/sub-01_from-T1w_to-{SPACE}_mode-image_xfm.h5"
    )
    assert run(tmp_path, tmp_path / "out", "participant", "--denoise=none", "--resolution=4") == 0
    mask, cdf = (
        load(tmp_path / "out", name)
        for name in ("*stage-W_mask.nii.gz", "*-vg_view-top_cdf.nii.gz")
    )
    assert np.allclose(cdf[mask > 0], ts2vg_cdf([series], "vg", "top"), atol=1e-6)
    assert not cdf[mask == 0].any()
    native = nib.load(next(tmp_path.glob("sub-01/func/*mask.nii.gz"))).get_fdata()
    voxels = transform(np.linalg.inv(GRID.affine), mni_grid(4).positions() + np.array([-3, -4, -2]))
    weight = ndimage.map_coordinates(
        native, np.moveaxis(voxels, -1, 0), order=1, mode="grid-constant"
    )
    assert (mask[weight > 0.501] == 1).all() and (mask[weight < 0.499] == 0).all()
