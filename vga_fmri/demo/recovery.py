"""How well the group maps recover what was planted."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vga_fmri.demo.study import REGIONS, Region
from vga_fmri.images import open_image
from vga_fmri.outputs.names import GROUP, bids_name
from vga_fmri.registration.template import SPACE

_FOUND = 0.5
_BLUR_MM = 10.0  # the reach of a coarse voxel, interpolated


@dataclass(frozen=True)
class Recovery:
    region: Region
    planted: bool
    covered: float  # the share of the region in surviving clusters
    offset_mm: float | None  # from its centre to the centre of the clusters that touch it
    higher_degrees: str | None  # the view that has them, in the last stage named

    @property
    def as_planted(self) -> bool:
        return self.covered >= _FOUND if self.planted else self.covered == 0


def recover(out_dir: Path, stages: tuple[str, ...], graph: str) -> tuple[list[Recovery], int]:
    """Each region's recovery in one map, and how many surviving voxels are far from both."""

    def path(suffix: str, **entities: str) -> Path:
        name = bids_name(suffix, space=SPACE, contrast="vs".join(stages), graph=graph, **entities)
        return out_dir / GROUP / f"{name}.nii.gz"

    clusters = open_image(path("dseg", desc="clusters"))
    labels, positions = clusters.mean(), clusters.grid.positions()
    tested = open_image(path("statmap", stat="F")).mean() > 0
    aovh = open_image(path("statmap", stat="aovh")).mean() * (1 if len(stages) == 1 else -1)
    recoveries, stray = [], labels > 0
    for region in REGIONS:
        inside = region.holds(positions) & tested
        touching = np.isin(labels, labels[inside]) & (labels > 0)
        planted = sum(stage in region.stages for stage in stages) == 1
        offset = view = None
        if touching.any():
            offset = float(np.linalg.norm(positions[touching].mean(axis=0) - region.centre))
        if touching.any() and graph == "vg":  # an HVG's mean degree is fixed
            view = "top" if aovh[touching].mean() < 0 else "bottom"
        recoveries.append(Recovery(region, planted, float(touching[inside].mean()), offset, view))
        stray &= ~region.holds(positions, _BLUR_MM)
    return recoveries, int(stray.sum())
