"""One run against a plain script, the two raw routes, and very long runs."""

import contextlib

import joblib
import numpy as np
import pandas as pd
from nilearn import masking, signal

from benchmarks.speed.tools import (
    APP,
    megabytes,
    peer_counts,
    real_run,
    row,
    watch,
)
from vga_fmri.demo.head import Head
from vga_fmri.demo.study import write_t1w
from vga_fmri.grids import Grid
from vga_fmri.images import open_image, write_image
from vga_fmri.inputs.confounds import MOTION
from vga_fmri.registration import builtin, fsl
from vga_fmri.registration.template import brain_mask, mni_grid, sample_at
from vga_fmri.settings import GRAPHS
from vga_fmri.visibility.graphs import cumulative_counts


def plain_denoising(bold, mask, table):
    confounds = pd.read_csv(table, sep="\t")
    confounds = np.column_stack([confounds, confounds[list(MOTION)] ** 2])
    how = {
        "filter": "cosine",
        "high_pass": 0.008,
        "t_r": 2.0,
        "detrend": False,
        "standardize": None,
    }
    x = signal.clean(masking.apply_mask(bold, mask, dtype=float), confounds=confounds, **how).T
    x = x - np.median(x, axis=1, keepdims=True)
    z = x / (1.4826 * np.median(np.abs(x), axis=1, keepdims=True))
    return np.where(np.abs(z) > 2.5, np.sign(z) * (2.5 + 1.5 * np.tanh((np.abs(z) - 2.5) / 1.5)), z)


def plain_counts(series):
    parts = [peer_counts(chunk) for chunk in np.array_split(series, 50)]
    return {graph: cumulative_counts(np.concatenate([p[graph] for p in parts])) for graph in GRAPHS}


def scanner_positions(work_dir, grid, target):
    """Where in the run each voxel of the template is sampled; NaN outside the run."""
    warp = joblib.load(next(work_dir.rglob("warp.joblib")))
    columns = np.column_stack([grid.positions().reshape(-1, 3), np.ones(grid.size)])
    with contextlib.chdir(work_dir):
        warped = warp(columns, np.ones(grid.shape, bool), np.ones(target.shape, bool))
    warped[warped[:, 3] < 0.9999] = np.nan
    return warped[:, :3].reshape(*target.shape, 3)


def routes(bids_dir, folder):
    row("route", "s on one core", "peak GB", "outputs, MB", "work folder with -w, MB")
    for route in ("builtin", "fsl"):
        if route == "fsl" and fsl.missing():
            return row(route, "FSL is not installed")
        options = "--stages=none", f"--registration={route}", "--nprocs=1", "-w", folder / route
        cost = watch([*APP, bids_dir, folder / f"{route}-out", "participant", *options])
        row(route, *cost, megabytes(folder / f"{route}-out"), megabytes(folder / route))
    grid = real_run(bids_dir)[0].grid
    our_grid, their_grid = mni_grid(2), fsl.standard_grid(2)
    ours = scanner_positions(folder / "builtin", grid, our_grid)
    theirs = scanner_positions(folder / "fsl", grid, their_grid)
    aligned = np.load(
        builtin.register_anatomy(open_image(fsl.home() / fsl.HEAD), 2, folder).positions
    )
    for name, places in (("as they are", our_grid.positions()), ("aligned", aligned)):
        there = np.stack(
            [sample_at(theirs[..., axis], their_grid, places) for axis in range(3)], -1
        )
        distances = np.linalg.norm(ours - there, axis=-1)[brain_mask(our_grid)]
        row(
            f"mm apart, templates {name}: median, 95th percentile",
            *np.nanpercentile(distances, [50, 95]).tolist(),
        )
    return None


def long_runs(bids_dir, folder):
    random = np.random.default_rng(0)
    head = Head.random(random)
    view = head.field_of_view((64 * 3.4, 64 * 3.4, 36 * 3.4), 3.4)
    grid = Grid.of((64, 64, 36), view.affine)
    anatomy, name = np.int16(head.scan("bold", grid)), "sub-01/func/sub-01_task-sleep"
    for datatype in ("anat", "func"):
        (folder / "bids/sub-01" / datatype).mkdir(parents=True)
    write_t1w(folder / "bids/sub-01/anat/sub-01_T1w.nii.gz", head, random, 2.0)
    row("volumes", "s on one core", "peak GB", "outputs, MB", "work folder kept, MB")
    for n in (900, 1800, 3600):
        bold = anatomy[..., None] + random.integers(30, size=(*grid.shape, n), dtype="i2")
        write_image(folder / f"bids/{name}_bold.nii.gz", bold, grid, 2.0)
        stages = "".join(
            f"{i * n / 4}\t{n / 4}\t{s}\n" for i, s in enumerate(["W", "N1", "N2", "N3"] * 2)
        )
        (folder / f"bids/{name}_events.tsv").write_text(f"onset\tduration\tstage\n{stages}")
        out = folder / f"out{n}"
        cost = watch(
            [*APP, folder / "bids", out, "participant", "--registration=builtin", "--nprocs=1"]
        )
        row(n, *cost, megabytes(out / "sub-01"), megabytes(out / ".work"))
