"""What a thresholded group map found, cluster by cluster or region by region."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.domains import Domain
from vga_fmri.group.files import GroupFiles
from vga_fmri.measures.evidence import Evidence, Score
from vga_fmri.settings import COMBINED_TEST, FAMILY_P, Inference
from vga_fmri.stats import Clusters
from vga_fmri.stats.anova import as_z
from vga_fmri.stats.linear import Model

_PLACE = ("cluster", "size_voxels", "size_mm3", "peak_x", "peak_y", "peak_z", "p_fwe")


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
    model: Model  # that gives the effect, from the evidence's asymmetry

    def surviving(self, inference: Inference) -> Iterator[tuple[Array, int]]:
        clusters = self.clusters
        if inference.cluster_size and self.mask.ndim > 1 and self.evidence.test != COMBINED_TEST:
            return self.strongest(int((clusters.sizes >= inference.cluster_size).sum()))
        return self.strongest(int((clusters.p_fwe <= FAMILY_P).sum()))

    def strongest(self, n_clusters: int) -> Iterator[tuple[Array, int]]:
        """Each cluster's places and its peak. Clusters are numbered from the strongest down."""
        for label in range(1, n_clusters + 1):
            places = np.flatnonzero(self.clusters.labels == label)
            yield places, int(places[np.abs(self.z[places]).argmax()])


@dataclass(frozen=True)
class Finding:
    """What the report and results.tsv need of a thresholded map."""

    design: str  # its title
    stages: tuple[str, ...]
    domain: Domain
    test: str | None
    title: str
    n_participants: int
    places: Array  # the flat indices of the surviving voxels, or of all regions tested
    labels: Array  # which of the results each belongs to, from 1
    z: Array  # that has their p, two-sided
    rows: list[dict[str, Any]]  # of the clusters table
    results: list[dict[str, Any]]  # of results.tsv
    model: Model
    means: Array  # (the model's rows, results)
    strengths: Array  # of those results
    null: Array
    draws: Array  # which of the null's draws each flip of the whole study amounts to
    table: tuple[str, tuple[str, ...]] | None  # the clusters table's name and columns
    curves: list[Array] = field(default_factory=list)  # per cluster: (participants, 2, 8)

    @property
    def heading(self) -> str:
        return self.design if self.is_combined else f"{self.design}, {self.title}"

    @property
    def is_signed(self) -> bool:
        return self.model.is_signed

    @property
    def signed_z(self) -> Array:
        """With the sign of each result's side."""
        signs = np.array([-1 if result["side"] == "pits" else 1 for result in self.results])
        return np.asarray(signs[self.labels - 1] * self.z)

    def surviving(self, p: str) -> list[dict[str, Any]]:
        """The results that survive within this map or, for "p_study", across all."""
        within = self.results[: len(self.rows)]
        return [result for result in within if p != "p_study" or result[p] <= FAMILY_P]

    @property
    def is_combined(self) -> bool:
        return self.test == COMBINED_TEST

    @property
    def is_anova(self) -> bool:
        return bool(self.test and self.test.startswith("anova"))


def record_finding(
    files: GroupFiles, tested: ThresholdedMap, details: list[dict[str, Any]], columns: Sequence[str]
) -> Finding:
    """Tabulate what survives, given the statistic's own `columns` for it."""
    domain, clusters, indices = files.domain, tested.clusters, np.flatnonzero(tested.mask)
    n_listed = len(details) if domain.has_clusters else len(clusters.sizes)
    listed, rows, results = list(tested.strongest(n_listed)), [], []
    means = np.empty((len(tested.evidence.asymmetry), n_listed))
    for index, (places, _) in enumerate(listed):
        means[:, index] = tested.evidence.asymmetry[:, places].mean(axis=1, dtype=np.float64)
    for index, ((places, peak), effect) in enumerate(
        zip(listed, _effects(tested, listed, means), strict=True)
    ):
        where = domain.locate(indices[peak], len(places)) | {"p_fwe": float(clusters.p_fwe[index])}
        if domain.has_clusters:
            where = {"cluster": index + 1, **where, "region": files.reader.name_of(indices[places])}
        results.append(where | effect)
        if index < len(details):
            if files.design.is_contrast:
                results[-1]["sd_ratio"] = _sd_ratio(files, indices[places])
            rows.append(results[-1] | details[index])
    labels = np.where(clusters.labels <= n_listed, clusters.labels, 0)
    return Finding(
        design=files.design.title,
        stages=files.stages,
        domain=domain,
        test=tested.evidence.test,
        title=tested.evidence.title,
        n_participants=len(files.design.members),
        places=indices[labels > 0],
        labels=labels[labels > 0],
        z=as_z(tested.p[labels > 0] / 2),
        model=tested.model,
        means=means,
        rows=rows,
        results=results,
        strengths=clusters.strengths[:n_listed],
        null=clusters.null,
        draws=files.design.flips(files.cohort.inference)[1],
        table=_write_clusters(files, tested, labels, columns) if domain.has_clusters else None,
    )


def _write_clusters(
    files: GroupFiles, tested: ThresholdedMap, labels: Array, columns: Sequence[str]
) -> tuple[str, tuple[str, ...]]:
    """Returns the name and columns of their table, which has to wait for `p_study`."""
    whole = np.zeros(tested.mask.shape, np.int32)
    whole[tested.mask] = labels
    entities, tag = tested.evidence.entities, "t" if isinstance(tested.evidence, Score) else ""
    description = f"Surviving clusters of {tested.statistic}, strongest first"
    files.write_map("dseg", whole, description, **entities, desc=f"{tag}clusters")
    last = *(["sd_ratio"] if files.design.is_contrast else []), "p_study", "side", "region"
    return files.name("clusters", **entities, desc=tag), (*_PLACE, *columns, *last)


def _effects(
    tested: ThresholdedMap, listed: list[tuple[Array, int]], means: Array
) -> Iterator[dict[str, Any]]:
    estimates = tested.model.estimate(means).T.tolist() if listed else []
    for (_, peak), (effect, margin, n) in zip(listed, estimates, strict=True):
        yield {
            "side": "peaks" if effect > 0 else "pits" if effect < 0 else None,
            "effect": effect,
            "ci_low": effect - margin,
            "ci_high": effect + margin,
            "n": int(n),
            "statistic": float(tested.values[peak]),
            "p": float(tested.p[peak]),
        }


def _sd_ratio(files: GroupFiles, indices: Array) -> float:
    """The geometric mean over participants of the first stage's SD over the second's."""
    places = np.flatnonzero(files.mask).searchsorted(indices)
    first, second = files.sd[..., places].mean(axis=-1).T
    return float(np.exp(np.nanmean(np.log(first / second))))
