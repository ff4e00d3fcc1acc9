"""The group tests of one stage or contrast, from the participants' files to the group's."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from vga_fmri.analysis import findings
from vga_fmri.analysis.cohort import Cohort, Comparison
from vga_fmri.analysis.findings import Finding
from vga_fmri.arrays import Array, thread_map
from vga_fmri.bids.images import fortran_indices, open_image, unmask
from vga_fmri.bids.outputs import GROUP, Writer, bids_name, provenance
from vga_fmri.settings import DEGREES, VIEWS, VOXEL_P
from vga_fmri.stats import Clusters, cluster_test, paper_cluster_test, signed_cluster_test
from vga_fmri.tables import tsv_text

NARROW_VIEW = 0.1  # missing this share of what most participants cover is flagged


@dataclass
class Outcome:
    comparison: Comparison
    folder: Path
    n_voxels: int = 0
    narrow: dict[str, float] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    @property
    def why_skipped(self) -> str | None:
        return self.comparison.why_skipped or (
            None if self.n_voxels else "no voxel is covered by all"
        )


def group_provenance(cohort: Cohort, sources: list[str]) -> dict[str, Any]:
    settings = cohort.method | asdict(cohort.inference)
    return provenance(sources, settings, cohort.inference.random_seed)


def run_comparison(
    cohort: Cohort, comparison: Comparison, folder: Path, n_jobs: int = 1
) -> Outcome:
    outcome = Outcome(comparison, folder)
    if comparison.why_skipped:
        return outcome
    paths = (cohort.out_dir / f"{member.names('mask')}.nii.gz" for member in comparison.members)
    masks = np.array([open_image(path).mean() > 0 for path in paths])
    count = masks.sum(axis=0, dtype=np.int16)
    usual = masks[:, 2 * count >= len(masks)]
    for member, covered in zip(comparison.members, usual, strict=True):
        if covered.size and 1 - covered.mean() > NARROW_VIEW:
            outcome.narrow[member.names.participant] = float(1 - covered.mean())
    tests = _Tests(cohort, comparison, count == len(masks), folder, n_jobs)
    outcome.n_voxels = int(tests.mask.sum())
    tests.writer.image(
        tests.name("statmap", stat="coverage"), count, cohort.grid, "Participants per voxel"
    )
    if outcome.n_voxels:
        tests.writer.image(
            tests.name("mask"), tests.mask.astype(np.uint8), cohort.grid, "The voxels tested"
        )
        for graph in cohort.graphs:
            outcome.findings += tests.test_graph(graph)
        outcome.findings += tests.test_ava()
    return outcome


@dataclass
class _Tests:
    cohort: Cohort
    comparison: Comparison
    mask: Array
    folder: Path
    n_jobs: int

    @cached_property
    def writer(self) -> Writer:
        names = (member.names("*") for member in self.comparison.members)
        return Writer(self.folder, group_provenance(self.cohort, list(names)))

    @property
    def between(self) -> bool:
        return len(self.comparison.stages) == 2

    def name(self, suffix: str, **entities: str | None) -> str:
        name = bids_name(suffix, space=self.cohort.space, contrast=self.comparison.name, **entities)
        return f"{GROUP}/{name}"

    def test_graph(self, graph: str) -> list[Finding]:
        if self.between:
            y = self._load(
                "aovh", [{"graph": graph, "side": s} for s in self.comparison.stages], len(DEGREES)
            )
        else:
            y = self._load("cdf", [{"graph": graph, "view": view} for view in VIEWS], len(DEGREES))
        signed = np.array([(first - second).mean(axis=0) for first, second in y])
        return [self._interaction(y, graph), self._signed(signed, self.mask, graph)]

    def test_ava(self) -> list[Finding]:
        sides = self._load_sides("ava")
        values = sides[:, 0] - sides[:, 1] if self.between else sides[:, 0]
        defined = np.isfinite(values).all(axis=0)
        if not defined.any():
            return []
        return [self._signed(values[:, defined], unmask(defined, self.mask) > 0, None)]

    def _interaction(self, y: Array, graph: str) -> Finding:
        inference, stages = self.cohort.inference, self.comparison.stages
        as_published = inference.inference == "paper"
        if as_published:
            clusters = paper_cluster_test(
                y, self.mask, seed=inference.random_seed, n_jobs=self.n_jobs
            )
        else:
            clusters = cluster_test(y, self.mask, *self._flips)
        anova = clusters.anova
        p = anova.p_uncorrected if as_published else anova.p
        z = -special.ndtri(p.clip(1e-300, 1 - 1e-15))
        driving = self._load("drivingdegree", [{"graph": graph}])[:, 0, 0].mean(axis=0)
        null_degree = float(
            np.mean([member.null_degree[graph] for member in self.comparison.members])
        )
        means = y.mean(axis=0, dtype=np.float64)
        maps = {
            "F": (anova.f, "F of the interaction with Bin"),
            "p": (p, "Voxelwise p, " + ("uncorrected" if as_published else "Greenhouse–Geisser")),
            "z": (z, "That p as a one-sided z"),
            "epsilon": (anova.epsilon, "Greenhouse–Geisser ε"),
            "eta2": (anova.partial_eta_squared, "Partial η² of the interaction"),
            "aovh": (
                (means[0] - means[1]).T,
                "Mean AoVH at degrees 2…9; in a contrast, first minus second",
            ),
            "drivingdegree": (driving, f"Mean driving degree; noise gives {null_degree:.2f}"),
        }
        for stat, (values, description) in maps.items():
            volume = unmask(values, self.mask, outside=int(stat == "p"))
            name = self.name("statmap", graph=graph, stat=stat)
            self.writer.image(
                name, volume, self.cohort.grid, description, DegreesOfFreedom=anova.df
            )
        rows, curves = [], []
        for label in range(1, findings.surviving(clusters, inference) + 1):
            voxels, peak, row = findings.locate(clusters, label, self.mask, self.cohort.grid, z)
            curves.append(y.take(voxels, axis=-1).mean(axis=-1, dtype=np.float64))
            scale = 1.0 if as_published else float(anova.epsilon[peak])
            row |= {
                "df1": anova.df[0] * scale,
                "df2": anova.df[1] * scale,
                "epsilon": float(anova.epsilon[peak]),
            }
            row |= {"peak_F": float(anova.f[peak]), "driving_degree": float(driving[voxels].mean())}
            row |= {"driving_degree_null": null_degree, **findings.direction(curves[-1], stages)}
            rows.append(row | self._loudness(clusters.labels == label))
        columns = findings.F_COLUMNS + findings.CONTRAST_COLUMNS * self.between
        return self._finish(clusters, self.mask, z, graph, "F", columns, rows, curves)

    def _signed(self, values: Array, mask: Array, graph: str | None) -> Finding:
        clusters = signed_cluster_test(values, mask, *self._flips)
        mean = values.mean(axis=0, dtype=np.float64)
        t = np.sign(mean) * np.sqrt(clusters.anova.f)
        z = -np.sign(mean) * special.ndtri(clusters.anova.p.clip(1e-300) / 2)
        what = ("mean AoVH" if graph else "AVA") + ", first minus second stage" * self.between
        name, df = self.name("statmap", **_measure(graph), stat="t"), len(values) - 1
        self.writer.image(
            name, unmask(t, mask), self.cohort.grid, f"t of {what}", DegreesOfFreedom=df
        )
        rows = []
        for label in range(1, findings.surviving(clusters, self.cohort.inference) + 1):
            voxels, peak, row = findings.locate(clusters, label, mask, self.cohort.grid, z)
            row |= {"peak_t": float(t[peak]), "df": df, "mean": float(mean[voxels].mean())}
            rows.append(row | self._loudness(clusters.labels == label))
        columns = findings.T_COLUMNS + ("sd_ratio",) * self.between
        return self._finish(clusters, mask, z, graph, "t", columns, rows, [])

    def _finish(
        self,
        clusters: Clusters,
        mask: Array,
        z: Array,
        graph: str | None,
        statistic: str,
        columns: tuple[str, ...],
        rows: list[dict[str, Any]],
        curves: list[Array],
    ) -> Finding:
        """Write the surviving clusters and their table."""
        labels = np.where(clusters.labels <= len(rows), clusters.labels, 0)
        tag = "t" if statistic == "t" else ""
        name = self.name("dseg", **_measure(graph), desc=f"{tag}clusters")
        self.writer.image(
            name, labels, self.cohort.grid, f"Surviving clusters of {statistic}", VoxelP=VOXEL_P
        )
        rows = [{column: row[column] for column in columns} for row in rows]
        table = tsv_text(columns, (row.values() for row in rows))
        name = self.name("clusters", **_measure(graph), desc=tag)
        self.writer.table(name, table, f"Surviving clusters of {statistic}, largest first")
        about = self.comparison.stages, graph, statistic, len(self.comparison.members)
        return Finding(
            *about, np.flatnonzero(labels), z[labels[mask] > 0], rows, clusters.null, curves
        )

    @property
    def _flips(self) -> tuple[float, int, int, int]:
        inference = self.cohort.inference
        return VOXEL_P, inference.n_permutations, inference.random_seed, self.n_jobs

    @cached_property
    def _sd(self) -> Array:
        return self._load_sides("sd")

    def _loudness(self, cluster: Array) -> dict[str, float]:
        """The geometric mean over participants of the first stage's SD over the second's."""
        if not self.between:
            return {}
        sd = self._sd[..., cluster[self.mask]].mean(axis=-1)
        return {"sd_ratio": float(np.exp(np.log(sd[:, 0] / sd[:, 1]).mean()))}

    def _load_sides(self, suffix: str) -> Array:
        return self._load(suffix, [{"side": stage} for stage in self.comparison.stages])[:, :, 0]

    def _load(self, suffix: str, levels: list[dict[str, str]], n_volumes: int = 1) -> Array:
        """The members' maps within the mask, as (participants, levels, volumes, voxels)."""
        voxels, members = fortran_indices(self.mask), self.comparison.members
        values = np.empty((len(members), len(levels), n_volumes, len(voxels)), np.float32)

        def read(index: tuple[int, ...]) -> None:
            name = members[index[0]].names(suffix, **levels[index[1]])
            for volumes, block in open_image(
                self.cohort.out_dir / f"{name}.nii.gz"
            ).stored_blocks():
                values[index][volumes] = block.take(voxels, axis=1)

        thread_map(read, np.ndindex(values.shape[:2]), self.n_jobs)
        return values


def _measure(graph: str | None) -> dict[str, str]:
    return {"graph": graph} if graph else {"measure": "ava"}
