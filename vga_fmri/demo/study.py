"""A raw BIDS sleep study with two planted asymmetries, and a difference between two groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage, signal

from vga_fmri.arrays import Array
from vga_fmri.demo.head import Head
from vga_fmri.grids import Grid
from vga_fmri.images import write_image
from vga_fmri.registration.template import SPACE, mni_grid
from vga_fmri.storage import write_json, write_text
from vga_fmri.tables import tsv_text

STAGES = ("W", "N1", "N2", "N3")
NAME = "vga-fmri simulated sleep study"
REPETITION_TIME, EPOCH = 2.0, 30
_NIGHT = ("W", "N1", "N2"), ("N2", "N3", "W")  # the stages of each run
_EPOCHS = {"W": (5, 8), "N1": (10, 13), "N2": (5, 8), "N3": (10, 13)}  # per visit
_NOISE = 0.01  # of the brightest tissue


@dataclass(frozen=True)
class Region:
    """A ball in MNI space where the signal has spikes: upward ones for a `sign` of 1."""

    name: str
    centre: tuple[float, float, float]
    stages: tuple[str, ...]
    sign: int
    radius: float = 16.0

    def holds(self, positions: Array, margin: float = 0.0) -> Array:
        inside: Array = np.linalg.norm(positions - self.centre, axis=-1) <= self.radius + margin
        return inside


REGIONS = (
    Region("left frontal", (-34, 30, 24), STAGES, sign=1),
    Region("right occipital", (26, -78, 4), ("N2",), sign=-1),
)
# Upward spikes in the patients, and downward ones in the controls.
BY_GROUP = Region("right premotor", (30, 4, 46), STAGES, sign=1)
ATLAS = Path("sourcedata", f"tpl-{SPACE}_atlas-Demo_dseg.nii.gz")


def is_patient(number: int) -> bool:
    return number % 2 == 0


def write_tables(root: Path, n_participants: int) -> None:
    """participants.tsv, and an atlas of the planted regions and their mirror images."""
    numbers = range(1, n_participants + 1)
    rows = (
        (f"sub-{n:02}", "patient" if is_patient(n) else "control", 20 + 7 * n % 31) for n in numbers
    )
    write_text(root / "participants.tsv", tsv_text(("participant_id", "group", "age"), rows))
    grid, planted = mni_grid(3), (*REGIONS, BY_GROUP)
    mirrored = [
        replace(r, name=f"opposite the {r.name}", centre=(-r.centre[0], *r.centre[1:]))
        for r in planted
    ]
    regions = list(enumerate((*planted, *mirrored), 1))
    labels = sum(index * region.holds(grid.positions()) for index, region in regions)
    names = tsv_text(("index", "name"), ((index, region.name) for index, region in regions))
    write_text(root / str(ATLAS).replace(".nii.gz", ".tsv"), names)
    write_image(root / ATLAS, np.asarray(labels, np.int16), grid)


def write_description(root: Path) -> None:
    write_json(root / "dataset_description.json", {"Name": NAME, "BIDSVersion": "1.10.0"})
    write_json(
        root / "task-sleep_bold.json", {"TaskName": "sleep", "RepetitionTime": REPETITION_TIME}
    )


def write_participant(root: Path, number: int) -> Head:
    """A T1w image, and two scored runs. The number is also the seed."""
    random = np.random.default_rng(number)
    head, name = Head.random(random), f"sub-{number:02}"
    for datatype in ("anat", "func"):
        (root / name / datatype).mkdir(parents=True, exist_ok=True)
    write_t1w(root / name / "anat" / f"{name}_T1w.nii.gz", head, random)
    for run, visits in enumerate(_NIGHT, 1):
        epochs = [stage for stage in visits for _ in range(random.integers(*_EPOCHS[stage]))]
        stem = root / name / "func" / f"{name}_task-sleep_run-{run}"
        rows = ((index * EPOCH, EPOCH, stage) for index, stage in enumerate(epochs))
        write_text(Path(f"{stem}_events.tsv"), tsv_text(("onset", "duration", "trial_type"), rows))
        grid = head.field_of_view((168, 204, 168), 6.0)
        regions = *REGIONS, replace(BY_GROUP, sign=1 if is_patient(number) else -1)
        stages = np.repeat(epochs, round(EPOCH / REPETITION_TIME))
        bold = simulate_run(head, grid, stages, random, regions)
        write_image(Path(f"{stem}_bold.nii.gz"), bold, grid, REPETITION_TIME)
    return head


def write_t1w(path: Path, head: Head, random: np.random.Generator, voxel_mm: float = 3.0) -> None:
    grid = head.field_of_view((180, 216, 190), voxel_mm)
    noisy = head.scan("t1", grid) + random.normal(0, 15, grid.shape)
    write_image(path, np.abs(noisy).astype(np.int16), grid)


def simulate_run(
    head: Head,
    grid: Grid,
    stages: Array,
    random: np.random.Generator,
    regions: Sequence[Region] = REGIONS,
) -> Array:
    """Anatomy that drifts and jerks once, with autocorrelated noise and the planted spikes."""
    anatomy, positions, n = head.scan("bold", grid), head.in_mni(grid.positions()), len(stages)
    fluctuations = red_noise(random, (*grid.shape, n), 0.4)
    for region in regions:
        voxels, active = region.holds(positions), np.isin(stages, region.stages)
        spikes = region.sign * spiky_noise(random, (voxels.sum(), n))
        fluctuations[voxels] = np.where(active, spikes, fluctuations[voxels])
    shifts_mm = random.normal(0, 0.01, (n, 3)).cumsum(axis=0)
    shifts_mm[random.integers(n) :, random.integers(3)] += 0.7
    slopes = np.stack(list(np.gradient(anatomy, *grid.zooms)), axis=-1)
    bold = (
        anatomy[..., None] + slopes @ shifts_mm.T.astype(np.float32) + 1000 * _NOISE * fluctuations
    )
    bold[..., :2] *= [1.2, 1.05]  # before the steady state
    return np.asarray(np.abs(bold).round(), np.int16)


def red_noise(random: np.random.Generator, shape: tuple[int, ...], autocorrelation: float) -> Array:
    """Symmetric AR(1) noise of unit variance along the last axis."""
    white = random.standard_normal(shape, np.float32)
    white[..., 1:] *= np.sqrt(1 - autocorrelation**2)
    red: Array = signal.lfilter(
        np.array([1], np.float32), np.array([1, -autocorrelation], np.float32), white
    )
    return red


def spiky_noise(random: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Noise of about unit variance: a smooth peak every 5 to 9 samples, over a ragged floor."""
    n = shape[-1]
    times = random.integers(5, 10, (*shape[:-1], n // 5 + 3)).cumsum(axis=-1) - 10
    pulses = np.zeros((*shape[:-1], n + 2), np.float32)
    np.put_along_axis(pulses, times.clip(-1, n), 1, axis=-1)  # those out of range fall past n
    peaks = ndimage.convolve1d(pulses[..., :n], [0.5, 1, 0.5], mode="constant")
    spiky: Array = (peaks - 2 / 7 + 0.1 * random.standard_normal(shape, np.float32)) / 0.38
    return spiky
