"""What is measured in each voxel or region. A new measure is a file here, and a line below."""

from collections.abc import Sequence

from vga_fmri.measures.ava import Ava
from vga_fmri.measures.base import Measure, Score
from vga_fmri.measures.controls import AsymmetryControls
from vga_fmri.measures.degrees import DegreeCdf
from vga_fmri.measures.delta_vga import DeltaVga
from vga_fmri.measures.driving import DrivingDegree
from vga_fmri.measures.sd import Sd
from vga_fmri.measures.skewness import Skewness


def measures(graphs: Sequence[str]) -> list[Measure]:
    return [
        *(kind(graph) for graph in graphs for kind in (DegreeCdf, DeltaVga, DrivingDegree)),
        Ava(),
        Sd(),
        Skewness(),
        AsymmetryControls(graphs[0]),
    ]


def window_scores(graphs: Sequence[str]) -> list[Score]:
    """In the order in which they are stored."""
    scores = (score for measure in measures(graphs) for score in measure.window_scores)
    return sorted(scores, key=lambda score: score.is_control)
