"""A run's series in memory, and which of its places can be trusted."""

from dataclasses import dataclass

import numpy as np

from vga_fmri import denoise
from vga_fmri.arrays import Array, chunks, is_blank, read_ahead, thread_map
from vga_fmri.grids import fortran_indices, unmask
from vga_fmri.inputs.runs import Recording, Run
from vga_fmri.participant.screening import RunScreening
from vga_fmri.registration.motion import Motion
from vga_fmri.visibility.lanes import FLOATS

_SAMPLES_PER_CHUNK = 2**17
_VOLUMES_TO_FIND_BRAIN = 20


@dataclass(frozen=True)
class MaskedRun:
    """Values as stored, so that ties stay ties."""

    volumes: Array  # (volumes, places of the mask)
    mask: Array
    picture: Array  # the mean volume; the SD of centred data, whose mean shows nothing
    baseline: float  # the typical brightness; 0 if the data are centred
    masked_out: dict[str, int]

    def mean_series(self, among: Array | slice = slice(None)) -> Array:
        totals = [volume[among].sum(dtype=np.float64) for volume in self.volumes]
        return np.asarray(np.divide(totals, max(self.volumes[0, among].size, 1)))


def place_chunks(volumes: Array) -> list[slice]:
    """Each fits the processor's cache, and all but the last fill whole lanes."""
    return chunks(volumes.shape[1], max(_SAMPLES_PER_CHUNK // len(volumes) // FLOATS, 1) * FLOATS)


def read_run(
    run: Run, brain: Array | None, screening: RunScreening, motion: Motion | None, n_jobs: int
) -> MaskedRun:
    """Read the `brain`, or whatever has values, and judge each place by its kept volumes."""
    kept = screening.kept
    brain = _filled(run, kept) if brain is None else brain
    volumes, picture = _read(run, brain, screening.present, n_jobs)
    mean, sd, minimum = _summarise(volumes, run.data, kept, n_jobs)
    if motion:
        mean[~motion.finite[brain]] = np.nan
    # A region's mean says nothing of its quality: its maker may have added any offset.
    magnitude = run.data.holds_voxels and denoise.is_magnitude(mean, minimum, sd)
    faults = denoise.faulty_voxels(mean, sd, minimum, magnitude)
    if motion:
        faults["left the field of view"] = ~motion.in_view(np.argwhere(brain), kept)
    sound, masked_out = np.ones(len(mean), bool), {}
    for fault, faulty in faults.items():  # each place counts under its first fault
        masked_out[fault] = int((faulty & sound).sum())
        sound &= ~faulty
    mask = brain.copy()
    mask[brain] = sound
    n_sound = sound.sum()
    if n_sound < len(sound):
        for volume in volumes:  # in place, to spare a copy of the run
            volume[:n_sound] = volume[sound]
    return MaskedRun(
        volumes=volumes[:, :n_sound],
        mask=mask,
        picture=picture if magnitude else unmask(sd[sound], mask),
        baseline=float(np.median(mean[sound])) if magnitude and sound.any() else 0.0,
        masked_out=masked_out,
    )


def _filled(run: Run, kept: Array) -> Array:
    """Denoised images hold 0 or NaN around the brain, which need not take up memory."""
    filled, n_seen = np.zeros(np.prod(run.data.shape), bool), 0
    for stored, block in run.data.stored_blocks():
        seen = block[kept[run.stored_volumes[stored]]][: _VOLUMES_TO_FIND_BRAIN - n_seen]
        filled |= ~is_blank(seen.T)
        if (n_seen := n_seen + len(seen)) == _VOLUMES_TO_FIND_BRAIN:
            break
    return filled.reshape(run.data.shape, order="F")


def _read(run: Run, mask: Array, present: Array, n_jobs: int) -> tuple[Array, Array]:
    """The stored values (volumes, places) within `mask`, 0 where not `present`, and the mean."""
    data, places, times = run.data, fortran_indices(mask), run.stored_volumes
    volumes = np.zeros((run.n_volumes, len(places)), np.dtype(data.dtype).newbyteorder("="))
    total, blocks = np.zeros(mask.size, np.float32), data.stored_blocks()
    for stored, block in blocks if n_jobs == 1 else read_ahead(blocks):
        wanted = present[times[stored]]
        block = block if wanted.all() else block[wanted]
        volumes[times[stored][wanted]] = block.take(places, axis=1)
        total += block[0] if len(block) == 1 else block.sum(axis=0, dtype=np.float32)
    mean = total / present.sum() * data.slope + data.intercept
    mean[~np.isfinite(mean)] = 0
    return volumes, mean.astype(np.float32).reshape(mask.shape, order="F")


def _summarise(volumes: Array, data: Recording, kept: Array, n_jobs: int) -> Array:
    """Each place's scaled mean, SD and minimum. The mean is NaN if any sample is not finite."""
    summary = np.empty((3, volumes.shape[1]))

    def summarise(part: slice) -> None:
        stored = volumes[kept, part]
        with np.errstate(invalid="ignore", over="ignore"):
            ends = data.slope * np.array([stored.min(axis=0), stored.max(axis=0)], np.float64)
            centre = stored.mean(axis=0, dtype=np.float64)
            centred = stored - centre
            sd = abs(data.slope) * np.sqrt(np.einsum("tv,tv->v", centred, centred) / len(stored))
        centre[~np.isfinite(volumes[:, part]).all(axis=0)] = np.nan
        sd[ends[0] == ends[1]] = 0
        mean, minimum = data.slope * centre + data.intercept, ends.min(axis=0) + data.intercept
        summary[:, part] = mean, sd, minimum

    thread_map(summarise, place_chunks(volumes), n_jobs)
    return summary
