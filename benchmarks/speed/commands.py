"""How soon the commands answer, and what they take on large inputs."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from benchmarks.speed.tools import APP, best_times, row, watch
from vga_fmri.grids import Grid
from vga_fmri.images import write_image

SCRIPTS = Path(sys.executable).parent


def small_and_large(bids_dir, folder):
    first_call = [sys.executable, "-c", "import vga_fmri; vga_fmri.degree_counts([1, 3, 2])"]
    quiet = partial(subprocess.run, check=True, capture_output=True)
    row("vga-fmri --help, s", *best_times(partial(quiet, [SCRIPTS / "vga-fmri", "--help"])))
    row("import and first call, cached, s", *best_times(partial(quiet, first_call)))
    row("the same with compilation, s", watch(first_call, NUMBA_CACHE_DIR=str(folder / "cache"))[0])
    write_many_participants(folder / "many")
    row(
        "check, 1,000 participants of 4 runs: s, GB",
        *watch([*APP, folder / "many", folder / "out", "check"]),
    )
    days = pd.date_range("1995-01-01", "2015-12-31")
    noise = np.random.default_rng(0).standard_normal((len(days), 94, 192), np.float32)
    noise += np.float32(280 + 10 * np.cos(days.dayofyear.to_numpy() / 58))[:, None, None]
    xr.DataArray(noise, {"time": days}, ("time", "lat", "lon"), "air").to_netcdf(folder / "grid.nc")
    for window in ("year", "whole"):
        command = [
            SCRIPTS / "vga-series",
            folder / "grid.nc",
            folder / window,
            f"--window={window}",
        ]
        row(f"vga-series, 192 × 94 × 21 years, --window {window}: s, GB", *watch(command))
    row("vga-fmri-demo, two cores: s, GB", *watch([SCRIPTS / "vga-fmri-demo", folder / "demo"]))


def write_many_participants(root):
    grid, stages = Grid.of((4, 4, 4), np.eye(4)), np.repeat(["W", "N1", "N2"], 10)
    events = "onset\tduration\tstage\n" + "".join(
        f"{30 * i}\t30\t{s}\n" for i, s in enumerate(stages)
    )
    for name in (f"sub-{number:04}" for number in range(1000)):
        for datatype in ("anat", "func"):
            (root / name / datatype).mkdir(parents=True)
        write_image(root / name / f"anat/{name}_T1w.nii.gz", np.ones(grid.shape, "i2"), grid)
        for stem in (root / name / f"func/{name}_task-sleep_run-{run}" for run in range(1, 5)):
            write_image(Path(f"{stem}_bold.nii.gz"), np.ones((*grid.shape, 429), "i2"), grid)
            Path(f"{stem}_bold.json").write_text('{"RepetitionTime": 2.1}')
            Path(f"{stem}_events.tsv").write_text(events)
