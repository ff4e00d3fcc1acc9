"""What a thresholded group map found, cluster by cluster or region by region."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.group.files import GroupFiles
from vga_fmri.measures.driving import driving_degree, histogram_gap
from vga_fmri.measures.evidence import Evidence
from vga_fmri.settings import DEGREES, FAMILY_P, VIEWS, Inference
from vga_fmri.stats import Clusters
from vga_fmri.stats.anova import mean_interval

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
class ThresholdedMap:
    """A test's maps and clusters. The arrays' last axis holds the places of `mask`."""

    evidence: Evidence
    statistic: str  # "F" or "t"
    values: Array  # of that statistic; a t is positive towards peaks
    p: Array
    z: Array
    clusters: Clusters
    mask: Array
    asymmetry: Array

    def surviving(self, inference: Inference) -> Iterator[tuple[Array, int]]:
        clusters, extent = self.clusters, inference.cluster_size
        survives = clusters.sizes >= extent if extent else clusters.p_fwe <= FAMILY_P
        return self.strongest(int(survives.sum()))

    def strongest(self, n_clusters: int) -> Iterator[tuple[Array, int]]:
        """Each cluster's places and its peak. Clusters are numbered from the strongest down."""
        for label in range(1, n_clusters + 1):
            places = np.flatnonzero(self.clusters.labels == label)
            yield places, int(places[np.abs(self.z[places]).argmax()])


@dataclass(frozen=True)
class Finding:
    """What the report and results.tsv need of a thresholded map."""

    stages: tuple[str, ...]
    test: str | None
    title: str
    statistic: str
    n_participants: int
    places: Array  # the flat indices of the surviving voxels, or of all regions tested
    z: Array  # and their z
    rows: list[dict[str, Any]]  # of the clusters table
    results: list[dict[str, Any]]  # of results.tsv
    strengths: Array  # of those results
    null: Array
    table: tuple[str, tuple[str, ...]] | None  # the clusters table's name and columns
    curves: list[Array]  # per cluster: (participants, 2, 8)


def record_finding(
    files: GroupFiles, tested: ThresholdedMap, details: list[dict[str, Any]], curves: list[Array]
) -> Finding:
    """Tabulate what survives, given the statistic's own columns for it."""
    domain, clusters, indices = files.cohort.domain, tested.clusters, np.flatnonzero(tested.mask)
    n_listed = len(details) if domain.has_clusters else len(clusters.sizes)
    rows, results = [], []
    for index, (places, peak) in enumerate(tested.strongest(n_listed)):
        where = domain.locate(indices[peak], len(places)) | {"p_fwe": float(clusters.p_fwe[index])}
        results.append(where | _effect(tested, places, peak))
        if index < len(details):
            rows.append(
                ({"cluster": index + 1} if domain.has_clusters else {}) | where | details[index]
            )
            if files.design.is_contrast:
                rows[-1]["sd_ratio"] = _sd_ratio(files, indices[places])
    listed = (clusters.labels > 0) & (clusters.labels <= n_listed)
    labels = np.where(listed, clusters.labels, 0)
    table = _write_clusters(files, tested, labels) if domain.has_clusters else None
    return Finding(
        stages=files.stages,
        test=tested.evidence.test,
        title=tested.evidence.title,
        statistic=tested.statistic,
        n_participants=len(files.design.members),
        places=indices[listed],
        z=tested.z[listed],
        rows=rows,
        results=results,
        strengths=clusters.strengths[:n_listed],
        null=clusters.null,
        table=table,
        curves=curves,
    )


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


def _write_clusters(
    files: GroupFiles, tested: ThresholdedMap, labels: Array
) -> tuple[str, tuple[str, ...]]:
    """Returns the name and columns of their table, which has to wait for `p_study`."""
    columns = (*_PLACE, *_COLUMNS[tested.statistic])
    if files.design.is_contrast:
        columns += _CONTRAST_COLUMNS[tested.statistic]
    whole = np.zeros(tested.mask.shape, np.int32)
    whole[tested.mask] = labels
    entities, tag = tested.evidence.entities, "t" if tested.statistic == "t" else ""
    description = f"Surviving clusters of {tested.statistic}, largest first"
    files.write_map("dseg", whole, description, **entities, desc=f"{tag}clusters")
    return files.name("clusters", **entities, desc=tag), (*columns, "p_study")


def _effect(tested: ThresholdedMap, places: Array, peak: int) -> dict[str, Any]:
    per_participant = tested.asymmetry[:, places].mean(axis=1, dtype=np.float64)
    per_participant = per_participant[np.isfinite(per_participant)]
    effect, margin = map(float, mean_interval(per_participant))
    return {
        "side": "peaks" if effect > 0 else "pits" if effect < 0 else None,
        "effect": effect,
        "ci_low": effect - margin,
        "ci_high": effect + margin,
        "n": len(per_participant),
        "statistic": float(tested.values[peak]),
        "p": float(tested.p[peak]),
    }


def _sd_ratio(files: GroupFiles, indices: Array) -> float:
    """The geometric mean over participants of the first stage's SD over the second's."""
    places = np.flatnonzero(files.mask).searchsorted(indices)
    first, second = files.sd[..., places].mean(axis=-1).T
    return float(np.exp(np.nanmean(np.log(first / second))))
