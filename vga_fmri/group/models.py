"""From --model to designs: each tested term gets the rows that hold its own error.

A term between participants gets each one's mean. A term within them gets each one's contrasts of
that term, as in a repeated-measures ANOVA. Cells are weighted by their volumes.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd
from formulaic.parser.types import Factor
from formulaic.parser.types import Term as FormulaTerm

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.group.design import (
    Design,
    Member,
    Participant,
    Term,
    estimator_notes,
    keeps_enough,
    pooling_note,
    too_few,
)
from vga_fmri.group.formulas import Question, variables_of
from vga_fmri.settings import Settings
from vga_fmri.stages.sampling import distinct_times, spell_times
from vga_fmri.stages.vocabulary import in_order
from vga_fmri.stages.windows import Cell
from vga_fmri.stats.linear import Model, orthonormal

_LEAST_ERROR_DF = 3
_VANISHED = 1e-9


def model_designs(
    settings: Settings, participants: Sequence[Participant]
) -> tuple[tuple[Design, ...], tuple[str, ...]]:
    """The designs, and notes on them. Raises unless each tested term can be tested somewhere."""
    assert settings.analysis.model
    question = Question.parse(settings.analysis.model, settings.analysis.test)
    cells = [cell for participant in participants for cell in participant.cells]
    if not cells:
        raise InputError(
            f"{settings.out_dir}: no participant has windows, which --model needs. Run "
            "the level 'all'; if the stages' stretches are brief, with a shorter --window."
        )
    table, by_session = question.table(cells, settings.tables_root)
    lacking = table[question.variables].isna()
    gaps = {
        name: f"no {' or '.join(lacking.columns[rows.any()])}"
        for name, rows in lacking.groupby(table["_owner"])
        if rows.any(axis=None)
    }
    table = table[~lacking.any(axis=1)]
    stages = in_order(table["stage"])
    fits = [stages] if "stage" in question.variables else [[stage] for stage in stages]
    designs = []
    for term, label in zip(question.tested, _labels(question.tested), strict=True):
        of_term = [
            _Fit(question, term, label, participants, cells, gaps).best_design(rows)
            for rows in [table[table["stage"].isin(fit)] for fit in fits] or [table]
        ]
        if all(design.why_skipped for design in of_term):
            fullest = max(of_term, key=lambda design: len(design.members))
            raise InputError(
                f"--model {question.text!r}: {term} cannot be tested: {fullest.why_skipped}"
                f"{_left_out(gaps)}. Change the model, or add participants."
            )
        designs += of_term
    present = set(table["_owner"])
    notes = [
        f"{name} is left out of the model{' in part' * (name in present)}: {why}."
        for name, why in gaps.items()
    ]
    notes += estimator_notes(designs)
    if not by_session:
        notes += pooling_note(participants)
    return tuple(designs), tuple(notes)


@dataclass(frozen=True)
class _Fit:
    question: Question
    term: FormulaTerm
    label: str
    participants: Sequence[Participant]
    cells: Sequence[Cell]  # the table's index counts these
    gaps: dict[str, str]

    def best_design(self, table: pd.DataFrame) -> Design:
        """On the usual windows, unless they lose too much of what the short ones keep.

        Segments cannot stand in here. Their lengths differ between people, and shift the asymmetry.
        """
        usual = self._design(table[~table["_is_short"]])
        if not table["_is_short"].any():
            return usual
        short = self._design(table[table["_is_short"]])
        keeps_cells = usual.stages == short.stages and keeps_enough(
            len(usual.cells), len(short.cells)
        )
        return usual if keeps_cells and short.may_use(usual) else short

    def _design(self, table: pd.DataFrame) -> Design:
        stages, present = tuple(in_order(table["stage"])), set(table["_owner"])
        absent = {
            p.name: self.gaps.get(p.name, "too few volumes in windows")
            for p in self.participants
            if p.name not in present
        }
        nothing = np.empty((0, 0))
        term = Term(str(self.term), self.label, None, False, nothing, nothing, ())
        empty = Design(stages, (), absent, len(self.participants), term)
        if fault := too_few(len(present)) or self._small_group(table):
            return replace(empty, fault=fault)
        _require_comparable([self.cells[index] for index in table.index])
        factors = {factor: self._columns(factor, table) for factor in self.term.factors}
        owners = table["_owner"].to_numpy()
        within = [m.to_numpy(float) for m in factors.values() if _varies_within(m, owners)]
        members, mixtures = self._members(table, within)
        absent |= dict.fromkeys(
            sorted(present - {m.participant.name for m in members}),
            f"one level of {self.term} only",
        )

        tested, nuisance, coded = self._regressors(table, mixtures)
        used = table[np.isin(owners, [member.participant.name for member in members])]
        term = replace(
            term,
            comparison=_comparison(factors, coded),
            is_within=bool(within),
            tested=tested,
            nuisance=nuisance,
            levels=_levels(used[variables_of([self.term])]),
        )
        design = replace(empty, members=tuple(members), term=term)
        return replace(design, fault=self._small_group(used) or _inestimable(design, term))

    def _regressors(self, table: pd.DataFrame, mixtures: Array) -> tuple[Array, Array, list[str]]:
        """The tested columns, the others, and the names of the first."""
        # Terms that contain the tested one are dropped, so that no coding of them can change it.
        kept = [t for t in self.question.terms if not set(self.term.factors) < set(t.factors)]
        matrix = self.question.matrix(kept, table)
        is_tested = np.isin(range(matrix.shape[1]), matrix.model_spec.term_indices[self.term])
        whole = matrix.to_numpy(float)
        columns = mixtures @ whole
        columns[:, np.linalg.norm(columns, axis=0) < _VANISHED * np.linalg.norm(whole, axis=0)] = 0
        return columns[:, is_tested], columns[:, ~is_tested], list(matrix.columns[is_tested])

    def _columns(self, factor: Factor, table: pd.DataFrame) -> pd.DataFrame:
        """One for a number, and one for each level of anything else."""
        return pd.DataFrame(self.question.matrix([FormulaTerm([factor])], table, full_rank=False))

    def _members(self, table: pd.DataFrame, within: list[Array]) -> tuple[list[Member], Array]:
        """Also returns all their rows' mixtures of the table's."""
        lower = [
            _crossed(some, len(table))
            for n in range(len(within))
            for some in combinations(within, n)
        ]
        crossed, removed = (
            _crossed(within, len(table)),
            np.hstack([np.empty((len(table), 0)), *lower]),
        )
        members, mixtures = [], [np.empty((0, len(table)))]
        for participant in self.participants:
            rows = np.flatnonzero(table["_owner"] == participant.name)
            if not len(rows):
                continue
            scales = np.sqrt(table["_weight"].to_numpy(float)[rows, None])
            basis = orthonormal(scales * crossed[rows], beyond=orthonormal(scales * removed[rows]))
            if basis.size:
                cells = tuple(self.cells[index] for index in table.index[rows])
                members.append(Member(participant, participant.names, cells, (scales * basis).T))
                mixtures.append(np.zeros((basis.shape[1], len(table))))
                mixtures[-1][:, rows] = members[-1].mixtures
        return members, np.vstack(mixtures)

    def _small_group(self, table: pd.DataFrame) -> str | None:
        """A stage that few reach does no harm to a test within participants."""
        for name in variables_of([self.term]) if len(table) else ():
            sizes = table.groupby(name)["_owner"].unique()
            if len(sizes) < 2:
                return f"everyone's {name} is {sizes.index[0]}"
            is_group = (
                len(sizes) == 2 or sizes.index.dtype.kind != "f" or f"C({name}" in str(self.term)
            )
            for level, owners in sizes.items() if is_group and name != "stage" else ():
                if len(owners) == 1:
                    return f"{name} {level} is a group of one, {owners[0]}"
        return None


def _crossed(factors: Sequence[Array], n_rows: int) -> Array:
    """The products of one column from each."""
    return reduce(
        lambda a, b: (a[:, :, None] * b[:, None]).reshape(n_rows, -1), factors, np.ones((n_rows, 1))
    )


def _varies_within(columns: pd.DataFrame, owners: Array) -> bool:
    return bool((columns.groupby(owners).nunique() > 1).any(axis=None))


def _inestimable(design: Design, term: Term) -> str | None:
    if design.why_skipped:
        return design.why_skipped
    n_tested, error_df = Model(term.tested, term.nuisance, design.owners).df
    if not n_tested:
        return "it cannot be estimated, as the other terms determine it"
    if error_df < _LEAST_ERROR_DF:
        return (
            f"it cannot be estimated from {len(design.members)} participants beside the other terms"
        )
    return None


def _require_comparable(cells: Sequence[Cell]) -> None:
    times = [time for cell in cells for time in cell.repetition_times]
    if len(distinct_times(times)) > 1:
        shortest, longest = (
            pick(cells, key=lambda c: tuple(c.repetition_times)) for pick in (min, max)
        )
        raise InputError(
            f"--model: the runs have unlike repetition times ({spell_times(times)}, as in "
            f"{shortest.participant} and {longest.participant}), which alone would make them "
            "differ. Select one with --participant-label, --task-id or --exclude."
        )
    if len(lengths := {length for cell in cells for length in cell.lengths}) > 1:
        raise InputError(
            f"--model: rounded repetition times gave windows of {min(lengths)} and {max(lengths)} "
            f"volumes. Run the level 'all' with --window {min(lengths)}."
        )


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
        elif factor.expr == "1":
            parts.append("the mean")
        else:
            parts.append("per unit" + f" of {factor.expr}" * (len(factors) > 1))
    return ", ".join(parts)


def _levels(variables: pd.DataFrame) -> tuple[str | float, ...]:
    if variables.shape[1] == 1:
        return tuple(variables.iloc[:, 0].tolist())
    return tuple(", ".join(map(str, row)) for row in variables.to_numpy())


def _labels(terms: Sequence[FormulaTerm]) -> list[str]:
    labels = [re.sub("[^A-Za-z0-9]", "", str(term).replace(":", "X")) for term in terms]
    is_clear = all(labels) and len({label.lower() for label in labels}) == len(labels)
    return labels if is_clear else [f"{label}{number}" for number, label in enumerate(labels, 1)]


def _left_out(gaps: dict[str, str]) -> str:
    return (
        f" ({len(gaps)} are left out, such as {min(gaps)} with {gaps[min(gaps)]})" if gaps else ""
    )
