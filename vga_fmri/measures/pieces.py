"""The stretches of series that measures count, with the work that they share done once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.cuts import level
from vga_fmri.settings import DEGREES
from vga_fmri.stages.windows import Window
from vga_fmri.visibility.graphs import both_degrees, cumulative_counts, split_counts


class Piece:
    """Consecutive volumes (places, volumes). A stage and its contrasts may share one."""

    def __init__(self, values: Array, is_levelled: bool = False) -> None:
        self.values = np.ascontiguousarray(values, np.float64)
        self.is_levelled = is_levelled
        self._degrees: dict[str, Array] = {}

    def degrees(self, graph: str) -> Array:
        if graph not in self._degrees:
            self._degrees[graph] = both_degrees(self.graphed, graph)
        return self._degrees[graph]

    @cached_property
    def graphed(self) -> Array:
        """The values that graphs are built on."""
        return level(self.centred) if self.is_levelled else self.values

    @cached_property
    def centred(self) -> Array:
        centred: Array = self.values - self.values.mean(axis=1, keepdims=True)
        return centred

    @cached_property
    def squares(self) -> Array:
        return np.asarray(np.vecdot(self.centred, self.centred))


class Pieces(tuple[Piece, ...]):
    """One run's pieces of a stage. A value of 1 in them is `unit` in the maps."""

    unit: float
    _counts: dict[str, Array]

    def __new__(cls, pieces: Sequence[Piece], unit: float = 1.0) -> "Pieces":
        new = super().__new__(cls, pieces)
        new.unit, new._counts = unit, {}
        return new

    @property
    def n_volumes(self) -> int:
        return sum(piece.values.shape[1] for piece in self)

    @cached_property
    def squares(self) -> Array:
        """The sum of squares around each piece's own mean."""
        return np.asarray(np.sum([piece.squares for piece in self], axis=0))

    @cached_property
    def autocorrelation(self) -> Array:
        """From each volume to the next."""
        lagged = [np.vecdot(piece.centred[:, 1:], piece.centred[:, :-1]) for piece in self]
        return np.asarray(np.sum(lagged, axis=0) / np.maximum(self.squares, 1e-300))

    def split_counts(self, graph: str) -> Array:
        if graph not in self._counts:
            self._counts[graph] = split_counts([piece.degrees(graph) for piece in self])
        return self._counts[graph]

    def cumulative_counts(self, graph: str) -> Array:
        """(places, views, degrees 2 to 9)."""
        first, second = self.split_counts(graph)[..., : DEGREES.stop]
        return cumulative_counts(first + second)


class Windows:
    """One run's windows of a stage. Each is a row of `stacked`, place by place."""

    def __init__(
        self, series: Array, windows: Sequence[Window], is_levelled: bool, unit: float = 1.0
    ) -> None:
        volumes = np.add.outer([w.first_volume for w in windows], np.arange(windows[0].n_volumes))
        rows = series.take(volumes.ravel(), axis=1).reshape(-1, volumes.shape[1])
        self.stacked = Pieces([Piece(rows, is_levelled)], unit)
        self.weights, self.early_weights = np.transpose(
            [(w.weight, w.early_weight) for w in windows]
        )
        self.n_places = len(series)

    def total(self, columns: Array, early: bool = False) -> Array:
        """The sums (places, columns) of `stacked`'s, in which each volume counts about once."""
        shares = (self.early_weights if early else self.weights) / self.stacked.n_volumes
        return np.asarray(shares @ columns.reshape(self.n_places, len(shares), -1), np.float32)
