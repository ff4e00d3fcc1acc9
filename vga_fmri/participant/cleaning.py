"""One run, from its file to its denoised series."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from vga_fmri import denoise
from vga_fmri.arrays import Array, without
from vga_fmri.errors import InputError
from vga_fmri.images import Image, open_image
from vga_fmri.inputs.confounds import GLOBAL_SIGNAL
from vga_fmri.inputs.runs import Run
from vga_fmri.leakage import Leakage
from vga_fmri.participant.masking import MaskedRun, read_run
from vga_fmri.participant.screening import RunScreening, Screening
from vga_fmri.registration.motion import Motion
from vga_fmri.registration.tissues import Tissues, purest
from vga_fmri.settings import Method


@dataclass(frozen=True)
class CleanedRun:
    """Its series (volumes, places) are denoised when asked for, a few places at a time."""

    masked: MaskedRun
    volumes: Array  # as stored, and smoothed
    slope: float  # of the file's scaling
    global_signal: Array  # before denoising, as stored
    stage_volumes: list[Array]  # those in use
    nuisance: Array | None
    leakage: Leakage | None
    despiked_volumes: list[Array]  # by stage, with those near its changes

    @property
    def unit(self) -> float:
        """Of the maps, per unit of the series."""
        return abs(self.slope) * (100 / self.masked.baseline if self.masked.baseline else 1)

    def residuals(self, stored: Array) -> Array:
        """Of the file's scaling, only the sign matters to a graph."""
        series = stored.astype(np.promote_types(stored.dtype, np.float32), copy=False)
        series = -series if self.slope < 0 else series
        if self.nuisance is None:
            return series
        residuals = denoise.regress(series, self.nuisance)
        if self.leakage:
            self.leakage.even_out(residuals)
        return residuals

    def despiked(self, residuals: Array) -> Array:
        return denoise.despike(residuals, self.despiked_volumes)

    def without_global(self, residuals: Array) -> Array:
        """The global signal is regressed within each stage, since its spread differs by stage."""
        basis = self._global_basis.astype(residuals.dtype, copy=False)
        return without(residuals - residuals[self.stage_volumes[0][0]], basis)

    @cached_property
    def _global_basis(self) -> Array:
        signal = self.residuals(self.global_signal[:, None])[:, 0]
        stages = self.despiked_volumes or self.stage_volumes
        basis = np.zeros((len(signal), len(stages)))
        for column, volumes in enumerate(stages):
            centred = signal[volumes] - signal[volumes].mean()
            basis[volumes, column] = centred / (np.linalg.norm(centred) or 1)
        return basis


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
    global_signal, screened = masked.mean_series(), screening.runs[run.name]
    bases = _nuisance(run, screened, masked, tissues, global_signal)
    kept_by_stage = _kept_by_stage(run, screening) if bases else []
    volumes = masked.volumes
    if fwhm := method.denoising.smooth_fwhm:
        volumes = volumes.astype(np.float32, copy=False)
        denoise.smooth(volumes.T, masked.mask, fwhm / denoise.FWHM_PER_SD / run.image.grid.zooms)
    return CleanedRun(
        masked=masked,
        volumes=volumes,
        slope=source.data.slope,
        global_signal=global_signal,
        stage_volumes=screening.stage_volumes(run.name),
        nuisance=np.hstack(bases) if bases else None,
        leakage=Leakage.of(*bases, kept_by_stage) if bases else None,
        despiked_volumes=kept_by_stage,
    )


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


def _nuisance(
    run: Run,
    screened: RunScreening,
    masked: MaskedRun,
    tissues: Tissues | None,
    global_signal: Array,
) -> tuple[Array, Array] | None:
    """The `nuisance_bases` of what is regressed out."""
    if not (regressors := screened.regressors):
        return None
    computed = {GLOBAL_SIGNAL: global_signal}
    if tissues:
        computed["white_matter"] = masked.mean_series(purest(tissues.white_matter[masked.mask]))
        computed["csf"] = masked.mean_series(purest(tissues.csf[masked.mask]))
    white_matter = computed.get("white_matter", regressors.white_matter)
    assert white_matter is not None
    lagged = denoise.shifted(white_matter, screened.sound, regressors.lags)
    signals = np.column_stack(
        [*regressors.signals, *(computed[name] for name in regressors.computed), *lagged]
    )
    return denoise.nuisance_bases(regressors.motion, signals, screened.sound, run.repetition_time)


def _kept_by_stage(run: Run, screening: Screening) -> list[Array]:
    segments = [segment for segment in screening.segments if segment.bold == run.name]
    stages = np.repeat([s.stage or "" for s in segments], [s.n_volumes for s in segments])
    in_use = dict.fromkeys(segment.stage for segment in segments if not segment.reason)
    return [np.flatnonzero((stages == stage) & screening.runs[run.name].kept) for stage in in_use]
