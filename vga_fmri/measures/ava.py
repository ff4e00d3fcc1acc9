"""Amplitude variance asymmetry (Davis et al., 2014), the paper's baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.cuts import EXTREMA_DECAYS, level
from vga_fmri.measures.base import Column, Map, Measure, Totals
from vga_fmri.measures.evidence import Score, StoredMaps
from vga_fmri.measures.pieces import Piece, Pieces, Windows
from vga_fmri.visibility.extrema import extrema_scatter, log_variance_ratio


@dataclass(frozen=True)
class Ava(Measure):
    sentence = "Amplitude variance asymmetry (Davis et al., 2014) was tested likewise."

    window_columns = (Column("ava", "ava", "AVA", {"measure": "ava"}),)

    def count(self, pieces: Pieces) -> Array:
        """The scatter of peaks and of pits in units of the run's variance, each with its dof."""
        segments = [piece.values for piece in pieces]
        if pieces[0].is_levelled:  # these can be too short for two peaks each
            segments = [np.hstack([_joinable(piece) for piece in pieces])]
        return _columns(segments, pieces.squares / pieces.n_volumes)

    def count_windows(self, windows: Windows) -> Array:
        (piece,) = windows.stacked
        variance = windows.total(piece.squares)[:, 0] / windows.weights.sum()
        return _columns([_joinable(piece).reshape(windows.n_places, -1)], variance)

    def maps(self, sides: Sequence[Totals]) -> Iterator[Map]:
        for side in sides:
            ava = log_variance_ratio(side.columns.reshape(-1, 2, 2))
            yield Map("ava", ava, "log(variance of peaks / of pits)", side.stage)

    def evidence(self, stored: StoredMaps) -> Iterator[Score]:
        yield Score(
            test="ava",
            title="AVA",
            entities={"measure": "ava"},
            asymmetry=stored.effect("ava"),
            quantity="AVA",
        )


def _joinable(piece: Piece) -> Array:
    """Centred, and with NaN at the end, so that pieces can be joined to pool their peaks."""
    rows = level(piece.centred, EXTREMA_DECAYS) if piece.is_levelled else piece.centred
    return np.hstack([rows, np.full((len(rows), 1), np.nan)])


def _columns(segments: list[Array], variance: Array) -> Array:
    scatter = extrema_scatter(segments)
    scatter[..., 0] /= np.maximum(variance[:, None], 1e-300, dtype=np.float64)
    return scatter.reshape(len(scatter), -1).astype(np.float32)
