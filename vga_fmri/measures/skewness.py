"""Skewness: the part of an asymmetry that the values show in any order."""

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.measures.base import RunAverage
from vga_fmri.measures.pieces import Pieces


class Skewness(RunAverage):
    suffix = "skewness"
    description = "Third moment over SD³, around each segment's mean; positive towards peaks"
    sentence = "Skewness was mapped for comparison, around each stretch's own mean."

    def of_run(self, pieces: Pieces) -> Array:
        cubes = np.sum([np.vecdot(p.centred * p.centred, p.centred) for p in pieces], axis=0)
        with np.errstate(invalid="ignore"):
            return np.asarray(np.sqrt(pieces.n_volumes) * cubes / pieces.squares**1.5)
