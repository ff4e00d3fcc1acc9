"""Family-wise error of --model, among people whose signals are equally asymmetric.

    python -m benchmarks.model_calibration [--studies 500]

A *setting* simulates its participants, and takes them through the package's own windows and
designs. Each of its studies shifts every participant's grid at random, and so meets new noise.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.calibration import asymmetric, print_interval, print_rates, rates
from vga_fmri.domains import Voxels
from vga_fmri.grids import Grid
from vga_fmri.group.design import Participant
from vga_fmri.group.models import model_designs
from vga_fmri.measures.ava import Ava
from vga_fmri.measures.base import Totals
from vga_fmri.measures.degrees import COMBINED, DegreeCdf
from vga_fmri.outputs.names import MapNames
from vga_fmri.participant.counting import Levelling, count_samples
from vga_fmri.settings import COMBINED_FWHM, FAMILY_P, VOXEL_P, Analysis, Settings
from vga_fmri.stages.matching import Sample
from vga_fmri.stages.segments import Segment
from vga_fmri.stages.windows import Cell, lay_windows
from vga_fmri.stats.combined import combined_test
from vga_fmri.stats.flips import draw_flips
from vga_fmri.stats.linear import Model
from vga_fmri.stats.residual_flips import Clustering, model_test

STUDIES_PER_SETTING, DRAWS, WINDOW = 25, 399, 21
DOMAIN = Voxels("", Grid.of((8, 8, 8), np.diag([4.0, 4, 4, 1])))
MEASURES = DegreeCdf("vg"), DegreeCdf("hvg"), Ava()
# The range of the number of segments, and of their lengths.
SOUND, BROKEN = ((2, 4), (150, 250)), ((3, 6), (21, 60))
BRIEF = (1, 3), (60, 120)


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


# Who takes part, the formula, and its tested terms.
CASES = {
    "unequal groups and data": (unequal_groups, "group", ()),
    "a correlated covariate": (correlated_covariate, "group + age", ()),
    "missing stages": (missing_stages, "stage", ()),
    "their trend": (missing_stages, "trend(stage)", ()),
    "sessions by stage": (sessions, "session * stage", ("session:stage",)),
}


def measured(random, name, night, strength):
    """A participant's cells, each with its columns (columns, voxels)."""
    for (session, stage), (n_segments, lengths) in night.items():
        lengths = random.integers(*lengths, random.integers(*n_segments))
        segments = [
            Segment("", stage, a - n, n) for a, n in zip(lengths.cumsum(), lengths, strict=True)
        ]
        sample = Sample(stage, lay_windows(segments, [WINDOW] * len(segments)), None, True)
        series = asymmetric(random, (*DOMAIN.shape, lengths.sum()), strength)
        (counts,) = count_samples(
            series.reshape(-1, lengths.sum()), [sample], MEASURES, Levelling(True, True)
        )
        volumes = np.full(DOMAIN.grid.size, sample.n_volumes)
        values = [m.window_values(Totals(stage, c, volumes, ())) for m, c in counts.items()]
        yield Cell(name, session, stage, sample.n_volumes, (WINDOW,), (2.0,)), np.hstack(values).T


def design_and_rows(case, random):
    """The model, and each member's rows (columns, rows, x, y, z)."""
    who, formula, tests = CASES[case]
    people, participants, values = who(random), [], {}
    for seat, (row, night) in enumerate(people):
        row["participant_id"] = name = f"sub-{seat:02}"
        # People differ, and differently in each place.
        strength = random.uniform(0.8, 1.6, (*DOMAIN.shape, 1)).astype(np.float32)
        cells = dict(measured(random, name, night, strength))
        values |= {cell: columns + 0.02 * row.get("age", 0) for cell, columns in cells.items()}
        participants.append(Participant(MapNames(name, DOMAIN), seat, Path(), tuple(cells)))
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame([row for row, _ in people]).to_csv(f"{folder}/participants.tsv", sep="\t")
        settings = Settings(Path(folder), Path(), analysis=Analysis(formula, tests))
        (design,), _ = model_designs(settings, participants)
    rows = [m.mixtures @ np.stack([values[cell] for cell in m.cells], 1) for m in design.members]
    model = Model(design.term.tested, design.term.nuisance, design.owners)
    return model, [own.reshape(*own.shape[:2], *DOMAIN.shape) for own in rows]


def setting(case, seed, n_studies=STUDIES_PER_SETTING):
    random, mask = np.random.default_rng([seed, len(case)]), np.ones(DOMAIN.shape, bool)
    model, members = design_and_rows(case, random)
    columns = [column for measure in MEASURES for column in measure.window_columns]
    places = {
        "voxels": (np.s_[...], DOMAIN.neighbours(mask)),
        "64 regions": (np.s_[..., ::2, ::2, ::2], None),
        "one region": (np.s_[..., :1, :1, :1], None),
    }
    studies = []
    for _ in range(n_studies):
        rows = np.hstack([np.roll(own, random.integers(8, size=3), (2, 3, 4)) for own in members])
        flips, study = draw_flips(len(members), DRAWS, random.integers(2**32)), {}
        for domain, (chosen, neighbours) in places.items():
            values = {
                c.name: v[chosen].reshape(len(v), -1) for c, v in zip(columns, rows, strict=True)
            }
            scores = np.stack([values[name] for name in COMBINED], axis=1)
            clustering = None if neighbours is None else Clustering(neighbours, VOXEL_P)
            if clustering:
                DOMAIN.smooth(scores.reshape(-1, mask.size).T, mask, COMBINED_FWHM)
            tests = {"combined": combined_test(scores, model, flips, neighbours)} | {
                c.test: model_test(np.nan_to_num(values[c.name])[:, None], model, flips, clustering)
                for c in columns
                if c.test
            }
            study[f"{case}, {domain}"] = {
                t: (c.p_fwe <= FAMILY_P).any() for t, (c, _) in tests.items()
            }
        studies.append(study)
    return studies


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--nprocs", type=int, default=-1)
    options = parser.parse_args()
    seeds = range(options.studies // STUDIES_PER_SETTING)
    found = Parallel(options.nprocs)(delayed(setting)(case, s) for case in CASES for s in seeds)
    print_rates("null", rates(study for studies in found for study in studies))
    print_interval(options.studies)


if __name__ == "__main__":
    main()
