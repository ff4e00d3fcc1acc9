"""What a domain draws for the group's report."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vga_fmri.arrays import Array


@dataclass(frozen=True)
class ShownMap:
    """A thresholded map. Its arrays have the domain's shape."""

    heading: str
    n_participants: int
    is_signed: bool
    z: Array  # NaN where nothing was tested
    survives: Array
    locations: list[dict[str, Any]]  # of the results that survive, the strongest first


class Figures(ABC):
    """`criterion` names the p that decided what survives."""

    @abstractmethod
    def maps(self, maps: Sequence[ShownMap], criterion: str) -> Figure:
        """A row for each."""

    @abstractmethod
    def headline_maps(self, maps: Sequence[ShownMap]) -> dict[str, tuple[Figure, str]]:
        """The figures of the combined test and their captions, by the names of their files."""

    def viewers(self, maps: Sequence[ShownMap]) -> dict[str, str]:
        """HTML documents in which to click through the maps, by heading."""
        return {}

    @abstractmethod
    def null(self, axes: Axes, null: Array, found: Array) -> None:
        """Draw the null's largest strengths, and mark those that were found."""
