"""Which volumes of a participant's runs are used, once their motion is known."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.cuts import CHANGE_MARGINS, MOVEMENT_MARGINS, WIDER_MARGINS, stretches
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
from vga_fmri.settings import LISTED, Denoising, Method
from vga_fmri.stages.matching import Sample, draw_samples
from vga_fmri.stages.segments import Segment, apply_minimums, censor, without_short
from vga_fmri.stages.windows import WindowSet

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
    segments: list[Segment]  # at the narrowest margins
    samples: list[Sample]
    window_sets: list[WindowSet]
    runs: dict[str, RunScreening]

    def stage_volumes(self, run: str) -> list[Array]:
        """The volumes of this run that are used, for each stage that has some."""
        used = [s for s in self.segments if s.bold == run and not s.reason]
        return [
            np.r_[tuple(segment.volumes for segment in used if segment.stage == stage)]
            for stage in dict.fromkeys(segment.stage for segment in used)
        ]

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
    runs = {
        run.name: _screen_run(run, motions[index] if motions else None, plan.method)
        for index, run in enumerate(plan.runs)
    }
    guarded = plan.runs if plan.method.denoising.guards_cuts else ()
    events = [_Events.of(plan, run, runs[run.name]) for run in guarded]
    method, times = plan.method, plan.repetition_times
    narrowest = apply_minimums(_cut(plan, runs, events, 0), method, times)
    wider = [
        (without_short(_cut(plan, runs, events, extra), method, times), weight)
        for extra, weight in (WIDER_MARGINS if guarded else {}).items()
    ]
    samples = draw_samples(narrowest, method, times, wider)
    window_sets = plan.window_sets(narrowest, {own.run.name: own.clearance() for own in events})
    return Screening(narrowest, samples, window_sets, runs)


@dataclass(frozen=True)
class _Events:
    """What has margins in a run. Its start counts as a change of stage."""

    run: Run
    movements: Array
    changes: Array

    @classmethod
    def of(cls, plan: Plan, run: Run, screened: RunScreening) -> _Events:
        reasons = np.array(screened.reasons, object)
        start = int(np.argmax(reasons != SETTLING))
        firsts = (segment.first_volume for segment in plan.segments if segment.bold == run.name)
        changes = [(volume, volume) for volume in (start, *(f for f in firsts if f > start))]
        return cls(run, _movements(reasons), np.array(changes))

    def clearance(self) -> Array:
        timing = self.run.n_volumes, self.run.repetition_time
        of_movements = MOVEMENT_MARGINS.clearance(self.movements, *timing)
        return np.asarray(of_movements * CHANGE_MARGINS.clearance(self.changes, *timing))

    def near(self, extra: float) -> Array:
        timing = self.run.n_volumes, self.run.repetition_time, extra
        of_movements = MOVEMENT_MARGINS.covers(self.movements, *timing)
        return np.asarray(of_movements | CHANGE_MARGINS.covers(self.changes, *timing))


def _cut(
    plan: Plan, runs: dict[str, RunScreening], events: list[_Events], extra: float
) -> list[Segment]:
    """The segments that margins of one width leave."""
    reasons = {name: run.reasons for name, run in runs.items()}
    for own in events:
        flags = zip(reasons[own.run.name], own.near(extra), strict=True)
        reasons[own.run.name] = [why or (CHANGE_MARGIN if near else None) for why, near in flags]
    return [
        part
        for segment in plan.segments
        for part in (censor(segment, reasons[segment.bold]) if segment.bold in runs else [segment])
    ]


def _movements(reasons: Array) -> Array:
    return stretches((reasons == MOVED) | (reasons == SCRUBBED))


def _screen_run(run: Run, measured: Motion | None, method: Method) -> RunScreening:
    options, reasons = method.denoising, np.full(run.n_volumes, None)
    reasons[list(run.scrubbing.gaps)] = SCRUBBED
    if method.route == LISTED:
        reasons[run.stored_volumes[run.data.filled_volumes()]] = SCRUBBED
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
        near = MOVEMENT_MARGINS.covers(_movements(reasons), run.n_volumes, run.repetition_time, 0)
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
