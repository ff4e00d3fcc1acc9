"""How a participant's cells become the rows of a model, each with the variance of one volume.

A term between participants gets each one's mean. A term within them gets each one's contrasts of
that term, as in a repeated-measures ANOVA.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd

from vga_fmri.arrays import Array, orthonormal
from vga_fmri.group.cell_table import OWNER, WEIGHT

Weights = dict[str, Array]  # by participant: (their rows, their cells)


def mean_weights(table: pd.DataFrame) -> Weights:
    """Each stage has the same share in everyone's mean: its share of the study's volumes.

    By their own volumes, people who sleep longer would differ from others for that alone.
    """
    in_study = table.groupby("stage", observed=True)[WEIGHT].transform("sum")
    own = table.groupby([OWNER, "stage"], observed=True)[WEIGHT].transform("sum")
    shares = in_study * table[WEIGHT] / own
    variances = (shares**2 / table[WEIGHT]).groupby(table[OWNER]).transform("sum")
    scaled = (shares / np.sqrt(variances)).groupby(table[OWNER])
    return {str(name): weights.to_numpy(float)[None] for name, weights in scaled}


def contrast_weights(table: pd.DataFrame, factors: Sequence[Array], stratum: str | None) -> Weights:
    """Of the factors' interaction, among cells that are alike in the column `stratum`.

    Whoever has no such contrast is left out.
    """
    lower = (some for n in range(len(factors)) for some in combinations(factors, n))
    strata = [indicators(table[stratum])] if stratum else []
    removed = np.hstack([*(crossed(some, len(table)) for some in lower), *strata])
    tested, weights = crossed(factors, len(table)), {}
    for name, rows in table.groupby(OWNER).indices.items():
        scales = np.sqrt(table[WEIGHT].to_numpy(float)[rows, None])
        basis = orthonormal(scales * tested[rows], beyond=orthonormal(scales * removed[rows]))
        if basis.size:
            weights[str(name)] = (scales * basis).T
    return weights


def indicators(levels: pd.Series[str]) -> Array:
    return pd.get_dummies(levels).to_numpy(float)


def crossed(factors: Sequence[Array], n_rows: int) -> Array:
    """The products of one column from each."""
    return reduce(
        lambda a, b: (a[:, :, None] * b[:, None]).reshape(n_rows, -1), factors, np.ones((n_rows, 1))
    )
