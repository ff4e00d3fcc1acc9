"""What a measure is. A *place* is a voxel or a region."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.measures.graphs import Pieces, Stretches, Windows


@dataclass(frozen=True)
class Totals:
    """A measure's columns for one stage, summed over a participant's runs."""

    stage: str
    columns: Array  # (places, columns)
    nodes: Array  # (places,): how many were counted, interpolated as the columns were
    n_nodes: int = 0  # the same, where every run covers a place
    lengths: tuple[int, ...] = ()  # of the segments, in time steps


@dataclass(frozen=True)
class Map:
    """One file of a participant's. `stage` is None for what both sides of a contrast share."""

    suffix: str
    values: Array  # (places,) or (places, degrees)
    description: str
    stage: str | None = None
    entities: dict[str, str] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)  # for its sidecar
    n_nodes: int | None = None  # if the values are shares of so many


@dataclass(frozen=True)
class SignedTest:
    """How the t test of a score is named. Its maps of stages hold `sign` times the score."""

    name: str
    title: str
    quantity: str  # what those maps are of
    stage_entities: dict[str, str]
    model_entities: dict[str, str]
    sign: int = 1


@dataclass(frozen=True)
class Score:
    """One number per place, from windows. It is positive towards peaks, if it has a side.

    Where segments stand in for windows, it comes from the degrees of `graph`, or else from the map
    that has its name.
    """

    name: str
    test: SignedTest | None = None
    is_control: bool = False  # then regions.tsv leaves it out
    graph: str | None = None
    weight_per_degree: tuple[float, ...] = ()  # of the AoVH


@dataclass(frozen=True)
class Measure:
    """Columns that add up over runs, the maps that follow from their sums, and its scores."""

    # Interpolation shrinks whatever is not linear in the counts: those take the nearest voxel.
    interpolated: ClassVar[bool] = True
    sentence: ClassVar[str] = ""  # for the methods paragraph

    def count(self, pieces: Pieces) -> Sequence[Array] | Array:
        """One run's columns (places, columns) for each set of pieces, or for the first few."""
        return ()

    def maps(self, sides: Sequence[Totals]) -> Iterator[Map]:
        """The maps of one stage, or of the two sides of a contrast."""
        return iter(())

    @property
    def window_scores(self) -> tuple[Score, ...]:
        """What it gives on windows. If anything, it has the two methods below."""
        return ()

    def count_windows(self, windows: Windows) -> Sequence[Array] | Array:
        """As `count`, for each set of windows."""
        return ()

    def window_values(self, totals: Totals) -> Array:
        """(places, `window_scores`)."""
        return np.column_stack([found.values for found in self.maps([totals])])


@dataclass(frozen=True)
class RunAverage(Measure, ABC):
    """One number per run and place, averaged over the runs by their nodes."""

    suffix: ClassVar[str]
    description: ClassVar[str]

    @abstractmethod
    def of_run(self, stretches: Stretches) -> Array:
        """(sets, places); NaN where it is undefined."""

    @property
    def window_scores(self) -> tuple[Score, ...]:
        return (Score(self.suffix),)

    def of_average(self, average: Array) -> Array:
        return average

    def count(self, pieces: Stretches) -> Array:
        return mean_columns(self.of_run(pieces)) * pieces.n_nodes[..., None]

    def count_windows(self, windows: Windows) -> Array:
        return self.count(windows)

    def maps(self, sides: Sequence[Totals]) -> Iterator[Map]:
        for side in sides:
            yield Map(self.suffix, self.of_average(mean_of(side)), self.description, side.stage)


def mean_columns(values: Array) -> Array:
    """Two columns, on a last axis, whose weighted sums give the mean of the values that exist."""
    exists = np.isfinite(values)
    return np.stack([exists, np.where(exists, values, 0)], axis=-1, dtype=np.float32)


def mean_of(totals: Totals) -> Array:
    """From the sums of `mean_columns`."""
    weight, total = totals.columns.T
    with np.errstate(invalid="ignore"):
        return np.asarray(total / weight)
