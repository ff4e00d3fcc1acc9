"""Named regions, in tables with a row each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.domains.base import Domain
from vga_fmri.errors import InputError, require_agreement
from vga_fmri.settings import MIN_PARTICIPANTS
from vga_fmri.tables import tsv_text

# Atlases of one family share most names: nine in ten, for Schaefer's 900 and 1,000 regions.
_MOST_LACKING_SHARE, _MOST_LACKING_COUNT = 0.05, 2


@dataclass(frozen=True)
class Regions(Domain):
    atlas: str
    names: tuple[str, ...]
    noun = "regions"
    extension = ".tsv"
    has_clusters = False

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.names),)

    @property
    def entities(self) -> dict[str, str]:
        return {"atlas": self.atlas}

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

    def locate(self, peak: int, size: int) -> dict[str, Any]:
        return {"region": self.names[peak]}
