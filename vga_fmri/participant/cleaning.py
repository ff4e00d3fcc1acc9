"""One run, from its file to its denoised series."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vga_fmri import denoise
from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.images import Image, open_image
from vga_fmri.inputs.confounds import GLOBAL_SIGNAL
from vga_fmri.inputs.runs import Run
from vga_fmri.participant.masking import MaskedRun, read_run
from vga_fmri.participant.screening import Screening
from vga_fmri.registration.motion import Motion
from vga_fmri.registration.tissues import Tissues, purest
from vga_fmri.settings import Method


@dataclass(frozen=True)
class CleanedRun:
    masked: MaskedRun
    series: Callable[[slice], Array]  # of some of the mask's places, denoised when asked for
    unit: float  # of the maps, per unit of those series
    global_signal: Array  # before denoising


def clean_run(
    run: Run,
    method: Method,
    screening: Screening,
    realigned: Path | None = None,
    motion: Motion | None = None,
    tissues: Tissues | None = None,
    n_jobs: int = 1,
) -> CleanedRun:
    source = replace(run, data=open_image(realigned)) if realigned else run
    masked = read_run(source, _brain(run, tissues), screening.runs[run.name], motion, n_jobs)
    _require_places(run, masked)
    global_signal, slope = masked.mean_series(), source.data.slope
    clean = _cleaner(run, screening, masked, tissues, global_signal)
    stored = masked.volumes.T
    if fwhm := method.denoising.smooth_fwhm:
        stored = stored.astype(np.float32, copy=False)
        denoise.smooth(stored, masked.mask, fwhm / denoise.FWHM_PER_SD / run.image.grid.zooms)

    def series(part: slice) -> Array:
        chunk = clean(np.ascontiguousarray(stored[part]))
        # Of the file's scaling, only the sign matters to a graph.
        return -chunk.astype(float) if slope < 0 else chunk

    unit = slope * 100 / masked.baseline if masked.baseline else slope
    return CleanedRun(masked, series, unit, slope * global_signal)


def _brain(run: Run, tissues: Tissues | None) -> Array | None:
    if tissues:
        return tissues.mask
    if not isinstance(run.data, Image):
        return np.ones(run.data.shape, bool)
    assert run.preprocessed, "a raw run comes with its tissues"
    return open_image(run.preprocessed.mask).mean() > 0.5 if run.preprocessed.mask else None


def _require_places(run: Run, masked: MaskedRun) -> None:
    if not masked.mask.any():
        causes = ", ".join(f"{n} {fault}" for fault, n in masked.masked_out.items() if n)
        place = "voxel in the brain" if isinstance(run.data, Image) else "region"
        raise InputError(
            f"{run.data.path}: no {place} is usable ({causes or 'none is in view'}). "
            "Look at the run, or leave it out with --exclude."
        )


def _cleaner(
    run: Run, screening: Screening, masked: MaskedRun, tissues: Tissues | None, global_signal: Array
) -> Callable[[Array], Array]:
    """The function that denoises a chunk of this run's series."""
    regressors, kept = screening.runs[run.name].regressors, screening.runs[run.name].kept
    if not regressors:
        return np.asarray
    computed = {GLOBAL_SIGNAL: global_signal}
    if tissues:
        computed["white_matter"] = masked.mean_series(purest(tissues.white_matter[masked.mask]))
        computed["csf"] = masked.mean_series(purest(tissues.csf[masked.mask]))
    white_matter = computed.get("white_matter", regressors.white_matter)
    assert white_matter is not None
    sound = screening.runs[run.name].sound
    lagged = denoise.shifted(white_matter, sound, regressors.lags)
    signals = np.column_stack(
        [*regressors.signals, *(computed[name] for name in regressors.computed), *lagged]
    )
    basis = denoise.nuisance_basis(regressors.motion, signals, sound, run.repetition_time)

    segments = [segment for segment in screening.segments if segment.bold == run.name]
    stages = np.repeat([s.stage or "" for s in segments], [s.n_volumes for s in segments])
    in_use = {segment.stage for segment in segments if not segment.reason}
    stage_volumes = [np.flatnonzero((stages == stage) & kept) for stage in in_use]
    floats = np.promote_types(masked.volumes.dtype, np.float32)
    return lambda chunk: denoise.clean(chunk.astype(floats, copy=False), basis, stage_volumes)
