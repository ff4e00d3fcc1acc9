"""A linear model's F, with a null from sign flips of each participant's residuals.

The nuisance is fitted anew under each flip (Freedman and Lane, 1983). Flips, unlike permutations,
leave each participant their own variance.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from vga_fmri.arrays import Array, chunks, thread_map
from vga_fmri.jit import compiled
from vga_fmri.stats.anova import Anova, as_z
from vga_fmri.stats.clusters import Clusters, judge_clusters
from vga_fmri.stats.labelling import heaviest_clusters
from vga_fmri.stats.largest import rank_places
from vga_fmri.stats.linear import Model

_FLIPS_PER_BLOCK = 128
_SUMS_PER_TILE = 1024  # per flip; a block's then stay in the processor's cache
_MASS_STEPS = 16  # per unit of √F, so that a voxel's mass fits a byte
_MOST_PRIOR_DF = 1000.0


@dataclass(frozen=True)
class Fit:
    """Several scores share one F, so they must be uncorrelated and of equal variance."""

    model: Model
    residuals: Array  # (rows, scores, places), without the nuisance
    totals: Array  # their sums of squares
    prior: tuple[float, float]  # a sum of squares and its df, which each place borrows

    @classmethod
    def of(cls, model: Model, values: Array, borrows: bool = False) -> "Fit":
        """`borrows` draws each place's variance towards that of all, as far as they are alike."""
        residuals = model.residuals(values.reshape(len(values), -1)).reshape(values.shape)
        totals = np.einsum("rkv,rkv->v", residuals, residuals)
        prior = _prior(totals, values.shape[1] * sum(model.df)) if borrows else (0.0, 0.0)
        return cls(model, residuals, totals, prior)

    @property
    def df(self) -> tuple[int, float]:
        (tested, error), n_scores = self.model.df, self.residuals.shape[1]
        return n_scores * tested, n_scores * error + self.prior[1]

    def observed(self) -> Array:
        """Each place's F. For a signed model, it has the sign of the first score's effect."""
        basis, (n_rows, _, n_places) = self._basis, self.residuals.shape
        sums = basis.T @ self.residuals.reshape(n_rows, -1)
        return self._f(sums.reshape(1, -1, n_places), self.totals + self.prior[0]).ravel()

    def flipped_maxima(
        self, flips: Array, clustering: "Clustering | None", n_jobs: int = 1
    ) -> Array:
        """Under each flip, the heaviest cluster or, without a `clustering`, the largest F."""
        basis, (n_rows, n_scores, n_places) = self._basis.astype("f4"), self.residuals.shape
        parts = chunks(n_places, max(_SUMS_PER_TILE // basis.shape[1] // n_scores // 16, 1) * 16)
        tiles = [self.residuals[:, :, part].astype("f4").reshape(n_rows, -1) for part in parts]
        # Flips spread the residuals over all rows, the nuisance's too, and so thin them out.
        totals = (self.totals + self.prior[0] * sum(self.model.df) / n_rows).astype("f4")

        def f_by_part(block: slice) -> Iterator[Array]:
            signs = flips[block][:, self.model.owners]
            flipped = (signs[:, None] * basis.T).reshape(-1, n_rows)
            for part, tile in zip(parts, tiles, strict=True):
                sums = (flipped @ tile).reshape(len(signs), -1, part.stop - part.start)
                yield self._f(sums, totals[part])

        def largest_f(block: slice) -> Array:
            return np.asarray(np.max([np.abs(f).max(axis=1) for f in f_by_part(block)], axis=0))

        blocks = chunks(len(flips), _FLIPS_PER_BLOCK)
        if not clustering:
            return np.concatenate(thread_map(largest_f, blocks, n_jobs))
        critical, by_mass = clustering.critical_f(self), clustering.by_mass

        def mark(block: slice, marks: Array) -> None:
            for part, f in zip(parts, f_by_part(block), strict=True):
                _mark(f, critical, by_mass, marks, part.start)

        return heaviest_clusters(mark, blocks, clustering.neighbours, n_jobs)

    @property
    def _basis(self) -> Array:
        return np.hstack([self.model.tested_basis, self.model.nuisance_basis])

    def _f(self, sums: Array, totals: Array) -> Array:
        f, (df1, df2) = np.empty((len(sums), len(totals)), sums.dtype), self.df
        _fill_f(sums, totals, df1, f.dtype.type(df2 / df1), self.model.is_signed, f)
        return f


@dataclass(frozen=True)
class Clustering:
    """Neighbours at or below `voxel_p` join. A voxel weighs 1 or, `by_mass`, its √F."""

    neighbours: Array
    voxel_p: float
    by_mass: bool = False

    def critical_f(self, fit: Fit) -> float:
        return float(special.fdtri(*fit.df, 1 - self.voxel_p))


def model_test(
    values: Array,
    model: Model,
    flips: Array,
    clustering: Clustering | None,
    borrows: bool = False,
    n_jobs: int = 1,
) -> tuple[Clusters, Array]:
    """Test `values` (rows, scores, places). Also returns the sign of each place's effect.

    Without a `clustering`, each place stands alone, and may have NaN for rows that it lacks.
    """
    n_places = values.shape[2]
    f, df1, df2, maxima = np.zeros(n_places), np.ones(n_places), np.ones(n_places), []
    for part, rows, places in model.by_rows_present(values.sum(axis=1)):
        is_whole = rows.all() and places.all()
        fit = Fit.of(part, values if is_whole else values[rows][:, :, places], borrows)
        f[places], (df1[places], df2[places]) = fit.observed(), fit.df
        largest = fit.flipped_maxima(flips, clustering, n_jobs)
        maxima.append(largest if clustering else as_z(special.fdtrc(*fit.df, largest)))
    p = special.fdtrc(df1, df2, np.abs(f))
    anova = Anova(np.abs(f), np.ones(n_places), p, p, (int(df1.max()), df2))
    if not clustering:
        return rank_places(anova, np.max(maxima, axis=0)), np.sign(f)
    marks = np.zeros((1, n_places), np.int8)
    _mark(f[None], clustering.critical_f(fit), clustering.by_mass, marks, 0)
    return judge_clusters(marks[0], clustering.neighbours, maxima[0], anova), np.sign(f)


def _prior(totals: Array, df: int) -> tuple[float, float]:
    """By how much more the places' variances differ than chance makes them (Smyth, 2004)."""
    logs = np.log(totals[totals > 0])
    if len(logs) < 2:
        return 0.0, 0.0
    excess = max(logs.var(ddof=1) - special.polygamma(1, df / 2), 2 / _MOST_PRIOR_DF)
    prior_df = min(2 / excess, (len(logs) - 1) * df)
    return prior_df * float(np.exp(np.median(logs))) / special.chdtri(df, 0.5), prior_df


@compiled
def _fill_f(
    sums: Array, totals: Array, n_tested: int, df_ratio: float, signed: bool, f: Array
) -> None:
    """`sums` is (flips, columns × scores, places), with the tested columns' first."""
    n_flips, n_sums, n_places = sums.shape
    effects, errors = np.empty_like(totals), np.empty_like(totals)
    floors = (totals * np.finfo(f.dtype).eps + np.finfo(f.dtype).tiny).astype(f.dtype)
    for flip in range(n_flips):
        for place in range(n_places):
            effects[place] = sums[flip, 0, place] * sums[flip, 0, place]
        for column in range(1, n_tested):
            for place in range(n_places):
                effects[place] += sums[flip, column, place] * sums[flip, column, place]
        for place in range(n_places):
            errors[place] = totals[place] - effects[place]
        for column in range(n_tested, n_sums):
            for place in range(n_places):
                errors[place] -= sums[flip, column, place] * sums[flip, column, place]
        for place in range(n_places):
            ratio = df_ratio * effects[place] / max(errors[place], floors[place])
            f[flip, place] = -ratio if signed & (sums[flip, 0, place] < 0) else ratio


@compiled
def _mark(f: Array, critical: float, by_mass: bool, marks: Array, first: int) -> None:
    """Give each voxel that passes its weight, with its sign."""
    for flip in range(len(f)):
        for voxel in range(f.shape[1]):
            if abs(f[flip, voxel]) >= critical:
                weight = min(_MASS_STEPS * np.sqrt(abs(f[flip, voxel])), 127) if by_mass else 1
                marks[flip, first + voxel] = np.sign(f[flip, voxel]) * int(weight)
