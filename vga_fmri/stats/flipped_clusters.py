"""The largest cluster of the interaction under each sign flip.

Nearly all voxels are far from the threshold, so their flipped sums are first found roughly: in 16
bits, and from tables that hold the sum of four participants under each of their 16 flips.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from vga_fmri.arrays import Array, chunks
from vga_fmri.jit import compiled, inlined
from vga_fmri.stats.anova import Scores, f_and_epsilon
from vga_fmri.stats.labelling import heaviest_clusters

_FLIPS_PER_BLOCK = 512
_SCORES_PER_TILE = 448  # a tile's tables stay in the processor's cache
_GROUP, _GROUPS_AT_ONCE = 4, 4  # participants who share a table, and tables that one loop adds
_LARGEST_SUM = 30_000  # with room for each participant's rounding
_DOUBTFUL = 0.02  # a rough F within this share of the critical one is computed again
_EPSILON_STEPS = 4096


class _Voxels(NamedTuple):
    rough: Array  # (tiles, participants in whole groups, scores × voxels)
    units: Array  # of those, by voxel
    screen: Array  # rough squared sums that cannot pass
    values: Array
    products: Array


def flipped_maxima(
    scores: Scores, flips: Array, neighbours: Array, voxel_p: float, n_jobs: int
) -> Array:
    """The largest cluster at Greenhouse–Geisser p ≤ `voxel_p` under each flip."""
    n, k, _ = scores.values.shape
    epsilon = np.linspace(0, 1, _EPSILON_STEPS + 1).clip(1 / k - 1 / _EPSILON_STEPS)
    critical_f = special.fdtri(k * epsilon, k * (n - 1) * epsilon, 1 - voxel_p)
    voxels = _rounded(scores, _screen(scores.products, n, critical_f))

    def mark(block: slice, marks: Array) -> None:
        signs = np.ascontiguousarray(flips[block], np.float32)
        bits = np.pad(signs < 0, [(0, 0), (0, voxels.rough.shape[1] - n)])
        bits = bits.reshape(len(signs), -1, _GROUP)
        entries = bits @ 2 ** np.arange(_GROUP) + 2**_GROUP * np.arange(bits.shape[1])
        _mark(*voxels, signs, entries.astype(np.uintp), critical_f, marks)

    return heaviest_clusters(mark, chunks(len(flips), _FLIPS_PER_BLOCK), neighbours, n_jobs)


def _rounded(scores: Scores, screen: Array) -> _Voxels:
    (n, k, n_voxels), step = scores.values.shape, _GROUP * _GROUPS_AT_ONCE
    width = max(_SCORES_PER_TILE // k // 16, 1) * 16
    parts, units = chunks(n_voxels, width), np.empty(n_voxels)
    rough = np.zeros((len(parts), -(-n // step) * step, k, width), np.int16)
    for tile, part in zip(rough, parts, strict=True):
        values = scores.values[:, :, part]
        units[part] = np.maximum(np.abs(values).sum(axis=0).max(axis=0), 1e-30) / _LARGEST_SUM
        tile[:n, :, : values.shape[2]] = np.rint(values / units[part].astype(np.float32))
    limits = np.full(len(parts) * width, np.inf, np.float32)
    limits[:n_voxels] = (np.sqrt(screen) / units - np.sqrt(k) * n / 2).clip(0) ** 2
    return _Voxels(
        rough.reshape(*rough.shape[:2], -1), units, limits, scores.values, scores.products
    )


def _screen(products: Array, n: int, critical_f: Array) -> Array:
    """Per voxel, squared sums below which no flip can pass, so that its ε need not be computed.

    An effect of size q leaves an error of trace T − q and of norm at least N − q, where T and N
    are those of the products. That bounds ε from above, and the critical F from below.
    """
    k, least_f = products.shape[1], np.minimum.accumulate(critical_f)
    trace = np.einsum("vaa->v", products)
    norm = np.sqrt(np.einsum("vab,vab->v", products, products))

    def effect_needed(effect: Array | float) -> Array:
        """The effect that passes at the largest ε which effects up to `effect` allow."""
        epsilon = (trace - effect) ** 2 / (k * np.maximum(norm - effect, 1e-100) ** 2)
        f = least_f[np.ceil(np.minimum(epsilon, 1) * _EPSILON_STEPS).astype(int)]
        needed: Array = trace * f / (f + n - 1)
        return needed

    guess = effect_needed(0.0)
    return np.asarray(0.999 * n * np.minimum(guess, effect_needed(guess)), np.float32)


@inlined
def _fill_tables(tile: Array, tables: Array) -> None:
    """Row `16 g + b` gets the sum of group g, less twice those whose bit is set in b."""
    for group in range(len(tile) // _GROUP):
        table, members = tables[group << _GROUP :], tile[group * _GROUP :]
        table[0] = 0
        for member in range(_GROUP):
            for i in range(tile.shape[1]):
                table[0, i] += members[member, i]
        for member in range(_GROUP):
            for row in range(1 << member):
                before, after, scores = table[row], table[row + (1 << member)], members[member]
                for i in range(len(scores)):
                    after[i] = before[i] - 2 * scores[i]


@inlined
def _sum_tables(tables: Array, entries: Array, sums: Array) -> None:
    for i in range(len(sums)):
        sums[i] = 0
    for group in range(0, len(entries), _GROUPS_AT_ONCE):
        a, b, c, d = entries[group], entries[group + 1], entries[group + 2], entries[group + 3]
        for i in range(len(sums)):
            sums[i] += tables[a, i] + tables[b, i] + tables[c, i] + tables[d, i]


@inlined
def _find_candidates(sums: Array, limits: Array, excess: Array, is_over: Array) -> None:
    for i in range(len(limits)):
        excess[i] = -limits[i]
    for score in range(len(sums)):
        for i in range(len(limits)):
            excess[i] += np.float32(sums[score, i]) * np.float32(sums[score, i])
    for i in range(len(limits)):
        is_over[i] = excess[i] > 0


@inlined
def _f_over_critical(sums: Array, products: Array, n: int, critical_f: Array) -> float:
    f, epsilon = f_and_epsilon(sums, products, n)
    step = min(int(epsilon * _EPSILON_STEPS), _EPSILON_STEPS - 1)
    rise = critical_f[step + 1] - critical_f[step]
    return float(f / (critical_f[step] + rise * (epsilon * _EPSILON_STEPS - step)))


@inlined
def _sum_exactly(signs: Array, values: Array, voxel: int, sums: Array) -> None:
    for score in range(len(sums)):
        sums[score] = 0
        for participant in range(len(signs)):
            sums[score] += signs[participant] * values[participant, score, voxel]


@compiled
def _mark(
    rough: Array,
    units: Array,
    screen: Array,
    values: Array,
    products: Array,
    signs: Array,
    entries: Array,
    critical_f: Array,
    marks: Array,
) -> None:
    """Mark the voxels that pass: with their sign if there is one score, and else with 1."""
    (n, k, _), width = values.shape, rough.shape[2] // values.shape[1]
    tables = np.empty((entries.shape[1] << _GROUP, k * width), np.int16)
    flat, excess, sums = np.empty(k * width, np.int16), np.empty(width, np.float32), np.empty(k)
    by_score, is_over = flat.reshape(k, width), np.zeros(width, np.bool_)
    eights = is_over.view(np.uint64)
    for tile in range(len(rough)):
        _fill_tables(rough[tile], tables)
        for flip in range(len(entries)):
            _sum_tables(tables, entries[flip], flat)
            _find_candidates(by_score, screen[tile * width : (tile + 1) * width], excess, is_over)
            for eight in range(len(eights)):
                for i in range(8 * eight, 8 * eight + 8 * (eights[eight] != 0)):
                    if not is_over[i]:
                        continue
                    voxel = tile * width + i
                    for score in range(k):
                        sums[score] = by_score[score, i] * units[voxel]
                    ratio = _f_over_critical(sums, products[voxel], n, critical_f)
                    if abs(ratio - 1) < _DOUBTFUL:
                        _sum_exactly(signs[flip], values, voxel, sums)
                        ratio = _f_over_critical(sums, products[voxel], n, critical_f)
                    if ratio >= 1:
                        marks[flip, voxel] = -1 if k == 1 and sums[0] < 0 else 1
