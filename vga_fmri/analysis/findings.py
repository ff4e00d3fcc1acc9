"""What a thresholded group map found, cluster by cluster."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from vga_fmri.analysis.driving import driving_degree, histogram_gap
from vga_fmri.analysis.group_files import GroupFiles
from vga_fmri.arrays import Array
from vga_fmri.bids.images import transform
from vga_fmri.settings import DEGREES, FAMILY_P, VIEWS, Inference
from vga_fmri.stats import Clusters
from vga_fmri.tables import tsv_text

_PLACE = ("cluster", "size_voxels", "size_mm3", "peak_x", "peak_y", "peak_z", "p_fwe")
_COLUMNS = {
    "F": (
        *("peak_F", "df1", "df2", "epsilon"),
        *("driving_degree", "driving_degree_null", "group_degree", "larger_view"),
    ),
    "t": ("peak_t", "df", "mean"),
}
_CONTRAST_COLUMNS = {"F": ("larger_in", "sd_ratio"), "t": ("sd_ratio",)}


@dataclass(frozen=True)
class Tested:
    """A map before thresholding. `z` is for the voxels of `mask`."""

    graph: str | None  # None for AVA
    statistic: str  # "F" or "t"
    clusters: Clusters
    mask: Array
    z: Array

    @property
    def entities(self) -> dict[str, str]:
        return {"graph": self.graph} if self.graph else {"measure": "ava"}

    def surviving(self, inference: Inference) -> Iterator[tuple[Array, int]]:
        """Each surviving cluster's voxels and peak. Labels go by size, so they are the first."""
        clusters, extent = self.clusters, inference.cluster_size
        survives = clusters.sizes >= extent if extent else clusters.p_fwe <= FAMILY_P
        labels = clusters.labels[self.mask]
        for label in np.flatnonzero(survives) + 1:
            voxels = np.flatnonzero(labels == label)
            yield voxels, int(voxels[np.abs(self.z[voxels]).argmax()])


@dataclass(frozen=True)
class Finding:
    """One thresholded map, as the report needs it."""

    stages: tuple[str, ...]
    graph: str | None
    statistic: str
    n_participants: int
    voxels: Array  # the flat indices of the surviving voxels
    z: Array  # and their z
    rows: list[dict[str, Any]]
    null: Array
    curves: list[Array]  # per cluster: (participants, 2, 8)


def record_finding(
    files: GroupFiles, tested: Tested, details: list[dict[str, Any]], curves: list[Array]
) -> Finding:
    """Write the surviving clusters and their table, given the statistic's own columns."""
    comparison, grid, clusters = files.comparison, files.cohort.grid, tested.clusters
    columns = (*_PLACE, *_COLUMNS[tested.statistic])
    if comparison.is_contrast:
        columns += _CONTRAST_COLUMNS[tested.statistic]
    rows, indices = [], np.argwhere(tested.mask)
    for label, (voxels, peak) in enumerate(tested.surviving(files.cohort.inference), 1):
        size = len(voxels), round(len(voxels) * grid.voxel_volume)
        position = transform(grid.affine, indices[peak]).round(2).tolist()
        place = label, *size, *position, float(clusters.p_fwe[label - 1])
        rows.append(dict(zip(_PLACE, place, strict=True)) | details[label - 1])
        if comparison.is_contrast:
            rows[-1]["sd_ratio"] = _sd_ratio(files.sd[..., clusters.labels[files.mask] == label])
    labels = np.where(clusters.labels <= len(rows), clusters.labels, 0)
    tag = "t" if tested.statistic == "t" else ""
    description = f"Surviving clusters of {tested.statistic}, largest first"
    files.write_image("dseg", labels, description, **tested.entities, desc=f"{tag}clusters")
    table = tsv_text(columns, ([row[column] for column in columns] for row in rows))
    files.write_table("clusters", table, description, **tested.entities, desc=tag)
    about = comparison.stages, tested.graph, tested.statistic, len(comparison.members)
    surviving = np.flatnonzero(labels), tested.z[labels[tested.mask] > 0]
    return Finding(*about, *surviving, rows, clusters.null, curves)


def direction(curves: Array, stages: tuple[str, ...]) -> dict[str, Any]:
    """Where a cluster's mean histograms differ most, and which view has more nodes there.

    In a contrast, that is the view that the first stage favours more than the second does.
    """
    levels = curves.mean(axis=0)
    degree = int(driving_degree(levels[0] - levels[1]))
    first, second = histogram_gap(levels)[:, DEGREES.index(degree)]
    found = {"group_degree": degree, "larger_view": VIEWS[0] if first >= second else VIEWS[1]}
    if len(stages) == 2:
        found["larger_in"] = stages[0] if abs(first) >= abs(second) else stages[1]
    return found


def _sd_ratio(sd: Array) -> float:
    """The geometric mean over participants of the first stage's SD over the second's."""
    first, second = sd.mean(axis=-1).T
    return float(np.exp(np.log(first / second).mean()))
