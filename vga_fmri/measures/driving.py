"""The driving degree: where the top and bottom histograms differ most."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.measures.base import Map, Measure, Totals
from vga_fmri.measures.graphs import Pieces
from vga_fmri.settings import DEGREES, SEED
from vga_fmri.visibility import degree_counts
from vga_fmri.visibility.graphs import cumulative_counts, top_minus_bottom

NULL_DEGREE = "NullDegree"  # in the sidecar: what symmetric noise gives on average
_NULL_SERIES = 200, 1000  # as many as the map has places, within these bounds


@dataclass(frozen=True)
class DrivingDegree(Measure):
    graph: str
    interpolated = False

    def count(self, pieces: Pieces) -> Array:
        """Top minus bottom cumulative counts, then the autocorrelation times the nodes."""
        gaps = top_minus_bottom(pieces.cumulative_counts(self.graph))
        squares, _, products = pieces.powers
        weighted = products / np.maximum(squares, np.finfo(np.float32).tiny) * pieces.n_nodes
        return np.hstack([gaps, weighted.round().astype(gaps.dtype)[:, None]]).swapaxes(1, 2)

    def maps(self, sides: Sequence[Totals]) -> Iterator[Map]:
        gaps = sides[0].columns[:, :-1]
        if len(sides) > 1:
            gaps = gaps - sides[1].columns[:, :-1]
        # Noise's gap is as likely as its negative, so a contrast's two sides can be joined.
        lengths = sorted(length for side in sides for length in side.lengths)
        autocorrelation = float(np.mean([side.columns[:, -1] / side.nodes for side in sides]))
        n_series = int(np.clip(len(gaps), *_NULL_SERIES))
        yield Map(
            "drivingdegree",
            driving_degree(gaps.round(2)),  # so that rounding errors break no ties
            "Degree of the largest difference",
            entities={"graph": self.graph},
            details={NULL_DEGREE: self._of_noise(lengths, autocorrelation, n_series)},
        )

    def _of_noise(self, lengths: Sequence[int], autocorrelation: float, n_series: int) -> float:
        """The mean driving degree of symmetric AR(1) noise, in pieces of these lengths."""
        random, gaps = np.random.default_rng(SEED), np.zeros(len(DEGREES), np.int64)
        for length in lengths:
            noise = random.standard_normal((length, n_series))
            noise[0] /= np.sqrt(1 - min(autocorrelation**2, 0.99))
            for time in range(1, length):
                noise[time] += autocorrelation * noise[time - 1]
            gaps = gaps + top_minus_bottom(cumulative_counts(degree_counts(noise.T, self.graph)))
        return float(driving_degree(gaps).mean())


def histogram_gap(aovh: Array) -> Array:
    """Top minus bottom histogram, from the difference of their CDFs on the last axis."""
    return np.diff(aovh, axis=-1, prepend=0)


def driving_degree(aovh: Array) -> Array:
    """The degree of the largest gap; the lowest of equals."""
    degree: Array = np.abs(histogram_gap(aovh)).argmax(axis=-1) + DEGREES.start
    return degree
