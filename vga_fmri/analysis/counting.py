"""One run, from its file to denoised degree counts on its own grid."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vga_fmri import denoise
from vga_fmri.analysis.screening import Nuisance, Screening
from vga_fmri.analysis.tally import Tally, join_tallies, tally_samples
from vga_fmri.arrays import Array, chunks, thread_map
from vga_fmri.bids.confounds import GLOBAL_SIGNAL
from vga_fmri.bids.images import Image, fortran_indices, open_image
from vga_fmri.bids.runs import Run
from vga_fmri.errors import InputError
from vga_fmri.registration.motion import Motion
from vga_fmri.registration.tissues import Tissues, purest
from vga_fmri.settings import Denoising
from vga_fmri.stages.matching import Sample

_SAMPLES_PER_CHUNK = 2**18


@dataclass(frozen=True)
class RunCounts:
    """Tallies by the index of their sample, for the voxels of `mask` in C order."""

    name: str
    mask: Array
    mean: Array
    tallies: dict[int, Tally]
    global_tallies: dict[int, Tally]  # of the mean over the brain, before denoising
    masked_out: dict[str, int]


def count_run(
    run: Run,
    denoising: Denoising,
    graphs: tuple[str, ...],
    screening: Screening,
    realigned: Path | None = None,
    motion: Motion | None = None,
    tissues: Tissues | None = None,
    n_jobs: int = 1,
) -> RunCounts:
    """Mask, denoise and count. A raw run comes with `tissues`; fMRIPrep's has a mask instead."""
    image = open_image(realigned) if realigned else run.image
    brain = (
        open_image(run.preprocessed.mask).mean() > 0.5
        if run.preprocessed
        else tissues and tissues.mask
    )
    assert brain is not None
    nuisance = screening.nuisances.get(run.name)
    shares = _own_samples(screening, run.name)
    kept = nuisance.kept if nuisance and shares else np.ones(image.n_volumes, bool)
    series, mean_volume = _read(image, brain)
    faults, baseline = _faults(series, image, kept, n_jobs)
    if motion:
        faults["non-finite"] |= ~motion.finite[brain]
        outside = ~motion.in_view(np.argwhere(brain), kept)
        faults["left the field of view"] = outside & ~np.any(list(faults.values()), axis=0)
    sound = ~np.any(list(faults.values()), axis=0)
    masked_out = {fault: int(voxels.sum()) for fault, voxels in faults.items()}
    if not sound.any():
        raise InputError(
            f"{run.image.path}: none of the {len(sound)} voxels in the brain is usable "
            f"({', '.join(f'{n} {fault}' for fault, n in masked_out.items() if n) or 'no overlap'}). "
            "Look at the run, or leave it out with --bids-filter-file."
        )
    mask, rows = brain.copy(), np.flatnonzero(sound)
    mask[brain] = sound

    regions = {GLOBAL_SIGNAL: rows}
    if tissues:
        regions["white_matter"] = rows[purest(tissues.white_matter[mask])]
        regions["csf"] = rows[purest(tissues.csf[mask])]
    signals = {name: _mean_series(series, voxels) for name, voxels in regions.items()}
    if denoising.smooth_fwhm:
        series, rows = series[rows].astype(np.float32, copy=False), np.arange(len(rows))
        denoise.smooth(series, mask, denoising.smooth_fwhm / denoise.FWHM_PER_SD / image.grid.zooms)
    basis = _basis(nuisance, signals, run.repetition_time) if nuisance and shares else None
    stage_volumes = _stage_volumes(screening, run.name, kept)
    samples = list(shares.values())

    def count(part: slice) -> list[Tally]:
        # Stored values, so that ties stay ties. Only the sign of the scaling matters to a graph.
        chunk = series[rows[part]]
        if basis is not None:
            chunk = denoise.clean(
                chunk.astype(np.promote_types(chunk.dtype, np.float32)), basis, stage_volumes
            )
        return tally_samples(
            -chunk.astype(np.float64) if image.slope < 0 else chunk, samples, graphs
        )

    parts = thread_map(count, chunks(len(rows), _SAMPLES_PER_CHUNK // image.n_volumes), n_jobs)
    unit = (image.slope * 100 / baseline) ** 2 if baseline else image.slope**2
    joined = map(join_tallies, zip(*parts, strict=True))
    tallies = [replace(tally, variance=tally.variance * np.float32(unit)) for tally in joined]
    overall = tally_samples(image.slope * signals[GLOBAL_SIGNAL][None], samples, graphs)
    by_sample = (dict(zip(shares, values, strict=True)) for values in (tallies, overall))
    return RunCounts(run.name, mask, mean_volume, next(by_sample), next(by_sample), masked_out)


def _own_samples(screening: Screening, run: str) -> dict[int, Sample]:
    shares = (
        replace(sample, pieces=tuple(piece for piece in sample.pieces if piece.bold == run))
        for sample in screening.samples
    )
    return {index: share for index, share in enumerate(shares) if share.pieces}


def _read(image: Image, mask: Array) -> tuple[Array, Array]:
    """The stored values (voxels, time) within `mask`, and the whole mean volume."""
    voxels = fortran_indices(mask)
    series = np.empty((len(voxels), image.n_volumes), np.dtype(image.dtype).newbyteorder("="))
    total = np.zeros(image.grid.size)
    for volumes, block in image.stored_blocks():
        series[:, volumes] = block.take(voxels, axis=1).T
        total += block.sum(axis=0, dtype=np.float32)
    mean = np.nan_to_num(
        total / image.n_volumes * image.slope + image.intercept, posinf=0, neginf=0
    )
    return series, mean.astype(np.float32).reshape(image.grid.shape, order="F")


def _faults(
    series: Array, image: Image, kept: Array, n_jobs: int
) -> tuple[dict[str, Array], float]:
    """The faulty voxels, and the typical brightness of the rest (0 if the data are centred)."""
    mean, sd, minimum = np.empty((3, len(series)))

    def summarise(part: slice) -> None:
        stored = series[part] if kept.all() else series[part].compress(kept, axis=1)
        with np.errstate(invalid="ignore", over="ignore"):
            low, high = (image.slope * np.float64(e(axis=1)) for e in (stored.min, stored.max))
            centre = stored.mean(axis=1, dtype=np.float64)
            centred = stored - centre[:, None]
            sd[part] = (
                abs(image.slope) * np.sqrt(np.vecdot(centred, centred) / kept.sum()) * (low != high)
            )
        finite = np.isfinite(series[part]).all(axis=1)
        mean[part] = np.where(finite, image.slope * centre + image.intercept, np.nan)
        minimum[part] = np.minimum(low, high) + image.intercept

    thread_map(summarise, chunks(len(series), _SAMPLES_PER_CHUNK // image.n_volumes), n_jobs)
    magnitude = denoise.is_magnitude(mean, minimum, sd)
    baseline = float(np.nanmedian(mean[sd > 0])) if magnitude else 0.0
    return denoise.faulty_voxels(mean, sd, minimum, magnitude), baseline


def _mean_series(series: Array, rows: Array) -> Array:
    total = np.zeros(series.shape[1])
    for part in chunks(len(rows), _SAMPLES_PER_CHUNK // series.shape[1]):
        total += series[rows[part]].sum(axis=0, dtype=np.float64)
    return total / max(len(rows), 1)


def _basis(nuisance: Nuisance, signals: dict[str, Array], repetition_time: float) -> Array:
    regressors = np.column_stack([nuisance.signals, *(signals[name] for name in nuisance.computed)])
    return denoise.nuisance_basis(nuisance.motion, regressors, nuisance.kept, repetition_time)


def _stage_volumes(screening: Screening, run: str, kept: Array) -> list[Array]:
    """For each stage in use in this run, all of its uncensored volumes."""
    own = [segment for segment in screening.segments if segment.bold == run]
    stages = np.repeat([segment.stage or "" for segment in own], [s.n_volumes for s in own])
    return [
        np.flatnonzero((stages == stage) & kept) for stage in {s.stage for s in own if not s.reason}
    ]
