"""The paper's test: the interaction of a repeated-measures ANOVA on the degree CDFs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vga_fmri.arrays import Array, known_mean
from vga_fmri.group.data import DesignData, scored
from vga_fmri.group.results import Files, Image, TestedMap
from vga_fmri.group.scales import Scale
from vga_fmri.group.tests.base import Observations, Statistics, Test, flip_test, spell_df
from vga_fmri.measures.degrees import SCORES
from vga_fmri.measures.driving import NULL_DEGREE, driving_degree, histogram_gap
from vga_fmri.outputs.names import bids_name
from vga_fmri.settings import DEGREES, VIEWS
from vga_fmri.stats import Clusters, paper_cluster_test
from vga_fmri.stats.anova import as_z, interaction_scores
from vga_fmri.stats.linear import Model

_COLUMNS = (
    *("peak_F", "df1", "df2", "epsilon"),
    *("driving_degree", "driving_degree_null", "group_degree", "larger_view"),
)


@dataclass(frozen=True)
class AnovaTest(Test):
    graph: str
    section = "paper"

    @property
    def name(self) -> str:
        return f"anova-{self.graph}"

    @property
    def title(self) -> str:
        return self.graph.upper()

    def run(self, data: DesignData) -> Iterator[TestedMap]:
        if not data.design.has_anovas:
            return
        driving = data.segment_maps("drivingdegree", [{"graph": self.graph}])
        for scale, curves in data.curves(self.graph).items():
            # Cuts leave a small bias in whole segments, which a mean over places would add up.
            if not scale.is_summary:
                yield self._at(data, scale, curves, known_mean(driving[scale][:, 0, 0]))

    def _at(self, data: DesignData, scale: Scale, curves: Array, driving: Array) -> TestedMap:
        design, asymmetry = data.design, scored(SCORES[self.graph][0], curves)
        unweighted, places = Model.of_mean(np.ones(len(curves))), np.arange(curves.shape[-1])
        observed = Observations(scale, design.in_anovas, unweighted, asymmetry, places)
        is_published = scale.domain.applicable(data.inference).inference == "paper"
        clusters = _clusters(data, observed, curves, is_published)
        anova, (first, second) = clusters.anova, known_mean(curves)
        p, epsilon = (anova.p_uncorrected, 1) if is_published else (anova.p, anova.epsilon)
        df1, df2 = (np.broadcast_to(df * epsilon, p.shape) for df in anova.df)
        correction = "none" if is_published else "Greenhouse–Geisser"
        noted = bids_name("drivingdegree", graph=self.graph)
        null_degree = float(np.mean([maps.details[noted][NULL_DEGREE] for maps in design.segments]))
        images = {
            "F": (
                anova.f,
                f"F({anova.df[0]}, {spell_df(anova.df[1])}) of the interaction with Bin",
            ),
            "p": (p, f"Uncorrected p; correction of the degrees of freedom: {correction}"),
            "z": (as_z(p), "That p as a one-sided z"),
            "epsilon": (anova.epsilon, "Greenhouse–Geisser ε"),
            "eta2": (anova.partial_eta_squared, "Partial η² of the interaction"),
            "aovh": (
                (first - second).T,
                "Mean AoVH at degrees 2…9; of a contrast, first minus second",
            ),
            "drivingdegree": (driving, f"Mean driving degree; noise gives {null_degree:.2f}"),
        }
        found = Statistics(
            clusters=clusters,
            values=anova.f,
            p=p,
            signs=np.where(known_mean(asymmetry) < 0, -1, 1),
            files=Files({"graph": self.graph}, _COLUMNS + ("larger_in",) * design.is_contrast),
            images={stat: Image(*image) for stat, image in images.items()},
        )
        tested = self.tabulate(data, observed, found)
        for result in tested.kept:
            peak, own = result.peak, curves.take(result.places, axis=-1)
            tested.curves.append(own.mean(axis=-1, dtype=float)[np.isfinite(result.rows)])
            result.details |= {
                "peak_F": result.statistic,
                "df1": float(df1[peak]),
                "df2": float(df2[peak]),
                "epsilon": float(anova.epsilon[peak]),
                "driving_degree": float(driving[result.places].mean()),
                "driving_degree_null": null_degree,
                **_direction(tested.curves[-1], design.stages),
            }
        return tested


def _clusters(
    data: DesignData, observed: Observations, curves: Array, is_published: bool
) -> Clusters:
    if is_published:
        mask, seed = observed.mask, data.inference.random_seed
        clusters = paper_cluster_test(curves, mask, seed=seed, n_jobs=data.n_jobs)
        return replace(clusters, labels=clusters.labels[mask])
    known = curves if np.isfinite(observed.rows).all() else np.nan_to_num(curves)
    return flip_test(data, observed, interaction_scores(known))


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
