"""Error rates and power on real sleep BOLD, with its real gaps.

    python -m benchmarks.real_calibration NPZ_FOLDER [--studies 500] [--only kept nulls power]

NPZ_FOLDER holds the series of workflows/ds003768-regions. A *setting* draws an artefact, a
repetition time and a sign for each run. Each participant is counted with those signs and with their
opposites, under the same artefact, and each of the setting's studies takes either at random.
"""

import argparse
from collections import defaultdict
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed
from scipy import ndimage, signal, stats

from benchmarks.calibration import false_findings, print_interval, print_rates, rates
from benchmarks.in_memory import (
    TITLES,
    analyse,
    detected,
    measured,
    of_places,
    regions,
    rows_of,
    screened,
    stage_designs,
)
from benchmarks.real_sleep import load, planted, resampled, with_sign
from vga_fmri.settings import COMBINED_TEST, Denoising, Method
from vga_fmri.stages.segments import used_volumes
from vga_fmri.stages.vocabulary import UNSCORED

STUDIES_PER_SETTING = 25
REPETITION_TIMES = 0.7, 3.0, 1.0, 2.1, 1.5
RULES = {"default": {}, "--cuts plain --tissue-lag 0": {"cuts": "plain", "tissue_lag": 0.0}}
# On 0 … 1. All but the bump are their own mirror image, upside down.
SHAPES = {
    "wave": lambda u: np.sin(2 * np.pi * u),
    "two waves": lambda u: np.sin(4 * np.pi * u) * np.sin(np.pi * u),
    "bump": lambda u: np.sin(np.pi * u) ** 2,
}


def waves(random, events, start, end, shapes):
    """The function that adds a wave of 0.3 to 1 SD, from `start` to `end` s around each event."""
    shape = SHAPES[random.choice(shapes)]
    height, seed = random.choice([-1, 1]) * random.uniform(0.3, 1), random.integers(2**32)

    def add(recording, _):
        u = (recording.times - recording.times[events(recording), None] - start) / (end - start)
        wave = np.where((u > 0) & (u < 1), shape(u), 0).sum(axis=0)
        gains = np.random.default_rng(seed).uniform(0.5, 1.5, (len(recording.series), 1))
        return replace(recording, series=recording.series + height * gains * wave)

    return add


def movements(recording):
    """The first volume of each: flagged ones within 3 s of the last belong to it."""
    flagged = np.flatnonzero(recording.moved)
    return flagged[np.diff(recording.times[flagged], prepend=-np.inf) > 3.1]


def stage_changes_and_start(recording):
    return np.append(0, 1 + np.flatnonzero(recording.stages[1:] != recording.stages[:-1]))


def short_waves(random):
    start, end = random.uniform(-4, 0), random.uniform(6, 16)
    return waves(random, movements, start, end, list(SHAPES))


def long_waves(random):
    start, end = random.uniform(-12, 0), random.uniform(16, 36)
    return waves(random, movements, start, end, ["wave", "two waves"])


def other_cuts(random):
    start, end = random.uniform(-12, 0), random.uniform(8, 24)
    return waves(random, stage_changes_and_start, start, end, ["wave", "two waves"])


def delayed_dips(random):
    """Dips or rises of 1 to 3 SD, 6 to 16 s long, up to 6 s before or after the white matter's."""
    height, seconds = random.choice([-1, 1]) * random.uniform(1, 3), random.uniform(6, 16)
    shape = [SHAPES["bump"], lambda u: 9.5 * u * (1 - u) ** 3][random.integers(2)]
    seed = random.integers(2**32)

    def add(recording, random):
        delays = np.random.default_rng(seed).uniform(-6, 6, len(recording.series))
        span = recording.times[-1]
        onsets, fine = random.uniform(0, span, round(span / 60)), np.arange(-9, span + 9, 0.1)
        u = (fine - onsets[:, None]) / seconds
        dips = np.where((u > 0) & (u < 1), shape(u), 0).sum(axis=0)
        seen = np.interp(recording.times - np.append(0, delays)[:, None], fine, dips)
        tissue = seen[0] + 0.05 * seen[0].std() * random.standard_normal(seen.shape[1])
        return replace(recording, series=recording.series + height * seen[1:], white_matter=tissue)

    return add


ARTEFACTS = {
    "signs flipped": None,
    "waves within the margins": short_waves,
    "waves beyond the margins": long_waves,
    "waves at stage changes and the start": other_cuts,
    "delayed dips": delayed_dips,
}
SHAM = "sham labels within W"
LOUDER = "a louder stage"
N_NETWORKS = 7


def sham_labels(recording, random):
    """Alternate stretches of W, of 1 to 3 minutes, as A and B."""
    turns = (recording.times + random.uniform(0, 360)) // random.uniform(60, 180) % 2
    sham = np.where(recording.stages == "W", np.where(turns, "A", "B"), UNSCORED)
    return replace(recording, stages=sham.astype(object))


def louder_alternatives(recordings, loudness, method, random):
    """One participant's maps under sham labels and under the swapped ones. B is louder in both.

    The series keep their own asymmetry, which the regression must dilute alike in A and in B.
    """
    both = [], []
    for recording in (sham_labels(recording, random) for recording in recordings):
        tissue = ndimage.gaussian_filter1d(random.standard_normal(len(recording.stages)), 1)
        swapped = np.array([{"A": "B", "B": "A"}.get(s, s) for s in recording.stages], object)
        for runs, stages in zip(both, (recording.stages, swapped), strict=True):
            series = recording.series * np.where(stages == "B", loudness, 1)
            runs.append(replace(recording, series=series, stages=stages, white_matter=tissue))
    return [measured(runs, method) for runs in both]


def alternatives(recordings, alter, method, random, seconds=None):
    """One participant's maps under random signs, and under the opposite ones."""
    if seconds and seconds != recordings[0].repetition_time:
        recordings = [resampled(recording, seconds, random) for recording in recordings]
    signs, seeds = (
        random.choice([-1, 1], len(recordings)),
        random.integers(2**32, size=len(recordings)),
    )
    return [
        measured(
            [
                alter(with_sign(recording, way * sign), np.random.default_rng(seed))
                for recording, sign, seed in zip(recordings, signs, seeds, strict=True)
            ],
            method,
        )
        for way in (1, -1)
    ]


def studies(people, random, n_studies, wanted=None):
    domain = regions(len(people[0][0].places), N_NETWORKS)
    for seed in random.integers(2**32, size=n_studies):
        drawn = [both[random.integers(len(both))] for both in people]
        yield analyse(drawn, stage_designs(drawn, wanted), domain, seed)


def largest_shift(people, wanted=None):
    """How far the artefact moves the asymmetry in the worst design, in standard errors: those of
    a region, and those of the whole brain.

    The noise's own part cancels between a participant's two signs.
    """
    shifts, domain = [], regions(len(people[0][0].places))
    for design in stage_designs([both[0] for both in people], wanted):
        sides = (rows_of(side, design, domain) for side in zip(*people, strict=True))
        shifts.append([_shift(design.model, *both) for both in zip(*sides, strict=True)][::-1])
    return np.max(shifts, axis=0)


def _shift(model, rows, opposite):
    effect, margin, _ = model.estimate(rows)
    errors = margin / stats.t.ppf(0.975, model.df[1])
    return abs(np.mean((effect + model.estimate(opposite)[0]) / 2 / errors))


def null_setting(participants, name, rule, setting, n_studies=STUDIES_PER_SETTING):
    """A row for `rates` from each study, and the artefact's `largest_shift`."""
    random, wanted, shift = np.random.default_rng([setting, len(name)]), None, None
    denoise = "standard" if name in ("delayed dips", LOUDER) else "censor"
    method = Method(denoising=Denoising(denoise, **RULES[rule]))
    if name == SHAM:
        labelled = (
            [[sham_labels(r, random) for r in runs] for _ in range(2)] for runs in participants
        )
        people, wanted = (
            [[measured(runs, method) for runs in both] for both in labelled],
            [("A", "B")],
        )
    elif name == LOUDER:
        loudness, wanted = random.uniform(1.1, 1.4), [("A", "B")]  # N2's median is 1.2 times W's
        people = [louder_alternatives(runs, loudness, method, random) for runs in participants]
        shift = largest_shift(people, wanted)
    else:
        alter = ARTEFACTS[name](random) if ARTEFACTS[name] else lambda recording, _: recording
        seconds = REPETITION_TIMES[setting % len(REPETITION_TIMES)]
        people = [alternatives(runs, alter, method, random, seconds) for runs in participants]
        shift = largest_shift(people)
    row = name if rule == "default" else f"{name}, `{rule}`"
    found = studies(people, random, n_studies, wanted)
    return [{row: errors} for findings in found for errors in false_findings(findings)], shift


def events(series, random):
    """Sparse haemodynamic events of unit variance."""
    times = np.arange(0, 30, 2.1)
    response = stats.gamma.pdf(times, 6) - stats.gamma.pdf(times, 16) / 6
    train = signal.lfilter(response, 1, random.random(series.shape) < 0.05)
    return (train - train.mean()) / train.std()


def gaussian_events(series, random, size=1):
    ranks = stats.rankdata(series + 4.5 * size * events(series, random), axis=1)
    return stats.norm.ppf((ranks - 0.5) / series.shape[1])


EFFECTS = {
    "haemodynamic events": lambda series, random, size=1: (
        series + 0.7 * size * events(series, random)
    ),
    "a static skew": lambda series, random, size=1: np.exp(0.2 * size * series),
    "events, made Gaussian": gaussian_events,
}


def power_setting(participants, name, denoise, rule, setting):
    """Every other region gets the effect. All rules see the same data."""
    random = np.random.default_rng([setting, len(name)])
    method = Method(denoising=Denoising(denoise, **RULES[rule]))

    def plant(recording, random):
        series = recording.series.astype(float)
        series[::2] = stats.zscore(planted(series[::2], EFFECTS[name], random), axis=1)
        tissue = ndimage.gaussian_filter1d(random.standard_normal(series.shape[1]), 1)
        return replace(recording, series=series, white_matter=tissue)

    people = [alternatives(runs, plant, method, random) for runs in participants]
    row, rows = f"{name}, {denoise}, {rule}", []
    for findings in map(of_places, studies(people, random, 5, [("W",), ("N1",), ("N2",)])):
        rows += [{row: {TITLES[f.test.name]: detected(f)[::2].mean()}} for f in findings]
        for stages in {finding.design.stages for finding in findings}:
            hits = {
                f.test.name: [detected(f, p)[::2] for p in ("p_fwe", "p_study")]
                for f in findings
                if f.design.stages == stages
            }
            combined, others = hits.pop(COMBINED_TEST), np.any(list(hits.values()), axis=0)
            shares = {
                "any test": others[0] | combined[0],
                "combined, study-wide": combined[1],
                "any other": others[1],
            }
            rows += [{row: {column: found.mean()}} for column, found in shares.items()]
    return rows, None


def kept(participants, method):
    """By stage: the share of its volumes in use, and the participants who have enough."""
    used = [used_volumes(screened(runs, method)[1].segments) for runs in participants]
    scored = np.concatenate([recording.stages for runs in participants for recording in runs])
    return {
        stage: (round(sum(counts) / list(scored).count(stage), 3), sum(map(bool, counts)))
        for stage in ("W", "N1", "N2")
        for counts in [[volumes.get(stage, 0) for volumes in used]]
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--only", nargs="+", default=["kept", "nulls", "plain", "power"])
    parser.add_argument("--nulls", nargs="+", default=[*ARTEFACTS, SHAM, LOUDER])
    parser.add_argument("--first-setting", type=int, default=0, help="for fresh draws")
    parser.add_argument("--nprocs", type=int, default=-1)
    options = parser.parse_args()
    participants, parallel = load(options.folder, region_step=4), Parallel(options.nprocs)

    def report(corner, function, settings):
        found = parallel(delayed(function)(participants, *setting) for setting in settings)
        print_rates(corner, rates(row for rows, _ in found for row in rows))
        shifts = defaultdict(list)
        for (name, *_), (_, shift) in zip(settings, found, strict=True):
            shifts[name] += [] if shift is None else [shift]
        for name, draws in (item for item in shifts.items() if item[1]):
            print(f"{name}: at worst shifted by {np.max(draws, 0).round(2)} SE (region, brain)")

    for rule, changes in RULES.items() if "kept" in options.only else ():
        print(rule, kept(participants, Method(denoising=Denoising("censor", **changes))))
    default, plain = RULES
    if "nulls" in options.only:
        settings = options.first_setting + np.arange(options.studies // STUDIES_PER_SETTING)
        report("null", null_setting, [(n, default, s) for n in options.nulls for s in settings])
        print_interval(options.studies)
    if "plain" in options.only:
        altered = [name for name in options.nulls if ARTEFACTS.get(name)]
        report("null", null_setting, [(n, plain, s, 10) for n in altered for s in range(5)])
    if "power" in options.only:
        routes = [
            (denoise, rule) for denoise in ("censor", "standard") for rule in (plain, default)
        ]
        report(
            "planted",
            power_setting,
            [(n, *r, s) for n in EFFECTS for r in routes for s in range(2)],
        )


if __name__ == "__main__":
    main()
