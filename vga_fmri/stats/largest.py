"""Family-wise inference without clusters: each place against the largest statistic of all."""

from functools import cache

import numpy as np
from scipy import special

from vga_fmri.arrays import Array, chunks, thread_map
from vga_fmri.stats.anova import Anova, Scores, as_z, f_and_epsilons, test_scores
from vga_fmri.stats.clusters import Clusters, family_wise_p

_TESTS_PER_BLOCK = 2**15
_FLOOR_F = np.geomspace(1e-2, 1e4, 400)
_FLOOR_EPSILONS = 16
_TIE = 1e-4  # flipped sums are float32, and one that equals the observed must count as equal


def largest_statistic_test(scores: Scores, flips: Array, n_jobs: int = 1) -> Clusters:
    """Each place as a cluster of its own, strongest first.

    Places differ in their participants and in ε, so the statistic is the corrected p, as a z.
    """
    anova, (n, k, n_places) = test_scores(scores), scores.values.shape
    floor = _least_p(k, tuple(np.unique(scores.counts).tolist()))

    def block_maxima(block: slice) -> Array:
        sums = (flips[block] @ scores.values.reshape(n, -1)).reshape(-1, k, n_places)
        f, epsilon = f_and_epsilons(scores, sums.swapaxes(1, 2))

        def p(draws: Array, places: Array) -> Array:
            df = k * epsilon[draws, places]
            return np.asarray(special.fdtrc(df, df * (scores.counts[places] - 1), f[draws, places]))

        # A p is slow to compute, and few places can beat the one with the largest F.
        least = p(np.arange(len(f)), f.argmax(axis=1))
        needed = np.append(0, _FLOOR_F)[(-floor).searchsorted(-least)]
        draws, places = np.nonzero(f >= needed[:, None])
        np.minimum.at(least, draws, p(draws, places))
        return as_z(least)

    blocks = chunks(len(flips), _TESTS_PER_BLOCK // n_places)
    return rank_places(anova, np.concatenate(thread_map(block_maxima, blocks, n_jobs)))


def rank_places(anova: Anova, maxima: Array) -> Clusters:
    """Rank each place's z among the null's `maxima`."""
    z = as_z(anova.p)
    null = np.append(z.max(), maxima)
    order = np.argsort(-z, kind="stable")
    strengths = z[order] - _TIE
    return Clusters(
        labels=order.argsort() + 1,
        sizes=np.ones(len(z), np.int64),
        p_fwe=family_wise_p(strengths, null),
        null=null,
        anova=anova,
        strengths=strengths,
    )


@cache
def _least_p(k: int, counts: tuple[int, ...]) -> Array:
    """For an F up to each of `_FLOOR_F`, and beyond them, a p that no ε or count goes below."""
    df = k * np.linspace(1 / k, 1, _FLOOR_EPSILONS)[:, None, None]
    p = special.fdtrc(df, df * (np.array(counts)[:, None] - 1), _FLOOR_F)
    return np.append(0.9 * p.min(axis=(0, 1)), 0)  # with room for the ε between those tried
