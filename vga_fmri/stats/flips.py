"""The null distribution of the largest cluster, under sign flips of whole participants."""

import numpy as np
from scipy import special

from vga_fmri.arrays import Array, chunks, thread_map
from vga_fmri.jit import compiled
from vga_fmri.stats.anova import Scores, f_and_epsilon
from vga_fmri.stats.labelling import heaviest_clusters

_FLIPS_PER_BLOCK = 256
_SCORES_PER_TILE = 512  # a block's flipped sums for one tile stay in the processor's cache
_EPSILON_STEPS = 4096


def draw_flips(n: int, n_permutations: int, seed: int) -> Array:
    """Signs (flips, n) other than the observed ones: random, or all there are.

    Flipping everyone changes no cluster, so the last participant need never be flipped.
    """
    if 2 ** (n - 1) <= n_permutations:
        bits = np.arange(1, 2 ** (n - 1))[:, None] >> np.arange(n) & 1
    else:
        bits = np.random.default_rng(seed).integers(2, size=(n_permutations, n))
    return (1 - 2 * bits).astype(np.float32)


def shared_flips(
    n_all: int, some: list[int], n_permutations: int, seed: int
) -> tuple[Array, Array]:
    """The flips for `some` of all participants, and which of them each flip of all amounts to.

    Both count the observed signs as flip 0. A few participants still get every flip there is.
    """
    everyone = draw_flips(n_all, n_permutations, seed)[:, some]
    if 2 ** (len(some) - 1) > n_permutations:
        return everyone, np.arange(len(everyone) + 1)
    numbers = (everyone != everyone[:, -1:]) @ 2 ** np.arange(len(some))
    return draw_flips(len(some), n_permutations, seed), np.append(0, numbers)


def flipped_maxima(
    scores: Scores, flips: Array, neighbours: Array, voxel_p: float, n_jobs: int
) -> Array:
    """The largest cluster at Greenhouse–Geisser p ≤ `voxel_p` under each flip."""
    n, k, n_voxels = scores.values.shape
    epsilon = np.linspace(0, 1, _EPSILON_STEPS + 1).clip(1 / k - 1 / _EPSILON_STEPS)
    critical_f = special.fdtri(k * epsilon, k * (n - 1) * epsilon, 1 - voxel_p)
    screen = _screen(scores.products, n, critical_f)
    parts = chunks(n_voxels, _SCORES_PER_TILE // k // 16 * 16)
    tiles = [scores.values[:, :, part].reshape(n, -1) for part in parts]

    def block_maxima(block: slice) -> Array:
        signs = flips[block]
        marks = np.zeros((len(signs), n_voxels), np.int8)
        for part, tile in zip(parts, tiles, strict=True):
            sums = (signs @ tile).reshape(len(signs), k, -1)
            _mark(sums, scores.products[part], screen[part], n, critical_f, marks, part.start)
        return heaviest_clusters(marks, neighbours)

    return np.concatenate(thread_map(block_maxima, chunks(len(flips), _FLIPS_PER_BLOCK), n_jobs))


def _screen(products: Array, n: int, critical_f: Array) -> Array:
    """Per voxel, squared sums below which no flip can pass, so that its ε need not be computed.

    An effect of size q leaves an error of trace T − q and of norm at least N − q, where T and N
    are those of the products. That bounds ε from above, and the critical F from below.
    """
    k, least_f = products.shape[1], np.minimum.accumulate(critical_f)
    trace, norm = (
        np.einsum("vaa->v", products),
        np.sqrt(np.einsum("vab,vab->v", products, products)),
    )

    def effect_needed(effect: Array | float) -> Array:
        """The effect that passes at the largest ε which effects up to `effect` allow."""
        epsilon = (trace - effect) ** 2 / (k * np.maximum(norm - effect, 1e-100) ** 2)
        f = least_f[np.ceil(np.minimum(epsilon, 1) * _EPSILON_STEPS).astype(int)]
        needed: Array = trace * f / (f + n - 1)
        return needed

    guess = effect_needed(0.0)
    return np.asarray(0.999 * n * np.minimum(guess, effect_needed(guess)), np.float32)


@compiled
def _mark(
    sums: Array, products: Array, screen: Array, n: int, critical_f: Array, marks: Array, first: int
) -> None:
    """Mark the voxels that pass: with their sign if there is one score, else with 1."""
    n_flips, k, n_voxels = sums.shape
    squares = np.empty(n_voxels, np.float32)
    own = np.empty(k)
    for flip in range(n_flips):
        squares[:] = 0
        for a in range(k):
            for voxel in range(n_voxels):
                squares[voxel] += sums[flip, a, voxel] * sums[flip, a, voxel]
        for voxel in range(n_voxels):
            if squares[voxel] > screen[voxel]:
                for a in range(k):
                    own[a] = sums[flip, a, voxel]
                f, epsilon = f_and_epsilon(own, products[voxel], n)
                step = min(int(epsilon * _EPSILON_STEPS), _EPSILON_STEPS - 1)
                rise = critical_f[step + 1] - critical_f[step]
                if f >= critical_f[step] + rise * (epsilon * _EPSILON_STEPS - step):
                    marks[flip, first + voxel] = -1 if k == 1 and own[0] < 0 else 1
