"""ΔVGA: how much further apart the top and the bottom histogram are than by chance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy import sparse

from vga_fmri.arrays import Array
from vga_fmri.measures.base import Map, Measure, Totals
from vga_fmri.measures.pieces import Pieces
from vga_fmri.settings import MAX_VOLUMES
from vga_fmri.visibility.graphs import chance_gaps, histogram_distance, top_minus_bottom


@dataclass(frozen=True)
class DeltaVga(Measure):
    graph: str
    interpolated = False
    in_contrasts = False

    def count(self, pieces: Pieces) -> Array:
        """Sparse: the gaps at every degree that a run allows, and then those of chance."""
        counts = pieces.histograms(self.graph)
        chance = chance_gaps([piece.degrees(self.graph) for piece in pieces], counts)
        # Built from its parts: SciPy's own conversions take as long as the graphs.
        gaps, degrees = np.hstack([top_minus_bottom(counts), chance]), np.arange(counts.shape[-1])
        columns = np.broadcast_to(
            np.append(degrees, MAX_VOLUMES + degrees).astype("i4"), gaps.shape
        )
        filled = gaps != 0
        ends = np.append(0, filled.sum(axis=1).cumsum()).astype("i4")
        parts = gaps[filled].astype("i4"), columns[filled], ends
        return cast(Array, sparse.csr_array(parts, (len(gaps), 2 * MAX_VOLUMES)))

    def maps(self, sides: Sequence[Totals]) -> Iterator[Map]:
        (side,) = sides
        halves = side.columns[:, :MAX_VOLUMES], side.columns[:, MAX_VOLUMES:]
        found, chance = (histogram_distance(gaps, side.volumes) for gaps in halves)
        description = "Σ |P_top(k) − P_bottom(k)|, less what chance gives"
        yield Map("deltavga", found - chance, description, side.stage, {"graph": self.graph})
