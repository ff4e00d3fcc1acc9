"""Keeping a cut from making an asymmetry.

A movement, a change of stage and the start of a run each come with a wave in the signal. Cut there,
every segment begins on the same bend, and a graph is very sensitive to a bend at its end.
"""

import math
from functools import lru_cache

import numpy as np

from vga_fmri.arrays import Array

MARGIN_BEFORE, MARGIN_AFTER = 4.0, 16.0  # seconds around a movement
_SHORTEST_DECAY, _DECAY_RATIO = 0.3, 3.0  # in volumes
_VOLUMES_PER_DECAY = 4  # a piece must be this many decays long, and as many volumes per bend


def with_margins(moved: Array, repetition_time: float) -> Array:
    """The volumes that moved, and those within the margins around them."""
    before, after = (math.ceil(s / repetition_time - 1e-6) for s in (MARGIN_BEFORE, MARGIN_AFTER))
    return np.convolve(moved, np.ones(before + 1 + after))[before:][: len(moved)] > 0


def level(piece: Array) -> Array:
    """The piece (places, volumes) without whatever bends both its ends the same way.

    A bend of opposite sign at the two ends is its own mirror image, makes no asymmetry, and stays.
    The step is linear, so it treats up and down alike.
    """
    bends = _bends(piece.shape[1])
    levelled: Array = piece - (piece @ bends) @ bends.T
    return levelled


@lru_cache(1024)
def _bends(n_volumes: int) -> Array:
    """An orthonormal basis of decays from both ends, each three times as slow as the last."""
    decays = _SHORTEST_DECAY * _DECAY_RATIO ** np.arange(min(n_volumes // _VOLUMES_PER_DECAY, 12))
    decays = decays[_VOLUMES_PER_DECAY * decays <= n_volumes]
    from_start = np.exp(-np.arange(n_volumes)[:, None] / decays)
    from_both = from_start + from_start[::-1]
    return np.asarray(np.linalg.qr(from_both - from_both.mean(axis=0))[0])
