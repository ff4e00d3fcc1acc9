"""Error rates of clusters in real voxels.

    python -m benchmarks.real_voxels FOLDER [--studies 500]

FOLDER holds mask.nii.gz and denoised runs named sub-*.nii.gz, such as those of Chen et al. (2017).
A *setting* counts each participant twice, and each of its studies takes either at random.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from benchmarks.calibration import DEFAULT, false_findings, print_interval, print_rates, rates
from benchmarks.in_memory import Recording, analyse, measured, stage_designs
from benchmarks.real_calibration import STUDIES_PER_SETTING, alternatives, long_waves, sham_labels
from vga_fmri.domains import Voxels
from vga_fmri.images import open_image

NULLS = "signs flipped", "sham labels", "waves beyond the margins"
_SECONDS_PER_MOVEMENT = 150


def load(folder, seconds):
    """Each participant's recordings, and the mask."""
    image, participants = open_image(Path(folder, "mask.nii.gz")), {}
    mask = image.mean() > 0
    for path in sorted(Path(folder).glob("sub-*.nii.gz")):
        subject, series = path.name.split("_")[0][4:], open_image(path).read()[mask]
        recording = Recording(subject, series, np.full(series.shape[1], "W"), None, seconds)
        participants.setdefault(subject, []).append(recording)
    return list(participants.values()), mask, Voxels("", image.grid)


def on_grid(person, mask):
    """Outside the mask, every map is NaN."""
    maps = {n: np.pad(v, [(0, 0), (0, 1)], constant_values=np.nan) for n, v in person.maps.items()}
    return replace(person, maps=maps, places=np.where(mask.ravel(), mask.cumsum() - 1, -1))


def with_movements(recording, random):
    chance = recording.repetition_time / _SECONDS_PER_MOVEMENT
    return replace(recording, moved=random.random(len(recording.stages)) < chance)


def setting(participants, mask, domain, name, seed, n_studies=STUDIES_PER_SETTING):
    random, stages = np.random.default_rng([seed, len(name)]), ("W",)
    if name == "sham labels":  # everyone saw one film, so the labels differ between them
        labelled = ([[sham_labels(r, random) for r in runs] for _ in "ab"] for runs in participants)
        people, stages = (
            [[measured(runs, DEFAULT) for runs in both] for both in labelled],
            ("A", "B"),
        )
    elif name == "signs flipped":
        people = [alternatives(runs, lambda r, _: r, DEFAULT, random) for runs in participants]
    else:
        add, moving = (
            long_waves(random),
            ([with_movements(r, random) for r in p] for p in participants),
        )
        people = [alternatives(runs, add, DEFAULT, random) for runs in moving]
    people, rows = [[on_grid(person, mask) for person in both] for both in people], []
    for study_seed in random.integers(2**32, size=n_studies):
        drawn = [both[random.integers(2)] for both in people]
        findings = analyse(drawn, stage_designs(drawn, [stages]), domain, study_seed)
        rows += [{name: errors} for errors in false_findings(findings)]
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--repetition-time", type=float, default=1.5)
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--nprocs", type=int, default=-1)
    options = parser.parse_args()
    study, seeds = (
        load(options.folder, options.repetition_time),
        options.studies // STUDIES_PER_SETTING,
    )
    tasks = (delayed(setting)(*study, name, seed) for name in NULLS for seed in range(seeds))
    print_rates("null", rates(row for rows in Parallel(options.nprocs)(tasks) for row in rows))
    print_interval(options.studies)


if __name__ == "__main__":
    main()
