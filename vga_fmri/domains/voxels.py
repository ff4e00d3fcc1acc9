"""Voxels on a grid, in NIfTI files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from vga_fmri import denoise
from vga_fmri.arrays import Array
from vga_fmri.domains.base import Domain, Location
from vga_fmri.errors import require_agreement
from vga_fmri.grids import Grid, finest, fortran_indices, nearest_voxels, transform, unmask
from vga_fmri.images import open_image, write_image
from vga_fmri.registration.template import mni_grid, template
from vga_fmri.settings import COMBINED_FWHM

if TYPE_CHECKING:
    from vga_fmri.domains.figures import Figures

_STEPS = 32_000
_LEAST_FOR_A_BRAIN = 100_000  # mm³, as much as 20 regions of a usual atlas


@dataclass(frozen=True)
class Voxels(Domain):
    space: str
    grid: Grid
    cohort: str | None = None
    noun = "voxels"
    extension = ".nii.gz"
    result_noun = "clusters"
    sentences = "voxels.html"
    results_description = "Each surviving cluster of each test, from the graphs of single voxels"
    if_uncovered = "those voxels are not tested. --participant-label selects the others."
    result_files = "dseg", "clusters"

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
        return cls(
            stored["space"], Grid.of(grid["shape"], np.array(grid["rows"])), stored.get("cohort")
        )

    @classmethod
    def shared_by(cls, domains: Mapping[str, Self]) -> Self:
        spaces = {o: " cohort-".join(filter(None, (d.space, d.cohort))) for o, d in domains.items()}
        require_agreement("space", spaces)
        return replace(
            next(iter(domains.values())), grid=finest([d.grid for d in domains.values()])
        )

    def expand(self, values: Array, mask: Array, outside: float = 0) -> Array:
        return unmask(values, mask, outside)

    def write(self, path: Path, whole: Array, columns: Sequence[str]) -> None:
        write_image(path, whole, self.grid)

    def write_shares(
        self, path: Path, shares: Array, mask: Array, columns: Sequence[str], n_nodes: int
    ) -> None:
        """In 16 bits, in steps that keep a whole number of nodes exact."""
        if n_nodes > _STEPS:
            super().write_shares(path, shares, mask, columns, n_nodes)
            return
        steps = _STEPS // n_nodes * n_nodes
        whole = unmask(np.rint(shares * steps).astype(np.int16), mask, dtype=np.int16)
        write_image(path, whole, self.grid, slope=1 / steps)

    def reader(self, stored_on: Self, mask: Array) -> Callable[[Path], Array]:
        """From another grid, the nearest voxel: nothing is mixed with the zeros around a mask."""
        if stored_on.grid.matches(self.grid):
            voxels = fortran_indices(mask)
            return lambda path: open_image(path).values_at(voxels)
        inside, nearest = nearest_voxels(stored_on.grid, self.grid, mask)
        voxels = np.zeros(len(inside), np.intp)
        voxels[inside] = np.ravel_multi_index(tuple(nearest), stored_on.shape, order="F")
        return lambda path: np.where(inside, open_image(path).values_at(voxels), 0)

    def testable(self, covered: Array) -> Array:
        return np.asarray(covered.all(axis=0))

    def neighbours(self, mask: Array) -> Array:
        from vga_fmri.stats.labelling import face_neighbours  # `check` has no use for numba

        return face_neighbours(mask)

    def smooth(self, values: Array, mask: Array, fwhm: float) -> None:
        denoise.smooth(values, mask, fwhm / denoise.FWHM_PER_SD / self.grid.zooms)

    def spans_brain(self, mask: Array) -> bool:
        return bool(mask.sum() * self.grid.voxel_volume >= _LEAST_FOR_A_BRAIN)

    def n_listed(self, n_surviving: int, n_results: int) -> int:
        return n_surviving

    def locate(self, peak: int, size: int) -> Location:
        position = transform(self.grid.affine, np.array(np.unravel_index(peak, self.shape)))
        return {
            "size_voxels": size,
            "size_mm3": round(size * self.grid.voxel_volume),
            **dict(zip(("peak_x", "peak_y", "peak_z"), position.round(2).tolist(), strict=True)),
        }

    def told_together[Item](self, alike: list[Item]) -> list[list[Item]]:
        return [[cluster] for cluster in alike]

    def describe(self, locations: Sequence[Location], n_tested: int) -> str:
        (cluster,) = locations
        peak = ", ".join(f"{cluster[f'peak_{axis}']:z.0f}" for axis in "xyz")
        name = f", mostly {cluster['region']}" if cluster["region"] else ""
        return f"{cluster['size_voxels']:,} voxels around ({peak}){name}"

    def figures(self, boldref: Path) -> Figures:
        from vga_fmri.domains.voxel_figures import VoxelFigures  # matplotlib is slow to import

        if self.in_mni:
            return VoxelFigures(self.grid, (template("t1", mni_grid(2)), mni_grid(2)), True)
        image = open_image(boldref)
        return VoxelFigures(self.grid, (image.mean(), image.grid), False)

    def own_map(self, values: Array, mask: Array, pictures: Sequence[Array]) -> tuple[str, str]:
        from vga_fmri.domains.voxel_charts import own_map  # `check` draws nothing

        smoothed = values[:, None].astype(np.float32)
        self.smooth(smoothed, mask, COMBINED_FWHM)
        return own_map(smoothed[:, 0], mask, self.grid, pictures[0])

    def overlay(self, picture: Array) -> tuple[str, str]:
        from vga_fmri.domains.voxel_charts import overlay

        outlined = (
            ", under the outlines of the MNI template's white matter (red) and brain (yellow)"
        )
        return overlay(picture, self.grid, self.in_mni), f"{outlined * self.in_mni}."
