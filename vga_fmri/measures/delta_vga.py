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
from vga_fmri.visibility.graphs import found_and_chance, histogram_distance


@dataclass(frozen=True)
class DeltaVga(Measure):
    graph: str
    interpolated = False
    in_contrasts = False

    def count(self, pieces: Pieces) -> Array:
        """Sparse: the gaps at every degree that a run allows, and then those of chance."""
        gaps = np.hstack(found_and_chance(pieces.split_counts(self.graph)))
        # Built from its parts: SciPy's own conversions take as long as the graphs.
        degrees, filled = np.arange(gaps.shape[1] // 2, dtype=np.int32), np.flatnonzero(gaps != 0)
        columns = np.tile(np.append(degrees, MAX_VOLUMES + degrees), len(gaps))
        ends = filled.searchsorted(np.arange(0, gaps.size + 1, gaps.shape[1])).astype(np.int32)
        parts = gaps.take(filled), columns.take(filled), ends
        return cast(Array, sparse.csr_array(parts, (len(gaps), 2 * MAX_VOLUMES)))

    def maps(self, sides: Sequence[Totals]) -> Iterator[Map]:
        (side,) = sides
        halves = side.columns[:, :MAX_VOLUMES], side.columns[:, MAX_VOLUMES:]
        found, chance = (histogram_distance(gaps, side.volumes) for gaps in halves)
        description = "Σ |P_top(k) − P_bottom(k)|, less what chance gives"
        yield Map("deltavga", found - chance, description, side.stage, {"graph": self.graph})
