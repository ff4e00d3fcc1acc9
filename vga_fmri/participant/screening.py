"""Which volumes of a participant's runs are used, once their motion is known."""

import zlib
from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.cuts import CHANGE_MARGINS, MOVEMENT_MARGINS, stretches
from vga_fmri.denoise import (
    framewise_displacement,
    lag_volumes,
    n_cosines,
    without_breathing,
)
from vga_fmri.inputs.confounds import MOTION, NON_STEADY, Confounds, regressor_names
from vga_fmri.inputs.plan import Plan
from vga_fmri.inputs.runs import Run
from vga_fmri.registration.motion import Motion
from vga_fmri.settings import LISTED, SEED, Denoising, Method
from vga_fmri.stages.matching import Sample
from vga_fmri.stages.segments import Segment, apply_minimums, censor
from vga_fmri.stages.vocabulary import SLEEP_STAGES

MOVED, SETTLING, SCRUBBED = "motion", "non-steady state", "censored by its maker"
MARGIN, CHANGE_MARGIN = "near a movement", "near a change of stage or the run's start"
CENSORED = MOVED, SETTLING, SCRUBBED, MARGIN, CHANGE_MARGIN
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

    def moved_share(self, stage: str, runs: Container[str]) -> float:
        """The share of the same volumes that was censored for movement, without the margins."""
        scored = [s for s in self.segments if s.stage == stage and s.bold in runs]
        moved = sum(segment.n_volumes for segment in scored if segment.reason in (MOVED, SCRUBBED))
        return moved / sum(segment.n_volumes for segment in scored)

    def mean_displacement(self, stage: str, runs: Container[str]) -> float | None:
        """Of all that is scored as `stage` in these runs, whether censored or not."""
        measured = [
            displacement[segment.volumes]
            for segment in self.segments
            if segment.stage == stage and segment.bold in runs and segment.bold in self.runs
            if (displacement := self.runs[segment.bold].displacement) is not None
        ]
        return float(np.concatenate(measured).mean()) if measured else None


def screen(plan: Plan, motions: list[Motion] | None = None) -> Screening:
    """Censor, cut and match. `motions` is None unless the runs were realigned here."""
    # By participant: with one design for all, they must not all be cut at the same phases.
    random = np.random.default_rng([SEED, zlib.crc32(plan.subject.encode())])
    runs = {
        run.name: _screen_run(run, motions[index] if motions else None, plan.method, random)
        for index, run in enumerate(plan.runs)
    }
    options = plan.method.denoising
    # Scoring dates a change of sleep stage too loosely to lock a wave to it.
    is_left_whole = (
        not options.regresses
        and all(run.kept.all() for run in runs.values())
        and all(segment.stage in (None, *SLEEP_STAGES) for segment in plan.segments)
    )
    is_guarded = options.guards_cuts and not is_left_whole
    reasons = {name: run.reasons for name, run in runs.items()}
    if is_guarded:
        for run in plan.runs:
            reasons[run.name] = _with_change_margins(plan, run, reasons[run.name], random)
    parts = [
        part
        for segment in plan.segments
        for part in (censor(segment, reasons[segment.bold]) if segment.bold in runs else [segment])
    ]
    judged = apply_minimums(parts, plan.method)
    return Screening(judged, plan.samples(judged) + plan.windowed(judged), runs, is_guarded)


def _with_change_margins(
    plan: Plan, run: Run, reasons: list[str | None], random: np.random.Generator
) -> list[str | None]:
    start = int(np.argmax([reason != SETTLING for reason in reasons]))
    later = (s.first_volume for s in plan.segments if s.bold == run.name and s.first_volume > start)
    changes = np.array([(volume, volume) for volume in (start, *later)])
    near = CHANGE_MARGINS.around(changes, run.n_volumes, run.repetition_time, random)
    return [
        reason or (CHANGE_MARGIN if is_near else None)
        for reason, is_near in zip(reasons, near, strict=True)
    ]


def _screen_run(
    run: Run, measured: Motion | None, method: Method, random: np.random.Generator
) -> RunScreening:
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
        movements = stretches((reasons == MOVED) | (reasons == SCRUBBED))
        near = MOVEMENT_MARGINS.around(movements, run.n_volumes, run.repetition_time, random)
        reasons[near & ~reasons.astype(bool)] = MARGIN
    if not options.regresses:
        return RunScreening(present, reasons.tolist(), displacement)

    screened = RunScreening(present, reasons.tolist())
    regressors, kept = _regressors(run, table, measured, options), screened.kept
    n_drift = n_cosines(run.n_volumes, run.repetition_time)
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
    return without_breathing(whole, measured.parameters, seconds)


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
