"""The top and bottom degree CDFs, and their difference, the AoVH (Hasson et al., 2018)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.measures.base import Map, Measure, Totals
from vga_fmri.measures.evidence import Curves, Score, StoredMaps
from vga_fmri.measures.pieces import Pieces
from vga_fmri.settings import DEGREES, VIEWS
from vga_fmri.visibility.graphs import cumulative_counts, top_minus_bottom

# An HVG's mean degree is the same in both views, so its asymmetry is one of shape. Upward
# haemodynamic events move the top graph's nodes from degrees 3 and 4 to 5 and 6.
HVG_SHAPE = np.array([0, *[-1 / 2] * 2, *[1 / 5] * 5], np.float32)


@dataclass(frozen=True)
class DegreeCdf(Measure):
    graph: str
    sentence = (
        "The difference of the distributions had a two-sided t test: its mean for a natural graph, "
        "and for a horizontal one its mean at degrees 5 to 9 minus that at 3 and 4."
    )

    def count(self, pieces: Pieces) -> Array:
        counts = cumulative_counts(pieces.histograms(self.graph))
        return counts.reshape(len(counts), -1).astype(np.uint16)

    def cdfs(self, totals: Totals) -> Array:
        """(places, views, degrees)."""
        shares: Array = totals.columns / totals.volumes[:, None]
        return shares.reshape(-1, len(VIEWS), len(DEGREES))

    def maps(self, sides: Sequence[Totals]) -> Iterator[Map]:
        graph = {"graph": self.graph}
        for side in sides:
            cdfs = self.cdfs(side)
            if len(sides) > 1:
                description = "Top minus bottom CDF, length-matched"
                yield Map("aovh", top_minus_bottom(cdfs), description, side.stage, graph)
                continue
            for view, cdf in zip(VIEWS, cdfs.swapaxes(0, 1), strict=True):
                description = "Share of nodes with degree ≤ 2 … 9"
                yield Map("cdf", cdf, description, side.stage, graph | {"view": view})

    def evidence(self, stored: StoredMaps) -> Iterator[Curves | Score]:
        graph, title = {"graph": self.graph}, self.graph.upper()
        if len(stored.stages) > 1:
            levels = stored.read("aovh", [graph | {"stage": stage} for stage in stored.stages])
        else:
            levels = stored.read("cdf", [graph | {"view": view} for view in VIEWS])
        # By participant, so that no second copy of the curves is ever in memory.
        mean = Score(
            test=f"signed-{self.graph}",
            title=title,
            entities=graph,
            asymmetry=np.array([(second - first).mean(axis=0) for first, second in levels]),
            quantity="mean AoVH",
            sign=-1,
        )
        scores = [mean]
        if self.graph == "hvg":
            shape = replace(
                mean,
                entities=graph | {"measure": "shape"},
                asymmetry=np.array([HVG_SHAPE @ (first - second) for first, second in levels]),
                quantity="the score of shape",
                sign=1,
            )
            scores = [shape, replace(mean, test=None)]  # this mean measures only tails and cuts
        yield Curves(
            test=f"anova-{self.graph}",
            title=title,
            entities=graph,
            asymmetry=scores[0].asymmetry,
            levels=levels,
        )
        yield from scores
