"""The top and bottom degree CDFs, and their difference, the AoVH (Hasson et al., 2018)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.measures.base import Map, Measure, Score, SignedTest, Totals
from vga_fmri.measures.graphs import Pieces, Windows
from vga_fmri.settings import DEGREES, VIEWS
from vga_fmri.visibility.graphs import top_minus_bottom

# A graph's first score is its asymmetry.
SCORES = {
    "vg": (
        Score(
            "asymmetry_vg",
            SignedTest(
                "signed-vg",
                "VG",
                "mean AoVH",
                stage_entities={"graph": "vg"},
                model_entities={"graph": "vg", "measure": "asymmetry"},
                sign=-1,
            ),
            graph="vg",
            weight_per_degree=(-1 / len(DEGREES),) * len(DEGREES),
        ),
        Score("low_degrees_vg", graph="vg", weight_per_degree=(0, -1 / 2, -1 / 2, *[0] * 5)),
    ),
    # An HVG's mean degree is the same in both views, so its asymmetry is one of shape. Upward
    # haemodynamic events move the top graph's nodes from degrees 3 and 4 to 5 and 6.
    "hvg": (
        Score(
            "asymmetry_hvg",
            SignedTest(
                "signed-hvg",
                "HVG",
                "the score of shape",
                stage_entities={"graph": "hvg", "measure": "shape"},
                model_entities={"graph": "hvg", "measure": "asymmetry"},
            ),
            graph="hvg",
            weight_per_degree=(0, *[-1 / 2] * 2, *[1 / 5] * 5),
        ),
    ),
}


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

    @property
    def window_scores(self) -> tuple[Score, ...]:
        first, second = halves(main_score([self.graph]))
        return *SCORES[self.graph], Score(first), Score(second, is_control=True)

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
        return np.array([score.weight_per_degree for score in SCORES[self.graph]], np.float32)


def main_score(graphs: Sequence[str]) -> str:
    """The asymmetry that gives a finding its side and size."""
    return SCORES[graphs[0]][0].name


def halves(score: str) -> tuple[str, str]:
    """The columns that have this score for the first half of each run, and for the second."""
    return f"{score}_first_half", f"{score}_second_half"
