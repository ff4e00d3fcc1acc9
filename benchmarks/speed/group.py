"""The group level on 63 participants at 2 mm, and its two tests against AFNI and nilearn."""

import json
import shutil
import subprocess

import nibabel as nib
import numpy as np
from nilearn.maskers import NiftiMasker
from nilearn.mass_univariate import permuted_ols

from benchmarks.speed.tools import APP, best_times, lengthened, row, watch
from vga_fmri.images import fortran_indices, open_image, unmask, write_image
from vga_fmri.outputs.records import Outputs, record_checksum
from vga_fmri.settings import VIEWS
from vga_fmri.stats import cluster_test, interaction_anova, signed_cluster_test

PARTICIPANTS, FEWER = 63, 33


def populate(bids_dir, folder, n_participants):
    """One participant's real maps, and copies in which they are shifted among the voxels."""
    bold, _ = lengthened(bids_dir, folder / "bids", 432)
    stages = "".join(
        f"{216 * i}\t216\t{stage}\n" for i, stage in enumerate(("W", "N1", "N2", "N3"))
    )
    bold.with_name("sub-01_task-sleep_events.tsv").write_text(f"onset\tduration\tstage\n{stages}")
    out, random = folder / "out", np.random.default_rng(0)
    watch([*APP, folder / "bids", out, "participant", "--registration=builtin", "--fd-threshold=0"])
    mask_file = next(out.glob("sub-01/func/*stage-W_mask.nii.gz"))
    grid, mask = open_image(mask_file).grid, open_image(mask_file).mean() > 0
    planted = np.linalg.norm(grid.positions()[mask] - (-30, 20, 30), axis=1) < 12
    maps = {
        path.name: open_image(path).read()[mask].squeeze()
        for path in out.glob("sub-01/func/*.nii.gz")
    }
    for number in range(2, n_participants + 1):
        name, shift = f"sub-{number:02}", random.integers(mask.sum())
        (out / name / "func").mkdir(parents=True)
        record = Outputs(out, "sub-01").record() | {"files": {}}
        record["checksum"] = record_checksum(record)
        (out / name / f"{name}_record.json").write_text(json.dumps(record))
        for file, values in maps.items():
            shifted = np.roll(values, shift, axis=0)
            if "view-top" in file or "stage-W_aovh" in file:
                shifted[planted, 1] += 0.05  # so that every map has a cluster to report
            write_image(
                out / name / "func" / file.replace("sub-01", name), unmask(shifted, mask), grid
            )
    return out, mask_file


def group_level(bids_dir, folder):
    out, _ = populate(bids_dir, folder, PARTICIPANTS)
    cost = watch([*APP, folder / "bids", out, "group", "--nprocs=2"])
    row("whole group level, two cores: s, peak GB", *cost)


def tests_against_peers(bids_dir, folder):
    out, mask_file = populate(bids_dir, folder, FEWER)
    grid, mask = open_image(mask_file).grid, open_image(mask_file).mean() > 0
    cdfs = [sorted(out.glob(f"sub-*/func/*stage-W_graph-vg_view-{v}_cdf.nii.gz")) for v in VIEWS]
    # Uncompressed, as AFNI would inflate a file once per volume; and without the main effect of
    # Bin, as its float32 sums would lose the interaction beside that.
    usual = open_image(cdfs[0][0]).read()[mask].mean(axis=0)
    files = [
        [write_image(folder / path.stem, open_image(path).read() - usual, grid) for path in view]
        for view in cdfs
    ]
    y = np.empty((FEWER, 2, 8, mask.sum()), np.float32)

    def anova():
        voxels = fortran_indices(mask)
        for person, view in np.ndindex(y.shape[:2]):
            y[person, view] = open_image(files[view][person]).stored_at(voxels)
        write_image(folder / "ours.nii", unmask(interaction_anova(y).f, mask), grid)

    row(f"work, {mask.sum()} voxels", "ours", "peer", "ratio")
    (ours,) = best_times(anova, repeats=2)
    if shutil.which("3dANOVA3"):
        (theirs,) = best_times(lambda: afni_anova(files, mask_file, folder), repeats=1)
        f = [
            nib.load(folder / name).get_fdata().squeeze()[mask] for name in ("ours.nii", "afni.nii")
        ]
        assert np.median(np.abs(f[1][:, 1] / f[0] - 1)) < 0.01  # AFNI rounds F to two decimals
        row("ANOVA, file to file, s (3dANOVA3)", ours, theirs, theirs / ours)
    else:
        row("ANOVA, file to file, s", ours, "AFNI is not installed")

    signed, masker = (y[:, 0] - y[:, 1]).mean(axis=1), NiftiMasker(mask_file).fit()
    how = {"masker": masker, "threshold": 0.001, "random_state": 0, "output_type": "dict"}

    def nilearn(n):
        return permuted_ols(np.ones((FEWER, 1)), signed, n_perm=n, model_intercept=False, **how)

    assert np.allclose(
        nilearn(2)["t"][0] ** 2, signed_cluster_test(signed, mask, 0.001, 1).anova.f, 1e-3, 1e-3
    )
    ours, few, many = best_times(
        lambda: cluster_test(y, mask), lambda: nilearn(10), lambda: nilearn(60), repeats=1
    )
    row(
        "per permutation, ms (permuted_ols)", ours / 5, (many - few) * 20, (many - few) * 100 / ours
    )


def afni_anova(files, mask_file, folder):
    command = f"3dANOVA3 -type 4 -alevels 2 -blevels 8 -clevels {FEWER} -fab afni.nii".split()
    for view, degree, person in np.ndindex(2, 8, FEWER):
        command += ["-dset", view + 1, degree + 1, person + 1, f"{files[view][person]}[{degree}]"]
    subprocess.run(
        [*map(str, command), "-mask", mask_file], cwd=folder, check=True, capture_output=True
    )
