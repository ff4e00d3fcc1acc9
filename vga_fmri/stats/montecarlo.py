"""The published procedure: uncorrected p, and cluster sizes of smoothed noise (Forman 1995)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, special

from vga_fmri.arrays import Array, along_axes, chunks
from vga_fmri.settings import VOXEL_P
from vga_fmri.stats.anova import Scores, interaction_scores, test_scores
from vga_fmri.stats.clusters import Clusters, checked_mask, judge_clusters, on_grid
from vga_fmri.stats.labelling import face_neighbours, heaviest_clusters

N_SIMULATIONS = 1000
_SIMULATIONS_PER_BLOCK = 50
_MAX_CORRELATION = 0.999


def paper_cluster_test(
    y: ArrayLike,
    mask: ArrayLike,
    voxel_p: float = VOXEL_P,
    n_simulations: int = N_SIMULATIONS,
    seed: int = 0,
    n_jobs: int = 1,
) -> Clusters:
    """`cluster_test` as Hasson et al. ran it. Its p-values are too small for CDFs."""
    scores = interaction_scores(np.asarray(y))
    mask = checked_mask(mask, scores, voxel_p, n_simulations)
    anova, neighbours = test_scores(scores), face_neighbours(mask)
    box = mask[ndimage.find_objects(mask.astype(np.int8))[0]]
    correlations = neighbour_correlations(scores, neighbours)
    smoothers = [_smoother(size, r) for size, r in zip(box.shape, correlations, strict=True)]
    threshold = -special.ndtri(voxel_p)

    def mark(block: slice, marks: Array) -> None:
        random = np.random.default_rng([seed, block.start])
        for row in marks:
            noise = random.standard_normal(box.shape, np.float32)
            row[:] = along_axes(noise, smoothers)[box] >= threshold

    blocks = chunks(n_simulations, _SIMULATIONS_PER_BLOCK)
    maxima = heaviest_clusters(mark, blocks, neighbours, n_jobs)
    return on_grid(judge_clusters(anova.p_uncorrected <= voxel_p, neighbours, maxima, anova), mask)


def neighbour_correlations(scores: Scores, neighbours: Array) -> Array:
    """The correlation of the residuals in adjacent voxels, along each axis."""
    residuals = scores.values - scores.values.mean(axis=0)
    residuals = residuals.reshape(-1, len(neighbours))
    lengths = np.sqrt(np.einsum("rv,rv->v", residuals, residuals))
    correlations = np.zeros(3)
    for axis, side in enumerate(neighbours[:, ::2].T):
        pairs = (side != np.arange(len(side))) & (lengths * lengths[side] > 0)
        if pairs.any():
            products = sum(row * row[side] for row in residuals)
            correlations[axis] = np.mean(
                np.compress(pairs, products) / (lengths * lengths[side])[pairs]
            )
    return correlations.clip(0, _MAX_CORRELATION)


def _smoother(size: int, correlation: float) -> Array:
    """The matrix that gives white noise unit variance and a Gaussian autocorrelation."""
    lags = np.subtract.outer(np.arange(size), np.arange(size))
    variances, vectors = np.linalg.eigh(correlation**lags**2)
    root: Array = (vectors * np.sqrt(variances.clip(0))) @ vectors.T
    return root.astype(np.float32)
