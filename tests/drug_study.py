"""A study of region series with two groups, two sessions and three stages."""

from dataclasses import replace

import numpy as np
import pandas as pd
from denoised import write_table
from scipy import signal
from studies import events, write

from vga_fmri.cli.arguments import parse_settings
from vga_fmri.demo.study import spiky_noise
from vga_fmri.group.cohort import gather_cohort
from vga_fmri.group.models import model_designs

N, REGIONS = 14, ["by_group", "by_drug", "by_depth", "plain"]
PEOPLE = pd.DataFrame({
    "participant_id": [f"sub-{n:02}" for n in range(1, N + 1)],
    "group": ["patient"] * 6 + ["control"] * 8,
    "age": [31, 45, 52, 38, 60, 49, 22, 35, 28, 41, 25, 33, 47, 30],
})  # fmt: skip


def write_study(root):
    """Two sessions each. The first four participants lack N2, and others have more of it."""
    rows = []
    for number, person in enumerate(PEOPLE.itertuples(), 1):
        lengths = {"W": 120, "N1": 120} | ({"N2": 80 + 10 * number} if number > 4 else {})
        stages = np.repeat(list(lengths), list(lengths.values()))
        onsets = np.cumsum([0, *lengths.values()])
        labels = events(
            *((2 * a, 2 * n, s) for a, (s, n) in zip(onsets, lengths.items(), strict=False))
        )
        write(root / f"{number}.tsv", labels)
        drugs = ["drug", "placebo"][:: (-1) ** number]
        sessions = pd.DataFrame({"session_id": ["ses-a", "ses-b"], "pill": drugs})
        write_table(
            root / person.participant_id / f"{person.participant_id}_sessions.tsv", sessions
        )
        for session, pill in zip("ab", drugs, strict=True):
            random, n = np.random.default_rng([number, ord(session)]), len(stages)
            series = signal.lfilter([1], [1, -0.4], random.normal(size=(len(REGIONS), n)))
            depth = pd.Series(stages).map({"W": 0, "N1": 1, "N2": 2}).to_numpy()
            for row, size in enumerate(
                [3 * (person.group == "patient"), -3 * (pill == "drug"), 1.5 * depth]
            ):
                series[row] += size * spiky_noise(random, (n,))
            bold = write_table(
                root / f"{number}{session}.tsv", pd.DataFrame(series.T, columns=REGIONS)
            )
            motion = pd.DataFrame(
                {"framewise_displacement": random.uniform(0, 0.1 + 0.02 * number, n)}
            )
            confounds = write_table(root / f"{number}{session}_fd.tsv", motion)
            rows.append((f"{number:02}", session, bold.name, 2, f"{number}.tsv", confounds.name))
    columns = ["subject", "session", "bold", "repetition_time", "stages", "confounds"]
    write_table(root / "runs.tsv", pd.DataFrame(rows, columns=columns))
    write_table(root / "participants.tsv", PEOPLE)


def arguments(root, level, *options):
    return [str(a) for a in (root, root / "out", level, "--runs", root / "runs.tsv", *options)]


def designs_with(study, change, *options):
    """The designs, once `change` has altered each cell, or dropped it."""
    cohort = gather_cohort(parse_settings(arguments(study, "group")))
    people = (
        replace(p, cells=tuple(filter(None, map(change, p.cells)))) for p in cohort.participants
    )
    return model_designs(parse_settings(arguments(study, "group", *options)), tuple(people))[0]


def at_other_site(names):
    def change(cell):
        return replace(cell, repetition_times=[1.5]) if cell.participant in names else cell

    return change
