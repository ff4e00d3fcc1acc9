"""Turn the public region series of ds003768 into tables, and list them for --runs.

python convert.py NPZ_FOLDER STUDY_FOLDER [--uncensored]
"""

import argparse
import re
from pathlib import Path

import numpy as np
import pandas as pd

REPETITION_TIME = 2.1
STAGES = {"W": "W", "1": "N1", "2": "N2", "3": "N3"}  # every other label is unscored


def convert_run(source, study, censored):
    """Write one run's tables, and return its row of runs.tsv."""
    name, stored = source.name.removesuffix("_timeseries.npz"), np.load(source)
    tables = {
        "bold": pd.DataFrame(np.float64(stored["timeseries"].T), columns=stored["roi_labels"][1:]),
        "stages": pd.DataFrame({"stage": [STAGES.get(s, "n/a") for s in stored["stage_labels"]]}),
    }
    if censored:
        tables["confounds"] = pd.DataFrame({"outlier": np.int8(~stored["censor_mask"])})
    formats = {"bold": "%.17g", "stages": "%s", "confounds": "%d"}
    files = {column: f"{name}_{column}.tsv" for column in tables}
    for column, table in tables.items():
        np.savetxt(
            study / files[column],
            table,
            formats[column],
            "\t",
            header="\t".join(table),
            comments="",
        )
    subject = re.match(r"sub-(\w+?)_", name)[1]
    return {"subject": subject, "repetition_time": REPETITION_TIME, "atlas": "Schaefer200", **files}


def convert(source, study, censored=True):
    archives = sorted(source.glob("sub-*_timeseries.npz"))
    if not archives:
        raise SystemExit(f"{source}: no sub-*_timeseries.npz is there. Give results/timeseries.")
    study.mkdir(parents=True, exist_ok=True)
    rows = [convert_run(archive, study, censored) for archive in archives]
    pd.DataFrame(rows).to_csv(study / "runs.tsv", sep="\t", index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path)
    parser.add_argument("study", type=Path)
    parser.add_argument("--uncensored", action="store_true", help="ignore the motion masks")
    options = parser.parse_args()
    convert(options.source, options.study, censored=not options.uncensored)
