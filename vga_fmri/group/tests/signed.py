"""The test of one score: a t, or an F for a model's term with several columns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.group.data import DesignData
from vga_fmri.group.results import Files, Image, TestedMap
from vga_fmri.group.tests.base import Observations, Statistics, Test, flip_test, spell_df
from vga_fmri.measures.base import Score, SignedTest
from vga_fmri.settings import VOXEL_P
from vga_fmri.stats import Clusters
from vga_fmri.stats.anova import as_z, weighted_scores
from vga_fmri.stats.residual_flips import Clustering, model_test


@dataclass(frozen=True)
class ScoreTest(Test):
    score: Score
    names: SignedTest

    @property
    def name(self) -> str:
        return self.names.name

    @property
    def title(self) -> str:
        return self.names.title

    def run(self, data: DesignData) -> Iterator[TestedMap]:
        for scale, rows in data.rows(self.score).items():
            if observed := Observations.where_testable(data, scale, rows):
                yield (self._of_term if data.design.term else self._of_mean)(data, observed)

    def _of_term(self, data: DesignData, observed: Observations) -> TestedMap:
        neighbours, flips = observed.neighbours, data.flips(observed.participants)[0]
        clustering = None if neighbours is None else Clustering(neighbours, VOXEL_P)
        found = model_test(observed.rows, observed.model, flips, clustering, n_jobs=data.n_jobs)
        entities, statistic = self.names.model_entities, "t" if observed.model.is_signed else "F"
        return tabulate_model(self, data, observed, observed.rows, *found, entities, statistic)

    def _of_mean(self, data: DesignData, observed: Observations) -> TestedMap:
        """The same test, for a design without nuisance, by a kernel that is twice as fast."""
        scales, known = observed.model.tested[:, 0], np.nan_to_num(observed.rows)
        own_scales = np.isfinite(observed.rows) * scales[:, None].astype(np.float32)
        clusters = flip_test(data, observed, weighted_scores(known, own_scales))
        anova, signs = clusters.anova, np.sign(scales @ known)
        t, df, sign = signs * np.sqrt(anova.f), anova.df[1], self.names.sign
        description = (
            f"t({spell_df(df)}) of {self.names.quantity}; of a contrast, first minus second"
        )
        files = Files(self.names.stage_entities, ("peak_t", "df", "mean"), "t")
        found = Statistics(clusters, t, anova.p, signs, files, {"t": Image(sign * t, description)})
        tested = self.tabulate(data, observed, found)
        for result in tested.kept:
            result.details |= {
                "peak_t": sign * result.statistic,
                "df": int(np.broadcast_to(df, t.shape)[result.peak]),
                "mean": sign * result.estimate.effect,
            }
        return tested


def tabulate_model(
    test: Test,
    data: DesignData,
    observed: Observations,
    fitted: Array,
    clusters: Clusters,
    signs: Array,
    entities: dict[str, str],
    statistic: str,
) -> TestedMap:
    """What `model_test` found in the rows `fitted`, with "t" or "F" as its statistic."""
    anova, design, is_signed = clusters.anova, data.design, observed.model.is_signed
    values = signs * np.sqrt(anova.f) if statistic == "t" else anova.f
    towards = "; positive towards peaks" * is_signed
    images = {
        statistic: Image(values, f"{statistic} of {design.title}{towards * (statistic == 't')}"),
        "p": Image(anova.p, "Uncorrected p"),
        "z": Image(signs * as_z(anova.p / 2), f"That p as a two-sided z{towards}"),
    }
    if is_signed:
        what = f"Asymmetry, {design.term.comparison}" if design.term else "Mean asymmetry"
        images["effect"] = Image(observed.model.estimate(fitted)[0], f"{what}, as tested{towards}")
    files = Files(entities, (f"peak_{statistic}", "df1", "df2"))
    tested = test.tabulate(
        data, observed, Statistics(clusters, values, anova.p, signs, files, images)
    )
    for result in tested.kept:
        own = result.statistic, anova.df[0], float(anova.df[1][result.peak])
        result.details |= dict(zip(files.columns, own, strict=True))
    return tested
