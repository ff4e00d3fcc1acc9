"""Each control measures a result again without one suspect, and gives a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vga_fmri.arrays import Array, thread_map
from vga_fmri.group.design import Design, Member, too_few
from vga_fmri.group.results import Result, TestedMap
from vga_fmri.group.scales import Averages
from vga_fmri.group.store import Store
from vga_fmri.measures.controls import control_columns
from vga_fmri.measures.degrees import halves
from vga_fmri.stats.estimates import Estimate, estimate_along
from vga_fmri.stats.linear import Model

SKEWNESS, GLOBAL, MOTION, HALVES = CONTROLS = "skewness", "global", "motion", "halves"
EXPLAINS, DOES_NOT_EXPLAIN, HOLDS, DIFFERS = "explains", "does not explain", "holds", "differs"
UNCLEAR, NOT_MEASURED = "unclear", "not measured"
_NOTHING = Estimate(np.nan, np.nan, np.nan, 0)


@dataclass(frozen=True)
class Control:
    remains: Estimate
    verdict: str


@dataclass(frozen=True)
class Checks:
    """A result's controls by name, and the effect on windows that they are judged against."""

    effect: Estimate
    controls: dict[str, Control]
    by_cell: Array  # the asymmetry in each of the design's cells


def check_results(
    store: Store, maps: Sequence[TestedMap], score: str, spans_brain: bool, n_jobs: int = 1
) -> dict[Result, Checks]:
    """For whatever survives across the study in these maps, which are of one design."""
    found = [(m, result) for m in maps for result in m.results if result.survives_study]
    if not found:
        return {}
    design = replace(maps[0].design, uses_segments=False)
    if too_few(len(design.members)):
        unmeasured = dict.fromkeys(CONTROLS, Control(_NOTHING, NOT_MEASURED))
        return {result: Checks(result.estimate, unmeasured, np.empty(0)) for _, result in found}
    averages = Averages.over([m.scale.sources_of(result.places) for m, result in found])
    scores = score, *control_columns(score), *halves(score)

    def means(member: Member) -> list[Array]:
        return [averages(store.scores(member.participant, c, scores)) for c in member.cells]

    by_cell = np.concatenate(thread_map(means, design.members, n_jobs))
    rows, motion = design.rows(by_cell), _motion(design)
    return {
        result: Checks(*judge(design.model, rows[..., index], motion, spans_brain), own)
        for index, ((_, result), own) in enumerate(zip(found, by_cell[:, 0].T, strict=True))
    }


def judge(
    model: Model,
    rows: Array,
    motion: Array,
    spans_brain: bool,
) -> tuple[Estimate, dict[str, Control]]:
    """The effect and its controls, from the model's rows of each score; NaN was not measured."""
    asymmetry, on_ranks, without_global, *both_halves = rows.T
    effect = estimate_along(model, asymmetry, asymmetry)
    half, side = abs(effect.effect) / 2, np.sign(effect.effect)

    def control(model: Model, rows: Array, if_under: str, if_over: str) -> Control:
        remains = estimate_along(model, rows, asymmetry)
        bounds = side * np.array([remains.low, remains.high])
        if too_few(remains.n):
            return Control(_NOTHING, NOT_MEASURED)
        is_under, is_over = (bounds < half).all(), (bounds > half).all()
        return Control(remains, if_under if is_under else if_over if is_over else UNCLEAR)

    suspects, still = (EXPLAINS, DOES_NOT_EXPLAIN), np.column_stack([model.nuisance, motion])
    shared = control(model, without_global, *suspects)
    if not spans_brain and shared.verdict != NOT_MEASURED:
        shared = replace(shared, verdict=UNCLEAR)  # the mean of few places is the effect itself
    by_half = (control(model, rows, DIFFERS, HOLDS) for rows in both_halves)
    precedence = NOT_MEASURED, DIFFERS, UNCLEAR, HOLDS
    return effect, {
        SKEWNESS: control(model, on_ranks, *suspects),
        GLOBAL: shared,
        MOTION: control(
            replace(model, nuisance=np.nan_to_num(still)),
            np.where(np.isfinite(motion), asymmetry, np.nan),
            *suspects,
        ),
        HALVES: min(by_half, key=lambda c: (precedence.index(c.verdict), side * c.remains.effect)),
    }


def _motion(design: Design) -> Array:
    """The rows of the mean displacement or, where only a mask is known, of the share censored."""
    displacement, censored = np.array([(c.mean_fd, c.moved_share) for c in design.cells], float).T
    if np.isnan(displacement).all():
        displacement = censored if np.nansum(censored) else displacement
    rows = design.rows(displacement)
    return np.where(abs(rows) < 1e-9, 0, rows)  # a contrast of equal motion leaves rounding errors
