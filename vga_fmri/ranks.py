"""Ranks as normal scores, which no monotone rescaling of a series changes."""

from functools import lru_cache

import numpy as np
from scipy import special

from vga_fmri.arrays import Array
from vga_fmri.jit import compiled

_VOLUME = 0xFFFFFFFF  # the bits of a sort key that hold it


def fill_normal_scores(series: Array, weights: Array, scores: Array) -> None:
    """Rank each column of float32 `series`, with each volume counted as often as `weights` says.

    Ties share their mean rank. Volumes without a weight get no score.
    """
    keys = _sort_keys(series.view(np.int32), np.flatnonzero(weights))
    keys.sort(axis=1)  # numpy sorts whole numbers several times as fast as it finds an order
    _scatter(keys, weights, _quantiles(int(weights.sum())), scores)


@lru_cache(256)
def _quantiles(n: int) -> Array:
    """For each rank from 0 and each half between them. Up and down are treated exactly alike."""
    quantiles = special.ndtri((np.arange(2 * n - 1) + 1) / (2 * n))
    return np.asarray((quantiles - quantiles[::-1]) / 2, np.float32)


@compiled
def _sort_keys(bits: Array, volumes: Array) -> Array:
    """(places, volumes): the sample's order in the upper half, and its volume in the lower."""
    keys = np.empty((bits.shape[1], len(volumes)), np.int64)
    for place in range(np.uintp(bits.shape[1])):
        for index in range(np.uintp(len(volumes))):
            sample = np.int64(bits[np.uintp(volumes[index]), place])
            order = -(sample & 0x7FFFFFFF) if sample < 0 else sample
            keys[place, index] = order << 32 | volumes[index]
    return keys


@compiled
def _scatter(keys: Array, weights: Array, quantiles: Array, scores: Array) -> None:
    for place in range(np.uintp(len(keys))):
        row, first, below = keys[place], 0, 0
        while first < len(row):
            last, tied = first, weights[np.uintp(row[first] & _VOLUME)]
            while last + 1 < len(row) and row[last + 1] >> 32 == row[first] >> 32:
                last += 1
                tied += weights[np.uintp(row[last] & _VOLUME)]
            score = quantiles[np.uintp(2 * below + tied - 1)]
            for index in range(np.uintp(first), np.uintp(last + 1)):
                scores[np.uintp(row[index] & _VOLUME), place] = score
            first, below = last + 1, below + tied
