"""Skewness: the part of an asymmetry that the values show in any order."""

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.measures.base import RunAverage
from vga_fmri.measures.graphs import Stretches


class Skewness(RunAverage):
    suffix = "skewness"
    description = "Third moment over SD³, around each segment's mean; positive towards peaks"
    sentence = "Skewness was mapped for comparison, around each stretch's own mean."

    def of_run(self, stretches: Stretches) -> Array:
        squares, cubes, _ = stretches.powers
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.sqrt(stretches.n_nodes / squares) * cubes / squares)
