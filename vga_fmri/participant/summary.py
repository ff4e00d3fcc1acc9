"""What the report and the group level learn of a finished participant."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from vga_fmri.arrays import Array
from vga_fmri.inputs.plan import Plan
from vga_fmri.participant.screening import Screening
from vga_fmri.participant.timecourse import Point
from vga_fmri.registration.quality import Alignment
from vga_fmri.settings import options_of
from vga_fmri.stages.matching import Sample
from vga_fmri.stages.sampling import distinct_times
from vga_fmri.stages.segments import used_volumes
from vga_fmri.stages.windows import Cell

Curves = dict[tuple[str, str], Array]  # top and bottom CDF, by stage and graph


class OwnMap(NamedTuple):
    """A stage's asymmetry at the places of `mask`."""

    values: Array
    mask: Array
    window_volumes: int = 0  # none if the values are those of whole segments


@dataclass
class Summary:
    """What is known of a finished participant."""

    plan: Plan
    screening: Screening
    folder: Path
    maps: list[dict[str, Any]] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    alignments: dict[str, Alignment] = field(default_factory=dict)
    masked_out: dict[str, dict[str, int]] = field(default_factory=dict)
    overlays: dict[str, Array] = field(default_factory=dict)  # images of the runs, by caption
    asymmetry: dict[str, OwnMap] = field(default_factory=dict)
    timecourse: list[Point] = field(default_factory=list)
    curves: Curves = field(default_factory=dict)
    global_curves: Curves = field(default_factory=dict)

    @property
    def misregistered(self) -> list[str]:
        return [run for run, alignment in self.alignments.items() if alignment.failed]

    def add_cell(self, cell: Cell, asymmetry: Array, mask: Array) -> None:
        """Its windows join the stage's own map, unless they are short and it has others."""
        self.cells.append(cell)
        if cell.is_short == all(c.is_short for c in self.cells if c.stage == cell.stage):
            values, shown, earlier = self.asymmetry[cell.stage]
            n_volumes = earlier + cell.n_volumes
            values = (earlier * values + cell.n_volumes * asymmetry[shown[mask]]) / n_volumes
            self.asymmetry[cell.stage] = OwnMap(values, shown, n_volumes)

    def record(self) -> dict[str, Any]:
        """All that the group level needs besides the maps."""
        return {
            "settings": options_of(self.plan.method),
            "domain": asdict(self.plan.domain) if self.maps else None,
            "volumes": used_volumes(self.screening.segments),
            "usage": {s.stage: self._usage(s) for s in self.screening.samples if not s.pair},
            "maps": self.maps,
            "cells": [asdict(cell) for cell in self.cells],
            "mean_asymmetry": sum(float(own.values.mean()) for own in self.asymmetry.values()),
            "runs": [run.name for run in self.plan.runs],
            "excluded": self.plan.excluded,
            "repetition_times": distinct_times(self.plan.repetition_times.values()),
            "unlike_times": self.plan.unlike_pairs(self.screening.segments),
            "physio": sorted({channel.kind for run in self.plan.runs for channel in run.physio}),
            "alignments": {run: asdict(alignment) for run, alignment in self.alignments.items()},
            "misregistered": self.misregistered,
        }

    def _usage(self, sample: Sample) -> dict[str, float | None]:
        times = self.plan.repetition_times
        used = [s for s in self.screening.segments if s.stage == sample.stage and not s.reason]
        return {
            "minutes": sum(segment.n_volumes * times[segment.bold] for segment in used) / 60,
            "segments": len(used),
            "mean_fd": self.screening.mean_displacement(sample.stage, times),
        }
