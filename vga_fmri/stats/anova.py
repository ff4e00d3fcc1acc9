"""The interaction of a 2 × bins repeated-measures design.

It depends only on each participant's difference between the two levels, in `bins − 1` orthonormal
contrasts: their scores. The test is that the scores' mean is zero. With one score, F is t².
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from vga_fmri.arrays import Array, chunks
from vga_fmri.jit import compiled, inlined

_VOXELS_PER_CHUNK = 256
_P_RANGE = 1e-300, 1 - 1e-15
_ROUNDING = 1e-13  # a share of the total below which a sum of squares is rounding error


@dataclass(frozen=True)
class Anova:
    """Results per voxel. `df` is uncorrected; multiplied by `epsilon`, it gives `p`."""

    f: Array
    epsilon: Array
    p: Array
    p_uncorrected: Array
    df: tuple[int, Any]  # the second is per place, where places differ in their participants

    @property
    def partial_eta_squared(self) -> Array:
        return np.asarray(1 - self.df[1] / (self.f * self.df[0] + self.df[1]))


@dataclass(frozen=True)
class Scores:
    """Scores (participants, contrasts, voxels) with their sums over participants.

    `products` (voxels, contrasts, contrasts) is the same under every sign flip. `counts` says how
    many participants each voxel has; the others' scores are 0.
    """

    values: Array
    sums: Array
    products: Array
    counts: Array


def interaction_anova(y: ArrayLike) -> Anova:
    """Test the interaction of the two within-participant factors of `y`.

    Parameters
    ----------
    y : array_like, shape (participants, 2, bins, ...)

    Returns
    -------
    Anova
        `f`, Greenhouse–Geisser `epsilon`, the corrected `p` and `p_uncorrected`, each of shape
        (...). Where no participant shows an interaction, F is 0 and p is 1.
    """
    y = np.asarray(y)
    result = test_scores(interaction_scores(y))
    maps = result.f, result.epsilon, result.p, result.p_uncorrected
    f, epsilon, p, p_uncorrected = (values.reshape(y.shape[3:])[()] for values in maps)
    return Anova(f, epsilon, p, p_uncorrected, result.df)


def interaction_scores(y: Array) -> Scores:
    if y.ndim < 3 or y.shape[0] < 2 or y.shape[1] != 2 or y.shape[2] < 2:
        raise ValueError(f"y must have shape (participants ≥ 2, 2, bins ≥ 2, ...), not {y.shape}")
    y = y.reshape(*y.shape[:3], -1)
    steps = np.arange(1, y.shape[2])[:, None]
    # Helmert contrasts, in whole numbers until the end: a shift of all bins then gives exactly 0.
    helmert = np.tri(len(steps), y.shape[2]) - steps * np.eye(len(steps), y.shape[2], 1)
    scores = _empty_scores(len(y), len(steps), y.shape[3])
    for part in chunks(y.shape[3], _VOXELS_PER_CHUNK):
        differences = y[:, 0, :, part].astype(np.float64) - y[:, 1, :, part]
        differences -= differences[:, :1].copy()
        _fill(scores, part, helmert @ differences / np.sqrt(steps * (steps + 1)))
    return scores


def single_scores(values: Array) -> Scores:
    """The scores of a one-sample t test on `values` (participants, voxels)."""
    scores = _empty_scores(len(values), 1, values.shape[1])
    _fill(scores, slice(None), values[:, None].astype(np.float64))
    return scores


def weighted_scores(rows: Array, scales: Array) -> Scores:
    """`single_scores` for the weighted mean of `rows / scales`. A scale of 0 marks a lacking value.

    With the scales as shares of their root mean square, the unweighted test's sums give its t.
    """
    scores, squares = single_scores(rows), np.einsum("pv,pv->v", scales, scales, dtype=np.float64)
    weighted = scores.values[:, 0] * (scales * np.sqrt((scales > 0).sum(axis=0) / squares))
    scores.values[:, 0], scores.sums[:, 0] = weighted, weighted.sum(axis=0)
    return scores


def test_scores(scores: Scores) -> Anova:
    n, k, _ = scores.values.shape
    f, epsilon = f_and_epsilons(scores, scores.sums[None])[:, 0]
    df = k, k * ((n if (scores.counts == n).all() else scores.counts) - 1)
    p = special.fdtrc(df[0] * epsilon, df[1] * epsilon, f)
    return Anova(f, epsilon, p, special.fdtrc(*df, f) if k > 1 else p, df)


def f_and_epsilons(scores: Scores, sums: Array) -> Array:
    """F and ε (2, draws, voxels), from each draw's `sums` (draws, voxels, contrasts)."""
    tests = np.empty((2, *sums.shape[:2]))
    _fill_tests(np.ascontiguousarray(sums, np.float64), scores.products, scores.counts, tests)
    return tests


def as_z(p: Array) -> Array:
    """The z that has this one-sided p."""
    return np.asarray(-special.ndtri(p.clip(*_P_RANGE)))


def mean_interval(values: Array) -> tuple[Array, Array]:
    """The mean over the first axis, and half the width of its 95 % interval."""
    error = values.std(axis=0, ddof=1) / np.sqrt(len(values))
    return values.mean(axis=0), special.stdtrit(len(values) - 1, 0.975) * error


def _empty_scores(n: int, k: int, voxels: int) -> Scores:
    return Scores(
        values=np.empty((n, k, voxels), np.float32),
        sums=np.empty((voxels, k)),
        products=np.empty((voxels, k, k)),
        counts=np.full(voxels, n),
    )


def _fill(scores: Scores, part: slice, values: Array) -> None:
    if not np.isfinite(values).all():
        raise ValueError("the data hold NaN or infinity; leave those voxels out")
    # No statistic depends on a voxel's scale, and at this one float32 cannot overflow.
    peak = np.abs(values).max(axis=(0, 1))
    values = np.ldexp(values, -np.frexp(peak)[1])
    scores.values[:, :, part] = values
    scores.sums[part] = values.sum(axis=0).T
    _fill_products(values, scores.products[part])


@compiled
def _fill_products(values: Array, products: Array) -> None:
    n, k, voxels = values.shape
    total = np.empty(voxels)
    for a in range(k):
        for b in range(a + 1):
            total[:] = 0.0
            for participant in range(n):
                for voxel in range(voxels):
                    total[voxel] += values[participant, a, voxel] * values[participant, b, voxel]
            for voxel in range(voxels):
                products[voxel, a, b] = products[voxel, b, a] = total[voxel]


@inlined
def f_and_epsilon(sums: Array, products: Array, n: int) -> tuple[float, float]:
    """One voxel's F and Greenhouse–Geisser ε."""
    k = len(sums)
    total = error = error_squared = 0.0
    for a in range(k):
        mean, off_diagonal = sums[a] / n, 0.0
        for b in range(a):
            off_diagonal += (products[a, b] - mean * sums[b]) ** 2
        diagonal = products[a, a] - mean * sums[a]
        total += products[a, a]
        error += diagonal
        error_squared += diagonal**2 + 2 * off_diagonal
    if error <= _ROUNDING * total:
        return np.inf if total > 0 else 0.0, 1.0
    epsilon = error**2 / (k * error_squared)
    return (n - 1) * max(total - error, 0.0) / error, min(max(epsilon, 1 / k), 1.0)


@compiled
def _fill_tests(sums: Array, products: Array, counts: Array, tests: Array) -> None:
    for draw in range(len(sums)):
        for voxel in range(len(counts)):
            test = f_and_epsilon(sums[draw, voxel], products[voxel], counts[voxel])
            tests[0, draw, voxel], tests[1, draw, voxel] = test
