"""What a thresholded group map found, cluster by cluster."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vga_fmri.analysis.driving import driving_degree, histogram_gap
from vga_fmri.arrays import Array
from vga_fmri.bids.images import Grid, transform
from vga_fmri.settings import DEGREES, FAMILY_P, VIEWS, Inference
from vga_fmri.stats import Clusters

_SHARED = ("cluster", "size_voxels", "size_mm3", "peak_x", "peak_y", "peak_z")
F_COLUMNS = (
    *_SHARED,
    *("peak_F", "df1", "df2", "epsilon", "p_fwe"),
    *("driving_degree", "driving_degree_null", "group_degree", "larger_view"),
)
T_COLUMNS = (*_SHARED, "peak_t", "df", "p_fwe", "mean")
CONTRAST_COLUMNS = ("larger_in", "sd_ratio")


@dataclass(frozen=True)
class Finding:
    """One thresholded map."""

    stages: tuple[str, ...]
    graph: str | None  # None for AVA
    statistic: str  # "F" or "t"
    n_participants: int
    voxels: Array  # the flat indices of the surviving voxels
    z: Array  # and their z
    rows: list[dict[str, Any]]
    null: Array
    curves: list[Array]  # per cluster: (participants, 2, 8)


def surviving(clusters: Clusters, inference: Inference) -> int:
    """How many clusters survive. They are the first ones, since labels go by size."""
    if inference.cluster_size:
        return int((clusters.sizes >= inference.cluster_size).sum())
    return int((clusters.p_fwe <= FAMILY_P).sum())


def locate(
    clusters: Clusters, label: int, mask: Array, grid: Grid, z: Array
) -> tuple[Array, int, dict[str, Any]]:
    """A cluster's voxels and peak among those of `mask`, and the columns that all tables share."""
    voxels = np.flatnonzero(clusters.labels[mask] == label)
    peak = int(voxels[np.abs(z[voxels]).argmax()])
    index = np.unravel_index(np.flatnonzero(mask)[peak], mask.shape)
    position = transform(grid.affine, np.array(index)).round(2).tolist()
    values = label, len(voxels), round(len(voxels) * grid.voxel_volume), *position
    row = dict(zip(_SHARED, values, strict=True)) | {"p_fwe": float(clusters.p_fwe[label - 1])}
    return voxels, peak, row


def direction(curves: Array, stages: tuple[str, ...]) -> dict[str, Any]:
    """Where a cluster's mean histograms differ most, and which view has more nodes there.

    In a contrast, that is the view that the first stage favours more than the second does.
    """
    levels = curves.mean(axis=0)
    degree = int(driving_degree(levels[0] - levels[1]))
    gap = histogram_gap(levels[0] - levels[1])[DEGREES.index(degree)]
    found = {"group_degree": degree, "larger_view": VIEWS[int(gap < 0)]}
    if len(stages) == 2:
        sizes = np.abs(histogram_gap(levels)[:, DEGREES.index(degree)])
        found["larger_in"] = stages[sizes.argmax()]
    return found
