"""What a measure hands to the group level, and how it reads the participants' maps."""

from dataclasses import dataclass
from typing import Protocol

from vga_fmri.arrays import Array


class StoredMaps(Protocol):
    """The maps of one stage or contrast. NaN marks a region that a participant lacks."""

    @property
    def stages(self) -> tuple[str, ...]: ...

    def read(self, suffix: str, levels: list[dict[str, str]]) -> Array:
        """(participants, levels, columns, places), for the entities of each level."""

    def effect(self, suffix: str) -> Array:
        """(participants, places): a stage's values, or a contrast's first minus its second."""


@dataclass(frozen=True)
class Ingredient:
    """A score (participants, places) for the combined test."""

    name: str
    values: Array


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """One test. `asymmetry` (participants, places) is positive towards peaks."""

    test: str | None  # its name in results.tsv; None keeps it out of there
    title: str
    entities: dict[str, str]
    asymmetry: Array


@dataclass(frozen=True, kw_only=True)
class Curves(Evidence):
    """For the ANOVA: `levels` is (participants, 2, bins, places)."""

    levels: Array


@dataclass(frozen=True, kw_only=True)
class Score(Evidence):
    """For the t test of `asymmetry`. Its own files hold `quantity`, which is `sign` times that."""

    quantity: str
    sign: int = 1
