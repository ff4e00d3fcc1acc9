"""Sign flips of whole participants."""

import numpy as np

from vga_fmri.arrays import Array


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
