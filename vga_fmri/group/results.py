"""What every test gives: a map at each scale, and a result for each of its clusters or regions."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.domains.base import Location
from vga_fmri.group.design import Design
from vga_fmri.group.scales import Scale
from vga_fmri.settings import FAMILY_P
from vga_fmri.stats.estimates import Estimate

if TYPE_CHECKING:
    from vga_fmri.group.tests.base import Test


@dataclass(eq=False)
class Result:
    """A cluster, a region, a network or the whole brain, under one test."""

    location: Location
    places: Array  # among those of its scale
    peak: int  # among those that were tested
    rows: Array  # of the model, averaged over its places
    estimate: Estimate
    statistic: float
    p: float
    p_fwe: float
    strength: float  # what the null is compared with
    is_kept: bool  # within its map: by p_fwe, or by --cluster-size
    p_study: float | None = None
    stands_out: bool | None = None  # from the whole brain's own lean
    details: dict[str, Any] = field(default_factory=dict)  # its test's own columns

    @property
    def side(self) -> str | None:
        effect = self.estimate.effect
        return "peaks" if effect > 0 else "pits" if effect < 0 else None

    @property
    def survives_study(self) -> bool:
        return self.p_study is not None and self.p_study <= FAMILY_P

    @property
    def columns(self) -> dict[str, Any]:
        """By the names that tables give them."""
        return {
            **self.location,
            "side": self.side,
            **dict(zip(("effect", "ci_low", "ci_high", "n"), self.estimate, strict=True)),
            "statistic": self.statistic,
            "p": self.p,
            "p_fwe": self.p_fwe,
            "p_study": self.p_study,
            **self.details,
        }


class Image(NamedTuple):
    """A statistic's map, to be written."""

    values: Array  # (tested places, ...)
    description: str


@dataclass(frozen=True)
class Files:
    """How a test's files are named, and what its table of clusters adds."""

    entities: dict[str, str]
    columns: tuple[str, ...]
    tag: str = ""  # tells its clusters from those of an ANOVA with the same entities


@dataclass(eq=False)
class TestedMap:
    """One test of one design at one scale. Its results come strongest first."""

    __test__ = False  # pytest would collect it by its name

    design: Design
    test: Test
    scale: Scale
    n_participants: int
    is_signed: bool
    tested: Array  # the places of the scale that enough participants have
    z: Array  # at those; it has their p, two-sided, and the sign of their effect
    results: list[Result]
    null: Array  # the largest strength in each draw, the observed data first
    draws: Array  # which of those each flip of the whole study amounts to
    files: Files
    images: dict[str, Image] = field(default_factory=dict)  # by statistic, until they are written
    curves: list[Array] = field(default_factory=list)  # (participants, 2, degrees) of kept results

    @property
    def heading(self) -> str:
        title = self.design.title
        return title if self.test.is_headline else f"{title}, {self.test.title}"

    @property
    def kept(self) -> list[Result]:
        return [result for result in self.results if result.is_kept]

    @property
    def identity(self) -> dict[str, str | None]:
        """The first columns of its rows in a table."""
        term = self.design.term.name if self.design.term else None
        return {"contrast": self.design.name, "term": term, "test": self.test.name}

    def expand(self, values: Array, outside: float = 0) -> Array:
        """From the tested places to the whole domain."""
        return self.scale.domain.expand(values, self.scale.mask_of(self.tested), outside)

    def labels(self, results: list[Result]) -> Array:
        """The whole domain, with these results numbered from 1."""
        labels, indices = np.zeros(self.scale.mask.shape, np.int32), np.flatnonzero(self.scale.mask)
        for number, result in enumerate(results, 1):
            labels.put(indices[result.places], number)
        return labels
