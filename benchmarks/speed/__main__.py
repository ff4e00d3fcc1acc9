"""Every speed figure beside its peer's, from one run, with a check that their answers agree.

    python -m benchmarks.speed BIDS_DIR [--only kernel run ...]

BIDS_DIR holds one real participant: a T1w image and a BOLD run. The variable SERIES names the
folder with the .npz files of workflows/ds003768-regions, and EARLIER a checkout of another release
to time one run against. Rows whose peer (AFNI, FSL) is not installed say so.
"""

import argparse
import os
import tempfile
from pathlib import Path

os.environ |= dict.fromkeys(("RAYON_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

from benchmarks.speed import commands, fmriprep, group, kernel, participant, regions

SECTIONS = {
    "kernel": kernel.many_series,
    "single": kernel.one_series,
    "run": fmriprep.one_run,
    "tiny": fmriprep.tiny_study,
    "growth": fmriprep.growth,
    "study": fmriprep.whole_study,
    "routes": participant.routes,
    "long": participant.long_runs,
    "group": group.group_level,
    "tests": group.tests_against_peers,
    "model": group.model_against_peers,
    "regions": regions.real_study,
    "commands": commands.small_and_large,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bids_dir", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    options = parser.parse_args()
    for name in options.only:
        print(f"\n## {name}\n", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            SECTIONS[name](options.bids_dir, Path(folder))


main()
