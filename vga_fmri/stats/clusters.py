"""Cluster-size inference by sign flips."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from vga_fmri.arrays import Array
from vga_fmri.settings import VOXEL_P
from vga_fmri.stats.anova import Anova, Scores, interaction_scores, single_scores, test_scores
from vga_fmri.stats.flipped_clusters import flipped_maxima
from vga_fmri.stats.flips import draw_flips
from vga_fmri.stats.labelling import face_neighbours, label_clusters


@dataclass(frozen=True)
class Clusters:
    """Every cluster, significant or not, largest first; label i is at index i − 1.

    `null` holds the largest cluster's size in each draw of the null, the observed data first.
    `anova` is the voxelwise test, for the mask's voxels.
    """

    labels: Array
    sizes: Array
    p_fwe: Array
    null: Array
    anova: Anova
    strengths: Array  # what `null` is compared with: sizes, masses or z


def cluster_test(
    y: ArrayLike,
    mask: ArrayLike,
    voxel_p: float = VOXEL_P,
    n_permutations: int = 5000,
    seed: int = 0,
    n_jobs: int = 1,
) -> Clusters:
    """Find clusters of the interaction in `y`, with family-wise p-values for their sizes.

    Parameters
    ----------
    y : array_like, shape (participants, 2, bins, voxels)
        The last axis holds the voxels of `mask` in C order.
    mask : array_like of bool, 3-D
    voxel_p : float
        Face neighbours at or below this Greenhouse–Geisser p form clusters.
    n_permutations : int
        Random sign flips of whole participants; all flips are used when there are no more.
    seed, n_jobs : int
        The result depends on the seed, and not on the number of threads.
    """
    scores = interaction_scores(np.asarray(y))
    return _flip_test(scores, mask, voxel_p, n_permutations, seed, n_jobs)


def signed_cluster_test(
    values: ArrayLike,
    mask: ArrayLike,
    voxel_p: float = VOXEL_P,
    n_permutations: int = 5000,
    seed: int = 0,
    n_jobs: int = 1,
) -> Clusters:
    """`cluster_test` for the two-sided t test that `values` (participants, voxels) average zero.

    Positive and negative voxels form separate clusters. The result's F is t².
    """
    values = np.asarray(values)
    if values.ndim != 2 or len(values) < 2:
        raise ValueError(f"values must have shape (participants ≥ 2, voxels), not {values.shape}")
    return _flip_test(single_scores(values), mask, voxel_p, n_permutations, seed, n_jobs)


def checked_mask(mask: ArrayLike, scores: Scores, voxel_p: float, n_draws: int) -> Array:
    mask = np.asarray(mask, bool)
    if mask.ndim != 3 or not 0 < mask.sum() == len(scores.sums):
        raise ValueError(
            f"mask must be 3-D and hold the data's {len(scores.sums)} voxels; "
            f"it has shape {mask.shape} and holds {mask.sum()}"
        )
    if not 0 < voxel_p < 1 or n_draws < 1:
        raise ValueError("voxel_p must lie between 0 and 1, and the null needs at least one draw")
    return mask


def family_wise_p(strengths: Array, null: Array) -> Array:
    """The share of the null's draws that reach each strength."""
    return np.asarray((len(null) - np.sort(null).searchsorted(strengths)) / len(null))


def judge_clusters(marks: Array, neighbours: Array, maxima: Array, anova: Anova) -> Clusters:
    """Label the marked voxels, and rank each cluster among the null's `maxima`."""
    labels, sizes, masses = label_clusters(marks, neighbours)
    null = np.append(masses.max(initial=0), maxima)
    return Clusters(labels, sizes, family_wise_p(masses, null), null, anova, masses)


def on_grid(clusters: Clusters, mask: Array) -> Clusters:
    """The clusters with their labels, which were for the mask's voxels, as a volume."""
    labels = np.zeros(mask.shape, np.int32)
    labels[mask] = clusters.labels
    return replace(clusters, labels=labels)


def flip_clusters(
    scores: Scores, neighbours: Array, flips: Array, voxel_p: float, n_jobs: int
) -> Clusters:
    """The test behind both of the above, for any `flips` (draws, participants)."""
    anova, signed = test_scores(scores), scores.values.shape[1] == 1
    marks = (anova.p <= voxel_p) * (np.sign(scores.sums[:, 0]) if signed else 1)
    maxima = flipped_maxima(scores, flips, neighbours, voxel_p, n_jobs)
    return judge_clusters(marks, neighbours, maxima, anova)


def _flip_test(
    scores: Scores, mask: ArrayLike, voxel_p: float, n_permutations: int, seed: int, n_jobs: int
) -> Clusters:
    mask = checked_mask(mask, scores, voxel_p, n_permutations)
    flips = draw_flips(len(scores.values), n_permutations, seed)
    return on_grid(flip_clusters(scores, face_neighbours(mask), flips, voxel_p, n_jobs), mask)
