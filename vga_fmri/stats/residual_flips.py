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
class Prior:
    """What empirical Bayes adds to each place's error (Smyth, 2004).

    Its size follows the error that each flip leaves. Taken from the totals, it would grow with an
    effect that fills the brain, and so cancel it.
    """

    df: float
    typical_total: float
    products: Array  # (rows, rows): the mean over places, each scaled to a total of 1

    @classmethod
    def of(cls, residuals: Array, totals: Array, df: int) -> Prior | None:
        """`df` follows from how much more the totals differ than chance makes them."""
        varies = totals > 0
        logs = np.log(totals[varies])
        if len(logs) < 2:
            return None
        excess = max(logs.var(ddof=1) - special.polygamma(1, df / 2), 2 / _MOST_PRIOR_DF)
        scaled = residuals[:, varies] / np.sqrt(totals[varies])
        typical = np.exp(np.median(logs)) * df / special.chdtri(df, 0.5)
        return cls(min(2 / excess, (len(logs) - 1) * df), typical, scaled @ scaled.T / len(logs))

    def squares(self, bases: Array, error_df: int) -> Array:
        """For each flip's basis of the model (flips, columns, rows)."""
        explained = np.einsum("fcr,fcr->f", bases @ self.products, bases)
        return np.asarray(self.df * self.typical_total * (1 - explained).clip(0) / error_df)


@dataclass(frozen=True)
class Fit:
    model: Model
    residuals: Array  # (rows, places), without the nuisance
    totals: Array  # their sums of squares
    prior: Prior | None

    @classmethod
    def of(cls, model: Model, values: Array, moderate_variance: bool = False) -> Fit:
        residuals = model.residuals(values)
        totals = np.einsum("rv,rv->v", residuals, residuals)
        prior = Prior.of(residuals, totals, sum(model.df)) if moderate_variance else None
        return cls(model, residuals, totals, prior)

    @property
    def df(self) -> tuple[int, float]:
        tested, error = self.model.df
        return tested, error + (self.prior.df if self.prior else 0)

    def observed(self) -> Array:
        """Each place's F. For a signed model, it has the sign of the effect."""
        bases = self.model.basis.T[None]
        return self._f(bases @ self.residuals, self.totals, self._prior_squares(bases)).ravel()

    def flipped_maxima(self, flips: Array, clustering: Clustering | None, n_jobs: int = 1) -> Array:
        """Under each flip, the heaviest cluster or, without a `clustering`, the largest F."""
        basis, (n_rows, n_places) = self.model.basis.astype("f4"), self.residuals.shape
        parts = chunks(n_places, max(_SUMS_PER_TILE // basis.shape[1] // 16, 1) * 16)
        tiles = [self.residuals[:, part].astype("f4") for part in parts]
        totals = self.totals.astype("f4")

        def f_by_part(block: slice) -> Iterator[Array]:
            bases = flips[block][:, None, self.model.owners] * basis.T
            flipped, added = bases.reshape(-1, n_rows), self._prior_squares(bases)
            for part, tile in zip(parts, tiles, strict=True):
                yield self._f((flipped @ tile).reshape(*bases.shape[:2], -1), totals[part], added)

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

    def _prior_squares(self, bases: Array) -> Array:
        squares = self.prior.squares(bases, self.model.df[1]) if self.prior else [0] * len(bases)
        return np.asarray(squares, bases.dtype)

    def _f(self, sums: Array, totals: Array, added: Array) -> Array:
        f, (df1, df2) = np.empty((len(sums), len(totals)), sums.dtype), self.df
        _fill_f(sums, totals, added, df1, f.dtype.type(df2 / df1), self.model.is_signed, f)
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
    moderate_variance: bool = False,
    n_jobs: int = 1,
) -> tuple[Clusters, Array]:
    """Test `values` (rows, places). Also returns the sign of each place's effect.

    Without a `clustering`, each place stands alone, and may have NaN for rows that it lacks.
    """
    n_places = values.shape[1]
    f, df1, df2, maxima = np.zeros(n_places), np.ones(n_places), np.ones(n_places), []
    for part, rows, places in model.by_rows_present(values):
        is_whole = rows.all() and places.all()
        fit = Fit.of(part, values if is_whole else values[rows][:, places], moderate_variance)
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


@compiled
def _fill_f(
    sums: Array, totals: Array, added: Array, n_tested: int, df_ratio: float, signed: bool, f: Array
) -> None:
    """`sums` is (flips, columns, places), the tested columns first. `added` joins each error."""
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
            errors[place] = totals[place] - effects[place] + added[flip]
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
