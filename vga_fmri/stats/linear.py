"""Linear models, and their estimates."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, special

from vga_fmri.arrays import Array, without

_DEPENDENT = 1e-8  # of a column's length: what is left beyond the others is rounding error


@dataclass(frozen=True)
class Model:
    """Columns (rows, ...) for rows of equal variance. `owners` numbers each row's participant."""

    tested: Array
    nuisance: Array
    owners: Array

    @classmethod
    def of_mean(cls, scales: Array) -> "Model":
        """For one row per participant, each multiplied by its scale."""
        return cls(scales[:, None], np.empty((len(scales), 0)), np.arange(len(scales)))

    @cached_property
    def nuisance_basis(self) -> Array:
        return orthonormal(self.nuisance)

    @cached_property
    def tested_basis(self) -> Array:
        """Of what the tested columns add to the nuisance."""
        return orthonormal(self.tested, beyond=self.nuisance_basis)

    @property
    def df(self) -> tuple[int, int]:
        n_tested = self.tested_basis.shape[1]
        return n_tested, len(self.owners) - n_tested - self.nuisance_basis.shape[1]

    @property
    def is_estimable(self) -> bool:
        return min(self.df) > 0

    @property
    def is_signed(self) -> bool:
        return bool(self.tested.shape[1] == 1)

    @property
    def n_participants(self) -> int:
        return len(np.unique(self.owners))

    def residuals(self, values: Array) -> Array:
        """What the nuisance leaves of `values` (rows, n)."""
        return without(values, self.nuisance_basis)

    def by_rows_present(self, values: Array) -> Iterator[tuple["Model", Array, Array]]:
        """For each pattern of NaN in `values` (rows, n): a model, its rows and its columns."""
        present = np.isfinite(values)
        if present.all():
            yield self, present[:, 0], present[0]
            return
        patterns, which = np.unique(present, axis=1, return_inverse=True)
        for index, rows in enumerate(patterns.T):
            model = Model(self.tested[rows], self.nuisance[rows], self.owners[rows])
            yield model, rows, which.ravel() == index

    def estimate(self, values: Array) -> Array:
        """For `values` (rows, n): the effect, half its 95 % interval, and the participants."""
        estimates = np.full((3, values.shape[1]), np.nan)
        for model, rows, columns in self.by_rows_present(values):
            estimates[2, columns] = model.n_participants
            if model.is_signed and model.is_estimable:
                x, df = model.residuals(model.tested)[:, 0], model.df[1]
                y = model.residuals(values[rows][:, columns].astype(np.float64))
                effect = x @ y / (x @ x)
                error = np.linalg.norm(y - x[:, None] * effect, axis=0) / np.sqrt(df * (x @ x))
                estimates[:2, columns] = effect, special.stdtrit(df, 0.975) * error
        return estimates

    def f_test(self, values: Array) -> tuple[float, float]:
        """F and its p, for one column of values."""
        residuals, (df1, df2) = self.residuals(values), self.df
        error = np.sum(without(residuals, self.tested_basis) ** 2)
        f = (np.sum(residuals**2) / error - 1) * df2 / max(df1, 1)
        return f, special.fdtrc(df1, df2, f)


def orthonormal(columns: Array, beyond: Array | None = None) -> Array:
    """A basis of what `columns` span, outside the basis `beyond`. A lone one keeps its sign."""
    lengths = np.linalg.norm(columns, axis=0)
    scaled = columns[:, lengths > 0] / lengths[lengths > 0]
    scaled = scaled if beyond is None else without(scaled, beyond)
    vectors, strengths, mixtures = linalg.svd(scaled, full_matrices=False)
    signs = np.where(mixtures[:, :1].sum(axis=1) < 0, -1, 1)
    return np.asarray((vectors * signs)[:, strengths > _DEPENDENT])
