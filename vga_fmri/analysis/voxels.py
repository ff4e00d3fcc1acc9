"""A run's voxels in memory, and which of them can be trusted."""

from dataclasses import dataclass

import numpy as np

from vga_fmri import denoise
from vga_fmri.arrays import Array, chunks, thread_map
from vga_fmri.bids.images import Image, fortran_indices
from vga_fmri.registration.motion import Motion

_SAMPLES_PER_CHUNK = 2**18


@dataclass(frozen=True)
class Voxels:
    """Values as stored, so that ties stay ties. The `rows` of `series` are the `mask`'s voxels."""

    series: Array
    rows: Array
    mask: Array
    mean_volume: Array
    baseline: float  # the typical brightness; 0 if the data are centred
    masked_out: dict[str, int]

    def mean_series(self, among: Array | slice) -> Array:
        rows, total = self.rows[among], np.zeros(self.series.shape[1])
        for part in row_chunks(len(rows), len(total)):
            total += self.series[rows[part]].sum(axis=0, dtype=np.float64)
        return total / max(len(rows), 1)


def row_chunks(n_rows: int, n_volumes: int) -> list[slice]:
    return chunks(n_rows, _SAMPLES_PER_CHUNK // n_volumes)


def read_voxels(
    image: Image, brain: Array, kept: Array, motion: Motion | None, n_jobs: int
) -> Voxels:
    """Read the `brain`, and judge each voxel by its `kept` volumes."""
    series, mean_volume = _read(image, brain)
    mean, sd, minimum = _summarise(series, image, kept, n_jobs)
    if motion:
        mean[~motion.finite[brain]] = np.nan
    magnitude = denoise.is_magnitude(mean, minimum, sd)
    faults = denoise.faulty_voxels(mean, sd, minimum, magnitude)
    if motion:
        faults["left the field of view"] = ~motion.in_view(np.argwhere(brain), kept)
    sound, masked_out = np.ones(len(series), bool), {}
    for fault, faulty in faults.items():  # each voxel counts under its first fault
        masked_out[fault] = int((faulty & sound).sum())
        sound &= ~faulty
    mask = brain.copy()
    mask[brain] = sound
    baseline = float(np.median(mean[sound])) if magnitude and sound.any() else 0.0
    return Voxels(series, np.flatnonzero(sound), mask, mean_volume, baseline, masked_out)


def _read(image: Image, mask: Array) -> tuple[Array, Array]:
    """The stored values (voxels, time) within `mask`, and the whole mean volume."""
    voxels = fortran_indices(mask)
    series = np.empty((len(voxels), image.n_volumes), np.dtype(image.dtype).newbyteorder("="))
    total = np.zeros(image.grid.size)
    for volumes, block in image.stored_blocks():
        series[:, volumes] = block.take(voxels, axis=1).T
        total += block.sum(axis=0, dtype=np.float32)
    mean = total / image.n_volumes * image.slope + image.intercept
    mean[~np.isfinite(mean)] = 0
    return series, mean.astype(np.float32).reshape(image.grid.shape, order="F")


def _summarise(series: Array, image: Image, kept: Array, n_jobs: int) -> Array:
    """Each voxel's scaled mean, SD and minimum. The mean is NaN if any sample is not finite."""
    summary = np.empty((3, len(series)))

    def summarise(part: slice) -> None:
        stored = series[part] if kept.all() else series[part].compress(kept, axis=1)
        with np.errstate(invalid="ignore", over="ignore"):
            ends = image.slope * np.array([stored.min(axis=1), stored.max(axis=1)], np.float64)
            centre = stored.mean(axis=1, dtype=np.float64)
            centred = stored - centre[:, None]
            sd = abs(image.slope) * np.sqrt(np.vecdot(centred, centred) / stored.shape[1])
        centre[~np.isfinite(series[part]).all(axis=1)] = np.nan
        sd[ends[0] == ends[1]] = 0
        mean, minimum = image.slope * centre + image.intercept, ends.min(axis=0) + image.intercept
        summary[:, part] = mean, sd, minimum

    thread_map(summarise, row_chunks(*series.shape), n_jobs)
    return summary
