"""The group level on 63 participants at 2 mm, and its two tests against AFNI and nilearn."""

import json
import os
import shutil
import subprocess

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.maskers import NiftiMasker
from nilearn.mass_univariate import permuted_ols

from benchmarks.speed.tools import APP, best_times, lengthened, megabytes, row, watch
from vga_fmri.domains import Voxels
from vga_fmri.grids import fortran_indices, unmask
from vga_fmri.images import open_image, write_image
from vga_fmri.outputs.records import Outputs, record_checksum
from vga_fmri.registration.template import brain_mask, mni_grid
from vga_fmri.settings import VIEWS
from vga_fmri.stats import cluster_test, interaction_anova, signed_cluster_test
from vga_fmri.stats.flips import draw_flips
from vga_fmri.stats.labelling import face_neighbours
from vga_fmri.stats.linear import Model
from vga_fmri.stats.residual_flips import Clustering, model_test

PARTICIPANTS, FEWER = 63, 33


def populate(bids_dir, folder, n_participants):
    """One participant's real maps, and copies in which they are shifted among the voxels."""
    bold, _ = lengthened(bids_dir, folder / "bids", 600)
    stages = "".join(
        f"{300 * i}\t300\t{stage}\n" for i, stage in enumerate(("W", "N1", "N2", "N3"))
    )
    bold.with_name("sub-01_task-sleep_events.tsv").write_text(f"onset\tduration\tstage\n{stages}")
    out, random = folder / "out", np.random.default_rng(0)
    watch([*APP, folder / "bids", out, "participant", "--registration=builtin", "--fd-threshold=0"])
    mask_file = next(out.glob("sub-01/func/*stage-W_mask.nii.gz"))
    grid, mask = open_image(mask_file).grid, open_image(mask_file).mean() > 0
    planted = np.linalg.norm(grid.positions()[mask] - (-30, 20, 30), axis=1) < 12
    images = {path.name: open_image(path) for path in out.glob("sub-01/func/*.nii.gz")}
    maps = {file: image.read()[mask].squeeze() for file, image in images.items()}
    first = json.dumps(Outputs(out, "sub-01").record() | {"files": {}})
    for number in range(2, n_participants + 1):
        name, shift = f"sub-{number:02}", random.integers(mask.sum())
        (out / name / "func").mkdir(parents=True)
        record = json.loads(first.replace("sub-01", name))
        record["checksum"] = record_checksum(record)
        (out / name / f"{name}_record.json").write_text(json.dumps(record))
        for file, values in maps.items():
            shifted, stored = np.roll(values, shift, axis=0), images[file]
            if "view-top" in file or "stage-W_aovh" in file:
                shifted[planted, 1] += 0.05  # so that every map has a cluster to report
            whole = (unmask(shifted, mask) / stored.slope).astype(stored.dtype)
            path = out / name / "func" / file.replace("sub-01", name)
            write_image(path, whole, grid, slope=stored.slope)
    row("a participant of four stages on disk, MB", megabytes(out / "sub-01"))
    return out, mask_file


def group_level(bids_dir, folder):
    out, _ = populate(bids_dir, folder, PARTICIPANTS)
    cost = watch([*APP, folder / "bids", out, "group", "--nprocs=2"])
    row("whole group level, two cores: s, peak GB", *cost)
    random = np.random.default_rng(0)
    people = {"group": ["a", "b"] * 30, "age": random.normal(size=60), "iq": random.normal(size=60)}
    names = pd.Index([f"sub-{n:02}" for n in range(1, 61)], name="participant_id")
    pd.DataFrame(people, names).to_csv(folder / "bids/participants.tsv", sep="\t")
    options = "--model=group + age + iq", "--name=model", "--participant-label", *names
    cost = watch([*APP, folder / "bids", out, "group", "--nprocs=2", *options])
    row("a model in each of four stages, 60 participants: s, peak GB", *cost)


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
            y[person, view] = open_image(files[view][person]).values_at(voxels)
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


def model_against_peers(bids_dir, folder):
    """Two groups and two covariates, with clusters judged by their size at p ≤ 0.001."""
    n, grid, random = 60, mni_grid(2), np.random.default_rng(0)
    mask = brain_mask(grid)
    y = random.standard_normal((n, mask.sum()), np.float32)
    Voxels("", grid).smooth(y.T, mask, 4)
    tested = np.arange(n)[:, None] % 2 * 1.0
    model = Model(tested, np.column_stack([np.ones(n), random.normal(size=(n, 2))]), np.arange(n))
    clustering = Clustering(face_neighbours(mask), 0.001)
    mask_file = write_image(folder / "mask.nii", np.uint8(mask), grid)
    how = {"masker": NiftiMasker(mask_file).fit(), "threshold": 0.001, "verbose": 0}

    def ours(n_flips):
        return model_test(y, model, draw_flips(n, n_flips, 0), clustering)[0].anova.f

    def nilearn(n_permutations):
        return permuted_ols(tested, y, model.nuisance[:, 1:], n_perm=n_permutations, **how)["t"][0]

    def randomise(n_permutations):
        options = f"-i y -m mask -o out -d x.mat -t t.con -c 3.47 -n {n_permutations} --quiet"
        environment = os.environ | {"FSLOUTPUTTYPE": "NIFTI"}
        command = [shutil.which("randomise"), *options.split()]
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)

    def milliseconds(function, n_more):
        few, many = best_times(lambda: function(2), lambda: function(2 + n_more), repeats=1)
        return 1000 * (many - few) / n_more

    assert np.allclose(nilearn(2) ** 2, ours(2), 1e-2, 1e-2)
    times = {"nilearn": milliseconds(nilearn, 60)}
    if shutil.which("randomise"):
        write_image(folder / "y.nii", unmask(y.T, mask), grid)
        for name, matrix in (
            ("x.mat", np.hstack([tested, model.nuisance])),
            ("t.con", np.eye(1, 4)),
        ):
            header = f"/NumWaves 4\n/NumPoints {len(matrix)}\n/Matrix"
            np.savetxt(folder / name, matrix, header=header, comments="")
        times["randomise"] = milliseconds(randomise, 12)
    our_time = milliseconds(ours, 5000)
    row(f"a model, {mask.sum()} voxels, per permutation", "ours, ms", "peer, ms", "ratio")
    for peer, theirs in times.items():
        row(peer, our_time, theirs, theirs / our_time)


def afni_anova(files, mask_file, folder):
    command = f"3dANOVA3 -type 4 -alevels 2 -blevels 8 -clevels {FEWER} -fab afni.nii".split()
    for view, degree, person in np.ndindex(2, 8, FEWER):
        command += ["-dset", view + 1, degree + 1, person + 1, f"{files[view][person]}[{degree}]"]
    subprocess.run(
        [*map(str, command), "-mask", mask_file], cwd=folder, check=True, capture_output=True
    )
