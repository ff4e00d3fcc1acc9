"""What a test is, and how its statistics become results."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.group.data import DesignData
from vga_fmri.group.results import Files, Image, Result, TestedMap
from vga_fmri.group.scales import Scale
from vga_fmri.settings import FAMILY_P, VOXEL_P
from vga_fmri.stats import Clusters
from vga_fmri.stats.anova import Scores, as_z
from vga_fmri.stats.clusters import flip_clusters
from vga_fmri.stats.estimates import Estimate
from vga_fmri.stats.largest import largest_statistic_test
from vga_fmri.stats.linear import Model


@dataclass(frozen=True)
class Observations:
    """A model's rows (rows, places), at the places of a scale where it can be fitted."""

    scale: Scale
    participants: Sequence[str]
    model: Model
    rows: Array  # positive towards peaks
    tested: Array  # which of the scale's places those are

    @classmethod
    def where_testable(cls, data: DesignData, scale: Scale, rows: Array) -> Observations | None:
        model = data.design.model
        starts = np.unique(model.owners, return_index=True)[1]
        places = np.flatnonzero(scale.domain.testable(np.isfinite(rows[starts])))
        is_estimable = np.zeros(len(places), bool)
        for part, _, some in (
            model.by_rows_present(rows.take(places, axis=1)) if len(places) else ()
        ):
            is_estimable[some] = part.is_estimable
        places = places[is_estimable]
        if not len(places):
            return None
        return cls(scale, data.design.measured, model, rows.take(places, axis=1), places)

    @cached_property
    def mask(self) -> Array:
        return self.scale.mask_of(self.tested)

    @cached_property
    def neighbours(self) -> Array | None:
        return self.scale.domain.neighbours(self.mask)


@dataclass(frozen=True)
class Statistics:
    """What a test finds in its observations: clusters and maps."""

    clusters: Clusters
    values: Array  # F, or a t that is positive towards peaks
    p: Array
    signs: Array
    files: Files
    images: dict[str, Image]


class Test(ABC):
    is_headline: ClassVar[bool] = False
    section: ClassVar[str] = "signed"  # of the report, that shows its maps
    sentence: ClassVar[str] = ""  # for the methods paragraph

    @property
    @abstractmethod
    def name(self) -> str:
        """In tables."""

    @property
    @abstractmethod
    def title(self) -> str:
        """In figures."""

    @abstractmethod
    def run(self, data: DesignData) -> Iterator[TestedMap]:
        """A map for each scale that it applies to; none if it does not apply to the design."""

    def tabulate(self, data: DesignData, observed: Observations, found: Statistics) -> TestedMap:
        return TestedMap(
            design=data.design,
            test=self,
            scale=observed.scale,
            n_participants=len(observed.participants),
            is_signed=observed.model.is_signed,
            tested=observed.tested,
            z=(found.signs * as_z(found.p / 2)).astype(np.float32),
            results=list(self._results(data, observed, found)),
            null=found.clusters.null,
            draws=data.flips(observed.participants)[1],
            files=found.files,
            images=found.images,
        )

    def _results(
        self, data: DesignData, observed: Observations, found: Statistics
    ) -> Iterator[Result]:
        domain, clusters = observed.scale.domain, found.clusters
        p_fwe = data.design.held(clusters.p_fwe)
        extent = None if self.is_headline else domain.applicable(data.inference).cluster_size
        n_kept = int((clusters.sizes >= extent if extent else p_fwe <= FAMILY_P).sum())
        n_listed, indices = domain.n_listed(n_kept, len(p_fwe)), np.flatnonzero(observed.mask)
        listed = [np.flatnonzero(clusters.labels == label) for label in range(1, n_listed + 1)]
        means = np.array([observed.rows[:, places].mean(axis=1, dtype=float) for places in listed])
        estimates = observed.model.estimate(means.T).T.tolist() if listed else []
        for index, (places, (effect, margin, n)) in enumerate(zip(listed, estimates, strict=True)):
            peak = int(places[as_z(found.p[places]).argmax()])
            location = domain.locate(indices[peak], len(places))
            if "region" not in location:
                atlas = data.store.atlas
                location["region"] = atlas.name_of(indices[places]) if atlas else None
            result = Result(
                location=location,
                places=observed.tested[places],
                peak=peak,
                rows=means[index],
                estimate=Estimate(effect, effect - margin, effect + margin, int(n)),
                statistic=float(found.values[peak]),
                p=float(found.p[peak]),
                p_fwe=float(p_fwe[index]),
                strength=float(clusters.strengths[index]),
                is_kept=index < n_kept,
            )
            if result.is_kept and data.design.is_contrast:
                result.details["sd_ratio"] = data.sd_ratio(observed.scale.sources_of(result.places))
            yield result


def flip_test(data: DesignData, observed: Observations, scores: Scores) -> Clusters:
    """That the mean of each participant's scores is 0."""
    flips, neighbours = data.flips(observed.participants)[0], observed.neighbours
    if neighbours is not None:
        return flip_clusters(scores, neighbours, flips, VOXEL_P, data.n_jobs)
    counts = np.isfinite(observed.rows).sum(axis=0)
    return largest_statistic_test(replace(scores, counts=counts), flips, data.n_jobs)


def spell_df(df: Array | int) -> str:
    return f"up to {np.max(df)}" if np.ndim(df) else str(df)
