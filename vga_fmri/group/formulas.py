"""The formula of --model, and what is asked of it."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Factor, Term
from formulaic.transforms import TRANSFORMS

from vga_fmri.errors import InputError
from vga_fmri.group.order import Order
from vga_fmri.settings import Analysis

_TREND = "trend"
_QUOTED = re.compile(r"`([^`]*)`|\bQ\(['\"](.*?)['\"]\)")


@dataclass(frozen=True)
class Hypothesis:
    """A term that is tested. With `levels`, the first of them is compared with the second."""

    term: Term
    levels: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.term}={':'.join(self.levels)}" if self.levels else str(self.term)


@dataclass(frozen=True)
class Question:
    """A formula's terms, and what is tested."""

    text: str
    terms: tuple[Term, ...]
    hypotheses: tuple[Hypothesis, ...]
    order: Order

    @classmethod
    def parse(cls, analysis: Analysis) -> Question:
        text = analysis.model or ""
        terms = _terms("--model", text)
        _require_meaningful(text, terms)
        named = [term for test in analysis.test for term in _tested_terms(test, terms)]
        hypotheses = [*map(Hypothesis, named), *(_comparison(c, terms) for c in analysis.compare)]
        hypotheses = hypotheses or [Hypothesis(next(term for term in terms if term.degree))]
        for hypothesis in hypotheses:
            _require_margins(text, hypothesis.term, terms)
        return cls(text, terms, tuple(dict.fromkeys(hypotheses)), Order(analysis.order))

    @property
    def variables(self) -> list[str]:
        return variables_of(self.terms)

    @property
    def trend_variables(self) -> list[str]:
        factors = (factor for term in self.terms for factor in term.factors)
        return variables_of([Term([f]) for f in factors if f"{_TREND}(" in f.expr])

    def matrix(self, terms: Iterable[Term], table: pd.DataFrame, full_rank: bool = True) -> Any:
        """Formulaic's model matrix. Only the levels that the table has get columns."""
        levels = table.select_dtypes("category")
        table = table.assign(
            **{str(name): own.cat.remove_unused_categories() for name, own in levels.items()}
        )
        try:
            with np.errstate(all="ignore"):
                matrix = Formula(list(terms)).get_model_matrix(
                    table,
                    context={_TREND: self._trend},
                    ensure_full_rank=full_rank,
                    na_action="ignore",
                )
        except (FormulaicError, ValueError, TypeError) as error:
            raise InputError(f"--model {self.text!r}: {_first_line(error)} Mend it.") from None
        if not np.isfinite(matrix.to_numpy(float)).all():
            raise InputError(f"--model {self.text!r}: it is not finite for everyone. Mend it.")
        return matrix

    def _trend(self, levels: pd.Series[Any]) -> pd.Series[float]:
        return levels.astype(str).map(self.order.positions(levels)).astype(float)


def variables_of(terms: Iterable[Term]) -> list[str]:
    return sorted({name for term in terms for f in term.factors for name in _variables(f)})


def _variables(factor: Factor) -> list[str]:
    """Formulaic's own list lacks those inside center, scale, poly and bs."""
    if factor.eval_method != Factor.EvalMethod.PYTHON:
        return [factor.expr] * (factor.eval_method == Factor.EvalMethod.LOOKUP)
    quoted = ["".join(groups) for groups in _QUOTED.findall(factor.expr)]
    nodes = list(ast.walk(ast.parse(_QUOTED.sub("()", factor.expr), mode="eval")))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    called, data = [call.func for call in calls], [call.args[0] for call in calls if call.args]
    names = (node for node in nodes if isinstance(node, ast.Name) and node not in called)
    return [*quoted, *(name.id for name in names if name in data or name.id not in TRANSFORMS)]


def _terms(option: str, text: str) -> tuple[Term, ...]:
    try:
        formula = Formula(text, _ordering="none")
    except (FormulaicError, SyntaxError) as error:
        raise InputError(f"{option} {text!r}: {_first_line(error)} Mend it.") from None
    if not isinstance(formula, SimpleFormula):
        raise InputError(f"{option} {text!r}: give only the right side, like 'group + age'.")
    for name in _self_products(DefaultFormulaParser().get_ast(text)):
        raise InputError(
            f"{option} {text!r}: in a formula, {name} times itself is only {name}. For its square, "
            f"write I({name}**2) or poly({name}, 2)."
        )
    return tuple(formula)


def _self_products(node: Any) -> Iterator[str]:
    """The lone terms that are raised to a power, or crossed with themselves."""
    if not isinstance(node, ASTNode):
        return
    symbol = node.operator.symbol
    if symbol in ("^", "**", "*", ":"):
        first, second = (list(map(str, side.to_terms())) for side in node.args)
        if len(first) == 1 and (symbol in ("^", "**") or first == second):
            yield first[0]
    for side in node.args:
        yield from _self_products(side)


def _require_meaningful(text: str, terms: Sequence[Term]) -> None:
    if not any(term.degree for term in terms):
        raise InputError(
            f"--model {text!r}: it has no term. Write it like 'group + age', or drop --model to "
            "test the mean of each stage."
        )
    if all(term.degree for term in terms):
        raise InputError(
            f"--model {text!r}: without an intercept, a term's test would compare its levels with "
            "0, and not with each other. Drop the '0 +' or '- 1'."
        )


def _require_margins(text: str, tested: Term, terms: Sequence[Term]) -> None:
    parts = (
        Term(some) for n in range(1, tested.degree) for some in combinations(tested.factors, n)
    )
    if lacking := next((part for part in parts if part not in terms), None):
        raise InputError(
            f"--model {text!r}: without the term {lacking}, the test of {tested} would be of more "
            f"than that interaction. Write {' * '.join(map(str, tested.factors))}."
        )


def _tested_terms(test: str, terms: tuple[Term, ...]) -> Iterator[Term]:
    choices = [term for term in terms if term.degree]
    for term in _terms("--test", f"0 + {test}") or [Term([Factor(test)])]:
        if term not in choices:
            remedy = "" if term.degree else " Without --model, each stage's mean is tested."
            raise InputError(
                f"--test: {term} is no term of the model. Choose from "
                f"{', '.join(map(str, choices))}.{remedy}"
            )
        yield terms[terms.index(term)]


def _comparison(text: str, terms: Sequence[Term]) -> Hypothesis:
    variable, _, levels = text.partition("=")
    for term in terms:
        if [factor.expr for factor in term.factors] in ([variable], [f"C({variable})"]):
            return Hypothesis(term, tuple(levels.split(":")))
    raise InputError(f"--compare {text}: {variable} is no term of the model. Add it to --model.")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") + "."
