"""The temporal SD, which tells a change of shape from a change of loudness."""

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.measures.base import RunAverage
from vga_fmri.measures.pieces import Pieces


class Sd(RunAverage):
    suffix = "sd"
    description = "Temporal SD, in % of the median brightness; for centred data, in their own units"

    def of_run(self, pieces: Pieces) -> Array:
        variance = pieces.squares / (pieces.n_volumes - len(pieces))
        return variance.astype(np.float32) * pieces.unit**2

    def of_average(self, average: Array) -> Array:
        return np.sqrt(average)
