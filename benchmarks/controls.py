"""How often each control's verdict is right, where the cause is planted.

    python -m benchmarks.controls [--studies 100]

Each study has 30 participants with 20 minutes in 40 regions. The verdicts are those of the whole
brain, and of every region that survives.
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from benchmarks.calibration import DEFAULT
from benchmarks.in_memory import Recording, measured, outcomes_of, regions, stage_designs, store_of
from vga_fmri.demo.study import red_noise, spiky_noise
from vga_fmri.group.controls import DIFFERS, DOES_NOT_EXPLAIN, EXPLAINS, HOLDS
from vga_fmri.group.study import check_study

PARTICIPANTS, REGIONS, VOLUMES = 30, 40, 600
SHAPE = REGIONS, VOLUMES


def skew(random, motion):
    """A monotone rescaling of symmetric noise, each region with its own."""
    return np.exp(0.4 * red_noise(random, SHAPE, 0.5))


def shape(random, motion):
    """Brief peaks and long troughs. The values are Gaussian, so there is no skew to remove."""
    slow, fast = red_noise(random, SHAPE, 0.9), random.standard_normal(SHAPE)
    ranks = (slow + 1.5 * (slow > 0) * fast).argsort(axis=1).argsort(axis=1)
    return np.take_along_axis(np.sort(random.standard_normal(SHAPE)), ranks, axis=1)


def shared_dips(random, motion):
    dips = np.convolve(random.random(VOLUMES) < 0.04, np.hanning(8), "same")
    return red_noise(random, SHAPE, 0.5) - 2.5 * dips


def motion_spikes(random, motion):
    """The asymmetry is in proportion to each participant's mean displacement."""
    return np.exp(2 * motion * red_noise(random, SHAPE, 0.5))


def early_only(random, motion):
    is_early = np.arange(VOLUMES) < VOLUMES / 2
    return np.where(is_early, spiky_noise(random, SHAPE), red_noise(random, SHAPE, 0.5))


# Each cause, and the verdicts that are right for it.
CAUSES = {
    skew: {
        "skewness": EXPLAINS,
        "global": DOES_NOT_EXPLAIN,
        "motion": DOES_NOT_EXPLAIN,
        "halves": HOLDS,
    },
    shape: {"skewness": DOES_NOT_EXPLAIN, "halves": HOLDS},
    shared_dips: {"global": EXPLAINS},
    motion_spikes: {"motion": EXPLAINS},
    early_only: {"halves": DIFFERS},
}


def study(cause, seed):
    """The verdicts, by control and scale."""
    random, people = np.random.default_rng([seed, len(cause.__name__)]), []
    for number, motion in enumerate(random.uniform(0.03, 0.4, PARTICIPANTS).tolist()):
        recording = Recording(str(number), cause(random, motion), np.full(VOLUMES, "W"))
        person = measured([recording], DEFAULT)
        people.append(replace(person, cells=[replace(c, mean_fd=motion) for c in person.cells]))
    store = store_of(people, regions(REGIONS))
    (outcome,) = outcomes = outcomes_of(store, stage_designs(people), seed, 199, graphs=["vg"])
    checks, verdicts = check_study(store, outcomes, "asymmetry_vg"), defaultdict(Counter)
    for tested, result in ((m, r) for m in outcome.maps for r in m.results if r in checks):
        for name in CAUSES[cause]:
            verdicts[name, tested.scale.name][checks[result].controls[name].verdict] += 1
    return verdicts


def shares(cause, studies):
    """Of verdicts that are right, and of those that are the opposite, by control and scale."""
    found = {}
    for key in dict.fromkeys(key for verdicts in studies for key in verdicts):
        counts = sum((verdicts[key] for verdicts in studies), Counter())
        right = counts[CAUSES[cause][key[0]]]
        found[key] = np.array([right, counts.total() - right - counts["unclear"]]) / counts.total()
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=100)
    n_studies = parser.parse_args().studies
    print("| cause | control | scale | right | opposite |\n|---|---|---|---|---|")
    for cause in CAUSES:
        studies = Parallel(-1)(delayed(study)(cause, seed) for seed in range(n_studies))
        for (name, scale), (right, wrong) in sorted(shares(cause, studies).items()):
            print(
                f"| {cause.__name__} | {name} | {scale} | {right:.2f} | {wrong:.2f} |", flush=True
            )


if __name__ == "__main__":
    main()
