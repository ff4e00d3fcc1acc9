"""Keeping a cut from making an asymmetry.

A movement, a change of stage and the start of a run each come with a wave in the signal. Cut there,
every segment begins on the same bend, and a graph is very sensitive to a bend at its end.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from vga_fmri.arrays import Array


class Margins(NamedTuple):
    """The least and the most seconds that are censored on each side of an event.

    A fixed width would only move every cut to one other phase of the wave. A spread of 12 s covers
    a period of the waves that graphs are most sensitive to.
    """

    before: tuple[float, float]
    after: tuple[float, float]

    def around(
        self, events: Array, n_volumes: int, repetition_time: float, random: np.random.Generator
    ) -> Array:
        """Which volumes lie in or near the `events`, each a first volume and a stop."""
        least, most = np.transpose([self.before, self.after])
        seconds = random.uniform(least, most, (len(events), 2))
        widths = np.floor(seconds / repetition_time + 1e-6).astype(int)
        near = np.zeros(n_volumes, bool)
        for first, stop in (events + widths * [-1, 1]).clip(0):
            near[first:stop] = True
        return near


MOVEMENT_MARGINS = Margins(before=(4, 4), after=(10, 22))
CHANGE_MARGINS = Margins(before=(1, 13), after=(1, 13))

# In volumes, each three times as slow as the last. AVA would lose most of its power to slow ones.
GRAPH_DECAYS = tuple(0.3 * 3.0 ** np.arange(12))
EXTREMA_DECAYS = GRAPH_DECAYS[1:3]
_VOLUMES_PER_DECAY = 4  # a piece must be this many decays long, and as many volumes per bend


def stretches(flags: Array) -> Array:
    """The first volume and the stop of each unbroken stretch of flags."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def level(piece: Array, decays: tuple[float, ...] = GRAPH_DECAYS) -> Array:
    """The piece (places, volumes) without whatever bends both its ends the same way.

    A bend of opposite sign at the two ends is its own mirror image, makes no asymmetry, and stays.
    The step is linear, so it treats up and down alike.
    """
    bends = _bends(piece.shape[1], decays)
    bent = (piece @ bends) @ bends.T
    levelled: Array = np.subtract(piece, bent, out=bent)
    return levelled


@lru_cache(1024)
def _bends(n_volumes: int, decays: tuple[float, ...]) -> Array:
    """An orthonormal basis of those decays, from both ends, that the piece is long enough for."""
    fitting = np.array(decays[: n_volumes // _VOLUMES_PER_DECAY])
    fitting = fitting[_VOLUMES_PER_DECAY * fitting <= n_volumes]
    from_start = np.exp(-np.arange(n_volumes)[:, None] / fitting)
    from_both = from_start + from_start[::-1]
    return np.asarray(np.linalg.qr(from_both - from_both.mean(axis=0))[0])
