"""From --model to designs: one for each tested term, in each stage or across them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from formulaic.parser.types import Factor
from formulaic.parser.types import Term as FormulaTerm

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.group.cell_table import (
    GAP,
    IS_SHORT,
    OWNER,
    SAMPLING,
    CellTable,
    cell_table,
    in_trends,
)
from vga_fmri.group.design import (
    Design,
    Member,
    Participant,
    Term,
    estimator_notes,
    keeps_enough,
    pooling_note,
    too_few,
    too_few_in_windows,
)
from vga_fmri.group.formulas import Hypothesis, Question, variables_of
from vga_fmri.group.model_checks import checked, small_group
from vga_fmri.group.model_rows import Weights, contrast_weights, crossed, indicators, mean_weights
from vga_fmri.group.order import is_named
from vga_fmri.settings import Settings
from vga_fmri.stages.sampling import distinct_times, spell_times

_VANISHED = 1e-9


def model_designs(
    settings: Settings, everyone: tuple[Participant, ...]
) -> tuple[tuple[Design, ...], tuple[str, ...]]:
    """The designs, and notes on them. Raises unless each tested term can be tested somewhere."""
    question = Question.parse(settings.analysis)
    cells = [cell for participant in everyone for cell in participant.cells]
    if not cells:
        raise InputError(
            f"{settings.out_dir}: no participant has windows, which --model needs. Run "
            "the level 'all'; if the stages' stretches are brief, with a shorter --window."
        )
    table = cell_table(question, cells, settings.tables_root)
    levels = (v for _, c in table.rows.select_dtypes("category").items() for v in c.cat.categories)
    question.order.require_known([*levels, *(stage for p in everyone for stage in p.volumes)])
    rows = in_trends(question, table.rows)
    gaps = rows.dropna(subset=GAP).groupby(OWNER)[GAP].first().to_dict()
    rows, designs = rows[rows[GAP].isna()], []
    for hypothesis, label in zip(question.hypotheses, _labels(question.hypotheses), strict=True):
        fit, chosen = _Fit(question, hypothesis, label, everyone, table), _chosen(hypothesis, rows)
        by_stage = [part for _, part in chosen.groupby("stage", observed=True)]
        parts = by_stage if by_stage and "stage" not in question.variables else [chosen]
        designs += (of_term := [fit.best_design(part) for part in parts])
        if all(design.why_skipped for design in of_term):
            fullest = max(of_term, key=lambda design: len(design.members))
            raise InputError(
                f"--model {question.text!r}: {hypothesis} cannot be tested: {fullest.why_skipped}"
                f"{_left_out(gaps)}. Change the model, or add participants."
            )
    present = set(rows[OWNER])
    notes = [
        f"{name} is left out of the model{' in part' * (name in present)}: {why}."
        for name, why in gaps.items()
    ]
    pooled = () if table.tells_sessions_apart else pooling_note(everyone)
    return tuple(designs), (*notes, *_notes(designs), *estimator_notes(designs), *pooled)


@dataclass(frozen=True)
class _Fit:
    question: Question
    hypothesis: Hypothesis
    label: str
    everyone: tuple[Participant, ...]
    table: CellTable

    @property
    def term(self) -> FormulaTerm:
        return self.hypothesis.term

    def best_design(self, rows: pd.DataFrame) -> Design:
        """On the usual windows, unless they lose too much of what the short ones keep.

        Segments cannot stand in here. Their lengths differ between people, and shift the asymmetry.
        """
        usual = self._design(rows[~rows[IS_SHORT]])
        if not rows[IS_SHORT].any():
            return usual
        short = self._design(rows[rows[IS_SHORT]])
        sizes = [(len(design.members), len(design.cells)) for design in (usual, short)]
        suffices = usual.stages == short.stages and all(map(keeps_enough, *sizes, strict=True))
        return usual if suffices and not usual.why_skipped else short

    def _design(self, rows: pd.DataFrame) -> Design:
        if fault := too_few(rows[OWNER].nunique()) or small_group(self.term, rows):
            return replace(self._members_only(rows, mean_weights(rows)), fault=fault)
        variables = variables_of([self.term])
        varying = [name for name in variables if rows.groupby(OWNER)[name].nunique().max() > 1]
        factors = {factor: self._columns(factor, rows) for factor in self.term.factors}
        within = [
            columns.to_numpy(float)
            for factor, columns in factors.items()
            if set(variables_of([FormulaTerm([factor])])) & set(varying)
        ]
        weights = self._contrasts(rows, within, varying) if within else mean_weights(rows)
        design = self._members_only(rows, weights)
        if design.why_skipped:
            return design
        used = pd.concat([rows[rows[OWNER] == name] for name in design.measured])
        between = [name for name in variables if name not in varying]
        design = self._with_columns(design, rows, used, factors, within)
        return checked(design, self.term, used, between)

    def _with_columns(
        self,
        design: Design,
        rows: pd.DataFrame,
        used: pd.DataFrame,
        factors: dict[Factor, pd.DataFrame],
        within: list[Array],
    ) -> Design:
        """The formula is coded on all `rows`, and then taken at the members' own, `used`."""
        tested, nuisance, coded = self._regressors(rows)
        # Where groups are compared in a contrast, its size can differ by repetition time too.
        has_groups = len(within) < len(factors)
        by_time = [indicators(rows[SAMPLING]), *(within if has_groups else ())]
        parts = [tested, nuisance, by_time[0], crossed(by_time, len(rows))]
        positions, variables = rows.index.get_indexer(used.index), variables_of([self.term])
        tested, *others = (_as_rows(design, part[positions]) for part in parts)
        assert design.term
        term = replace(
            design.term,
            comparison=_comparison(factors, coded),
            tested=tested,
            nuisance=np.hstack(others if used[SAMPLING].nunique() > 1 else others[:1]),
            levels=_levels(used[variables]),
            level_order=tuple(dict.fromkeys(_levels(used[variables].sort_values(variables)))),
        )
        return replace(design, term=term)

    def _contrasts(self, rows: pd.DataFrame, within: list[Array], varying: list[str]) -> Weights:
        """Sessions are compared within each stage, and stages within each session.

        Otherwise, a drug that changes how long people sleep could not be told from the stages.
        """
        stratum = None
        if "stage" in self.question.variables and self.table.tells_sessions_apart:
            stratum = "session" if varying == ["stage"] else "stage" * ("stage" not in varying)
        weights = contrast_weights(rows, within, stratum)
        return contrast_weights(rows, within, None) if too_few(len(weights)) else weights

    def _members_only(self, rows: pd.DataFrame, weights: Weights) -> Design:
        """A design whose term has no columns yet."""
        stages, members, left_out = tuple(self.question.order.sorted(rows["stage"])), [], {}
        for participant in self.everyone:
            indices = rows.index[rows[OWNER] == participant.name]
            if participant.name in weights:
                cells = tuple(self.table.cells[index] for index in indices)
                members.append(Member(participant, cells, weights[participant.name]))
            else:
                left_out[participant.name] = self._why_left_out(participant, stages, rows)
        term = Term(str(self.hypothesis), self.label, str(self.term))
        return Design(stages, tuple(members), self.everyone, left_out, term=term)

    def _why_left_out(
        self, participant: Participant, stages: Sequence[str], rows: pd.DataFrame
    ) -> str:
        if participant.name in rows[OWNER].array:
            return f"too few of their cells to compare the levels of {self.term}"
        reasons = list(map(participant.why_lacking, stages))
        if all(reasons):
            return "; ".join(dict.fromkeys(filter(None, reasons)))
        every = self.table.rows
        of_length = every[IS_SHORT].isin(rows[IS_SHORT]) & every["stage"].isin(stages)
        own = every[of_length & (every[OWNER] == participant.name)]
        if own.empty:
            had = (stage for stage, lacking in zip(stages, reasons, strict=True) if not lacking)
            return too_few_in_windows(" or ".join(had))
        return str(next(iter(own[GAP].dropna()), "no windows at the levels that are compared"))

    def _regressors(self, rows: pd.DataFrame) -> tuple[Array, Array, list[str]]:
        """The tested columns, the others, and the names of the first."""
        # Terms that contain the tested one are dropped, so that no coding of them can change it.
        kept = [t for t in self.question.terms if not set(self.term.factors) < set(t.factors)]
        matrix = self.question.matrix(kept, rows)
        is_tested = np.isin(range(matrix.shape[1]), matrix.model_spec.term_indices[self.term])
        columns = matrix.to_numpy(float)
        return columns[:, is_tested], columns[:, ~is_tested], list(matrix.columns[is_tested])

    def _columns(self, factor: Factor, rows: pd.DataFrame) -> pd.DataFrame:
        """One for a number, and one for each level of anything else."""
        return pd.DataFrame(self.question.matrix([FormulaTerm([factor])], rows, full_rank=False))


def _chosen(hypothesis: Hypothesis, rows: pd.DataFrame) -> pd.DataFrame:
    """For a comparison, the rows of its two levels, with the second as the reference."""
    if not hypothesis.levels:
        return rows
    (name,) = variables_of([hypothesis.term])
    present = rows[name].sort_values().unique().tolist()
    levels = [next((v for v in present if is_named(v, label)), None) for label in hypothesis.levels]
    if None in levels or levels[0] == levels[1]:
        choices = (f"{level:g}" if isinstance(level, float) else level for level in present)
        raise InputError(f"--compare {hypothesis}: choose two levels from {', '.join(choices)}.")
    rows = rows[rows[name].isin(levels)]
    return rows.assign(**{name: pd.Categorical(rows[name].astype(object), levels[::-1])})


def _as_rows(design: Design, by_cell: Array) -> Array:
    """Columns for the model's rows. Those that its contrasts cancel become exactly 0."""
    columns = design.rows(by_cell)
    columns[:, np.linalg.norm(columns, axis=0) < _VANISHED * np.linalg.norm(by_cell, axis=0)] = 0
    return columns


def _comparison(factors: dict[Factor, pd.DataFrame], coded: list[str]) -> str | None:
    """The effect of a term with one column, in words."""
    if len(coded) != 1:
        return None
    parts = []
    for factor, columns in factors.items():
        levels = [str(name)[len(factor.expr) + 1 : -1] for name in columns]
        chosen = [level for level in levels if f"{factor.expr}[T.{level}]" in coded[0]]
        if len(levels) == 2 and chosen:
            parts.append(f"{chosen[0]} minus {levels[1 - levels.index(chosen[0])]}")
        elif len(levels) > 1:
            return coded[0]
        else:
            is_plain = len(factors) == 1 and not factor.expr.startswith(("scale", "poly"))
            parts.append("per unit" + f" of {factor.expr}" * (not is_plain))
    return ", ".join(parts)


def _levels(variables: pd.DataFrame) -> tuple[str | float, ...]:
    if variables.shape[1] == 1:
        return tuple(variables.iloc[:, 0].tolist())
    return tuple(", ".join(map(str, row)) for row in variables.to_numpy())


def _labels(hypotheses: Sequence[Hypothesis]) -> list[str]:
    names = (str(h.term).replace(":", "X") + "vs".join(h.levels) for h in hypotheses)
    labels = [re.sub("[^A-Za-z0-9]", "", name) for name in names]
    is_clear = all(labels) and len({label.lower() for label in labels}) == len(labels)
    return labels if is_clear else [f"{label}{number}" for number, label in enumerate(labels, 1)]


def _notes(designs: Sequence[Design]) -> Iterator[str]:
    tested = [design for design in designs if not design.why_skipped]
    times = [time for design in tested for cell in design.cells for time in cell.repetition_times]
    if len(distinct_times(times)) > 1:
        yield f"the model takes the repetition time ({spell_times(times)}) as a factor."
    for design in tested:
        if design.term and design.term.p_factor > 1:
            yield (
                f"few participants carry the test of {design.title}. Its corrected p-values are "
                f"multiplied by {design.term.p_factor:.2g}, so that they hold if those vary more."
            )


def _left_out(gaps: dict[Any, str]) -> str:
    first = min(map(str, gaps), default=None)
    return f" ({len(gaps)} are left out, such as {first} with {gaps[first]})" if gaps else ""
