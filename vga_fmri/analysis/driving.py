"""The driving degree: where the top and bottom histograms differ most."""

from collections.abc import Sequence

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.settings import DEGREES
from vga_fmri.visibility import degree_counts
from vga_fmri.visibility.measures import cumulative_counts

_NULL_SERIES = 1000


def histogram_gap(aovh: Array) -> Array:
    """Top minus bottom histogram, from the difference of their CDFs on the last axis."""
    return np.diff(aovh, axis=-1, prepend=0)


def driving_degree(aovh: Array) -> Array:
    """The degree of the largest gap; the lowest of equals."""
    degree: Array = np.abs(histogram_gap(aovh)).argmax(axis=-1) + DEGREES.start
    return degree


def null_driving_degree(
    lengths: Sequence[int], autocorrelation: float, graphs: Sequence[str], seed: int
) -> dict[str, float]:
    """The mean driving degree of symmetric AR(1) noise, in pieces of these lengths.

    For a contrast, pass the pieces of both sides: noise's gap is as likely as its negative.
    """
    random = np.random.default_rng(seed)
    gaps = dict.fromkeys(graphs, np.zeros(len(DEGREES), np.int64))
    for length in lengths:
        noise = random.standard_normal((length, _NULL_SERIES))
        noise[0] /= np.sqrt(1 - min(autocorrelation**2, 0.99))
        for time in range(1, length):
            noise[time] += autocorrelation * noise[time - 1]
        for graph in graphs:
            cumulative = cumulative_counts(degree_counts(noise.T, graph))
            gaps[graph] = gaps[graph] + cumulative[:, 0] - cumulative[:, 1]
    return {graph: float(driving_degree(gap).mean()) for graph, gap in gaps.items()}
