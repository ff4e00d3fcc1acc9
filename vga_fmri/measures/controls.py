"""The asymmetry measured again, without what might explain it."""

from dataclasses import dataclass

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.measures.base import Measure, Score, Totals
from vga_fmri.measures.degrees import DegreeCdf, main_score
from vga_fmri.measures.graphs import Windows


@dataclass(frozen=True)
class AsymmetryControls(Measure):
    """On ranks, which have no skew, and on the series without the global signal."""

    graph: str

    @property
    def window_scores(self) -> tuple[Score, ...]:
        names = control_columns(main_score([self.graph]))
        return tuple(Score(name, is_control=True) for name in names)

    def count_windows(self, windows: Windows) -> Array:
        scores = self.graph, DegreeCdf(self.graph).weights
        both = windows.ranked_totals(*scores), windows.totals_without_global(*scores)
        return np.stack([totals[:, 0] for totals in both], axis=2)

    def window_values(self, totals: Totals) -> Array:
        return np.asarray(totals.columns / totals.nodes[:, None])


def control_columns(score: str) -> tuple[str, str]:
    return f"{score}_ranked", f"{score}_without_global"
