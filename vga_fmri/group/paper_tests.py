"""The paper's ANOVA, and the t test of an asymmetry: thresholded, and written as maps."""

from dataclasses import replace
from typing import Any

import numpy as np

from vga_fmri.arrays import Array, known_mean
from vga_fmri.group.files import GroupFiles
from vga_fmri.group.findings import Finding, ThresholdedMap, record_finding
from vga_fmri.measures.driving import NULL_DEGREE, driving_degree, histogram_gap
from vga_fmri.measures.evidence import Curves, Score
from vga_fmri.outputs.names import bids_name
from vga_fmri.settings import DEGREES, VIEWS, VOXEL_P
from vga_fmri.stats import Clusters, paper_cluster_test
from vga_fmri.stats.anova import Scores, as_z, interaction_scores, weighted_scores
from vga_fmri.stats.clusters import flip_clusters
from vga_fmri.stats.largest import largest_statistic_test
from vga_fmri.stats.linear import Model

_ANOVA_COLUMNS = (
    *("peak_F", "df1", "df2", "epsilon"),
    *("driving_degree", "driving_degree_null", "group_degree", "larger_view"),
)


def test_curves(files: GroupFiles, evidence: Curves) -> Finding:
    y, mask, domain, inference = evidence.levels, files.mask, files.domain, files.cohort.inference
    present = np.isfinite(evidence.asymmetry)
    if inference.inference == "paper" and domain.has_clusters:
        clusters = paper_cluster_test(y, mask, seed=inference.random_seed, n_jobs=files.n_jobs)
        clusters = replace(clusters, labels=clusters.labels[mask])
        p, df_scale, correction = clusters.anova.p_uncorrected, np.ones(mask.sum()), "none"
    else:
        scores = interaction_scores(y if present.all() else np.nan_to_num(y))
        clusters = _infer(files, scores, present, mask)
        p, df_scale, correction = clusters.anova.p, clusters.anova.epsilon, "Greenhouse–Geisser"
    anova, z = clusters.anova, as_z(p)
    driving = known_mean(files.read("drivingdegree", [evidence.entities])[:, 0, 0])
    noted = bids_name("drivingdegree", **evidence.entities)
    null_degree = float(np.mean([m.details[noted][NULL_DEGREE] for m in files.design.members]))
    first, second = known_mean(y)
    maps = {
        "F": (anova.f, f"F({anova.df[0]}, {_df(anova.df[1])}) of the interaction with Bin"),
        "p": (p, f"Uncorrected p; correction of the degrees of freedom: {correction}"),
        "z": (z, "That p as a one-sided z"),
        "epsilon": (anova.epsilon, "Greenhouse–Geisser ε"),
        "eta2": (anova.partial_eta_squared, "Partial η² of the interaction"),
        "aovh": ((first - second).T, "Mean AoVH at degrees 2…9; of a contrast, first minus second"),
        "drivingdegree": (driving, f"Mean driving degree; noise gives {null_degree:.2f}"),
    }
    for stat, (values, description) in maps.items():
        whole = domain.expand(values, mask, outside=int(stat == "p"))
        files.write_map("statmap", whole, description, **evidence.entities, stat=stat)

    unweighted = Model.of_mean(np.ones(len(y)))
    thresholded = ThresholdedMap(evidence, "F", anova.f, p, z, clusters, mask, unweighted)
    rows: list[dict[str, Any]] = []
    curves = []
    for places, peak in thresholded.surviving(inference):
        members = present[:, peak]
        curves.append(y.take(places, axis=-1).mean(axis=-1, dtype=np.float64)[members])
        rows.append({
            "peak_F": float(anova.f[peak]),
            "df1": float(anova.df[0] * df_scale[peak]),
            "df2": float(np.broadcast_to(anova.df[1], z.shape)[peak] * df_scale[peak]),
            "epsilon": float(anova.epsilon[peak]),
            "driving_degree": float(driving[places].mean()),
            "driving_degree_null": null_degree,
            **_direction(curves[-1], files.stages),
        })  # fmt: skip
    columns = *_ANOVA_COLUMNS, *(["larger_in"] if files.design.is_contrast else [])
    return replace(record_finding(files, thresholded, rows, columns), curves=curves)


def test_score(files: GroupFiles, evidence: Score, scales: Array) -> Finding | None:
    """The t test, wherever enough participants have a value. Each value comes times its scale."""
    domain = files.domain
    testable = domain.testable(np.isfinite(evidence.asymmetry))
    if not testable.any():
        return None
    values, mask = evidence.asymmetry.compress(testable, axis=1), files.mask.copy()
    mask[files.mask] = testable
    present, known = np.isfinite(values), np.nan_to_num(values)
    own_scales = present * scales[:, None].astype(np.float32)
    clusters = _infer(files, weighted_scores(known, own_scales), present, mask)
    anova, mean = clusters.anova, scales @ known / (scales @ own_scales)
    t, z = np.sign(mean) * np.sqrt(anova.f), np.sign(mean) * as_z(anova.p / 2)
    description = f"t({_df(anova.df[1])}) of {evidence.quantity}; of a contrast, first minus second"
    whole = domain.expand(evidence.sign * t, mask)
    files.write_map("statmap", whole, description, **evidence.entities, stat="t")
    evidence = replace(evidence, asymmetry=values)
    thresholded = ThresholdedMap(
        evidence, "t", t, anova.p, z, clusters, mask, Model.of_mean(scales)
    )
    rows = [
        {
            "peak_t": float(evidence.sign * t[peak]),
            "df": int(np.broadcast_to(anova.df[1], t.shape)[peak]),
            "mean": float(evidence.sign * mean[places].mean()),
        }
        for places, peak in thresholded.surviving(files.cohort.inference)
    ]
    return record_finding(files, thresholded, rows, ("peak_t", "df", "mean"))


def _direction(curves: Array, stages: tuple[str, ...]) -> dict[str, Any]:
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


def _infer(files: GroupFiles, scores: Scores, present: Array, mask: Array) -> Clusters:
    flips, _ = files.design.flips(files.cohort.inference)
    neighbours = files.domain.neighbours(mask)
    if neighbours is None:
        return largest_statistic_test(
            replace(scores, counts=present.sum(axis=0)), flips, files.n_jobs
        )
    return flip_clusters(scores, neighbours, flips, VOXEL_P, files.n_jobs)


def _df(df: Array | int) -> str:
    return f"up to {np.max(df)}" if np.ndim(df) else str(df)
