"""The table that a formula is evaluated on: a row for each cell, with its covariates."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from vga_fmri.errors import InputError
from vga_fmri.group.formulas import Question
from vga_fmri.inputs.covariates import Covariates, require_no_column
from vga_fmri.stages.sampling import are_alike, distinct_times
from vga_fmri.stages.windows import Cell

_OF_CELLS = "stage", "session", "mean_fd"
# Columns that no formula can name.
OWNER, WEIGHT, IS_SHORT, SAMPLING, GAP = "_owner", "_weight", "_is_short", "_sampling", "_gap"


@dataclass(frozen=True)
class CellTable:
    """The index of `rows` counts `cells`. GAP says why a cell cannot be used, if it cannot."""

    cells: Sequence[Cell]
    rows: pd.DataFrame
    tells_sessions_apart: bool


def cell_table(question: Question, cells: Sequence[Cell], root: Path) -> CellTable:
    private = {"participant": OWNER, "n_volumes": WEIGHT, "is_short": IS_SHORT}
    rows = pd.DataFrame(map(vars, cells), columns=[*private, *_OF_CELLS]).rename(columns=private)
    rows["mean_fd"], rows[SAMPLING] = rows["mean_fd"].astype(float), _samplings(cells)
    by_session, variables = "session" in question.variables, question.variables
    require_no_column(root, [name for name in variables if name in _OF_CELLS])
    if others := [name for name in variables if name not in _OF_CELLS]:
        keys = [(cell.participant, cell.session) for cell in cells]
        covariates = Covariates(root, list(dict(keys)))
        for name in others:
            rows[name] = pd.Series(covariates.values(name, keys)).infer_objects()
            by_session |= covariates.is_by_session(name)
    if not by_session:
        weights = rows[WEIGHT].where(rows["mean_fd"].notna())
        pooled = [rows[OWNER], rows["stage"], rows[IS_SHORT]]
        totals = (weights * rows["mean_fd"]).groupby(pooled).transform("sum")
        rows["mean_fd"] = totals / weights.groupby(pooled).transform("sum")
    for name in dict.fromkeys(["stage", "session", *variables]):
        if rows[name].dtype.kind != "f":
            rows[name] = pd.Categorical(rows[name], question.order.sorted(rows[name].dropna()))
    return CellTable(cells, rows.assign(**{GAP: _gaps(question, rows)}), by_session)


def _samplings(cells: Sequence[Cell]) -> list[str | None]:
    """Each cell's repetition time and length of window. None for one that mixes several."""
    times = distinct_times(time for cell in cells for time in cell.repetition_times)

    def sampling(cell: Cell) -> str | None:
        time = next(time for time in times if are_alike(time, cell.repetition_times[0]))
        is_mixed = len(cell.repetition_times) > 1 or len(cell.lengths) > 1
        return None if is_mixed else f"{cell.lengths[0]} × {time:g} s"

    return list(map(sampling, cells))


def _gaps(question: Question, rows: pd.DataFrame) -> pd.Series[str]:
    lacking = rows[question.variables].isna()
    gaps = pd.Series([" or ".join(lacking.columns[row]) for row in lacking.to_numpy()])
    gaps = ("no " + gaps).where(gaps != "")
    return gaps.mask(rows[SAMPLING].isna(), "unlike repetition times within a stage and session")


def in_trends(question: Question, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows whose levels have a place in the order, wherever a trend needs one."""
    for name in question.trend_variables:
        is_number = rows[name].dtype.kind == "f"
        positions = {} if is_number else question.order.positions(rows[name].dropna())
        if not positions:
            cause = "is a number. Drop trend()" if is_number else "has no order. Give --order"
            raise InputError(f"--model {question.text!r}: {name} {cause}.")
        rows = rows[rows[name].isin(positions) | rows[name].isna()]
    return rows
