"""Writing results and their sidecars in a work folder, from where they are published."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from platform import python_version
from typing import Any

from vga_fmri import __version__
from vga_fmri.arrays import Array
from vga_fmri.domains import Domain
from vga_fmri.outputs.migration import FORMAT_VERSION
from vga_fmri.settings import DEGREES, options_of
from vga_fmri.storage import json_text

NAME = "vga-fmri"
STAGED = ".staged"
_DEGREE_COLUMNS = tuple(f"degree_{k}" for k in DEGREES)
_LIBRARIES = (
    "formulaic",
    "matplotlib",
    "nibabel",
    "niimath",
    "nilearn",
    "nipype",
    "numba",
    "numpy",
    "picsl-greedy",
    "scipy",
    "simpleitk",
    "statsmodels",
)


@cache
def versions() -> dict[str, str]:
    libraries = {}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):  # niimath is an extra
            libraries[name] = metadata.version(name)
    return {NAME: __version__, "python": python_version(), **libraries}


def provenance(
    sources: Iterable[str], sections: Iterable[object], seed: int, **programs: str
) -> dict[str, Any]:
    """What every sidecar says about where its file came from."""
    return {
        "FormatVersion": FORMAT_VERSION,
        "Sources": list(sources),
        "Settings": {k: v for section in sections for k, v in options_of(section).items()},
        "RandomSeed": seed,
        "Versions": versions() | programs,
    }


@dataclass(frozen=True)
class Writer:
    """Stages files and their sidecars below `folder`, under names that no one takes for results."""

    folder: Path
    provenance: Mapping[str, Any]

    def path(self, name: str) -> Path:
        path = self.folder / f"{name}{STAGED}"
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def map(
        self, name: str, whole: Array, domain: Domain, description: str, **details: Any
    ) -> None:
        """`Columns` among the details names those of `whole`; by default they are the degrees."""
        columns = details.get("Columns") or _DEGREE_COLUMNS
        domain.write(self.path(f"{name}{domain.extension}"), whole, columns)
        self._sidecar(name, {"Description": description, **details})

    def shares(
        self, name: str, shares: Array, mask: Array, n_nodes: int, domain: Domain, **sidecar: Any
    ) -> None:
        """Of so many nodes, at each degree and each place of `mask`."""
        path = self.path(f"{name}{domain.extension}")
        domain.write_shares(path, shares, mask, _DEGREE_COLUMNS, n_nodes)
        self._sidecar(name, sidecar)

    def table(self, name: str, text: str, description: str) -> None:
        self.path(f"{name}.tsv").write_text(text, encoding="utf-8")
        self._sidecar(name, {"Description": description})

    def _sidecar(self, name: str, details: dict[str, object]) -> None:
        self.path(f"{name}.json").write_text(json_text({**details, **self.provenance}))


@dataclass(frozen=True)
class Staged:
    """Files that `Writer`s left in these folders, and the record to publish with them."""

    folders: tuple[Path, ...]
    record: Mapping[str, Any]
