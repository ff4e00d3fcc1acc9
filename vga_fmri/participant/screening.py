"""Which volumes of a participant's runs are used, once their motion is known."""

from dataclasses import dataclass

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.denoise import cosine_drift, framewise_displacement
from vga_fmri.inputs.confounds import DISPLACEMENT, MOTION, TISSUES, Confounds
from vga_fmri.inputs.plan import COMPUTED_SIGNALS, Plan
from vga_fmri.inputs.runs import Run
from vga_fmri.registration.motion import Motion
from vga_fmri.settings import LISTED, Denoising, Method
from vga_fmri.stages.matching import Sample, draw_samples
from vga_fmri.stages.segments import Segment, apply_minimums, censor

MOVED, SETTLING, SCRUBBED = "motion", "non-steady state", "censored by its maker"
CENSORED = MOVED, SETTLING, SCRUBBED
_SPARE_VOLUMES = 10  # beyond the number of regressors


@dataclass(frozen=True)
class Regressors:
    """`computed` names the signals that are still to be taken from the run itself."""

    motion: Array
    signals: list[Array]
    computed: tuple[str, ...]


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


@dataclass(frozen=True)
class Screening:
    segments: list[Segment]
    samples: list[Sample]
    runs: dict[str, RunScreening]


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
    mapping = plan.method.mapping
    judged = apply_minimums(parts, mapping.min_segment, mapping.min_volumes)
    return Screening(judged, draw_samples(judged, mapping), runs)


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
    displacement = _displacement(table, measured)
    if displacement is not None:
        reasons[present & (displacement > (options.fd_threshold or np.inf))] = MOVED
    reasons[slice(measured.n_non_steady) if measured else table.flagged("non_steady_state*")] = (
        SETTLING
    )
    if not options.regresses:
        return RunScreening(present, reasons.tolist(), displacement)

    regressors, kept = _regressors(table, measured, options), ~reasons.astype(bool)
    n_drift = cosine_drift(run.n_volumes, run.repetition_time).shape[1]
    n_others = 2 * len(MOTION) + len(regressors.signals) + len(regressors.computed)
    if kept.sum() < n_drift + n_others + _SPARE_VOLUMES:
        reasons[kept] = "too few volumes in the run to denoise"
    return RunScreening(present, reasons.tolist(), displacement, regressors)


def _displacement(table: Confounds, measured: Motion | None) -> Array | None:
    if measured:
        return framewise_displacement(measured.parameters)
    if stated := table.names(f"{DISPLACEMENT}_filtered", DISPLACEMENT):
        return table.select(stated[:1])[0]
    if table.names(*MOTION):
        return framewise_displacement(np.column_stack(table.select(MOTION)))
    return None


def _regressors(table: Confounds, measured: Motion | None, options: Denoising) -> Regressors:
    names = list(dict.fromkeys((*TISSUES, *options.confounds)))
    computed = tuple(name for name in names if measured and name in COMPUTED_SIGNALS)
    return Regressors(
        motion=measured.parameters if measured else np.column_stack(table.select(MOTION)),
        signals=table.select(name for name in names if name not in computed),
        computed=computed,
    )
