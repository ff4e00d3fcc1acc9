"""ΔVGA: how much further apart the top and the bottom histogram are than by chance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy import sparse

from vga_fmri.arrays import Array
from vga_fmri.measures.base import Map, Measure, Totals
from vga_fmri.measures.graphs import Pieces
from vga_fmri.settings import MAX_VOLUMES
from vga_fmri.visibility.graphs import histogram_distance
from vga_fmri.visibility.spans import add_gaps


@dataclass(frozen=True)
class DeltaVga(Measure):
    graph: str
    interpolated = False

    def count(self, pieces: Pieces) -> list[Array]:
        """Of whole stages only: the gaps at every degree, and then those of chance."""
        degrees, columns = pieces.stage_degrees(self.graph), []
        shape = 2, pieces.block.values.shape[1], int(degrees.max()) + 1
        for nodes, goes_on in zip(pieces.layout.stage_nodes, pieces.layout.goes_on, strict=True):
            first, second = halves = np.zeros(shape, np.int32)
            add_gaps(degrees, *nodes, halves)
            gaps = np.stack([first + second, first - second], axis=1)
            # Where no other run adds to the gaps, their total is all that is needed.
            columns.append(_sparse(gaps) if goes_on else np.abs(gaps).sum(axis=2, dtype=np.int32))
        return columns

    def maps(self, sides: Sequence[Totals]) -> Iterator[Map]:
        (side,) = sides
        middle = side.columns.shape[1] // 2
        halves = side.columns[:, :middle], side.columns[:, middle:]
        found, chance = (histogram_distance(gaps, side.nodes) for gaps in halves)
        description = "Σ |P_top(k) − P_bottom(k)|, less what chance gives"
        yield Map("deltavga", found - chance, description, side.stage, {"graph": self.graph})


def _sparse(gaps: Array) -> Array:
    """Built from its parts: SciPy's own conversions take as long as the graphs."""
    degrees, filled = np.arange(gaps.shape[2], dtype=np.int32), np.flatnonzero(gaps != 0)
    columns = np.tile(np.append(degrees, MAX_VOLUMES + degrees), len(gaps))
    ends = filled.searchsorted(np.arange(0, gaps.size + 1, gaps[0].size)).astype(np.int32)
    parts = gaps.take(filled), columns.take(filled), ends
    return cast(Array, sparse.csr_array(parts, (len(gaps), 2 * MAX_VOLUMES)))
