"""Keeping a cut from making an asymmetry.

A movement, a change of stage and the start of a run each come with a wave in the signal. Cut there,
every segment begins on the same bend, and a graph is very sensitive to a bend at its end.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from vga_fmri.arrays import Array

_ROUNDING = 1e-6


class Margins(NamedTuple):
    """The least and the most seconds that are left out on each side of an event.

    A fixed width would only move every cut to one other phase of the wave. A spread of 12 s covers
    a period of the waves that graphs are most sensitive to.
    """

    before: tuple[float, float]
    after: tuple[float, float]

    def clearance(self, events: Array, n_volumes: int, repetition_time: float) -> Array:
        """(2, volumes): the chance that a volume is clear of earlier events, and of later ones.

        Each event is a first volume and a stop. Every width in a margin's range is as likely.
        """
        clearance = np.ones((2, n_volumes))
        after, before = (_ramp(*seconds, repetition_time) for seconds in (self.after, self.before))
        for first, stop in events:
            clearance[0, stop : stop + len(after)] *= after[: n_volumes - stop]
            clearance[1, max(first - len(before), 0) : first] *= before[:first][::-1]
        return clearance

    def covers(self, events: Array, n_volumes: int, repetition_time: float, extra: float) -> Array:
        """Which volumes lie in a segment's margins, `extra` seconds beyond the narrowest."""
        before, after = (_width(*seconds, extra) for seconds in (self.before, self.after))
        fixed = Margins((before, before), (after, after))
        return np.asarray(fixed.clearance(events, n_volumes, repetition_time).min(axis=0) == 0)


MOVEMENT_MARGINS = Margins(before=(4, 4), after=(10, 22))
CHANGE_MARGINS = Margins(before=(1, 13), after=(1, 13))
# Segments are also cut at margins that are so many seconds wider, and pooled with these weights.
# What waves with periods near 11 s add at one width then cancels against the others.
WIDER_MARGINS = {5.5: 2, 11.0: 1}
_NARROWEST = 2.0  # seconds beyond the least

# In time steps, each three times as slow as the last. Slow ones would cost AVA most of its power.
GRAPH_DECAYS = tuple(0.3 * 3.0 ** np.arange(12))
EXTREMA_DECAYS = GRAPH_DECAYS[1:3]
_STEPS_PER_DECAY = 4  # a graph must be this many decays long, and as many steps per bend
_TAPER_STEPS, _TAPER_DIVISOR = 16, 8  # weights rise with the square of the distance, up to 33


def stretches(flags: Array) -> Array:
    """The first volume and the stop of each unbroken stretch of flags."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


@lru_cache(1024)
def bends(n_steps: int, decays: tuple[float, ...]) -> Array:
    """What levelling regresses out: an orthonormal basis (bends, steps) of decays from both ends.

    A bend of opposite sign at the two ends is its own mirror image, makes no asymmetry, and stays.
    Levelling is linear, so it treats up and down alike.
    """
    fitting = np.array(decays[: n_steps // _STEPS_PER_DECAY])
    fitting = fitting[_STEPS_PER_DECAY * fitting <= n_steps]
    from_start = np.exp(-np.arange(n_steps)[:, None] / fitting)
    from_both = from_start + from_start[::-1]
    return np.asarray(np.linalg.qr(from_both - from_both.mean(axis=0))[0].T)


def taper(in_use: Array, volumes_per_step: int) -> Array:
    """Each volume's weight in the ranks: 0 unless it is `in_use`, and more far from a cut.

    A wave beside a cut skews the samples that are ranked, so ranking skews all the others the
    opposite way. Levelling then removes the wave, and would leave that skew.
    """
    weights = in_use.astype(int)
    for first, stop in stretches(in_use):
        inwards = np.arange(stop - first)
        steps = np.minimum(inwards, inwards[::-1]) // volumes_per_step
        weights[first:stop] += np.minimum(steps, _TAPER_STEPS) ** 2 // _TAPER_DIVISOR
    return weights


def _width(least: float, most: float, extra: float) -> float:
    return least if least == most else least + _NARROWEST + extra


def _ramp(least: float, most: float, repetition_time: float) -> Array:
    """For each volume from an event outwards, the chance that the margin does not hold it whole."""
    ends = repetition_time * (1 + np.arange(most // repetition_time + 1))
    if least == most:
        return np.asarray(ends > least + _ROUNDING, float)
    return np.asarray(((ends - least) / (most - least)).clip(0, 1))
