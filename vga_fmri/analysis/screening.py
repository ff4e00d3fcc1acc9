"""Which volumes of a participant's runs are used, once their motion is known."""

from dataclasses import dataclass

import numpy as np

from vga_fmri.analysis.plan import COMPUTED_SIGNALS
from vga_fmri.arrays import Array
from vga_fmri.bids.confounds import MOTION, TISSUES, Confounds
from vga_fmri.bids.runs import Run
from vga_fmri.denoise import cosine_drift, framewise_displacement
from vga_fmri.registration.motion import Motion
from vga_fmri.settings import Denoising, Mapping
from vga_fmri.stages.matching import Sample, draw_samples
from vga_fmri.stages.segments import Segment, apply_minimums, censor

MOVED = "motion"
_SPARE_VOLUMES = 10  # beyond the number of regressors


@dataclass(frozen=True)
class Nuisance:
    """A run's regressors. `computed` names the tissue signals still to be taken from its voxels."""

    motion: Array
    displacement: Array
    signals: Array
    computed: tuple[str, ...]
    reasons: list[str | None]  # per volume: why it is censored

    @property
    def kept(self) -> Array:
        return np.array([reason is None for reason in self.reasons])


@dataclass(frozen=True)
class Screening:
    segments: list[Segment]
    samples: list[Sample]
    nuisances: dict[str, Nuisance]  # by run name; empty without denoising


def screen(
    runs: tuple[Run, ...],
    segments: tuple[Segment, ...],
    denoising: Denoising,
    mapping: Mapping,
    motions: list[Motion] | None = None,
) -> Screening:
    """Censor, cut and match. `motions` is None where fMRIPrep's confounds hold the motion."""
    nuisances = {
        run.name: _nuisance(run, motions[index] if motions else None, denoising)
        for index, run in enumerate(runs if denoising.enabled else ())
    }
    parts = [
        part
        for segment in segments
        for part in (
            censor(segment, nuisances[segment.bold].reasons)
            if segment.bold in nuisances
            else [segment]
        )
    ]
    judged = apply_minimums(parts, mapping.min_segment, mapping.min_volumes)
    return Screening(judged, draw_samples(judged, mapping), nuisances)


def _nuisance(run: Run, measured: Motion | None, options: Denoising) -> Nuisance:
    table, n_volumes = Confounds(run), run.image.n_volumes
    names = list(dict.fromkeys((*TISSUES, *options.confounds)))
    if measured:
        motion, settling = measured.parameters, np.arange(n_volumes) < measured.n_non_steady
        computed = tuple(name for name in names if name in COMPUTED_SIGNALS)
    else:
        motion, computed = table.select(MOTION), ()
        settling = table.select(table.names("non_steady_state*")).sum(axis=1) > 0
    signals = table.select(name for name in names if name not in computed)
    stated = not measured and table.names("framewise_displacement")
    displacement = table.select(stated)[:, 0] if stated else framewise_displacement(motion)
    reasons = np.full(n_volumes, None)
    reasons[displacement > (options.fd_threshold or np.inf)] = MOVED
    reasons[settling] = "non-steady state"
    kept = ~reasons.astype(bool)
    n_drift = cosine_drift(n_volumes, run.repetition_time).shape[1]
    if kept.sum() < n_drift + 2 * len(MOTION) + signals.shape[1] + len(computed) + _SPARE_VOLUMES:
        reasons[kept] = "too few volumes in the run to denoise"
    return Nuisance(motion, displacement, signals, computed, reasons.tolist())
