"""Amplitude variance asymmetry (Davis et al., 2014), the paper's baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.cuts import EXTREMA_DECAYS, level
from vga_fmri.measures.base import Map, Measure, Totals
from vga_fmri.measures.evidence import Curves, Score, StoredMaps
from vga_fmri.measures.pieces import Pieces
from vga_fmri.visibility.extrema import extrema_scatter, log_variance_ratio


@dataclass(frozen=True)
class Ava(Measure):
    sentence = "Amplitude variance asymmetry (Davis et al., 2014) had a two-sided t test too."

    def count(self, pieces: Pieces) -> Array:
        """The scatter of peaks and of pits in units of the run's variance, each with its dof."""
        segments = [piece.values for piece in pieces]
        if pieces[0].is_levelled:
            # These can be too short for two peaks each, so they pool their peaks. NaN parts them.
            parting = np.full((len(segments[0]), 1), np.nan)
            levelled = (level(segment, EXTREMA_DECAYS) for segment in segments)
            segments = [np.hstack([part for segment in levelled for part in (segment, parting)])]
        scatter = extrema_scatter(segments)
        scatter[..., 0] *= pieces.n_volumes / np.maximum(pieces.squares[:, None], 1e-300)
        return scatter.reshape(len(scatter), -1).astype(np.float32)

    def maps(self, sides: Sequence[Totals]) -> Iterator[Map]:
        for side in sides:
            ava = log_variance_ratio(side.columns.reshape(-1, 2, 2))
            yield Map("ava", ava, "log(variance of peaks / of pits)", side.stage)

    def evidence(self, stored: StoredMaps) -> Iterator[Curves | Score]:
        yield Score(
            test="ava",
            title="AVA",
            entities={"measure": "ava"},
            asymmetry=stored.effect("ava"),
            quantity="AVA",
        )
