"""Clocks, and inputs that several sections use."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import nibabel as nib
import numpy as np
import psutil
import rustygraph

from vga_fmri.images import open_image, write_image
from vga_fmri.settings import GRAPHS

APP = [sys.executable, "-m", "vga_fmri"]
BATCH = {"vg": rustygraph.natural_visibility_batch, "hvg": rustygraph.horizontal_visibility_batch}


def row(*cells):
    print(
        "| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells) + " |",
        flush=True,
    )


def best_times(*functions, repeats=3):
    """Each function's shortest time in seconds. They take turns, so drift treats them alike."""
    times = np.empty((repeats, len(functions)))
    for index in np.ndindex(times.shape):
        start = time.perf_counter()
        functions[index[1]]()
        times[index] = time.perf_counter() - start
    return times.min(axis=0).tolist()


def watch(command, **variables):
    """A command's seconds, and the peak memory in GB of all its processes together."""
    start, peak = time.perf_counter(), 0
    job = psutil.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, env=os.environ | variables
    )
    while True:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [job, *job.children(recursive=True)]))
        with suppress(psutil.TimeoutExpired):
            assert job.wait(0.1) == 0, command
            return time.perf_counter() - start, peak / 1e9


def megabytes(folder):
    return round(sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6)


def real_run(bids_dir):
    """The run's header, its stored values, and a mask of its head."""
    image = open_image(next(bids_dir.glob("sub-*/**/*_bold.nii*")))
    stored = np.asarray(nib.load(image.path).dataobj.get_unscaled())
    return image, stored, stored.mean(axis=-1) > stored.mean()


def lengthened(bids_dir, root, n_volumes):
    """A copy of the participant, with the run played back and forth to `n_volumes`."""
    image, stored, mask = real_run(bids_dir)
    for datatype in ("anat", "func"):
        (root / "sub-01" / datatype).mkdir(parents=True)
    shutil.copyfile(
        next(bids_dir.glob("sub-*/**/*T1w.nii.gz")), root / "sub-01/anat/sub-01_T1w.nii.gz"
    )
    volumes = np.pad(np.arange(image.n_volumes), (0, n_volumes), "reflect")[:n_volumes]
    path = root / "sub-01/func/sub-01_task-sleep_bold.nii.gz"
    return write_image(path, stored[..., volumes], image.grid, 2.0), mask


def peer_counts(x):
    """pyrustygraph's edges as `degree_counts` has them, by graph."""
    counts = {graph: np.empty((len(x), 2, 11), int) for graph in GRAPHS}
    for graph, batch in BATCH.items():
        for view, sign in enumerate((1.0, -1.0)):
            edges, offsets = batch(np.ascontiguousarray(sign * x, float))
            nodes = edges + np.repeat(np.arange(len(x)) * x.shape[1], np.diff(offsets))[:, None]
            degrees = np.bincount(nodes.ravel(), minlength=x.size).reshape(x.shape).clip(0, 10)
            bins = degrees + 11 * np.arange(len(x))[:, None]
            counts[graph][:, view] = np.bincount(bins.ravel(), minlength=11 * len(x)).reshape(
                -1, 11
            )
    return counts


def agreement(ours, theirs):
    """The share of series whose histograms are identical, as text. Far from all is an error."""
    share = np.mean([(ours[g] == theirs[g]).all(axis=(1, 2)) for g in GRAPHS])
    assert share > 0.9, share
    return f"{share:.2%}"
