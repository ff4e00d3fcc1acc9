"""The group tests of one stage or contrast."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy import special

from vga_fmri.analysis.cohort import Cohort, Comparison
from vga_fmri.analysis.findings import Finding, Tested, direction, record_finding
from vga_fmri.analysis.group_files import GroupFiles
from vga_fmri.arrays import Array
from vga_fmri.bids.images import unmask
from vga_fmri.settings import VOXEL_P
from vga_fmri.stats import cluster_test, paper_cluster_test, signed_cluster_test

NARROW_VIEW = 0.1  # missing this share of what most participants cover is flagged
_SMALLEST_P = 1e-300


@dataclass
class Outcome:
    comparison: Comparison
    folder: Path
    why_skipped: str | None
    n_voxels: int = 0
    narrow: dict[str, float] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


def run_comparison(
    cohort: Cohort, comparison: Comparison, folder: Path, n_jobs: int = 1
) -> Outcome:
    if comparison.why_skipped:
        return Outcome(comparison, folder, comparison.why_skipped)
    files = GroupFiles(cohort, comparison, folder, n_jobs)
    coverage = files.masks.sum(axis=0, dtype=np.int16)
    files.write_image("statmap", coverage, "Participants per voxel", stat="coverage")
    narrow = _narrow_views(comparison, files.masks[:, 2 * coverage >= len(files.masks)])
    if not files.mask.any():
        return Outcome(comparison, folder, "no voxel is covered by all", 0, narrow)
    files.write_image("mask", files.mask.astype(np.uint8), "The voxels tested")
    findings = [finding for graph in cohort.graphs for finding in _test_graph(files, graph)]
    ava = files.per_stage("ava")
    findings += _test_signed(files, ava[:, 0] - ava[:, 1:].sum(axis=1), None)
    return Outcome(comparison, folder, None, int(files.mask.sum()), narrow, findings)


def _narrow_views(comparison: Comparison, usual_voxels: Array) -> dict[str, float]:
    missed = (~usual_voxels).sum(axis=1) / max(usual_voxels.shape[1], 1)
    shares = zip(comparison.members, missed.tolist(), strict=True)
    return {member.names.participant: share for member, share in shares if share > NARROW_VIEW}


def _test_graph(files: GroupFiles, graph: str) -> list[Finding]:
    y = files.curves(graph)
    mean_aovh = np.array([(first - second).mean(axis=0) for first, second in y])
    return [_test_interaction(files, y, graph), *_test_signed(files, mean_aovh, graph)]


def _test_interaction(files: GroupFiles, y: Array, graph: str) -> Finding:
    mask, inference, seed = files.mask, files.cohort.inference, files.cohort.inference.random_seed
    if inference.inference == "paper":
        clusters = paper_cluster_test(y, mask, seed=seed, n_jobs=files.n_jobs)
        p, df_scale, correction = clusters.anova.p_uncorrected, np.ones(mask.sum()), "none"
    else:
        clusters = cluster_test(y, mask, VOXEL_P, inference.n_permutations, seed, files.n_jobs)
        p, df_scale, correction = clusters.anova.p, clusters.anova.epsilon, "Greenhouse–Geisser"
    anova, z = clusters.anova, -special.ndtri(p.clip(_SMALLEST_P, 1 - 1e-15))
    driving = files.driving_degrees(graph).mean(axis=0)
    null_degree = float(np.mean([member.null_degree[graph] for member in files.comparison.members]))
    first, second = y.mean(axis=0, dtype=np.float64)
    maps = {
        "F": (anova.f, f"F{anova.df} of the interaction with Bin"),
        "p": (p, f"Voxelwise p; correction of the degrees of freedom: {correction}"),
        "z": (z, "That p as a one-sided z"),
        "epsilon": (anova.epsilon, "Greenhouse–Geisser ε"),
        "eta2": (anova.partial_eta_squared, "Partial η² of the interaction"),
        "aovh": ((first - second).T, "Mean AoVH at degrees 2…9; of a contrast, first minus second"),
        "drivingdegree": (driving, f"Mean driving degree; noise gives {null_degree:.2f}"),
    }
    for stat, (values, description) in maps.items():
        volume = unmask(values, mask, outside=int(stat == "p"))
        files.write_image("statmap", volume, description, graph=graph, stat=stat)

    tested, rows, curves = Tested(graph, "F", clusters, mask, z), [], []
    for voxels, peak in tested.surviving(inference):
        curves.append(y.take(voxels, axis=-1).mean(axis=-1, dtype=np.float64))
        rows.append({
            "peak_F": float(anova.f[peak]),
            "df1": float(anova.df[0] * df_scale[peak]),
            "df2": float(anova.df[1] * df_scale[peak]),
            "epsilon": float(anova.epsilon[peak]),
            "driving_degree": float(driving[voxels].mean()),
            "driving_degree_null": null_degree,
            **direction(curves[-1], files.comparison.stages),
        })  # fmt: skip
    return record_finding(files, tested, rows, curves)


def _test_signed(files: GroupFiles, values: Array, graph: str | None) -> list[Finding]:
    """The t test of mean AoVH or, without a graph, of AVA, wherever everyone has a value."""
    defined, inference = np.isfinite(values.sum(axis=0)), files.cohort.inference
    if not defined.any():
        return []
    values, mask = values.compress(defined, axis=1), unmask(defined, files.mask) > 0
    flips = inference.n_permutations, inference.random_seed, files.n_jobs
    clusters = signed_cluster_test(values, mask, VOXEL_P, *flips)
    mean, df = values.mean(axis=0, dtype=np.float64), len(values) - 1
    t = np.sign(mean) * np.sqrt(clusters.anova.f)
    z = -np.sign(mean) * special.ndtri(clusters.anova.p.clip(_SMALLEST_P) / 2)
    tested = Tested(graph, "t", clusters, mask, z)
    description = f"t({df}) of {'mean AoVH' if graph else 'AVA'}; of a contrast, first minus second"
    files.write_image("statmap", unmask(t, mask), description, **tested.entities, stat="t")
    rows = [
        {"peak_t": float(t[peak]), "df": df, "mean": float(mean[voxels].mean())}
        for voxels, peak in tested.surviving(inference)
    ]
    return [record_finding(files, tested, rows, [])]
