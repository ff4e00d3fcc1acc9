"""Single effects and their intervals, by statsmodels. `Model.estimate` gives whole maps of them."""

from typing import NamedTuple

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.stats.linear import Model


class Estimate(NamedTuple):
    """An effect, its 95 % interval, and the participants behind it. NaN if it has none."""

    effect: float
    low: float
    high: float
    n: int

    def __str__(self) -> str:
        if not np.isfinite(self).all():
            return "n/a"
        margin = max((self.high - self.low) / 2, 1e-6)
        decimals = int(np.clip(1 - np.floor(np.log10(margin)), 2, 6))
        effect, low, high = (f"{value:+.{decimals}f}" for value in self[:3])
        return f"{effect} (95 % interval {low} to {high})"


def estimate(model: Model, values: Array) -> Estimate:
    """From the rows that are not NaN."""
    from statsmodels.regression.linear_model import OLS  # slow to import

    known = np.isfinite(values)
    model, values = model.among(known), values[known]
    n = model.n_participants
    if not (n and model.is_signed and model.is_estimable):
        return Estimate(np.nan, np.nan, np.nan, n)
    kept = model.informative_rows
    model = model.among(kept)
    columns = np.hstack([model.tested, model.nuisance_basis])
    with np.errstate(divide="ignore", invalid="ignore"):
        fit = OLS(values[kept].astype(float), columns, hasconst=False).fit(
            cov_type=model.covariance, use_t=True
        )
        low, high = fit.conf_int()[0].tolist()
    return Estimate(float(fit.params[0]), low, high, n)


def estimate_along(model: Model, values: Array, reference: Array) -> Estimate:
    """As `estimate`. For a term with several columns: the share of its pattern in `reference`."""
    known = np.isfinite(values + reference)
    if model.is_signed or not known.any():
        return estimate(model, values)
    model = model.among(known)
    pattern = model.tested_basis @ (model.tested_basis.T @ reference[known])
    owners = np.unique(model.owners, return_inverse=True)[1]
    sizes = np.sqrt(np.bincount(owners, pattern**2))
    products = np.bincount(owners, pattern * model.residuals(values[known]))
    return estimate(Model.of_mean(sizes[sizes > 0]), products[sizes > 0] / sizes[sizes > 0])
