"""A block's graphs and moments, with the work that measures share done once."""

from functools import cached_property

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.measures.block import Block
from vga_fmri.measures.layout import Layout, WindowLayout
from vga_fmri.settings import DEGREES, VIEWS
from vga_fmri.visibility.spans import graph_spans, span_moments

_EACH_COUNT = np.eye(len(VIEWS) * len(DEGREES), dtype="f4").reshape(-1, len(VIEWS), len(DEGREES))


class Stretches:
    """Pieces or windows. Every array that it gives has the block's padded places last."""

    def __init__(self, block: Block, layout: Layout) -> None:
        self.block, self.layout = block, layout

    @property
    def n_nodes(self) -> Array:
        """(sets, 1), by their weights."""
        return self.layout.n_nodes[:, None]

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        return span_moments(self.block.values, self.layout.spans, self.layout.extrema_bends)

    @cached_property
    def powers(self) -> Array:
        """(3, sets): squares, cubes and products of neighbours, around each graph's own mean."""
        return self.layout.total(self._moments[0]).swapaxes(0, 1)

    @property
    def extrema(self) -> Array:
        """(graphs, [peaks, pits], 3): their number, their sum and their squares."""
        return self._moments[1]


class Pieces(Stretches):
    """The whole segments of each stage, and then the matched parts of each side of a contrast."""

    def __init__(self, block: Block, layout: Layout) -> None:
        super().__init__(block, layout)
        self._counted: dict[str, tuple[Array, Array]] = {}

    def cumulative_counts(self, graph: str) -> Array:
        """(sets, views, degrees 2 to 9)."""
        return self._count(graph)[0]

    def stage_degrees(self, graph: str) -> Array:
        """Of the layout's `stage_nodes`."""
        return self._count(graph)[1]

    def _count(self, graph: str) -> tuple[Array, Array]:
        if graph not in self._counted:
            n_kept = sum(len(nodes.halves) for nodes in self.layout.stage_nodes)
            where = _graphed(self.block, graph), self.layout.spans, self.layout.graph_bends
            counts, degrees = graph_spans(*where, graph == "vg", _EACH_COUNT, n_kept)
            by_view = counts.reshape(len(counts), len(VIEWS), len(DEGREES), -1)
            self._counted[graph] = (
                self.layout.total(by_view).astype(self.layout.count_type),
                degrees,
            )
        return self._counted[graph]


class Windows(Stretches):
    """`without_global` is the block without the global signal, unless that is all there is."""

    layout: WindowLayout

    def __init__(self, block: Block, layout: WindowLayout, without_global: Block | None) -> None:
        super().__init__(block, layout)
        self._without_global = without_global
        self._scores: dict[tuple[str, bytes], Array] = {}

    def scores(self, graph: str, weights: Array) -> Array:
        """(windows, scores): each row of `weights` times the top minus the bottom counts."""
        if (key := (graph, weights.tobytes())) not in self._scores:
            self._scores[key] = _scores(_graphed(self.block, graph), self.layout, graph, weights)
        return self._scores[key]

    def ranked_totals(self, graph: str, weights: Array) -> Array:
        """(sets, scores): the totals of `scores`, on ranks."""
        if graph == "hvg":
            return self.layout.total(self.scores(graph, weights))
        return self._thinned_totals(self.block.ranks, graph, weights)

    def totals_without_global(self, graph: str, weights: Array) -> Array:
        if not self._without_global:
            return np.nan * self.layout.total(self.scores(graph, weights))
        return self._thinned_totals(_graphed(self._without_global, graph), graph, weights)

    def _thinned_totals(self, series: Array, graph: str, weights: Array) -> Array:
        thinned = self.layout.thinned
        totals = thinned.total(_scores(series, thinned, graph, weights))
        return np.asarray(totals * (self.layout.n_nodes / thinned.n_nodes)[:, None, None])


def _graphed(block: Block, graph: str) -> Array:
    """No monotone rescaling changes an HVG. Levelling the values themselves would undo that."""
    return block.values if graph == "vg" else block.ranks


def _scores(series: Array, layout: Layout, graph: str, weights: Array) -> Array:
    by_view = np.stack([weights, -weights], axis=1)
    return graph_spans(series, layout.spans, layout.graph_bends, graph == "vg", by_view, 0)[0]
