"""The temporal SD, which tells a change of shape from a change of loudness."""

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.measures.base import RunAverage
from vga_fmri.measures.graphs import Stretches


class Sd(RunAverage):
    suffix = "sd"
    description = (
        "Temporal SD, in % of the median brightness; for centred data and region series, in their "
        "own units"
    )

    def of_run(self, stretches: Stretches) -> Array:
        squares, _, _ = stretches.powers
        df = stretches.n_nodes - stretches.layout.n_graphs[:, None]
        return np.asarray(squares / df * stretches.block.units**2)

    def of_average(self, average: Array) -> Array:
        return np.sqrt(average)
