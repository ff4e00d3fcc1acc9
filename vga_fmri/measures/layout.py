"""Where one run's graphs lie, and how they add up. It is worked out once, for all places."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from vga_fmri import cuts
from vga_fmri.arrays import Array
from vga_fmri.stages.segments import Piece
from vga_fmri.stages.windows import WindowSet
from vga_fmri.visibility.graphs import middle_halves
from vga_fmri.visibility.spans import Bends, Spans


class Nodes(NamedTuple):
    """All the nodes of one set, which follow each other from `start`."""

    start: int
    halves: Array  # 0 or 1, by their time alone, so that the halves share no sample
    weights: Array


class Layout:
    """The graphs of several sets of pieces. One that sets share is built once.

    The first sets are whole stages, which share none and have whole weights. `goes_on` says of each
    whether other runs have more of it.
    """

    def __init__(
        self, sets: Sequence[Sequence[Piece]], is_levelled: bool, goes_on: Sequence[bool] = ()
    ) -> None:
        numbers: dict[tuple[int, int], int] = {}
        entries = [
            (piece.weight, row, numbers.setdefault(graph, len(numbers)))
            for row, pieces in enumerate(sets)
            for piece in pieces
            for graph in piece.graphs
        ]
        weights, rows, columns = zip(*entries, strict=True)
        starts, lengths = np.array(list(numbers)).T.copy()
        self.spans = Spans(starts, lengths, sets[0][0].volumes_per_step)
        self.weights: Any = sparse.csr_array((np.array(weights, np.float32), (rows, columns)))
        self.is_levelled, self.goes_on = is_levelled, goes_on
        self.numbers = numbers  # of the graphs, by their first volume and their length
        self.n_nodes: Array = self.weights @ lengths.astype(np.float32)  # of each set
        self.n_graphs: Array = self.weights.sum(axis=1)
        self.graph_bends = self._bends(cuts.GRAPH_DECAYS)
        self.extrema_bends = self._bends(cuts.EXTREMA_DECAYS)

    def total(self, by_graph: Array, weights: Any = None) -> Array:
        """From (graphs, ...) to (sets, ...)."""
        weights = self.weights if weights is None else weights
        totals = weights @ by_graph.reshape(len(by_graph), -1)
        return np.asarray(totals).reshape(-1, *by_graph.shape[1:])

    @cached_property
    def count_type(self) -> type:
        """The smallest that holds each set's counts. They are most of a run's memory."""
        is_small = (
            self.n_nodes.max() <= np.iinfo(np.int16).max and not (self.weights.data % 1).any()
        )
        return np.int16 if is_small else np.float32

    @cached_property
    def stage_nodes(self) -> list[Nodes]:
        (starts, lengths, stride), found = self.spans, []
        for weights in self.weights[: len(self.goes_on)].toarray():
            own = np.flatnonzero(weights)
            times = np.concatenate([starts[g] + stride * np.arange(lengths[g]) for g in own])
            by_node = np.repeat(weights[own], lengths[own]).astype(np.int32)
            halves = _halves(np.bincount(times, by_node).astype(int))[times]
            found.append(Nodes(int(lengths[: own[0]].sum()), halves, by_node))
        return found

    def _bends(self, decays: tuple[float, ...]) -> Bends | None:
        if not self.is_levelled:
            return None
        distinct, which = np.unique(self.spans.lengths, return_inverse=True)
        bases = [cuts.bends(n, decays) for n in distinct.tolist()]
        starts = np.cumsum([0, *(basis.size for basis in bases)])
        values = np.concatenate([basis.ravel() for basis in bases], dtype=np.float32)
        return Bends(values, starts[which], np.array([len(basis) for basis in bases])[which])


class WindowLayout(Layout):
    """`halves` holds its weights for the first half of each set, and for the second.

    The controls take every second of the usual windows, which is `thinned`. Those overlap so much
    that this adds little noise, and it spares a fifth of all the counting.
    """

    def __init__(self, sets: Sequence[WindowSet], is_levelled: bool) -> None:
        super().__init__([windows.pieces for windows in sets], is_levelled)
        in_half = np.zeros((2, *self.weights.shape), np.float32)
        for row, windows in enumerate(sets):
            in_half[:, row, self.graphs_of(windows)] = windows.halves()
        self.halves = [sparse.csr_array(self.weights * flags) for flags in in_half]
        self.thinned = Layout([s.pieces[:: 1 if s.is_short else 2] for s in sets], is_levelled)

    def graphs_of(self, windows: WindowSet) -> list[int]:
        return [self.numbers[graph] for window in windows.pieces for graph in window.graphs]


def _halves(n_nodes: Array) -> Array:
    """The half that each time belongs to, given how many nodes lie there."""
    halves = np.ones(len(n_nodes), np.uint8)
    segments = [slice(*ends) for ends in cuts.stretches(n_nodes > 0)]
    sizes = [int(n_nodes[segment].sum()) for segment in segments]
    for segment, (first, stop) in zip(segments, middle_halves(sizes), strict=True):
        before = n_nodes[segment].cumsum() - n_nodes[segment]
        halves[segment][(before >= first) & (before < stop)] = 0
    return halves
