"""Linear models, and their estimates."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from vga_fmri.arrays import DEPENDENT, Array, orthonormal, without


@dataclass(frozen=True)
class Model:
    """Columns (rows, ...) for rows of equal variance. `owners` numbers each row's participant."""

    tested: Array
    nuisance: Array
    owners: Array

    @classmethod
    def of_mean(cls, scales: Array) -> Model:
        """For one row per participant, each multiplied by its scale."""
        return cls(scales[:, None], np.empty((len(scales), 0)), np.arange(len(scales)))

    @cached_property
    def nuisance_basis(self) -> Array:
        return orthonormal(self.nuisance)

    @cached_property
    def tested_basis(self) -> Array:
        """Of what the tested columns add to the nuisance."""
        return orthonormal(self.tested, beyond=self.nuisance_basis)

    @cached_property
    def basis(self) -> Array:
        """Of the whole model, with the tested part first."""
        return np.hstack([self.tested_basis, self.nuisance_basis])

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

    def among(self, rows: Array) -> Model:
        return Model(self.tested[rows], self.nuisance[rows], self.owners[rows])

    def by_rows_present(self, values: Array) -> Iterator[tuple[Model, Array, Array]]:
        """For each pattern of NaN in `values` (rows, n): a model, its rows and its columns."""
        present = np.isfinite(values)
        if present.all():
            yield self, present[:, 0], present[0]
            return
        patterns, which = np.unique(present, axis=1, return_inverse=True)
        for index, rows in enumerate(patterns.T):
            yield self.among(rows), rows, which.ravel() == index

    @property
    def informative_rows(self) -> Array:
        """Those that the nuisance does not fit exactly, as it does the only one of a site."""
        return np.asarray((self.nuisance_basis**2).sum(axis=1) < 1 - DEPENDENT)

    @property
    def covariance(self) -> str:
        """Both allow unequal variances. For an unweighted mean, HC2 gives the usual t interval."""
        return "HC3" if self.nuisance_basis.size else "HC2"

    def estimate(self, values: Array) -> Array:
        """For `values` (rows, n): the effect, half its 95 % interval, and the participants."""
        estimates = np.full((3, values.shape[1]), np.nan)
        for model, rows, columns in self.by_rows_present(values):
            estimates[2, columns] = model.n_participants
            if model.is_signed and model.is_estimable:
                kept = model.informative_rows
                estimates[:2, columns] = model.among(kept)._fit(values[rows][kept][:, columns])
        return estimates

    def _fit(self, values: Array) -> tuple[Array, Array]:
        x, y = self.residuals(self.tested)[:, 0], self.residuals(values.astype(np.float64))
        influence = x / (x @ x)
        effect, unexplained = influence @ y, 1 - (self.basis**2).sum(axis=1)
        unexplained[unexplained < DEPENDENT] = np.nan
        weights = influence**2 / unexplained ** {"HC2": 1, "HC3": 2}[self.covariance]
        variance = weights @ (y - x[:, None] * effect) ** 2
        return effect, special.stdtrit(self.df[1], 0.975) * np.sqrt(variance)
