"""One run, from its file to denoised degree counts on its own grid."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vga_fmri import denoise
from vga_fmri.analysis.screening import Screening
from vga_fmri.analysis.tally import Tally, join_tallies, tally_samples
from vga_fmri.analysis.voxels import Voxels, read_voxels, row_chunks
from vga_fmri.arrays import Array, thread_map
from vga_fmri.bids.confounds import GLOBAL_SIGNAL
from vga_fmri.bids.images import open_image
from vga_fmri.bids.runs import Run
from vga_fmri.errors import InputError
from vga_fmri.registration.motion import Motion
from vga_fmri.registration.tissues import Tissues, purest
from vga_fmri.settings import Denoising
from vga_fmri.stages.matching import Sample


@dataclass(frozen=True)
class RunCounts:
    """Tallies by the index of their sample, for the voxels of `mask` in C order."""

    name: str
    mask: Array
    mean: Array
    masked_out: dict[str, int]
    tallies: dict[int, Tally]
    global_tallies: dict[int, Tally]  # of the mean over the brain, before denoising


def count_run(
    run: Run,
    denoising: Denoising,
    graphs: tuple[str, ...],
    screening: Screening,
    realigned: Path | None = None,
    motion: Motion | None = None,
    tissues: Tissues | None = None,
    n_jobs: int = 1,
) -> RunCounts | None:
    """Mask, denoise and count. None if censoring has left nothing of the run."""
    shares = _shares(screening, run.name)
    if not shares:
        return None
    image, nuisance = (
        open_image(realigned) if realigned else run.image,
        screening.nuisances.get(run.name),
    )
    kept = nuisance.kept if nuisance else np.ones(image.n_volumes, bool)
    voxels = read_voxels(image, _brain(run, tissues), kept, motion, n_jobs)
    _require_voxels(run, voxels)
    global_signal = voxels.mean_series(slice(None))
    clean = _cleaner(run, screening, voxels, tissues, global_signal) if nuisance else np.asarray
    series, rows, samples = voxels.series, voxels.rows, list(shares.values())
    if denoising.smooth_fwhm:
        series, rows = series[rows].astype(np.float32, copy=False), np.arange(len(rows))
        widths = denoising.smooth_fwhm / denoise.FWHM_PER_SD / image.grid.zooms
        denoise.smooth(series, voxels.mask, widths)

    def count(part: slice) -> list[Tally]:
        chunk = clean(series[rows[part]])
        # Of the file's scaling, only the sign matters to a graph.
        return tally_samples(-chunk.astype(float) if image.slope < 0 else chunk, samples, graphs)

    parts = thread_map(count, row_chunks(len(rows), image.n_volumes), n_jobs)
    unit = image.slope * 100 / voxels.baseline if voxels.baseline else image.slope
    tallies = {
        index: replace(tally, variance=tally.variance * unit**2)
        for index, tally in zip(shares, map(join_tallies, zip(*parts, strict=True)), strict=True)
    }
    overall = tally_samples(image.slope * global_signal[None], samples, graphs)
    about = run.name, voxels.mask, voxels.mean_volume, voxels.masked_out
    return RunCounts(*about, tallies, dict(zip(shares, overall, strict=True)))


def _shares(screening: Screening, run: str) -> dict[int, Sample]:
    """This run's part of each sample that it has a part in."""
    shares = (
        replace(sample, pieces=tuple(piece for piece in sample.pieces if piece.bold == run))
        for sample in screening.samples
    )
    return {index: share for index, share in enumerate(shares) if share.pieces}


def _brain(run: Run, tissues: Tissues | None) -> Array:
    if run.preprocessed:
        return open_image(run.preprocessed.mask).mean() > 0.5
    assert tissues, "a raw run comes with its tissues"
    return tissues.mask


def _require_voxels(run: Run, voxels: Voxels) -> None:
    if not voxels.mask.any():
        causes = ", ".join(f"{n} {fault}" for fault, n in voxels.masked_out.items() if n)
        raise InputError(
            f"{run.image.path}: no voxel in the brain is usable ({causes or 'none is in view'}). "
            "Look at the run, or leave it out with --bids-filter-file."
        )


def _cleaner(
    run: Run, screening: Screening, voxels: Voxels, tissues: Tissues | None, global_signal: Array
) -> Callable[[Array], Array]:
    """The function that denoises a chunk of this run's series."""
    nuisance, signals = screening.nuisances[run.name], {GLOBAL_SIGNAL: global_signal}
    if tissues:
        signals["white_matter"] = voxels.mean_series(purest(tissues.white_matter[voxels.mask]))
        signals["csf"] = voxels.mean_series(purest(tissues.csf[voxels.mask]))
    regressors = np.column_stack([nuisance.signals, *(signals[n] for n in nuisance.computed)])
    basis = denoise.nuisance_basis(nuisance.motion, regressors, nuisance.kept, run.repetition_time)

    own = [segment for segment in screening.segments if segment.bold == run.name]
    stages = np.repeat([segment.stage or "" for segment in own], [s.n_volumes for s in own])
    in_use = {segment.stage for segment in own if not segment.reason}
    stage_volumes = [np.flatnonzero((stages == stage) & nuisance.kept) for stage in in_use]
    floats = np.promote_types(voxels.series.dtype, np.float32)
    return lambda chunk: denoise.clean(chunk.astype(floats, copy=False), basis, stage_volumes)
