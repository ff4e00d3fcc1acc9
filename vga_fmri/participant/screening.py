"""Which volumes of a participant's runs are used, once their motion is known."""

from dataclasses import dataclass

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.cuts import with_margins
from vga_fmri.denoise import (
    breathing_displacement,
    cosine_drift,
    framewise_displacement,
    lag_volumes,
)
from vga_fmri.inputs.confounds import MOTION, NON_STEADY, Confounds, regressor_names
from vga_fmri.inputs.plan import Plan
from vga_fmri.inputs.runs import Run
from vga_fmri.registration.motion import Motion
from vga_fmri.settings import LISTED, Denoising, Method
from vga_fmri.stages.matching import Sample
from vga_fmri.stages.segments import Segment, apply_minimums, censor

MOVED, SETTLING, SCRUBBED = "motion", "non-steady state", "censored by its maker"
MARGIN = "near a movement"
CENSORED = MOVED, SETTLING, SCRUBBED, MARGIN
_SPARE_VOLUMES = 10  # beyond the number of regressors


@dataclass(frozen=True)
class Regressors:
    """`computed` names the signals that are still to be taken from the run itself."""

    motion: Array
    signals: list[Array]
    computed: tuple[str, ...]
    white_matter: Array | None  # or CSF, where that is empty; None if it is computed
    lags: list[int]  # at which the white matter is regressed too


@dataclass(frozen=True)
class RunScreening:
    """A run's volumes. Those that are not `present` are missing from its file, or made up."""

    present: Array
    reasons: list[str | None]  # why each is censored
    displacement: Array | None = None
    regressors: Regressors | None = None

    @property
    def kept(self) -> Array:
        return np.array([reason is None for reason in self.reasons])

    @property
    def sound(self) -> Array:
        """The kept volumes and their margins: a regression on fewer would take more signal."""
        return np.array([reason in (None, MARGIN) for reason in self.reasons])


@dataclass(frozen=True)
class Screening:
    segments: list[Segment]
    samples: list[Sample]
    runs: dict[str, RunScreening]
    levels: bool  # whether pieces are levelled


def screen(plan: Plan, motions: list[Motion] | None = None) -> Screening:
    """Censor, cut and match. `motions` is None unless the runs were realigned here."""
    runs = {
        run.name: _screen_run(run, motions[index] if motions else None, plan.method)
        for index, run in enumerate(plan.runs)
    }
    parts = [
        part
        for segment in plan.segments
        for part in (
            censor(segment, runs[segment.bold].reasons) if segment.bold in runs else [segment]
        )
    ]
    judged, options = apply_minimums(parts, plan.method), plan.method.denoising
    # Denoised runs that nothing was cut from are taken as they are.
    is_altered = options.regresses or not all(run.kept.all() for run in runs.values())
    return Screening(judged, plan.samples(judged), runs, options.guards_cuts and is_altered)


def _screen_run(run: Run, measured: Motion | None, method: Method) -> RunScreening:
    options, reasons = method.denoising, np.full(run.n_volumes, None)
    reasons[list(run.scrubbing.gaps)] = SCRUBBED
    if method.route == LISTED:  # AFNI leaves zeros where it censors, and others NaN
        reasons[run.stored_volumes[run.data.blank_volumes()]] = SCRUBBED
    reasons[: run.scrubbing.n_dummies] = SETTLING
    present = ~reasons.astype(bool)
    if not options.enabled:
        return RunScreening(present, reasons.tolist())

    table = Confounds.of(run)
    displacement = _displacement(table, measured, run.repetition_time)
    if displacement is not None:
        reasons[present & (displacement > (options.fd_threshold or np.inf))] = MOVED
    reasons[slice(measured.n_non_steady) if measured else table.flagged(NON_STEADY)] = SETTLING
    if options.guards_cuts:
        near = with_margins((reasons == MOVED) | (reasons == SCRUBBED), run.repetition_time)
        reasons[near & ~reasons.astype(bool)] = MARGIN
    if not options.regresses:
        return RunScreening(present, reasons.tolist(), displacement)

    screened = RunScreening(present, reasons.tolist())
    regressors, kept = _regressors(run, table, measured, options), screened.kept
    n_drift = cosine_drift(run.n_volumes, run.repetition_time).shape[1]
    n_others = 2 * len(MOTION) + sum(
        map(len, (regressors.signals, regressors.computed, regressors.lags))
    )
    if screened.sound.sum() < n_drift + n_others + _SPARE_VOLUMES:
        reasons[kept] = "too few volumes in the run to denoise"
    return RunScreening(present, reasons.tolist(), displacement, regressors)


def _displacement(table: Confounds, measured: Motion | None, seconds: float) -> Array | None:
    if not measured:
        return table.displacement(seconds)
    whole = framewise_displacement(measured.parameters)
    return np.asarray(whole - breathing_displacement(measured.parameters, seconds)).clip(0)


def _regressors(
    run: Run, table: Confounds, measured: Motion | None, options: Denoising
) -> Regressors:
    tabled, computed = regressor_names(table, options, is_raw=bool(measured))
    signals = table.select(tabled)
    for channel in run.physio:
        from vga_fmri.physio import regressors  # slow to import, and most runs have no recording

        middles = (np.arange(run.n_volumes) + 0.5) * run.repetition_time
        signals += regressors(channel.read(), middles)
    return Regressors(
        motion=measured.parameters if measured else table.motion(),
        signals=signals,
        computed=tuple(computed),
        white_matter=None if measured else signals[0],
        lags=lag_volumes(options.tissue_lag, run.repetition_time),
    )
