"""How much the regression of `--denoise standard` makes two equally asymmetric stages differ.

    python -m benchmarks.dilution

It has 33 regressors for 300 volumes, and the motion is white noise, which is the worst case.
"""

from unittest import mock

import numpy as np

from benchmarks.calibration import PAIR, STAGE, asymmetric
from benchmarks.in_memory import Recording, measured, regions, rows_of, stage_designs
from vga_fmri.demo.study import red_noise
from vga_fmri.leakage import Leakage
from vga_fmri.settings import Denoising, Mapping, Method

PARTICIPANTS, GRID, VOLUMES = 24, (12, 12, 12), 300
METHOD = Method(denoising=Denoising("standard"), mapping=Mapping(min_volumes=50))


def contrast(n_awake, loudness):
    """W minus N2 over the whole brain, and half its 95 % interval, as shares of their mean."""
    random, people = np.random.default_rng(0), []
    stages = np.repeat(PAIR, [n_awake, VOLUMES - n_awake])
    for number in range(PARTICIPANTS):
        series = asymmetric(random, (*GRID, VOLUMES), 2.0).reshape(-1, VOLUMES)
        series = (series - series.mean()) * np.where(stages == "N2", loudness, 1)
        tissue = red_noise(random, (VOLUMES,), 0.4)
        recording = Recording(str(number), series, stages, np.zeros(VOLUMES, bool), 2.0, tissue)
        people.append(measured([recording], METHOD))
    wake, (difference, margin, _) = (
        design.model.estimate(rows_of(people, design, regions(np.prod(GRID)))[0])[:, 0]
        for design in stage_designs(people, [STAGE, PAIR])
    )
    return np.array([difference, margin]) / (wake[0] - difference / 2)


def plain_contrast(n_awake, loudness):
    """The same after one plain regression of the run."""
    with mock.patch.object(Leakage, "of", return_value=None):
        return contrast(n_awake, loudness)


def main():
    print("| volumes of W | N2's SD over W's | ours | one plain fit |\n|---|---|---|---|")
    for case in ((150, 1), (90, 1), (150, 1.2), (150, 2), (90, 2), (210, 2)):
        found = ("{:+.1f} ± {:.1f}".format(*100 * way(*case)) for way in (contrast, plain_contrast))
        print("|", " | ".join(map(str, (*case, *found))), "|", flush=True)


if __name__ == "__main__":
    main()
