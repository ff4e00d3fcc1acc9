"""Family-wise error of --model, among people whose signals are equally asymmetric.

    python -m benchmarks.model_calibration [--studies 500]

A *setting* simulates its participants, and takes them through the package's own windows, designs
and tests. Each of its studies has noise of its own in the same nights.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.calibration import (
    DEFAULT,
    asymmetric,
    false_findings,
    in_study,
    night,
    print_interval,
    print_rates,
    rates,
    voxels,
)
from benchmarks.in_memory import Recording, analyse, measured, participants, regions
from vga_fmri.group.models import model_designs
from vga_fmri.settings import Analysis, Settings

STUDIES_PER_SETTING, DRAWS = 25, 399
GRID = 5, 5, 5
_PLACES = np.arange(np.prod(GRID)).reshape(GRID)
DOMAINS = {
    "voxels": (voxels(GRID), _PLACES.ravel()),
    "27 regions": (regions(27, 3), _PLACES[::2, ::2, ::2].ravel()),
}
# The range of the number of segments, and of their lengths.
SOUND, BROKEN = ((2, 4), (150, 250)), ((4, 7), (27, 66))
BRIEF = (1, 3), (106, 140)


def unequal_groups(random):
    """8 with little and broken sleep, against 24 with much."""
    return [({"group": "ab"[i < 8]}, {(None, "N2"): BROKEN if i < 8 else SOUND}) for i in range(32)]


def correlated_covariate(random):
    """Age has an effect, and the groups differ in it by 1.5 SD."""
    people = [{"group": "ab"[i < 6], "age": random.normal(1.5 * (i < 6))} for i in range(14)]
    return [(row, {(None, "N2"): BROKEN if row["group"] == "b" else BRIEF}) for row in people]


def missing_stages(random):
    """The deeper the stage, the fewer reach it, and the longer its stretches."""
    nights = {"W": BROKEN, "N1": BROKEN, "N2": BRIEF, "N3": ((1, 2), (150, 250))}
    depths = random.choice([2, 3, 4], 16)
    return [({}, {(None, s): nights[s] for s in list(nights)[:depth]}) for depth in depths]


def sessions(random):
    """The drug breaks sleep, and a quarter of the cells are missing."""
    cells = {
        (s, stage): n for s, n in (("drug", BROKEN), ("placebo", BRIEF)) for stage in ("W", "N2")
    }
    return [
        ({}, {k: v for k, v in cells.items() if i < 9 or random.random() < 0.5}) for i in range(18)
    ]


def deepened_sleep(random):
    """The drug cuts wake from three quarters of the night to one."""
    much, little = ((1, 2), (430, 470)), ((1, 2), (130, 170))
    nights = {("placebo", "W"): much, ("placebo", "N2"): little}
    return [({}, nights | {("drug", "W"): little, ("drug", "N2"): much})] * 12


def noisy_minority(random):
    """5 whose values scatter twice as much as those of the other 15."""
    return [({"group": "ab"[i < 5], "sd": 1 + (i < 5)}, {(None, "N2"): BRIEF}) for i in range(20)]


def two_sites(random):
    """Most patients were scanned at 3 s, and most controls at 2 s."""
    people = ({"group": "ab"[i < 12], "seconds": 2.0 + (i < 9 or i > 20)} for i in range(24))
    return [(row, {(None, "N2"): BRIEF}) for row in people]


# Who takes part, the formula, and its tested terms.
CASES = {
    "unequal groups and data": (unequal_groups, "group", ()),
    "a correlated covariate": (correlated_covariate, "group + age", ()),
    "missing stages": (missing_stages, "stage", ()),
    "their trend": (missing_stages, "trend(stage)", ()),
    "sessions by stage": (sessions, "session * stage", ("session:stage",)),
    "a drug that deepens sleep": (deepened_sleep, "session * stage", ("session",)),
    "a noisy minority": (noisy_minority, "group", ()),
    "two sites": (two_sites, "group", ()),
}


def person(random, number, row, cells, n_studies):
    # People differ, and differently in each place.
    strength, recordings = random.uniform(0.8, 1.6, (n_studies, *GRID, 1)).astype(np.float32), []
    for (session, stage), stretches in cells.items():
        stages = night(random, {stage: stretches})
        series = asymmetric(random, (n_studies, *GRID, len(stages)), strength).reshape(
            -1, len(stages)
        )
        seconds = row.get("seconds", 2.0)
        recordings.append(Recording(f"{number:02}", series, stages, None, seconds, session=session))
    found, ageing = measured(recordings, DEFAULT), 0.02 * row.get("age", 0)
    windows = {name: v for name, v in found.maps.items() if name.endswith("windows")}
    for name, values in windows.items():
        scatter = values - values.mean(axis=1, keepdims=True)
        windows[name] = values + ageing + (row.get("sd", 1) - 1) * scatter
    return replace(found, maps=found.maps | windows)


def setting(case, seed, n_studies=STUDIES_PER_SETTING):
    random, (who, formula, tests) = np.random.default_rng([seed, len(case)]), CASES[case]
    nights, studies = [(row, cells) for row, cells in who(random) if cells], []
    people = [person(random, number, *own, n_studies) for number, own in enumerate(nights)]
    table = pd.DataFrame([row for row, _ in nights], [p.names.participant for p in people])
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(f"{folder}/participants.tsv", sep="\t", index_label="participant_id")
        settings = Settings(Path(folder), Path(), analysis=Analysis(formula, tests))
        designs, _ = model_designs(settings, participants(people))
    for number, study_seed in enumerate(random.integers(2**32, size=n_studies)):
        own = in_study(people, number, GRID)
        for name, (domain, places) in DOMAINS.items():
            findings = analyse([p.at(places) for p in own], designs, domain, study_seed, DRAWS)
            studies += [{f"{case}, {name}": errors} for errors in false_findings(findings)]
    return studies


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--nprocs", type=int, default=-1)
    options = parser.parse_args()
    seeds = range(options.studies // STUDIES_PER_SETTING)
    found = Parallel(options.nprocs)(
        delayed(setting)(case, s) for case in options.only for s in seeds
    )
    print_rates("null", rates(study for studies in found for study in studies))
    print_interval(options.studies)


if __name__ == "__main__":
    main()
