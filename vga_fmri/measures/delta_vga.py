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
        both = [
            sparse.csr_array(gaps.astype(np.int32)) for gaps in (top_minus_bottom(counts), chance)
        ]
        for gaps in both:
            gaps.resize(len(counts), MAX_VOLUMES)
        return cast(Array, sparse.hstack(both, "csr"))

    def maps(self, sides: Sequence[Totals]) -> Iterator[Map]:
        (side,) = sides
        halves = side.columns[:, :MAX_VOLUMES], side.columns[:, MAX_VOLUMES:]
        found, chance = (histogram_distance(gaps, side.volumes) for gaps in halves)
        description = "Σ |P_top(k) − P_bottom(k)|, less what chance gives"
        yield Map("deltavga", found - chance, description, side.stage, {"graph": self.graph})
