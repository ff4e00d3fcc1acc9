"""What a domain is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.settings import Inference


@dataclass(frozen=True)
class Domain(ABC):
    """A set of places. A mask has its `shape`; values hold a mask's places in C order."""

    noun: ClassVar[str]
    extension: ClassVar[str]
    has_clusters: ClassVar[bool]

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @property
    @abstractmethod
    def entities(self) -> dict[str, str]:
        """What names it in a file's name."""

    @property
    def findings_noun(self) -> str:
        return "clusters" if self.has_clusters else self.noun

    def check_inference(self, inference: Inference) -> None:
        if not self.has_clusters and (inference.inference == "paper" or inference.cluster_size):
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
    def locate(self, peak: int, size: int) -> dict[str, Any]:
        """The columns of a table that say where a finding is. `peak` is a flat index."""
