"""A reviewer's four questions of a finding, answered on windows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from vga_fmri.arrays import Array, known_mean, thread_map
from vga_fmri.group.cohort import Cohort
from vga_fmri.group.design import Design, Participant
from vga_fmri.group.headlines import Headline, spell_estimate
from vga_fmri.group.model_tests import model_of
from vga_fmri.group.reading import Reader, readers
from vga_fmri.measures.controls import control_columns
from vga_fmri.measures.degrees import halves, main_score
from vga_fmri.stages.windows import Cell
from vga_fmri.stats.linear import Model

_LEAST_DF = 2
_Key = tuple[str, str | None, str, bool]


@dataclass(frozen=True)
class Control:
    """`x` and `y` have a value for each participant or, under a model, for each cell."""

    question: str
    answer: str
    x_name: str
    y_name: str
    x: Array
    y: Array


def controls(cohort: Cohort, headlines: Sequence[Headline], n_jobs: int) -> list[list[Control]]:
    """Four for each headline, or none where too few participants have windows."""
    found: list[list[Control]] = [[] for _ in headlines]
    score = main_score(cohort.graphs)
    columns = [score, *halves(score), *control_columns(score), "skewness", *_ordinal(cohort)]
    for reader in readers(cohort):
        in_domain = {i: h for i, h in enumerate(headlines) if h.finding.domain == reader.domain}
        means = _cell_means(reader, list(in_domain.values()), columns, n_jobs) if in_domain else {}
        for position, (index, headline) in enumerate(in_domain.items()):
            design = _on_windows(headline)
            if len(design.members) > _LEAST_DF + 2:
                values = np.array([means[_key(cell)][position] for cell in design.cells])
                if cohort.format_version == 2:  # its two halves made up the whole
                    values[:, 2] = 2 * values[:, 0] - values[:, 1]
                found[index] = _Questions(design).ask(*values.T)
    return found


def _on_windows(headline: Headline) -> Design:
    return headline.design.on_windows or headline.design


def _ordinal(cohort: Cohort) -> list[str]:
    """The HVG's score, which no monotone rescaling changes, if it is not the finding's own."""
    return [main_score(["hvg"])] if len(cohort.graphs) > 1 else []


def _key(cell: Cell) -> _Key:
    return cell.participant, cell.session, cell.stage, cell.is_short


def _cell_means(
    reader: Reader, headlines: list[Headline], columns: list[str], n_jobs: int
) -> dict[_Key, Array]:
    """(headlines, columns) by cell. Each file is read once, for all the headlines."""
    mask = np.zeros(reader.domain.shape, bool)
    mask.put(np.concatenate([headline.places for headline in headlines]), True)
    parts = [np.flatnonzero(mask).searchsorted(headline.places) for headline in headlines]
    read = reader.cells_within(mask, columns)
    members = (member for headline in headlines for member in _on_windows(headline).members)
    cells = {_key(cell): (member.participant, cell) for member in members for cell in member.cells}

    def means(item: tuple[Participant, Cell]) -> Array:
        values = read(*item)
        return np.array([known_mean(values.take(part, axis=1).T) for part in parts])

    return dict(zip(cells, thread_map(means, cells.values(), n_jobs), strict=True))


class _Questions:
    def __init__(self, design: Design) -> None:
        self._design, self._cells, self._model = design, design.cells, model_of(design)

    def ask(
        self,
        asymmetry: Array,
        early: Array,
        late: Array,
        ranked: Array,
        without_global: Array,
        skewness: Array,
        *ordinal: Array,
    ) -> list[Control]:
        known = [(cell.mean_fd, cell.moved_share, cell.global_asymmetry) for cell in self._cells]
        motion, moved, overall = np.array(known, float).T
        unit = "mean FD (mm)"
        if np.isnan(motion).all():
            motion, unit = moved, "share censored"
        skew = self._against("Is it only skewness?", "skewness", skewness, asymmetry)
        answer = (
            f"On windows the effect is {self._effect(self._model, asymmetry)}. On ranks, which "
            f"have no skew: {self._effect(self._model, ranked)}. With skewness, {skew.answer}"
        )
        for values in ordinal:
            answer += (
                f" The HVG's shape, which is blind to skew: {self._effect(self._model, values)}."
            )
        question = "Does it follow the global signal or breathing?"
        shared = self._against(question, "its asymmetry", overall, asymmetry)
        removed = f"Without that signal: {self._effect(self._model, without_global)}."
        # No one lies quite still, so a stage's effect at no motion would be an extrapolation.
        is_difference = bool(self._design.term) or self._design.is_contrast
        return [
            replace(skew, answer=answer),
            self._against("Does it follow head motion?", unit, motion, asymmetry, is_difference),
            replace(shared, answer=f"{removed} With its own asymmetry, {shared.answer}"),
            self._halves(early, late),
        ]

    def _halves(self, early: Array, late: Array) -> Control:
        first, second = (self._effect(self._model, half) for half in (early, late))
        return Control(
            question="Does it hold in each half of the data?",
            answer=f"In everyone's first half: {first}. In their second: {second}.",
            x_name="first half",
            y_name="second half",
            x=self._shown(early),
            y=self._shown(late),
        )

    def _against(
        self, question: str, name: str, x: Array, y: Array, adjusts: bool = True
    ) -> Control:
        x_rows, y_rows, model = self._rows(x), self._rows(y), self._model
        known = np.isfinite(x_rows + y_rows)
        x_rows, y_rows = np.where(known, x_rows, 0), np.where(known, y_rows, np.nan)
        slope = Model(x_rows[:, None], np.hstack([model.tested, model.nuisance]), model.owners)
        effect, margin, _ = slope.estimate(y_rows[:, None])[:, 0]
        df = next(slope.by_rows_present(y_rows[:, None]))[0].df[1]
        answer = "r is n/a: that is unknown, or does not vary."
        if margin > 0 and df >= _LEAST_DF:
            t = effect / margin * special.stdtrit(df, 0.975)
            answer = (
                f"r = {t / np.hypot(t, np.sqrt(df)):.2f}, p = {2 * special.stdtr(df, -abs(t)):.2g}."
            )
            if adjusts:
                adjusted = replace(model, nuisance=np.column_stack([model.nuisance, x_rows]))
                answer += (
                    f" Beyond it: {self._effect(adjusted, np.where(np.isfinite(x), y, np.nan))}."
                )
        return Control(question, answer, name, "asymmetry", self._shown(x), self._shown(y))

    def _effect(self, model: Model, values: Array) -> str:
        rows = self._rows(values)[:, None]
        if np.isnan(rows).all():
            return "not measured"
        if model.is_signed:
            effect, margin, _ = model.estimate(rows)[:, 0]
            return spell_estimate(effect, margin) if np.isfinite(effect) else "not estimable"
        part, known, _ = next(model.by_rows_present(rows))
        f, p = part.f_test(rows[known])
        return f"F = {f:.3g}, p = {p:.2g}"

    def _rows(self, values: Array) -> Array:
        members = self._design.members
        parts = np.split(values, np.cumsum([len(member.cells) for member in members])[:-1])
        return np.concatenate([m.mixtures @ part for m, part in zip(members, parts, strict=True)])

    def _shown(self, values: Array) -> Array:
        return values if self._design.term else self._rows(values) / self._model.tested[:, 0]
