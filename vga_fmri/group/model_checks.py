"""Whether a model's term can be tested among its participants, and at the stated error rate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from formulaic.parser.types import Term

from vga_fmri.arrays import Array
from vga_fmri.group.cell_table import OWNER, SAMPLING
from vga_fmri.group.design import Design
from vga_fmri.group.formulas import variables_of
from vga_fmri.stats.error_rate import p_factor
from vga_fmri.stats.linear import Model

_LEAST_ERROR_DF = 3
_SD_RATIO = 2.0  # up to which the error rate is held


def checked(design: Design, term: Term, rows: pd.DataFrame, between: Sequence[str]) -> Design:
    """With its fault, or else with the factor that its p-values need.

    `between` names the term's variables that are constant within participants.
    """
    if fault := small_group(term, rows) or _inestimable(design, rows):
        return replace(design, fault=fault)
    # In the order of the flips, so that no participant's label changes the simulation.
    model, people = design.model, rows.groupby(OWNER)[list(between)].first().loc[design.measured]
    ranks = np.argsort([member.participant.flip_column or 0 for member in design.members]).argsort()
    order = ranks[model.owners].argsort(kind="stable")
    model = Model(model.tested, model.nuisance, ranks[model.owners]).among(order)
    shares = (share for name in between for share in _noisier(term, people[name]))
    spreads = (1 + (_SD_RATIO - 1) * share[design.model.owners][order] for share in shares)
    if not (factor := p_factor(model, spreads)):
        fault = (
            f"too few participants have the rarest or most extreme {' or '.join(between)}: if they "
            "varied more than the others, no p would hold its error rate"
        )
        return replace(design, fault=fault)
    assert design.term
    return replace(design, term=replace(design.term, p_factor=factor))


def small_group(term: Term, rows: pd.DataFrame) -> str | None:
    """A stage that few reach does no harm to a test within participants."""
    for name in variables_of([term]):
        owners = rows.groupby(name, observed=True)[OWNER].unique()
        if len(owners) < 2:
            return f"everyone's {name} is {owners.index[0]}"
        for level, own in (
            owners.items() if name != "stage" and _is_grouping(term, rows[name]) else ()
        ):
            if len(own) == 1:
                return f"{name} {level} is a group of one, {own[0]}"
    return None


def _is_grouping(term: Term, values: pd.Series[float]) -> bool:
    return values.nunique() == 2 or values.dtype.kind != "f" or f"C({values.name}" in str(term)


def _noisier(term: Term, values: pd.Series[float]) -> Iterator[Array]:
    """Who would do most harm by varying more, from 0 to 1: the smallest group, or either end."""
    if _is_grouping(term, values):
        sizes = values.value_counts(sort=False)
        yield (values == sizes[sizes > 0].idxmin()).to_numpy(float)
    else:
        rising = ((values - values.min()) / np.ptp(values.to_numpy())).to_numpy(float)
        yield from (rising, 1 - rising)


def _inestimable(design: Design, rows: pd.DataFrame) -> str | None:
    n_tested, error_df = design.model.df
    if not n_tested:
        times = " and the unlike repetition times" * (rows[SAMPLING].nunique() > 1)
        return f"it cannot be estimated, as the other terms{times} determine it"
    if error_df < _LEAST_ERROR_DF:
        return (
            f"it cannot be estimated from {len(design.members)} participants beside the other terms"
        )
    return None
