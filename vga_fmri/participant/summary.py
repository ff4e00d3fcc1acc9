"""What the report and the group level learn of a finished participant."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from vga_fmri.arrays import Array
from vga_fmri.inputs.plan import Plan
from vga_fmri.participant.screening import Screening
from vga_fmri.registration.quality import Alignment
from vga_fmri.settings import options_of
from vga_fmri.stages.matching import Sample
from vga_fmri.stages.sampling import distinct_times
from vga_fmri.stages.segments import used_volumes
from vga_fmri.stages.windows import Cell

Curves = dict[tuple[str, str], Array]  # top and bottom CDF, by stage and graph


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
    asymmetry: dict[str, tuple[Array, Array]] = field(default_factory=dict)  # and its mask
    curves: Curves = field(default_factory=dict)
    global_curves: Curves = field(default_factory=dict)

    @property
    def misregistered(self) -> list[str]:
        return [run for run, alignment in self.alignments.items() if alignment.failed]

    def record(self) -> dict[str, Any]:
        """All that the group level needs besides the maps."""
        return {
            "settings": options_of(self.plan.method),
            "domain": asdict(self.plan.domain) if self.maps else None,
            "volumes": used_volumes(self.screening.segments),
            "usage": {s.stage: self._usage(s) for s in self.screening.samples if s.is_whole_stage},
            "maps": self.maps,
            "cells": [asdict(cell) for cell in self.cells],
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
        return {
            "minutes": sum(piece.n_volumes * times[piece.bold] for piece in sample.pieces) / 60,
            "segments": len(sample.pieces),
            "mean_fd": self.screening.mean_displacement(sample.stage, times),
        }
