"""Nuisances with no true asymmetry, through the default preprocessing and without it.

    python -m benchmarks.preprocessing_nulls [--studies 500] [--anatomy MEAN_BOLD.nii.gz]

Each participant's run is written to a file and goes through the package's own realignment (in
the motion case), screening, masking, denoising and counting. All share one grid, so that an
artefact that follows the anatomy lines up across participants, which is the worst case.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy import ndimage
from scipy.spatial.transform import Rotation

from benchmarks.calibration import PAIR, STAGE, asymmetric, false_findings, print_rates, rates
from benchmarks.in_memory import analyse, pooled, stage_designs
from vga_fmri.demo.head import Head
from vga_fmri.demo.study import red_noise
from vga_fmri.domains import Voxels
from vga_fmri.grids import Grid
from vga_fmri.images import open_image, write_image
from vga_fmri.inputs.plan import Plan
from vga_fmri.inputs.runs import Run
from vga_fmri.participant.counting import count_run
from vga_fmri.participant.screening import screen
from vga_fmri.registration.builtin import realign
from vga_fmri.registration.motion import Motion
from vga_fmri.registration.tissues import Tissues
from vga_fmri.settings import Denoising, Mapping, Method
from vga_fmri.stages.segments import cut

PARTICIPANTS, VOLUMES, REPETITION_TIME = 12, 300, 2.0
STAGES = np.repeat(["W", "N2"], VOLUMES // 2)
BOX = Grid.of((14, 14, 14), np.diag([3.0, 3, 3, 1]))
SHAPE = (*BOX.shape, VOLUMES)
_STUDIES_PER_PLAIN_ONE = 10  # studies without denoising only show that the nuisance matters


def breaths(random, anatomy):
    """Dips that all voxels share, 2 SD deep on average, in depths that differ between voxels."""
    dips = ndimage.gaussian_filter1d(np.float32(random.random(VOLUMES) < 0.04), 1.5)
    gain = 0.5 + np.indices(BOX.shape)[1, ..., None] / (BOX.shape[1] - 1)
    return 1000 + 10 * (red_noise(random, SHAPE, 0.4) - 2 * gain * dips / dips.std()), BOX


def louder(random, anatomy):
    """The same asymmetric signal in both stages, at twice the amplitude in N2."""
    signal = asymmetric(random, SHAPE, 2.0)
    signal -= signal.mean()
    signal[-4:] = red_noise(random, (4, *SHAPE[1:]), 0.4)  # white matter and CSF
    return 1000 + 10 * signal * np.where(STAGES == "N2", 2, 1), BOX


def faint(random, anatomy):
    """Rician noise, at a signal-to-noise ratio that rises from 0 to 13 across the grid."""
    level = np.indices(BOX.shape)[0, ..., None]
    return 20 * np.hypot(level + random.normal(size=SHAPE), random.normal(size=SHAPE)), BOX


def moving(random, anatomy):
    """A head that drifts, sways and jerks, under noise that does not move with it."""
    values, grid = anatomy
    steps = random.normal(0, 0.02, (VOLUMES, 6)) + (
        random.random((VOLUMES, 1)) < 0.01
    ) * random.normal(0, 0.2, (VOLUMES, 6))
    pose = steps.cumsum(axis=0) + red_noise(random, (6, VOLUMES), 0.3).T * 0.03
    centre, volumes = (np.array(grid.shape) - 1) / 2, []
    for shift, turn in zip(pose[:, :3], pose[:, 3:], strict=True):
        matrix = Rotation.from_rotvec(turn / 50).as_matrix() * grid.zooms / grid.zooms[:, None]
        offset = centre - matrix @ centre + shift / grid.zooms
        volumes.append(
            ndimage.affine_transform(
                values, matrix, offset, order=3, prefilter=False, mode="nearest"
            )
        )
    bold = np.stack(volumes, axis=-1)
    return np.abs(bold + 10 * red_noise(random, bold.shape, 0.4)), grid


NUISANCES = {
    "head motion": moving,
    "shared dips": breaths,
    "a louder stage": louder,
    "low SNR": faint,
}


def load_anatomy(path):
    """Spline coefficients of the middle of a mean BOLD image, or of the simulated head's."""
    if path:
        image = open_image(path)
        values, zooms = image.mean(), image.grid.zooms
    else:
        head = Head(np.eye(4), np.zeros(3))
        grid = head.field_of_view((160, 200, 160), 3.0)
        values, zooms = head.scan("bold", grid), grid.zooms
    middle = values[
        tuple(
            slice(n // 2 - half, n // 2 + half)
            for n, half in zip(values.shape, (14, 14, 9), strict=True)
        )
    ]
    coefficients = ndimage.spline_filter(
        middle * 800 / np.median(middle), mode="nearest", output=np.float32
    )
    return coefficients, Grid.of(middle.shape, np.diag([*zooms, 1]))


def count(subject, bold, grid, denoising, moves, folder):
    image = open_image(write_image(folder / "bold.nii", np.float32(bold), grid))
    run, realigned = Run("run", image, REPETITION_TIME), None
    still = np.tile(np.eye(4), (VOLUMES, 1, 1)), np.zeros((VOLUMES, 6))
    motion = Motion(*still, 0, np.ones(grid.shape, bool))
    if moves and denoising.enabled:
        realigned, _, motion = realign(image, folder)
    white, csf = np.zeros((2, *grid.shape))
    white[-4:-2], csf[-2:, :7] = 1, 1
    tissues = Tissues(grid, np.ones(grid.shape), white, csf)
    method = Method(denoising=denoising, mapping=Mapping(min_volumes=50))
    plan = Plan(subject, method, (run,), tuple(cut("run", STAGES)))
    screening = screen(plan, [motion])
    return pooled(plan, screening, [count_run(run, method, screening, realigned, motion, tissues)])


def simulate(name, seed, anatomy):
    """By `--denoise`: the participants, the design that tests them, and their domain."""
    random, people = np.random.default_rng(seed), {"standard": [], "none": []}
    with tempfile.TemporaryDirectory() as folder:
        for number in range(PARTICIPANTS):
            bold, grid = NUISANCES[name](random, anatomy)
            for denoise, counted in people.items():
                how = Denoising(denoise), name == "head motion", Path(folder)
                counted.append(count(str(number), bold, grid, *how))
    stages = PAIR if name == "a louder stage" else STAGE
    return {
        denoise: (counted, stage_designs(counted, [stages]), Voxels("", grid))
        for denoise, counted in people.items()
    }


def studies(name, simulations, seeds):
    """Rows for `rates`. A study takes each of its participants from any one of the simulations."""
    rows = []
    for seed in seeds:
        chosen = np.random.default_rng(seed).integers(len(simulations), size=PARTICIPANTS)
        for denoise, (_, (design,), domain) in simulations[0].items():
            if denoise == "none" and seed % _STUDIES_PER_PLAIN_ONE:
                continue
            people = [simulations[own][denoise][0][number] for number, own in enumerate(chosen)]
            maps = analyse(people, stage_designs(people, [design.stages]), domain, seed)
            rows += [{f"{name}, --denoise {denoise}": errors} for errors in false_findings(maps)]
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--simulations", type=int, default=10, help="of 12 participants each")
    parser.add_argument("--only", nargs="+", choices=NUISANCES, default=NUISANCES)
    parser.add_argument(
        "--anatomy", type=Path, help="a real BOLD image; default: the simulated head"
    )
    parser.add_argument("--nprocs", type=int, default=-1)
    options = parser.parse_args()
    anatomy = load_anatomy(options.anatomy)
    parallel = Parallel(options.nprocs)
    for name in options.only:
        seeds = range(options.simulations)
        simulations = parallel(delayed(simulate)(name, seed, anatomy) for seed in seeds)
        print_rates("null", rates(studies(name, simulations, range(options.studies))))


if __name__ == "__main__":
    main()
