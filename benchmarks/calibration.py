"""Family-wise error and power of the group tests, on simulated studies.

    python -m benchmarks.calibration [--studies 500] [--power-studies 100]

Series are spatially smooth and autocorrelated, participants have unequal amounts of data, and
everything goes through the package's own segments, matching and counting.
"""

import argparse
from collections import defaultdict

import numpy as np
from joblib import Parallel, delayed
from scipy import ndimage, stats

from vga_fmri.demo.study import red_noise
from vga_fmri.measures.ava import Ava
from vga_fmri.measures.degrees import DegreeCdf
from vga_fmri.participant.counting import count_samples
from vga_fmri.settings import FAMILY_P, GRAPHS, Mapping
from vga_fmri.stages.matching import draw_samples
from vga_fmri.stages.segments import apply_minimums, cut
from vga_fmri.stats import cluster_test, paper_cluster_test, signed_cluster_test

PARTICIPANTS = 16
DRAWS = 500
SMOOTH_VOXELS = 1.0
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


def participant(random, grid, nights, strength):
    """By stage, or by (pair, stage) if matched: the CDFs of each graph, and AVA."""
    stages = []
    for stage, (n_segments, lengths) in nights.items():
        for length in random.integers(*lengths, random.integers(*n_segments)):
            stages += [stage] * length + ["(unscored)"]
    segments = apply_minimums(cut("run", stages), Mapping.min_segment, Mapping.min_volumes)
    samples = draw_samples(segments, Mapping())
    series = asymmetric(random, (*grid, len(stages)), strength).reshape(-1, len(stages))
    counted = count_samples(series, samples, [*map(DegreeCdf, GRAPHS), Ava()])
    return {
        (sample.pair, sample.stage) if sample.pair else sample.stage: as_maps(
            columns, sample.n_volumes
        )
        for sample, columns in zip(samples, counted, strict=True)
    }


def as_maps(columns, n_volumes):
    """One run's CDFs (2, 8, voxels) by graph, and its AVA."""
    cdfs = {g: columns[DegreeCdf(g)].T.reshape(2, 8, -1) / n_volumes for g in GRAPHS}
    return cdfs | {"ava": columns[Ava()][:, 1] / n_volumes}


def detections(levels, mask, seed, draws=DRAWS, paper=True, target=None):
    """Whether each test finds a cluster (in `target`). `levels` holds one or two sets of maps."""
    results = {}
    for graph in GRAPHS:
        cdfs = np.array([[maps[graph] for maps in level] for level in levels]).swapaxes(0, 1)
        y = cdfs[:, 0] if len(levels) == 1 else cdfs[:, :, 0] - cdfs[:, :, 1]
        name, how = graph.upper(), (mask, 0.001, draws, seed)
        results[f"{name} F"] = cluster_test(y, *how)
        results[f"{name} t"] = signed_cluster_test((y[:, 0] - y[:, 1]).mean(axis=1), *how)
        if paper:
            results[f"{name} paper"] = paper_cluster_test(y, *how)
    ava = np.array([[maps["ava"] for maps in level] for level in levels])
    results["AVA t"] = signed_cluster_test(ava[0] - ava[1:].sum(axis=0), mask, 0.001, draws, seed)
    found = {}
    for name, clusters in results.items():
        surviving = np.isin(clusters.labels, np.flatnonzero(clusters.p_fwe <= FAMILY_P) + 1)
        found[name] = bool(surviving[mask if target is None else target].any())
    return found


def null_study(seed, grid=(12, 12, 12), draws=DRAWS, paper=True):
    random, mask = np.random.default_rng(seed), np.ones(grid, bool)
    symmetric = [participant(random, grid, SIMILAR, 0) for _ in range(PARTICIPANTS)]
    skewed = [participant(random, grid, UNLIKE, 2.0) for _ in range(PARTICIPANTS)]
    matched = (("W", "N2"), "W"), (("W", "N2"), "N2")
    cases = {
        "within a condition": (symmetric, ["W"]),
        "between conditions": (symmetric, matched),
        "between, equally asymmetric, unlike lengths": (skewed, matched),
        "the same without matching (not a default)": (skewed, ["W", "N2"]),
    }
    return {
        case: detections([[p[key] for p in people] for key in keys], mask, seed, draws, paper)
        for case, (people, keys) in cases.items()
    }


def power_study(seed, strength, grid=(12, 12, 12)):
    random, target = np.random.default_rng([seed, 1]), np.zeros(grid, bool)
    target[3:8, 3:8, 3:8] = True
    nights = {"W": SIMILAR["W"]}
    people = [
        participant(random, grid, nights, strength * target[..., None]) for _ in range(PARTICIPANTS)
    ]
    found = detections(
        [[p["W"] for p in people]], np.ones(grid, bool), seed, paper=False, target=target
    )
    return {f"{strength:g}": found}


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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--power-studies", type=int, default=100)
    parser.add_argument("--nprocs", type=int, default=-1)
    options = parser.parse_args()
    parallel = Parallel(options.nprocs)
    errors = rates(parallel(delayed(null_study)(seed) for seed in range(options.studies)))
    print_rates("null", errors)
    low, high = np.array(stats.binom.interval(0.95, options.studies, FAMILY_P)) / options.studies
    print(
        f"\n95 % binomial interval around {FAMILY_P} for {options.studies} studies: {low:.3f} to "
        f"{high:.3f}"
    )
    strengths, seeds = (0.25, 0.5, 0.75, 1, 1.5, 2, 3), range(options.power_studies)
    power = rates(parallel(delayed(power_study)(seed, s) for s in strengths for seed in seeds))
    print_rates("events' SD over the noise's", power)


if __name__ == "__main__":
    main()
