"""ΔVGA: the distance between the top and the bottom histogram, over every degree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy import sparse

from vga_fmri.arrays import Array
from vga_fmri.measures.base import Map, Measure, Totals
from vga_fmri.measures.pieces import Pieces
from vga_fmri.settings import MAX_VOLUMES
from vga_fmri.visibility.graphs import histogram_distance, top_minus_bottom


@dataclass(frozen=True)
class DeltaVga(Measure):
    graph: str
    interpolated = False
    in_contrasts = False

    def count(self, pieces: Pieces) -> Array:
        """Sparse, with a column for every degree that a run allows."""
        gaps = sparse.csr_array(top_minus_bottom(pieces.histograms(self.graph)).astype(np.int32))
        gaps.resize(gaps.shape[0], MAX_VOLUMES)
        return cast(Array, gaps)

    def maps(self, sides: Sequence[Totals]) -> Iterator[Map]:
        (side,) = sides
        distance = histogram_distance(side.columns, side.volumes)
        description = "Σ |P_top(k) − P_bottom(k)|"
        yield Map("deltavga", distance, description, side.stage, {"graph": self.graph})
