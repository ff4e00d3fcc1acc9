"""The top and bottom degree CDFs, and their difference, the AoVH (Hasson et al., 2018)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.measures.base import Column, Map, Measure, Totals
from vga_fmri.measures.evidence import Curves, Evidence, Ingredient, Score, StoredMaps
from vga_fmri.measures.graphs import Pieces, Windows
from vga_fmri.settings import DEGREES, VIEWS
from vga_fmri.visibility.graphs import top_minus_bottom

# An HVG's mean degree is the same in both views, so its asymmetry is one of shape. Upward
# haemodynamic events move the top graph's nodes from degrees 3 and 4 to 5 and 6.
HVG_SHAPE = np.array([0, *[-1 / 2] * 2, *[1 / 5] * 5], np.float32)

# The weights of the AoVH in each score. A graph's first is its asymmetry.
SCORES = {
    "vg": {
        "asymmetry_vg": np.full(len(DEGREES), -1 / len(DEGREES), np.float32),
        "low_degrees_vg": np.array([0, -1 / 2, -1 / 2, *[0] * 5], np.float32),
    },
    "hvg": {"asymmetry_hvg": HVG_SHAPE},
}
# The combined test's clusters take their sign from the first that it has.
COMBINED = "low_degrees_vg", "asymmetry_vg", "asymmetry_hvg"


@dataclass(frozen=True)
class DegreeCdf(Measure):
    graph: str
    sentence = (
        "The difference of the distributions was tested as one signed score: its mean for a "
        "natural graph, and for a horizontal one its mean at degrees 5 to 9 minus that at 3 and 4."
    )

    def count(self, pieces: Pieces) -> Array:
        counts = pieces.cumulative_counts(self.graph)
        return counts.reshape(len(counts), -1, counts.shape[-1]).swapaxes(1, 2)

    def cdfs(self, totals: Totals) -> Array:
        """(places, views, degrees)."""
        shares: Array = totals.columns / totals.nodes[:, None]
        return shares.reshape(-1, len(VIEWS), len(DEGREES))

    def asymmetry(self, totals: Totals) -> Array:
        return np.asarray(top_minus_bottom(self.cdfs(totals)) @ self.weights[0])

    def maps(self, sides: Sequence[Totals]) -> Iterator[Map]:
        graph = {"graph": self.graph}
        for side in sides:
            cdfs, n_nodes = self.cdfs(side), side.n_nodes
            if len(sides) > 1:
                description = "Top minus bottom CDF, length-matched"
                yield Map(
                    "aovh", top_minus_bottom(cdfs), description, side.stage, graph, n_nodes=n_nodes
                )
                continue
            for view, cdf in zip(VIEWS, cdfs.swapaxes(0, 1), strict=True):
                description = "Share of nodes with degree ≤ 2 … 9"
                yield Map(
                    "cdf", cdf, description, side.stage, graph | {"view": view}, n_nodes=n_nodes
                )

    def evidence(self, stored: StoredMaps) -> Iterator[Evidence | Ingredient]:
        graph, title = {"graph": self.graph}, self.graph.upper()
        if len(stored.stages) > 1:
            levels = stored.read("aovh", [graph | {"stage": stage} for stage in stored.stages])
        else:
            levels = stored.read("cdf", [graph | {"view": view} for view in VIEWS])
        # By participant, so that no second copy of the curves is ever in memory.
        values = np.stack([self.weights @ (first - second) for first, second in levels], axis=1)
        yield from map(Ingredient, SCORES[self.graph], values)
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
                asymmetry=values[0],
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

    @property
    def window_columns(self) -> tuple[Column, ...]:
        asymmetry, *others = SCORES[self.graph]
        entities = {"graph": self.graph, "measure": "asymmetry"}
        tested = Column(asymmetry, f"signed-{self.graph}", self.graph.upper(), entities)
        first, second = halves(asymmetry)
        return tested, *map(Column, others), Column(first), Column(second, is_control=True)

    def count_windows(self, windows: Windows) -> Array:
        """The scores, and then for each half its asymmetry and its nodes."""
        scores, layout = windows.scores(self.graph, self.weights), windows.layout
        nodes = np.broadcast_to(layout.spans.lengths[:, None], scores[:, 0].shape)
        with_nodes = np.stack([scores[:, 0], nodes], axis=1, dtype=np.float32)
        by_half = [layout.total(with_nodes, half) for half in layout.halves]
        return np.concatenate([layout.total(scores), *by_half], axis=1).swapaxes(1, 2)

    def window_values(self, totals: Totals) -> Array:
        scores, by_half = np.split(totals.columns, [len(self.weights)], axis=1)
        with np.errstate(invalid="ignore"):  # brief data have no halves
            return np.hstack([scores / totals.nodes[:, None], by_half[:, ::2] / by_half[:, 1::2]])

    @property
    def weights(self) -> Array:
        """(scores, degrees)."""
        return np.array(list(SCORES[self.graph].values()))


def main_score(graphs: Sequence[str]) -> str:
    """The asymmetry that gives a finding its side and size."""
    return next(iter(SCORES[graphs[0]]))


def halves(score: str) -> tuple[str, str]:
    """The columns that have this score for the first half of each run, and for the second."""
    return f"{score}_first_half", f"{score}_second_half"
