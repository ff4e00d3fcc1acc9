"""Family-wise error and power of the group tests, on simulated studies.

    python -m benchmarks.calibration [--studies 500] [--power-studies 100]

Series are spatially smooth and autocorrelated, participants have unequal amounts of data, and
everything goes through the package's own counting, designs and tests. A *setting* simulates its
participants' nights once, and each of its studies has noise of its own in them.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from itertools import chain, product

import numpy as np
from joblib import Parallel, delayed
from scipy import ndimage, stats

from benchmarks.in_memory import (
    DRAWS,
    TITLES,
    Recording,
    analyse,
    detected,
    measured,
    of_places,
    stage_designs,
)
from vga_fmri.demo.study import red_noise
from vga_fmri.domains import Voxels
from vga_fmri.grids import Grid
from vga_fmri.settings import FAMILY_P, GRAPHS, VIEWS, Denoising, Method
from vga_fmri.stages.vocabulary import UNSCORED

PARTICIPANTS = 16
STUDIES_PER_SETTING = 25
GRID, NULL_GRID = (8, 8, 8), (6, 6, 6)
DEFAULT, PLAIN = (Method(denoising=Denoising("censor", cuts=c)) for c in ("guarded", "plain"))
SMOOTH_VOXELS, VOXEL_MM = 1.0, 4.0
UNMATCHED = "the same without matching (not a default)"
STAGE, PAIR = ("W",), ("W", "N2")
# Per stage: the range of the number of segments, and of their lengths.
SIMILAR = {"W": ((2, 4), (70, 140)), "N2": ((2, 4), (70, 140))}
UNLIKE = {"W": ((5, 9), (31, 42)), "N2": ((1, 3), (200, 400))}


def asymmetric(random, shape, strength):
    """Smooth red noise plus `strength` SD of brief upward events. Symmetric at strength 0."""

    def smooth(noise):
        blurred = ndimage.gaussian_filter(noise, SMOOTH_VOXELS, axes=(-4, -3, -2), mode="wrap")
        return blurred / blurred.std()

    grids = (red_noise(random, shape[-4:], r) for r in random.uniform(0.3, 0.6, shape[:-4] or 1))
    series = smooth(np.reshape(list(grids), shape))
    if np.any(strength):
        onsets = smooth(random.standard_normal(shape, np.float32)) > 1.28  # a tenth of the time
        events = ndimage.convolve1d(np.float32(onsets), [0.5, 1, 0.5])
        series += strength * events / events.std()
    return series


def voxels(grid):
    return Voxels("", Grid.of(grid, np.diag([VOXEL_MM] * 3 + [1])))


def night(random, stretches):
    """Labels, from each stage's range of the number of its segments, and of their lengths."""
    stages = []
    for stage, (n_segments, lengths) in stretches.items():
        for length in random.integers(*lengths, random.integers(*n_segments)):
            stages += [stage] * length + [UNSCORED]
    return np.array(stages)


def cohort(random, grid, stretches, strength, method=DEFAULT, n_studies=1):
    """Each participant has a grid for each study, one after another."""
    people = []
    for number in range(PARTICIPANTS):
        stages = night(random, stretches)
        series = asymmetric(random, (n_studies, *grid, len(stages)), strength)
        recording = Recording(str(number), series.reshape(-1, len(stages)), stages)
        people.append(measured([recording], method))
    return people


def in_study(people, number, grid):
    size = np.prod(grid)
    return [person.at(slice(number * size, (number + 1) * size)) for person in people]


def unmatched(person):
    """With each whole stage in place of its matched share."""
    maps, contrast = dict(person.maps), replace(person.names, stages=PAIR)
    for stage, graph in product(PAIR, GRAPHS):
        names = replace(person.names, stages=(stage,))
        top, bottom = (maps[names("cdf", graph=graph, view=view)] for view in VIEWS)
        maps[contrast("aovh", stage, graph=graph)] = top - bottom
    return replace(person, maps=maps)


def detections(maps, target=...):
    """Whether each test of one design finds any voxel or region, in `target` if there is one."""
    return {TITLES[m.test.name]: bool(detected(m)[target].any()) for m in of_places(maps)}


def false_findings(maps):
    """Of a null study: whether each map has one, and whether any has one across the study.

    The whole brain and the networks are given for the combined test, and under `p_study` for all.
    """
    for tested in maps:
        if not tested.scale.is_summary:
            yield detections([tested])
        elif tested.test.is_headline:
            yield {tested.scale.name: bool(tested.kept)}
    yield {"any map": any(tested.kept for tested in maps)}
    for family, is_headline in (("study-wide, combined", True), ("study-wide", False)):
        results = (r for m in maps if m.test.is_headline == is_headline for r in m.results)
        yield {family: any(result.survives_study for result in results)}


def null_setting(seed, n_studies=STUDIES_PER_SETTING, grid=NULL_GRID, draws=DRAWS, paper=True):
    random, rows = np.random.default_rng(seed), []
    symmetric, skewed = (
        cohort(random, grid, *kind, n_studies=n_studies) for kind in ((SIMILAR, 0), (UNLIKE, 2.0))
    )
    cases = {
        "within a condition": (symmetric, STAGE),
        "between conditions": (symmetric, PAIR),
        "between, equally asymmetric, unlike lengths": (skewed, PAIR),
        UNMATCHED: (list(map(unmatched, skewed)), PAIR),
    }
    for case, (people, stages) in cases.items():
        designs = stage_designs(people, [stages])
        for number in range(1 if case == UNMATCHED else n_studies):
            study = in_study(people, number, grid), designs, voxels(grid)
            study_seed = random.integers(2**32)
            rows += [
                {case: errors} for errors in false_findings(analyse(*study, study_seed, draws))
            ]
            for found in of_places(analyse(*study, study_seed, draws, "paper")) if paper else ():
                rows += [{case: {f"{found.test.title} paper": bool(found.kept)}}] * bool(
                    found.test.section == "paper"
                )
    return rows


def power_study(seed, strength, method=DEFAULT, grid=GRID):
    random, target = np.random.default_rng([seed, 1]), np.zeros(grid, bool)
    target[2:7, 2:7, 2:7] = True
    people = cohort(random, grid, {"W": SIMILAR["W"]}, strength * target[..., None], method)
    findings = analyse(people, stage_designs(people), voxels(grid), seed)
    return {f"{strength:g}, {method.denoising.cuts}": detections(findings, target.ravel())}


def rates(studies):
    found = defaultdict(lambda: defaultdict(list))
    for study in studies:
        for case, tests in study.items():
            for test, is_found in tests.items():
                found[case][test].append(is_found)
    return {case: {test: np.mean(v) for test, v in tests.items()} for case, tests in found.items()}


def print_rates(corner, table):
    tests = list(dict.fromkeys(test for row in table.values() for test in row))
    print(f"\n| {corner} | " + " | ".join(tests) + " |\n|---" + "|---" * len(tests) + "|")
    for case, row in table.items():
        print(
            f"| {case} | " + " | ".join(f"{row.get(test, np.nan):.3f}" for test in tests) + " |",
            flush=True,
        )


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
    print_rates("null", errors)
    print_interval(options.studies)
    settings = product((0.35, 0.5, 0.75), (PLAIN, DEFAULT), range(options.power_studies))
    power = rates(parallel(delayed(power_study)(seed, s, method) for s, method, seed in settings))
    print_rates("events' SD over the noise's", power)


if __name__ == "__main__":
    main()
