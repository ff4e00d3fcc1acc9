"""Family-wise error and power of the group tests, on simulated studies.

    python -m benchmarks.calibration [--studies 500] [--power-studies 100]

Series are spatially smooth and autocorrelated, participants have unequal amounts of data, and
everything goes through the package's own segments, matching and counting. A *setting* simulates its
participants once; each of its studies shifts every participant's grid at random.
"""

import argparse
from collections import defaultdict
from itertools import chain, product

import numpy as np
from joblib import Parallel, delayed
from scipy import ndimage, stats

from vga_fmri.demo.study import red_noise
from vga_fmri.domains import Voxels
from vga_fmri.grids import Grid
from vga_fmri.measures.ava import Ava
from vga_fmri.measures.degrees import COMBINED, SCORES, DegreeCdf, main_score
from vga_fmri.participant.counting import Levelling, count_samples
from vga_fmri.settings import COMBINED_FWHM, FAMILY_P, GRAPHS, Denoising, Method
from vga_fmri.stages.matching import draw_samples
from vga_fmri.stages.segments import apply_minimums, cut
from vga_fmri.stats import cluster_test, paper_cluster_test, signed_cluster_test
from vga_fmri.stats.clusters import on_grid
from vga_fmri.stats.combined import combined_test
from vga_fmri.stats.flips import draw_flips
from vga_fmri.stats.linear import Model
from vga_fmri.stats.study import study_wide_p
from vga_fmri.visibility.extrema import log_variance_ratio

PARTICIPANTS = 16
DRAWS, STUDIES_PER_SETTING = 500, 25
GRID = 8, 8, 8
DEFAULT, PLAIN = Method(), Method(denoising=Denoising(cuts="plain"))
SMOOTH_VOXELS, VOXEL_MM = 1.0, 4.0
UNMATCHED, TOGETHER = "the same without matching (not a default)", "a false cluster"
# Per stage: the range of the number of segments, and of their lengths.
SIMILAR = {"W": ((2, 4), (70, 140)), "N2": ((2, 4), (70, 140))}
UNLIKE = {"W": ((5, 9), (25, 36)), "N2": ((1, 3), (200, 400))}


def asymmetric(random, shape, strength):
    """Smooth red noise plus `strength` SD of brief upward events. Symmetric at strength 0."""

    def smooth(noise):
        blurred = ndimage.gaussian_filter(noise, SMOOTH_VOXELS, axes=(0, 1, 2), mode="wrap")
        return blurred / blurred.std()

    series = smooth(red_noise(random, shape, random.uniform(0.3, 0.6)))
    if np.any(strength):
        onsets = smooth(random.standard_normal(shape, np.float32)) > 1.28  # a tenth of the time
        events = ndimage.convolve1d(np.float32(onsets), [0.5, 1, 0.5])
        series += strength * events / events.std()
    return series


def participant(random, grid, nights, strength, method=DEFAULT):
    """By stage, or by (pair, stage) if matched: the CDFs of each graph, and AVA."""
    stages = []
    for stage, (n_segments, lengths) in nights.items():
        for length in random.integers(*lengths, random.integers(*n_segments)):
            stages += [stage] * length + ["(unscored)"]
    segments = apply_minimums(cut("run", stages), method)
    samples = draw_samples(segments, method, {"run": 2.0})
    series = asymmetric(random, (*grid, len(stages)), strength).reshape(-1, len(stages))
    counted = count_samples(
        series,
        samples,
        [*map(DegreeCdf, GRAPHS), Ava()],
        Levelling(method.denoising.guards_cuts, True),
    )
    return {
        (sample.pair, sample.stage) if sample.pair else sample.stage: as_maps(
            columns, sample.n_volumes
        )
        for sample, columns in zip(samples, counted, strict=True)
    }


def as_maps(columns, n_volumes):
    """One run's CDFs (2, 8, voxels) by graph, and its AVA."""
    cdfs = {g: columns[DegreeCdf(g)].T.reshape(2, 8, -1) / n_volumes for g in GRAPHS}
    ava = log_variance_ratio(columns[Ava()].reshape(-1, 2, 2))
    return cdfs | {"ava": ava, "volumes": np.full(len(ava), n_volumes)}


def shifted(person, grid, random):
    order = np.roll(
        np.arange(np.prod(grid)).reshape(grid), random.integers(grid), (0, 1, 2)
    ).ravel()
    return {key: {name: v[..., order] for name, v in maps.items()} for key, maps in person.items()}


def cluster_tests(levels, mask, seed, draws=DRAWS, paper=True):
    """Each test's clusters. `levels` holds one or two sets of maps."""
    results, scores = {}, {}
    for graph in GRAPHS:
        cdfs = np.array([[maps[graph] for maps in level] for level in levels]).swapaxes(0, 1)
        y = cdfs[:, 0] if len(levels) == 1 else cdfs[:, :, 0] - cdfs[:, :, 1]
        name, how = graph.upper(), (mask, 0.001, draws, seed)
        results[f"{name} F"] = cluster_test(y, *how)
        aovh = y[:, 0] - y[:, 1]
        scores |= {score: weights @ aovh for score, weights in SCORES[graph].items()}
        results[f"{name} t"] = signed_cluster_test(scores[main_score([graph])], *how)
        if paper:
            results[f"{name} paper"] = paper_cluster_test(y, *how)
    ava = np.array([[maps["ava"] for maps in level] for level in levels])
    results["AVA t"] = signed_cluster_test(ava[0] - ava[1:].sum(axis=0), mask, 0.001, draws, seed)
    scales = np.sqrt([maps["volumes"][0] for maps in levels[0]])
    rows = np.stack([scores[name] for name in COMBINED], axis=1) * scales[:, None, None]
    domain = Voxels("", Grid.of(mask.shape, np.diag([VOXEL_MM] * 3 + [1])))
    domain.smooth(rows.reshape(-1, rows.shape[2]).T, mask, COMBINED_FWHM)
    flips, model = draw_flips(len(rows), draws, seed), Model.of_mean(scales)
    results["combined"] = on_grid(
        combined_test(rows, model, flips, domain.neighbours(mask))[0], mask
    )
    return results


def detections(tests, target=...):
    """Whether each test finds a cluster, in `target` if there is one."""
    surviving = {
        name: np.isin(clusters.labels, np.flatnonzero(clusters.p_fwe <= FAMILY_P) + 1)
        for name, clusters in tests.items()
    }
    return {name: bool(found[target].any()) for name, found in surviving.items()}


def null_setting(seed, n_studies=STUDIES_PER_SETTING, grid=GRID, draws=DRAWS, paper=True):
    random, mask = np.random.default_rng(seed), np.ones(grid, bool)
    symmetric = [participant(random, grid, SIMILAR, 0) for _ in range(PARTICIPANTS)]
    skewed = [participant(random, grid, UNLIKE, 2.0) for _ in range(PARTICIPANTS)]
    studies = []
    for study_seed in random.integers(2**32, size=n_studies):
        moved = ([shifted(p, grid, random) for p in people] for people in (symmetric, skewed))
        studies.append(null_study(*moved, mask, study_seed, draws, paper))
    return studies


def null_study(symmetric, skewed, mask, seed, draws, paper):
    matched = (("W", "N2"), "W"), (("W", "N2"), "N2")
    cases = {
        "within a condition": (symmetric, ["W"]),
        "between conditions": (symmetric, matched),
        "between, equally asymmetric, unlike lengths": (skewed, matched),
        UNMATCHED: (skewed, ["W", "N2"]),
    }
    tests = {
        case: cluster_tests([[p[key] for p in people] for key in keys], mask, seed, draws, paper)
        for case, (people, keys) in cases.items()
    }
    maps = [
        c for case in list(cases)[:-1] for name, c in tests[case].items() if "paper" not in name
    ]
    corrected = study_wide_p([c.strengths for c in maps], [c.null for c in maps])
    together = {
        "p_fwe": any((c.p_fwe <= FAMILY_P).any() for c in maps),
        "p_study": any((p <= FAMILY_P).any() for p in corrected),
    }
    return {case: detections(found) for case, found in tests.items()} | {TOGETHER: together}


def power_study(seed, strength, method=DEFAULT, grid=GRID):
    random, target = np.random.default_rng([seed, 1]), np.zeros(grid, bool)
    target[2:7, 2:7, 2:7] = True
    nights, strengths = {"W": SIMILAR["W"]}, strength * target[..., None]
    people = [participant(random, grid, nights, strengths, method) for _ in range(PARTICIPANTS)]
    tests = cluster_tests([[p["W"] for p in people]], np.ones(grid, bool), seed, paper=False)
    return {f"{strength:g}, {method.denoising.cuts}": detections(tests, target)}


def rates(studies):
    found = defaultdict(lambda: defaultdict(list))
    for study in studies:
        for case, tests in study.items():
            for test, detected in tests.items():
                found[case][test].append(detected)
    return {case: {test: np.mean(v) for test, v in tests.items()} for case, tests in found.items()}


def print_rates(corner, table):
    tests = list(next(iter(table.values())))
    print(f"\n| {corner} | " + " | ".join(tests) + " |\n|---" + "|---" * len(tests) + "|")
    for case, row in table.items():
        print(f"| {case} | " + " | ".join(f"{row[test]:.3f}" for test in tests) + " |", flush=True)


def print_interval(n_studies):
    low, high = np.array(stats.binom.interval(0.95, n_studies, FAMILY_P)) / n_studies
    print(f"\n95 % binomial interval around {FAMILY_P} for {n_studies}: {low:.3f} to {high:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--power-studies", type=int, default=40)
    parser.add_argument("--nprocs", type=int, default=-1)
    options = parser.parse_args()
    parallel = Parallel(options.nprocs)
    seeds = range(options.studies // STUDIES_PER_SETTING)
    errors = rates(chain.from_iterable(parallel(delayed(null_setting)(seed) for seed in seeds)))
    print_rates("any of the 18 valid maps", {TOGETHER: errors.pop(TOGETHER)})
    print_rates("null", errors)
    print_interval(options.studies)
    settings = product((0.35, 0.5, 0.75), (PLAIN, DEFAULT), range(options.power_studies))
    power = rates(parallel(delayed(power_study)(seed, s, method) for s, method, seed in settings))
    print_rates("events' SD over the noise's", power)


if __name__ == "__main__":
    main()
