"""Amplitude variance asymmetry (Davis et al., 2014), the paper's baseline."""

from collections.abc import Iterator

from vga_fmri.arrays import Array
from vga_fmri.measures.base import RunAverage
from vga_fmri.measures.evidence import Curves, Score, StoredMaps
from vga_fmri.measures.pieces import Pieces
from vga_fmri.visibility.extrema import pooled_ava


class Ava(RunAverage):
    suffix = "ava"
    description = "log(variance of peaks / of pits)"
    sentence = "Amplitude variance asymmetry (Davis et al., 2014) had a two-sided t test too."

    def of_run(self, pieces: Pieces) -> Array:
        return pooled_ava([piece.values for piece in pieces])

    def evidence(self, stored: StoredMaps) -> Iterator[Curves | Score]:
        yield Score(
            test="ava",
            title="AVA",
            entities={"measure": "ava"},
            asymmetry=stored.effect(self.suffix),
            quantity="AVA",
        )
