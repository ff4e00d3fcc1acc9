"""How many participants the combined test needs, beside the paper's two corrected ANOVAs.

    python -m benchmarks.sensitivity NPZ_FOLDER [--only regions focal]

Effects are planted in real N1, with its real gaps. A simulated participant takes a real one's runs,
with random signs. Each voxel gets a region's series at a random shift in time, mixed with its
neighbours'. A study draws its participants from a pool of those.
"""

import argparse
from dataclasses import replace
from functools import cache

import numpy as np
from joblib import Parallel, delayed
from scipy import ndimage

from benchmarks.calibration import DEFAULT
from benchmarks.in_memory import (
    analyse,
    detected,
    measured,
    of_places,
    regions,
    screened,
    stage_designs,
)
from benchmarks.real_calibration import EFFECTS
from benchmarks.real_sleep import load, planted
from vga_fmri.domains import Voxels
from vga_fmri.grids import Grid
from vga_fmri.group.analysis import add_study_p
from vga_fmri.stages.vocabulary import UNSCORED

PLANTED_REGIONS = 10  # others in each study
POOL, STUDIES, DRAWS, POWER = 156, 40, 199, 0.8
SIZES = 6, 8, 11, 15, 20, 27, 36, 48, 64, 85, 113, 150
GRID = Grid.of((12, 12, 12), np.diag([3.0, 3, 3, 1]))
NOISE_SD_IN_VOXELS = 0.6
_FROM_CENTRE = np.linalg.norm(GRID.positions() - 18, axis=-1).ravel()
# The domain, the places that can have the effect, and its size as a share of that in `EFFECTS`.
LAYOUTS = {
    "regions": (regions(202), np.ones(202, bool), 1.0),
    "focal": (Voxels("", GRID), _FROM_CENTRE <= 4.5, 1.0),
    "faint and wide": (Voxels("", GRID), _FROM_CENTRE <= 15, 0.6),
}


def noise(recording, domain, random):
    series = recording.series
    if not isinstance(domain, Voxels):
        return random.choice([-1.0, 1]) * series
    regions, shifts = (random.integers(n, size=(GRID.size, 1)) for n in series.shape)
    rolled = series[regions, (np.arange(series.shape[1]) + shifts) % series.shape[1]]
    volumes = np.float32(random.choice([-1, 1], regions.shape) * rolled).reshape(*GRID.shape, -1)
    mixed = ndimage.gaussian_filter(volumes, NOISE_SD_IN_VOXELS, axes=(0, 1, 2), mode="wrap")
    return mixed.reshape(GRID.size, -1) / mixed.std()


def variants(recordings, subject, layout, random):
    """One simulated participant: without an effect, and with each where it can be."""
    domain, can_have, size = LAYOUTS[layout]
    runs = [replace(r, subject=subject, series=noise(r, domain, random)) for r in recordings]
    yield measured(runs, DEFAULT)
    for effect in EFFECTS.values():
        altered = [
            replace(r, series=planted(r.series[can_have], effect, random, size)) for r in runs
        ]
        yield measured(altered, DEFAULT)


def pool(participants, layout, size=POOL):
    """The simulated participants without an effect, and then with each."""
    random, real = np.random.default_rng(0), []
    for recordings in participants:
        runs = [replace(r, stages=np.where(r.stages == "N1", "N1", UNSCORED)) for r in recordings]
        used = {int(s.bold) for s in screened(runs, DEFAULT)[1].segments if not s.reason}
        real += [[runs[index] for index in sorted(used)]] if used else []
    drawn = (variants(real[index % len(real)], str(index), layout, random) for index in range(size))
    return list(zip(*drawn, strict=True))


def mixed(null, altered, can_have, has):
    """The participant with the effect at the places that `has` marks."""
    maps = {name: values.copy() for name, values in null.maps.items()}
    for name, values in maps.items():
        values[:, has] = altered.maps[name][:, has[can_have]]
    return replace(null, maps=maps)


def power(nulls, altered, layout, n, studies=STUDIES):
    """For the ANOVAs, corrected together, and for the combined test.

    It is the share of planted regions that are found, or of studies with a cluster on the effect.
    """
    (domain, can_have, _), random, shares = LAYOUTS[layout], np.random.default_rng(n), []
    is_voxels = isinstance(domain, Voxels)
    for seed in range(studies):
        has = can_have if is_voxels else random.permutation(len(can_have)) < PLANTED_REGIONS
        drawn = random.choice(len(nulls), n, replace=False)
        people = [mixed(nulls[index], altered[index], can_have, has) for index in drawn]
        maps = of_places(analyse(people, stage_designs(people), domain, seed, DRAWS))
        families = [[m for m in maps if m.test.section == name] for name in ("paper", "headline")]
        add_study_p(families[0])
        found = np.array([np.any([detected(f, "p_study") for f in fs], 0)[has] for fs in families])
        shares.append(found.any(axis=1) if is_voxels else found.mean(axis=1))
    return np.mean(shares, axis=0)


def needed(power_of):
    """The participants for 80 % power, between the two sizes tried that enclose it."""
    low, high, powers = 0, len(SIZES) - 1, {0: 0.0}
    while high - low > 1 or high not in powers:
        middle = max((low + high) // 2, low + 1)
        powers[middle] = power_of(SIZES[middle])
        if powers[middle] < POWER and middle == high:
            return np.inf
        low, high = (low, middle) if powers[middle] >= POWER else (middle, high)
    return np.interp(POWER, [powers[low], powers[high]], [SIZES[low], SIZES[high]])


def both_needed(nulls, altered, layout):
    powers = cache(lambda n: power(nulls, altered, layout, n))
    return needed(lambda n: powers(n)[0]), needed(lambda n: powers(n)[1])


def rows(participants, layout):
    nulls, *pools = pool(participants, layout)
    for effect, altered in zip(EFFECTS, pools, strict=True):
        theirs, ours = both_needed(nulls, altered, layout)
        print(f"| {layout} | {effect} | {theirs:.0f} | {ours:.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--only", nargs="+", choices=LAYOUTS, default=LAYOUTS)
    options = parser.parse_args()
    print("| where | effect | ANOVAs | combined |\n|---|---|---|---|", flush=True)
    participants = load(options.folder)
    Parallel(-1)(delayed(rows)(participants, layout) for layout in options.only)


if __name__ == "__main__":
    main()
