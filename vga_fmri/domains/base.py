"""What a domain is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.settings import Inference

if TYPE_CHECKING:
    from vga_fmri.domains.figures import Figures

Location = dict[str, Any]  # the columns of a table that say where a result is


@dataclass(frozen=True)
class Domain(ABC):
    """A set of places. A mask has its `shape`; values hold a mask's places in C order."""

    noun: ClassVar[str]
    result_noun: ClassVar[str]  # what a test finds in it
    extension: ClassVar[str]
    sentences: ClassVar[str]  # the template that has its words for the report
    results_description: ClassVar[str]
    if_uncovered: ClassVar[str]  # what becomes of places that a participant lacks
    result_files: ClassVar[tuple[str, ...]] = ()  # the suffixes of a test's files beside its maps
    has_named_places: ClassVar[bool] = False

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @property
    @abstractmethod
    def entities(self) -> dict[str, str]:
        """What names it in a file's name."""

    @property
    def networks(self) -> dict[str, Array]:
        """The flat indices of each network's places."""
        return {}

    def applicable(self, inference: Inference) -> Inference:
        """The same, without the options that have no meaning here."""
        return inference

    def check_inference(self, inference: Inference) -> None:
        if self.applicable(inference) != inference:
            raise InputError(
                f"--inference paper and --cluster-size are about clusters, and {self.noun} have "
                "none. Drop the option."
            )

    @classmethod
    @abstractmethod
    def shared_by(cls, domains: Mapping[str, Self]) -> Self:
        """See `shared_domain`."""

    @abstractmethod
    def expand(self, values: Array, mask: Array, outside: float = 0) -> Array:
        """`values` (places, ...) on the whole domain."""

    @abstractmethod
    def write(self, path: Path, whole: Array, columns: Sequence[str]) -> None: ...

    def write_shares(
        self, path: Path, shares: Array, mask: Array, columns: Sequence[str], n_nodes: int
    ) -> None:
        """For `shares` (places of `mask`, columns) of so many nodes, from −1 to 1."""
        self.write(path, self.expand(shares, mask), columns)

    @abstractmethod
    def reader(self, stored_on: Self, mask: Array) -> Callable[[Path], Array]:
        """What reads (columns, places of `mask`) from files that were written for `stored_on`."""

    @abstractmethod
    def testable(self, covered: Array) -> Array:
        """Which places get a test, given who covers each: (participants, ...)."""

    @abstractmethod
    def neighbours(self, mask: Array) -> Array | None:
        """For each place, those that join it in a cluster. None if there are no clusters."""

    def smooth(self, values: Array, mask: Array, fwhm: float) -> None:  # noqa: B027
        """Blur each column of `values` (places, columns) in place, if places have neighbours."""

    @abstractmethod
    def spans_brain(self, mask: Array) -> bool:
        """Whether these places are so many that their mean signal is a global one."""

    @abstractmethod
    def n_listed(self, n_surviving: int, n_results: int) -> int:
        """How many of a test's results get a row in results.tsv."""

    @abstractmethod
    def locate(self, peak: int, size: int) -> Location:
        """`peak` is a flat index."""

    @abstractmethod
    def told_together[Item](self, alike: list[Item]) -> list[list[Item]]:
        """Split results that lean the same way into the findings that the report tells."""

    @abstractmethod
    def describe(self, locations: Sequence[Location], n_tested: int) -> str:
        """Where one such finding is, in words."""

    @abstractmethod
    def figures(self, boldref: Path) -> Figures:
        """`boldref` is where a participant's mean image would be."""

    @abstractmethod
    def own_map(self, values: Array, mask: Array, pictures: Sequence[Array]) -> tuple[str, str]:
        """A participant's asymmetry as an SVG, and how to read it. `pictures` show their head."""

    def overlay(self, picture: Array) -> tuple[str, str]:
        """One of those as an SVG, and the end of its caption."""
        raise NotImplementedError(f"{self.noun} have no pictures of the head")
