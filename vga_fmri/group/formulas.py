"""The formula of --model, and the table that it is evaluated on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.types import Term

from vga_fmri.errors import InputError
from vga_fmri.inputs.covariates import Covariates
from vga_fmri.stages.vocabulary import SLEEP_STAGES, in_order
from vga_fmri.stages.windows import Cell

_OF_CELLS = "stage", "session", "mean_fd"
_DEPTHS = SLEEP_STAGES[:4]


def trend(stage: "pd.Series[Any]") -> "pd.Series[float]":
    """W, N1, N2 and N3 as 0 to 3."""
    return stage.astype(str).map({name: depth for depth, name in enumerate(_DEPTHS)}).astype(float)


@dataclass(frozen=True)
class Question:
    """A formula's terms, and those of them that are tested."""

    text: str
    terms: tuple[Term, ...]
    tested: tuple[Term, ...]

    @classmethod
    def parse(cls, text: str, tests: Sequence[str]) -> "Question":
        terms = _terms("--model", text)
        if not terms:
            raise InputError(f"--model {text!r}: it has no term. Write it like 'group + age'.")
        wanted = [t for test in tests for t in _terms("--test", f"0 + {test}")]
        if unknown := [term for term in wanted if term not in terms]:
            raise InputError(
                f"--test: {unknown[0]} is no term of the model. Choose from "
                f"{', '.join(str(term) for term in terms if term.degree)}."
            )
        first = next((term for term in terms if term.degree), terms[0])
        tested = [terms[terms.index(term)] for term in dict.fromkeys(wanted)] or [first]
        return cls(text, terms, tuple(tested))

    @property
    def variables(self) -> list[str]:
        return variables_of(self.terms)

    def matrix(self, terms: Iterable[Term], table: pd.DataFrame, full_rank: bool = True) -> Any:
        """formulaic's model matrix. Only the levels that the table has get columns."""
        table = table.assign(stage=pd.Categorical(table["stage"], in_order(table["stage"])))
        try:
            with np.errstate(all="ignore"):
                matrix = Formula(list(terms)).get_model_matrix(
                    table, context={"trend": trend}, ensure_full_rank=full_rank, na_action="ignore"
                )
        except (FormulaicError, ValueError, TypeError) as error:
            raise InputError(f"--model {self.text!r}: {_first_line(error)} Mend it.") from None
        if not np.isfinite(matrix.to_numpy(float)).all():
            raise InputError(f"--model {self.text!r}: it is not finite for everyone. Mend it.")
        return matrix

    def table(self, cells: Sequence[Cell], root: Path) -> tuple[pd.DataFrame, bool]:
        """A row for each cell, and whether the formula tells sessions apart."""
        private = {"participant": "_owner", "n_volumes": "_weight", "is_short": "_is_short"}
        table = pd.DataFrame(map(vars, cells), columns=[*private, *_OF_CELLS])
        table = table.rename(columns=private)
        keys = [(cell.participant, cell.session) for cell in cells]
        by_session, others = "session" in self.variables, set(self.variables) - set(_OF_CELLS)
        covariates = Covariates(root, list(dict(keys))) if others else None
        for name in sorted(others):
            assert covariates
            table[name] = pd.Series(covariates.values(name, keys)).infer_objects()
            by_session |= covariates.is_by_session(name)
        table["mean_fd"] = table["mean_fd"].astype(float)
        if not by_session:
            weights = table["_weight"].where(table["mean_fd"].notna())
            pooled = [table["_owner"], table["stage"], table["_is_short"]]
            totals = (weights * table["mean_fd"]).groupby(pooled).transform("sum")
            table["mean_fd"] = totals / weights.groupby(pooled).transform("sum")
        if any("trend(" in str(term) for term in self.terms):
            table = table[table["stage"].isin(_DEPTHS)]
        return table, by_session


def variables_of(terms: Iterable[Term]) -> list[str]:
    factors = (factor for term in terms for factor in term.factors)
    return sorted({str(name) for f in factors for name in f.required_variables} - {"trend"})


def _terms(option: str, text: str) -> tuple[Term, ...]:
    try:
        formula = Formula(text, _ordering="none")
    except (FormulaicError, SyntaxError) as error:
        raise InputError(f"{option} {text!r}: {_first_line(error)} Mend it.") from None
    if not isinstance(formula, SimpleFormula):
        raise InputError(f"{option} {text!r}: give only the right side, like 'group + age'.")
    return tuple(formula)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") + "."
