"""The real study of region series, from its tables to its report."""

import os
import runpy
from pathlib import Path

import pandas as pd

from benchmarks.speed.tools import APP, best_times, row, watch

RECIPE = Path(__file__).parents[2] / "workflows/ds003768-regions/convert.py"


def real_study(bids_dir, folder):
    if "SERIES" not in os.environ:
        return row("SERIES is not set")
    runpy.run_path(RECIPE)["convert"](Path(os.environ["SERIES"]), folder)
    tables = sorted(folder.glob("*_bold.tsv"))
    (reading,) = best_times(lambda: [pd.read_csv(path, sep="\t") for path in tables], repeats=1)
    options = "all", "--runs", folder / "runs.tsv", "--nprocs=2"
    row("work", "s on two cores", "peak GB", "pandas reading the tables, s")
    for attempt in range(3):
        row(
            f"{len(tables)} runs",
            *watch([*APP, folder, folder / f"out{attempt}", *options]),
            reading,
        )
    return None
