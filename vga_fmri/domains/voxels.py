"""Voxels on a grid, in NIfTI files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.domains.base import Domain
from vga_fmri.errors import require_agreement
from vga_fmri.images import Grid, fortran_indices, open_image, transform, unmask, write_image


@dataclass(frozen=True)
class Voxels(Domain):
    space: str
    grid: Grid
    noun = "voxels"
    extension = ".nii.gz"
    has_clusters = True

    @property
    def shape(self) -> tuple[int, ...]:
        return self.grid.shape

    @property
    def entities(self) -> dict[str, str]:
        return {"space": self.space}

    @property
    def in_mni(self) -> bool:
        return self.space.startswith("MNI")

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        grid = stored["grid"]
        return cls(stored["space"], Grid.of(grid["shape"], np.array(grid["rows"])))

    @classmethod
    def shared_by(cls, domains: Mapping[str, Self]) -> Self:
        require_agreement("space", {owner: domain.space for owner, domain in domains.items()})
        distinct = list(dict.fromkeys(domain.grid for domain in domains.values()))

        def describe(grid: Grid) -> str:
            same = next(other for other in distinct if other.matches(grid))
            return f"{same.shape} voxels with the affine {same.affine[:3].round(3).tolist()}"

        require_agreement("grid", {owner: describe(d.grid) for owner, d in domains.items()})
        return next(iter(domains.values()))

    def expand(self, values: Array, mask: Array, outside: float = 0) -> Array:
        return unmask(values, mask, outside)

    def write(self, path: Path, whole: Array) -> None:
        write_image(path, whole, self.grid)

    def read(self, path: Path, stored_on: Self, mask: Array) -> Array:
        return open_image(path).stored_at(fortran_indices(mask))

    def testable(self, covered: Array) -> Array:
        return np.asarray(covered.all(axis=0))

    def neighbours(self, mask: Array) -> Array:
        from vga_fmri.stats.labelling import face_neighbours  # `check` has no use for numba

        return face_neighbours(mask)

    def locate(self, peak: int, size: int) -> dict[str, Any]:
        position = transform(self.grid.affine, np.array(np.unravel_index(peak, self.shape)))
        return {
            "size_voxels": size,
            "size_mm3": round(size * self.grid.voxel_volume),
            **dict(zip(("peak_x", "peak_y", "peak_z"), position.round(2).tolist(), strict=True)),
        }
