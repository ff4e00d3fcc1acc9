"""A reviewer's four questions of a finding, answered on comparable windows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from vga_fmri.arrays import Array, known_mean, thread_map
from vga_fmri.group.cohort import Cohort
from vga_fmri.group.design import Design, Participant
from vga_fmri.group.headlines import Headline, spell_estimate
from vga_fmri.group.reading import Reader, readers
from vga_fmri.measures.degrees import first_half, main_score
from vga_fmri.stages.windows import Cell
from vga_fmri.stats.linear import Model

_LEAST_DF = 2
_Key = tuple[str, str | None, str]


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
    for reader in readers(cohort):
        in_domain = {i: h for i, h in enumerate(headlines) if h.finding.domain == reader.domain}
        means = _cell_means(reader, list(in_domain.values()), n_jobs) if in_domain else {}
        for position, (index, headline) in enumerate(in_domain.items()):
            cells = [cell for member in headline.design.members for cell in member.cells]
            if len(np.unique(headline.design.owners)) > _LEAST_DF + 2:
                values = np.array([means[_key(cell)][position] for cell in cells])
                found[index] = _Questions(headline.design, cells).ask(*values.T)
    return found


def _ordinal(cohort: Cohort) -> list[str]:
    """The HVG's score, which no monotone rescaling changes, if it is not the finding's own."""
    return [main_score(["hvg"])] if len(cohort.graphs) > 1 else []


def _key(cell: Cell) -> _Key:
    return cell.participant, cell.session, cell.stage


def _cell_means(reader: Reader, headlines: list[Headline], n_jobs: int) -> dict[_Key, Array]:
    """(headlines, columns) by cell. Each file is read once, for all the headlines."""
    mask, score = np.zeros(reader.domain.shape, bool), main_score(reader.cohort.graphs)
    mask.put(np.concatenate([headline.places for headline in headlines]), True)
    parts = [np.flatnonzero(mask).searchsorted(headline.places) for headline in headlines]
    read = reader.cells_within(
        mask, [score, first_half(score), "skewness", *_ordinal(reader.cohort)]
    )
    members = (member for headline in headlines for member in headline.design.members)
    cells = {_key(cell): (member.participant, cell) for member in members for cell in member.cells}

    def means(item: tuple[Participant, Cell]) -> Array:
        values = read(*item)
        return np.array([known_mean(values.take(part, axis=1).T) for part in parts])

    return dict(zip(cells, thread_map(means, cells.values(), n_jobs), strict=True))


class _Questions:
    def __init__(self, design: Design, cells: list[Cell]) -> None:
        self._design, self._cells = design, cells
        if term := design.term:
            self._model = Model(term.tested, term.nuisance, design.owners)
        else:
            scales = [row.clip(0).sum() for member in design.members for row in member.mixtures]
            self._model = Model.of_mean(np.array(scales))

    def ask(
        self, asymmetry: Array, early: Array, skewness: Array, *ordinal: Array
    ) -> list[Control]:
        known = [(cell.mean_fd, cell.moved_share, cell.global_asymmetry) for cell in self._cells]
        motion, moved, overall = np.array(known, float).T
        unit = "mean FD (mm)"
        if np.isnan(motion).all():
            motion, unit = moved, "share censored"
        skew = self._against("Is it only skewness?", "skewness", skewness, asymmetry)
        whole = f"On windows the effect is {self._effect(self._model, asymmetry)}. With skewness, "
        skew = replace(skew, answer=whole + skew.answer)
        for values in ordinal:
            hvg = f" The HVG's shape, which is blind to skew: {self._effect(self._model, values)}."
            skew = replace(skew, answer=skew.answer + hvg)
        # No one lies quite still, so a stage's effect at no motion would be an extrapolation.
        is_difference = bool(self._design.term) or self._design.is_contrast
        return [
            skew,
            self._against("Does it follow head motion?", unit, motion, asymmetry, is_difference),
            self._against(
                "Does it follow the global signal or breathing?",
                "its asymmetry",
                overall,
                asymmetry,
            ),
            self._halves(early, 2 * asymmetry - early),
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
