"""What is measured in each voxel or region. A new measure is a file here, and a line below."""

from collections.abc import Sequence

from vga_fmri.measures.ava import Ava
from vga_fmri.measures.base import Column, Measure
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


def window_columns(graphs: Sequence[str]) -> list[Column]:
    """In the order in which they are stored."""
    columns = (column for measure in measures(graphs) for column in measure.window_columns)
    return sorted(columns, key=lambda column: column.is_control)
