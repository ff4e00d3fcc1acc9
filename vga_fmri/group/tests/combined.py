"""The headline test. It combines places' evidence, by smoothing, variance and cluster mass."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.group.data import DesignData
from vga_fmri.group.results import TestedMap
from vga_fmri.group.tests.base import Observations, Test
from vga_fmri.group.tests.signed import tabulate_model
from vga_fmri.measures.base import Score
from vga_fmri.settings import COMBINED_FWHM, COMBINED_TEST, COMBINED_VOXEL_P, FAMILY_P
from vga_fmri.stats import Clusters
from vga_fmri.stats.residual_flips import Clustering, model_test


@dataclass(frozen=True)
class CombinedTest(Test):
    score: Score
    is_headline = True
    section = "headline"
    sentence = (
        "The primary test was of one graph's score (the natural graph's, if it was built), with "
        "variances shrunk by empirical Bayes (Smyth, 2004). A result stood out from the whole "
        "brain if it also survived once each participant's whole-brain mean was subtracted."
    )

    @property
    def name(self) -> str:
        return COMBINED_TEST

    @property
    def title(self) -> str:
        return COMBINED_TEST

    def run(self, data: DesignData) -> Iterator[TestedMap]:
        by_scale = data.rows(self.score)
        for scale, rows in by_scale.items():
            if not (observed := Observations.where_testable(data, scale, rows)):
                continue
            smoothed, (brain,) = observed.rows.copy(), (by_scale[s] for s in by_scale if s.is_brain)
            scale.domain.smooth(smoothed.T, observed.mask, COMBINED_FWHM)
            found, entities = _test(data, observed, smoothed), {"measure": COMBINED_TEST}
            tested = tabulate_model(self, data, observed, smoothed, *found, entities, "F")
            if tested.kept and np.nan_to_num(observed.rows - brain).any():
                _mark_standing_out(data, observed, smoothed - brain.astype(smoothed.dtype), tested)
            yield tested


def _test(data: DesignData, observed: Observations, rows: Array) -> tuple[Clusters, Array]:
    neighbours, flips = observed.neighbours, data.flips(observed.participants)[0]
    clustering = None if neighbours is None else Clustering(neighbours, COMBINED_VOXEL_P, True)
    return model_test(rows, observed.model, flips, clustering, True, data.n_jobs)


def _mark_standing_out(
    data: DesignData, observed: Observations, beyond: Array, tested: TestedMap
) -> None:
    """By the same test of the whole map. An interval at the result would have selection bias."""
    clusters, signs = _test(data, observed, beyond)
    p_fwe = np.append(1, data.design.held(clusters.p_fwe))
    stands_out = (p_fwe[clusters.labels] <= FAMILY_P) & (signs * tested.z > 0)
    for result in tested.kept:
        result.stands_out = bool(np.isin(result.places, observed.tested[stands_out]).any())
