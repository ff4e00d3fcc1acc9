"""The combined test: several scores in one F, which borrows its variance from all places."""

from dataclasses import replace

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.settings import COMBINED_VOXEL_P
from vga_fmri.stats.clusters import Clusters
from vga_fmri.stats.linear import Model
from vga_fmri.stats.residual_flips import Clustering, model_test

_RIDGE, _ROUNDS = 1e-6, 3
_PLACES_FOR_COVARIANCE = 5000


def combined_test(
    scores: Array, model: Model, flips: Array, neighbours: Array | None, n_jobs: int = 1
) -> tuple[Clusters, Array]:
    """`model_test` of `scores` (rows, scores, places). The first one gives the sign."""
    clustering = None if neighbours is None else Clustering(neighbours, COMBINED_VOXEL_P, True)
    whitened = _whitener(scores, model) @ scores
    clusters, signs = model_test(whitened, model, flips, clustering, borrows=True, n_jobs=n_jobs)
    if not clustering:
        # Among few regions an effect is part of the covariance, which makes the p of F too large.
        p = np.minimum(clusters.anova.p, clusters.p_fwe[clusters.labels - 1])
        clusters = replace(clusters, anova=replace(clusters.anova, p=p))
    return clusters, signs


def _whitener(scores: Array, model: Model) -> Array:
    """From products of residuals, which no flip changes. Triangular, so the first score stays.

    Each place comes to count alike, so that one strong effect cannot hide the others.
    """
    some, parts = scores[:, :, :: max(scores.shape[2] // _PLACES_FOR_COVARIANCE, 1)], []
    for part, rows, places in model.by_rows_present(some.sum(axis=1)):
        present = some[rows][:, :, places]
        residuals = part.residuals(present.reshape(len(present), -1)).reshape(present.shape)
        parts.append(np.einsum("rav,rbv->vab", residuals, residuals))
    products, whitener = np.concatenate(parts), np.eye(scores.shape[1])
    for _ in range(_ROUNDS):
        sizes = np.einsum("ab,vab->v", whitener.T @ whitener, products)
        covariance = (products[sizes > 0] / sizes[sizes > 0, None, None]).sum(axis=0)
        covariance += np.eye(len(covariance)) * (_RIDGE * np.trace(covariance) or 1)
        whitener = np.linalg.inv(np.linalg.cholesky(covariance))
    return np.asarray(whitener / np.abs(whitener).max(), np.float32)
