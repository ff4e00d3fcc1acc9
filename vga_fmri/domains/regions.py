"""Named regions, in tables with a row each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.domains.base import Domain, Location
from vga_fmri.domains.networks import networks_by_name
from vga_fmri.errors import InputError, require_agreement
from vga_fmri.settings import MIN_PARTICIPANTS, Inference
from vga_fmri.tables import tsv_text

if TYPE_CHECKING:
    from vga_fmri.domains.figures import Figures

_MOST_NAMES = 3
_FEWEST_FOR_A_BRAIN = 20
# Atlases of one family share most names: nine in ten, for Schaefer's 900 and 1,000 regions.
_MOST_LACKING_SHARE, _MOST_LACKING_COUNT = 0.05, 2


@dataclass(frozen=True)
class Regions(Domain):
    atlas: str
    names: tuple[str, ...]
    stated_networks: tuple[str | None, ...] = ()  # by an atlas's table
    noun = "regions"
    extension = ".tsv"
    result_noun = "regions"
    sentences = "regions.html"
    results_description = "Each region under each test, from the graphs of the region's own series"
    if_uncovered = "those regions are tested on the others."
    has_named_places = True

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.names),)

    @property
    def entities(self) -> dict[str, str]:
        return {"atlas": self.atlas}

    @property
    def networks(self) -> dict[str, Array]:
        of_regions = np.array(self._network_of_each, object)
        return {name: np.flatnonzero(of_regions == name) for name in filter(None, of_regions)}

    @property
    def _network_of_each(self) -> Sequence[str | None]:
        return self.stated_networks or networks_by_name(self.names)

    def applicable(self, inference: Inference) -> Inference:
        return replace(inference, inference=Inference.inference, cluster_size=None)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(stored["atlas"], tuple(stored["names"]))

    @classmethod
    def shared_by(cls, domains: Mapping[str, Self]) -> Self:
        """Regions go by name, and each owner may lack a few of the fullest one's."""
        require_agreement("atlas", {owner: domain.atlas for owner, domain in domains.items()})
        fullest = max(domains, key=lambda owner: len(domains[owner].names))
        usual = domains[fullest].names
        allowed = max(_MOST_LACKING_SHARE * len(usual), min(_MOST_LACKING_COUNT, len(usual) // 3))
        for owner, domain in domains.items():
            unshared = set(usual) ^ set(domain.names)
            if len(unshared) > allowed or (unshared and domain._is_numbered):
                raise InputError(
                    f"{owner}: its {len(domain.names)} regions are not the {len(usual)} of "
                    f"{fullest}; {len(unshared)} names are in only one, such as {min(unshared)!r}. "
                    "Use one atlas for all runs, with a column of n/a for a region that one lacks."
                )
        others = (name for domain in domains.values() for name in domain.names)
        return cls(domains[fullest].atlas, tuple(dict.fromkeys([*usual, *others])))

    @property
    def _is_numbered(self) -> bool:
        """Whether the names only count columns, so that they cannot say which one is lacking."""
        stem = self.names[0].rstrip("01")
        counts = ([f"{stem}{i + start}" for i in range(len(self.names))] for start in (0, 1))
        return list(self.names) in counts

    def expand(self, values: Array, mask: Array, outside: float = 0) -> Array:
        """A table can say n/a, so it needs no number for `outside`."""
        whole = np.full(self.shape + values.shape[1:], np.nan, np.float32)
        whole[mask] = values
        return whole

    def write(self, path: Path, whole: Array, columns: Sequence[str]) -> None:
        columns = ["value"] if whole.ndim == 1 else list(columns)
        rows = zip(self.names, *whole.reshape(len(whole), -1).T, strict=True)
        path.write_text(tsv_text(["region", *columns], rows), encoding="utf-8")

    def reader(self, stored_on: Self, mask: Array) -> Callable[[Path], Array]:
        def read(path: Path) -> Array:
            header, *lines = path.read_text(encoding="utf-8").replace("\tn/a", "\tnan").split("\n")
            n_columns = header.count("\t")
            stored = [line.rsplit("\t", n_columns)[1:] for line in lines[:-1]]
            by_name = dict(zip(stored_on.names, stored, strict=True))
            rows = [by_name.get(name, ["nan"] * n_columns) for name in self.names]
            return np.array(rows, np.float32)[mask].T

        return read

    def testable(self, covered: Array) -> Array:
        return np.asarray(covered.sum(axis=0) >= MIN_PARTICIPANTS)

    def neighbours(self, mask: Array) -> None:
        return None

    def spans_brain(self, mask: Array) -> bool:
        return bool(mask.sum() >= _FEWEST_FOR_A_BRAIN)

    def n_listed(self, n_surviving: int, n_results: int) -> int:
        return n_results

    def locate(self, peak: int, size: int) -> Location:
        return {"region": self.names[peak]}

    def told_together[Item](self, alike: list[Item]) -> list[list[Item]]:
        return [alike]

    def describe(self, locations: Sequence[Location], n_tested: int) -> str:
        names = [location["region"] for location in locations]
        if len(names) <= _MOST_NAMES:
            return f"the {self.noun[: None if len(names) > 1 else -1]} {', '.join(names)}"
        strongest = ", ".join(names[:_MOST_NAMES])
        return f"{len(names)} of {n_tested} {self.noun}, most clearly {strongest}"

    def figures(self, boldref: Path) -> Figures:
        from vga_fmri.domains.region_figures import RegionFigures  # matplotlib is slow to import

        return RegionFigures(self.names, self._network_of_each)

    def own_map(self, values: Array, mask: Array, pictures: Sequence[Array]) -> tuple[str, str]:
        from vga_fmri.drawing.page import SIDE_COLOURS, render  # `check` draws nothing

        largest = float(np.abs(values).max()) or 1.0
        shares, ends = self.expand(values / largest, mask), (self.names[0], self.names[-1])
        content = {"shares": shares.round(3).tolist(), "largest": largest, "names": ends}
        chart = render("regions.svg", **content, colours=SIDE_COLOURS)
        return chart, "each region in the atlas's order; upwards is towards peaks"


class Networks(Regions):
    """Each is the mean of its regions."""

    noun = result_noun = "networks"
