"""How many participants the combined test needs, beside the paper's two corrected ANOVAs.

    python -m benchmarks.sensitivity NPZ_FOLDER [--only regions voxels]

Effects are planted in real N1, with its real gaps. A simulated participant takes a real one's runs,
with random signs. Each voxel gets a region's series at a random shift in time, mixed with its
neighbours'. A study draws its participants from a pool of those.
"""

import argparse

import numpy as np
from joblib import Parallel, delayed
from scipy import ndimage

from benchmarks.real_calibration import EFFECTS
from benchmarks.real_sleep import load, screened
from vga_fmri.domains import Regions, Voxels
from vga_fmri.grids import Grid
from vga_fmri.measures.degrees import COMBINED, SCORES, DegreeCdf
from vga_fmri.participant.counting import Levelling, count_samples
from vga_fmri.settings import COMBINED_FWHM, FAMILY_P, GRAPHS, VOXEL_P, Denoising, Method
from vga_fmri.stages.matching import Sample
from vga_fmri.stats.anova import interaction_scores
from vga_fmri.stats.clusters import flip_clusters
from vga_fmri.stats.combined import combined_test
from vga_fmri.stats.flips import draw_flips
from vga_fmri.stats.largest import largest_statistic_test
from vga_fmri.stats.linear import Model
from vga_fmri.stats.study import study_wide_p

PLANTED_REGIONS = 10  # others in each study
POOL, STUDIES, DRAWS, POWER = 208, 40, 199, 0.8
SIZES = 6, 8, 11, 15, 20, 27, 36, 48, 64, 85, 113, 150
GRID = Grid.of((12, 12, 12), np.diag([3.0, 3, 3, 1]))
NOISE_SD_IN_VOXELS = 0.6
_FROM_CENTRE = np.linalg.norm(GRID.positions() - 18, axis=-1).ravel()
# The domain, the places that can have the effect, and its size as a share of that in `EFFECTS`.
LAYOUTS = {
    "regions": (Regions("", tuple(map(str, range(202)))), np.ones(202, bool), 1.0),
    "focal": (Voxels("", GRID), _FROM_CENTRE <= 4.5, 1.0),
    "faint and wide": (Voxels("", GRID), _FROM_CENTRE <= 15, 0.6),
}


def noise(recording, domain, random):
    series = recording.series
    if not domain.has_clusters:
        return random.choice([-1.0, 1]) * series
    regions, shifts = (random.integers(n, size=(GRID.size, 1)) for n in series.shape)
    rolled = series[regions, (np.arange(series.shape[1]) + shifts) % series.shape[1]]
    volumes = np.float32(random.choice([-1, 1], regions.shape) * rolled).reshape(*GRID.shape, -1)
    mixed = ndimage.gaussian_filter(volumes, NOISE_SD_IN_VOXELS, axes=(0, 1, 2), mode="wrap")
    return mixed.reshape(GRID.size, -1) / mixed.std()


def participant(recordings, pieces, layout, random):
    """Without an effect and with each, the AoVH (graphs, degrees, places)."""
    domain, planted, size = LAYOUTS[layout]
    counts = np.zeros((1 + len(EFFECTS), len(planted), len(GRAPHS), 2, 8))

    def count(series, run):
        sample = Sample("N1", tuple(piece for piece in pieces if piece.bold == run))
        (columns,) = count_samples(
            series, [sample], list(map(DegreeCdf, GRAPHS)), Levelling(True, True)
        )
        return np.stack(list(columns.values()), axis=1).reshape(len(series), len(GRAPHS), 2, 8)

    for run in dict.fromkeys(piece.bold for piece in pieces):
        series = noise(recordings[int(run)], domain, random)
        counts[0] += count(series, run)
        for index, plant in enumerate(EFFECTS.values(), 1):
            counts[index, planted] += count(plant(series[planted], random, size), run)
    aovh = (counts[..., 0, :] - counts[..., 1, :]) / sum(piece.n_volumes for piece in pieces)
    return np.moveaxis(aovh, 1, -1).astype(np.float32)


def pool(participants, layout, size=POOL):
    """The AoVH (1 + effects, participants, graphs, degrees, places), and each one's volumes."""
    random, method, real = np.random.default_rng(0), Method(denoising=Denoising("censor")), []
    for recordings in participants:
        samples = screened(recordings, method)[1].samples
        real += [(recordings, s) for s in samples if s.stages == ("N1",) and not s.is_windowed]
    drawn = [real[index % len(real)] for index in range(size)]
    maps = [participant(recordings, sample.pieces, layout, random) for recordings, sample in drawn]
    return np.stack(maps, axis=1), np.array([sample.n_volumes for _, sample in drawn])


def anovas(aovh, volumes, domain, flips):
    """Each place's p, corrected across both graphs."""
    neighbours, found = domain.neighbours(np.ones(domain.shape, bool)), []
    for curves in aovh.swapaxes(0, 1):
        scores = interaction_scores(np.stack([curves, 0 * curves], axis=1))
        if domain.has_clusters:
            found.append(flip_clusters(scores, neighbours, flips, VOXEL_P, 1))
        else:
            found.append(largest_statistic_test(scores, flips))
    corrected = study_wide_p([c.strengths for c in found], [c.null for c in found])
    return np.min(
        [np.append(1, p)[c.labels] for c, p in zip(found, corrected, strict=True)], axis=0
    )


def combined(aovh, volumes, domain, flips):
    mask, scales = np.ones(domain.shape, bool), np.sqrt(volumes)
    values = {n: w @ aovh[:, i] for i, g in enumerate(GRAPHS) for n, w in SCORES[g].items()}
    scores = np.float32(np.stack([values[name] for name in COMBINED], 1) * scales[:, None, None])
    domain.smooth(scores.reshape(-1, mask.size).T, mask, COMBINED_FWHM)
    found, _ = combined_test(scores, Model.of_mean(scales), flips, domain.neighbours(mask))
    return np.append(1, found.p_fwe)[found.labels]


def power(test, null, aovh, volumes, layout, n, studies=STUDIES):
    """The share of planted regions that are found, or of studies with a cluster on the effect."""
    (domain, planted, _), random, shares = LAYOUTS[layout], np.random.default_rng(n), []
    for seed in range(studies):
        people = random.choice(len(aovh), n, replace=False)
        if not domain.has_clusters:
            planted = random.permutation(len(planted)) < PLANTED_REGIONS
        maps = np.where(planted, aovh[people], null[people])
        p = test(maps, volumes[people], domain, draw_flips(n, DRAWS, seed))[planted]
        shares.append(p.min() <= FAMILY_P if domain.has_clusters else np.mean(p <= FAMILY_P))
    return np.mean(shares)


def needed(test, null, aovh, volumes, layout, studies=STUDIES):
    """The participants for 80 % power, between the two sizes tried that enclose it."""
    low, high, powers = 0, len(SIZES) - 1, {0: 0.0}
    while high - low > 1 or high not in powers:
        middle = max((low + high) // 2, low + 1)
        powers[middle] = power(test, null, aovh, volumes, layout, SIZES[middle], studies)
        if powers[middle] < POWER and middle == high:
            return np.inf
        low, high = (low, middle) if powers[middle] >= POWER else (middle, high)
    return np.interp(POWER, [powers[low], powers[high]], [SIZES[low], SIZES[high]])


def rows(participants, layout):
    (null, *pools), volumes = pool(participants, layout)
    for effect, aovh in zip(EFFECTS, pools, strict=True):
        theirs, ours = (needed(test, null, aovh, volumes, layout) for test in (anovas, combined))
        print(
            f"| {layout} | {effect} | {theirs:.0f} | {ours:.0f} | {ours / theirs:.2f} |", flush=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--only", nargs="+", choices=LAYOUTS, default=LAYOUTS)
    options = parser.parse_args()
    print("| where | effect | ANOVAs | combined | ratio |\n|---|---|---|---|---|", flush=True)
    participants = load(options.folder)
    Parallel(-1)(delayed(rows)(participants, layout) for layout in options.only)


if __name__ == "__main__":
    main()
