"""Whole commands on fMRIPrep's files, against inflating them and against a careful script."""

import os
import shutil
from functools import partial

import nibabel as nib
import numpy as np
import pandas as pd
from isal import igzip
from nilearn.maskers import NiftiMasker
from nilearn.mass_univariate import permuted_ols

from benchmarks.speed.participant import plain_counts, plain_denoising
from benchmarks.speed.tools import APP, best_times, megabytes, row, watch
from vga_fmri.demo.head import Head
from vga_fmri.demo.study import red_noise, spiky_noise
from vga_fmri.grids import Grid
from vga_fmri.images import write_image
from vga_fmri.inputs.confounds import MOTION, TISSUES
from vga_fmri.registration.template import at_resolution, brain_mask

SPACE = "space-MNI152NLin2009cAsym"
TWO_MM = Grid.of(
    (97, 115, 97), np.diag([2.0, 2, 2, 1]) + np.outer([-96.5, -132.5, -78.5, 0], np.eye(4)[3])
)
PLANTED = -30, 20, 30


def write_participant(root, number, grid, stages):
    """One run, with noise outside the head too, and upward events in one ball."""
    random, name = np.random.default_rng(number), f"sub-{number:02}"
    stem, n = root / name / "func" / f"{name}_task-sleep", len(stages)
    stem.parent.mkdir(parents=True)
    bold = red_noise(random, (*grid.shape, n), 0.4)
    ball = np.linalg.norm(grid.positions() - PLANTED, axis=-1) < 14
    bold[ball] += 2 * spiky_noise(random, (ball.sum(), n))
    bold *= 8
    bold += Head(np.eye(4), np.zeros(3)).scan("bold", grid)[..., None] + 60

    def path(ending):
        return stem.with_name(f"{stem.name}_{ending}")

    write_image(path(f"{SPACE}_desc-brain_mask.nii.gz"), np.uint8(brain_mask(grid)), grid)
    confounds = pd.DataFrame(random.normal(0, 5e-4, (n, 8)), columns=[*MOTION, *TISSUES])
    confounds.to_csv(path("desc-confounds_timeseries.tsv"), sep="\t", index=False)
    labels = pd.DataFrame({"onset": 2 * np.arange(n), "duration": 2, "stage": stages})
    labels.to_csv(path("events.tsv"), sep="\t", index=False)
    return write_image(path(f"{SPACE}_desc-preproc_bold.nii.gz"), bold, grid, 2.0)


def participant_level(root, *options, **variables):
    shutil.rmtree(root / "out", ignore_errors=True)
    return watch([*APP, root, root / "out", "participant", *options], **variables)[0]


def one_run(bids_dir, folder):
    bold = write_participant(folder, 1, TWO_MM, np.repeat(["W", "N2"], 150))

    def inflate():
        with igzip.open(bold) as stream:
            while stream.read(2**24):
                pass

    inflating, *times = best_times(
        inflate,
        *(lambda n=n: participant_level(folder, f"--nprocs={n}") for n in (1, 2)),
        repeats=2,
    )
    row("97 × 115 × 97 × 300, the whole command", "s", "over inflating the file")
    row("inflating", inflating)
    for cores, seconds in zip(("one core", "two cores"), times, strict=True):
        row(cores, seconds, seconds / inflating)
    row("two stages on disk, MB", megabytes(folder / "out"))
    earlier = os.environ.get("EARLIER")
    for n in (1, 2) if earlier else ():
        now = partial(participant_level, folder, f"--nprocs={n}")
        theirs, ours = best_times(partial(now, PYTHONPATH=earlier, PYTHONSAFEPATH="1"), now)
        row(
            f"--nprocs={n}: the earlier release, ours, and ours over that",
            theirs,
            ours,
            ours / theirs,
        )


def tiny_study(bids_dir, folder):
    grid, times = at_resolution(TWO_MM, 14), []
    for number in range(1, 10):
        write_participant(folder, number, grid, np.repeat(["W", "N2", "N3"], 150))
        if number in (1, 9):
            times.append(participant_level(folder, "--nprocs=1"))
    row(
        f"{grid.shape} × 450, one core: the first, and each further, s",
        times[0],
        np.diff(times)[0] / 8,
    )


def growth(bids_dir, folder):
    row("volumes", "conditions", "s on one core")
    for volumes, conditions, size in ((3000, 2, 12), (30000, 2, 12), (2400, 10, 6), (2400, 20, 6)):
        root, names = (
            folder / f"{volumes}-{conditions}",
            [f"task{chr(97 + i)}" for i in range(conditions)],
        )
        stages = np.resize(np.repeat(names, 60), volumes)
        write_participant(root, 1, at_resolution(TWO_MM, size), stages)
        row(volumes, conditions, participant_level(root, "--nprocs=1"))


def careful_script(root, stages, n_permutations):
    """Thresholded maps of the signed tests alone, by contrast and graph. It has no ANOVA."""
    masker = NiftiMasker(next(root.glob("sub-01/func/*mask.nii.gz"))).fit()
    effects = {}
    for folder in sorted(root.glob("sub-*/func")):
        bold, table = (next(folder.glob(name)) for name in ("*bold.nii.gz", "*confounds*.tsv"))
        series = plain_denoising(bold, masker.mask_img_, table)
        for stage in ("W", "N2"):
            for graph, counts in plain_counts(series[:, stages == stage]).items():
                asymmetry = (counts[:, 1] - counts[:, 0]).mean(axis=1) / (stages == stage).sum()
                effects.setdefault((stage, graph), []).append(asymmetry)
    effects |= {("WvsN2", g): np.subtract(effects["W", g], effects["N2", g]) for g in ("vg", "hvg")}
    how = {
        "masker": masker,
        "threshold": 0.001,
        "model_intercept": False,
        "n_jobs": 2,
        "verbose": 0,
    }
    return {
        key: masker.inverse_transform(
            permuted_ols(np.ones((len(y), 1)), np.array(y), n_perm=n_permutations, **how)[
                "logp_max_size"
            ]
        )
        for key, y in effects.items()
    }


def whole_study(bids_dir, folder):
    stages, n_permutations, found = np.repeat(["W", "N2"], 150), 1000, {}
    for number in range(1, 13):
        write_participant(folder, number, at_resolution(TWO_MM, 3), stages)
    options = "all", "--nprocs=2", f"--n-permutations={n_permutations}"
    ours, _ = watch([*APP, folder, folder / "out", *options])
    (theirs,) = best_times(
        lambda: found.update(careful_script(folder, stages, n_permutations)), repeats=1
    )
    our_map = nib.load(next(folder.glob("out/group/*-W_graph-vg_desc-tclusters_dseg.nii.gz")))
    a, b = our_map.get_fdata() > 0, found["W", "vg"].get_fdata().squeeze() >= -np.log10(0.05)
    dice = 2 * (a & b).sum() / (a.sum() + b.sum())
    assert dice > 0.9, dice
    row("12 participants at 3 mm, two cores", "ours, s", "script, s", "ratio", "Dice of W's map")
    row("files to thresholded maps", ours, theirs, theirs / ours, float(dice))
