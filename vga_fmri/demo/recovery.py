"""How well the group maps recover what was planted."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vga_fmri.demo.study import BY_GROUP, REGIONS, STAGES, Region
from vga_fmri.images import open_image
from vga_fmri.outputs.names import bids_name
from vga_fmri.registration.template import SPACE
from vga_fmri.settings import COMBINED_TEST, FAMILY_P, Analysis
from vga_fmri.tables import read_rows

_FOUND = 0.5
_BLUR_MM = 10.0  # the reach of a coarse voxel, interpolated


@dataclass(frozen=True)
class Recovery:
    region: Region
    planted: bool
    covered: float  # the share of the region in surviving clusters
    offset_mm: float | None  # from its centre to the centre of the clusters that touch it
    side: str | None  # peaks or pits, in the last stage named

    @property
    def as_planted(self) -> bool:
        return self.covered >= _FOUND if self.planted else self.covered == 0


def recover(out_dir: Path, stages: tuple[str, ...], graph: str) -> tuple[list[Recovery], int]:
    """Each region's recovery in one map, and how many surviving voxels are far from both."""

    def path(suffix: str, **entities: str) -> Path:
        name = bids_name(suffix, space=SPACE, contrast="vs".join(stages), graph=graph, **entities)
        return out_dir / Analysis().folder / f"{name}.nii.gz"

    clusters = open_image(path("dseg", desc="clusters"))
    labels, positions = clusters.mean(), clusters.grid.positions()
    tested = open_image(path("statmap", stat="F")).mean() > 0
    aovh = open_image(path("statmap", stat="aovh")).mean() * (1 if len(stages) == 1 else -1)
    recoveries, stray = [], labels > 0
    for region in REGIONS:
        inside = region.holds(positions) & tested
        touching = np.isin(labels, labels[inside]) & (labels > 0)
        planted = sum(stage in region.stages for stage in stages) == 1
        offset = side = None
        if touching.any():
            offset = float(np.linalg.norm(positions[touching].mean(axis=0) - region.centre))
        if touching.any() and graph == "vg":  # an HVG's mean degree is fixed
            side = "peaks" if aovh[touching].mean() < 0 else "pits"
        recoveries.append(Recovery(region, planted, float(touching[inside].mean()), offset, side))
        stray &= ~region.holds(positions, _BLUR_MM)
    return recoveries, int(stray.sum())


def group_difference_is_found(results: Path) -> bool:
    """Whether, in every stage, the groups differ in the planted region and nowhere else."""
    header, *lines = (row.cells for row in read_rows(results) if row.cells)
    rows = (dict(zip(header, cells, strict=True)) for cells in lines)
    clusters = (row for row in rows if row["test"] == COMBINED_TEST and row["size_voxels"] != "n/a")
    found = {
        (r["contrast"], r["region"], r["side"]) for r in clusters if float(r["p_study"]) <= FAMILY_P
    }
    return found == {(stage, BY_GROUP.name, "peaks") for stage in STAGES}
