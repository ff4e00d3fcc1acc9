"""Amplitude variance asymmetry (Davis et al., 2014), the paper's baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.measures.base import Map, Measure, Score, SignedTest, Totals, mean_columns, mean_of
from vga_fmri.measures.graphs import Pieces, Stretches
from vga_fmri.visibility.extrema import log_variance_ratio

_ENTITIES = {"measure": "ava"}
_ROUNDING = 1e-5  # a share of the squares that float32 may leave of equal extrema


@dataclass(frozen=True)
class Ava(Measure):
    sentence = "Amplitude variance asymmetry (Davis et al., 2014) was tested likewise."

    window_scores = (Score("ava", SignedTest("ava", "AVA", "AVA", _ENTITIES, _ENTITIES)),)

    def count(self, pieces: Pieces) -> Array:
        """The scatter of peaks and of pits in units of the run's variance, each with its dof."""
        total = pieces.layout.total
        if pieces.layout.is_levelled:  # these can be too short for two peaks each
            scatter = _scatter(total(pieces.extrema))
        else:
            scatter = total(_scatter(pieces.extrema))
        variance = pieces.powers[0] / pieces.n_nodes
        scatter[:, :, 0] /= np.maximum(variance[:, None], np.finfo(np.float32).tiny)
        return scatter.reshape(len(scatter), 4, -1).swapaxes(1, 2)

    def count_windows(self, windows: Stretches) -> Array:
        """Each window has its own: the log of pooled variances would be biased by their number."""
        ava = log_variance_ratio(np.moveaxis(_scatter(windows.extrema), 3, 1))
        return windows.layout.total(mean_columns(ava))

    def window_values(self, totals: Totals) -> Array:
        return mean_of(totals)[:, None]

    def maps(self, sides: Sequence[Totals]) -> Iterator[Map]:
        for side in sides:
            ava = log_variance_ratio(side.columns.reshape(-1, 2, 2))
            yield Map("ava", ava, "log(variance of peaks / of pits)", side.stage)


def _scatter(extrema: Array) -> Array:
    """From the extrema's number, sum and squares to their centred squares and dof, on axis 2."""
    number, total, squares = np.moveaxis(extrema, 2, 0)
    centred = squares - total**2 / np.maximum(number, 1e-9)
    centred *= (number > 1) & (centred > _ROUNDING * squares)
    return np.stack([centred, np.maximum(number - 1, 0)], axis=2)
