"""What will be done for one participant."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vga_fmri.bids.confounds import GLOBAL_SIGNAL, TISSUES
from vga_fmri.bids.images import Image
from vga_fmri.bids.runs import Run
from vga_fmri.registration import fsl, template
from vga_fmri.settings import Denoising, Mapping
from vga_fmri.stages.segments import Segment, apply_minimums

FMRIPREP = "fmriprep"
COMPUTED_SIGNALS = (*TISSUES, GLOBAL_SIGNAL)


@dataclass(frozen=True)
class Plan:
    """One participant. `segments` covers every scored run; `runs` are those worth processing."""

    subject: str
    route: str
    denoising: Denoising
    mapping: Mapping
    method: dict[str, Any]
    runs: tuple[Run, ...] = ()
    segments: tuple[Segment, ...] = ()
    t1w: Image | None = None
    notes: tuple[str, ...] = field(default=(), compare=False)
    problems: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"sub-{self.subject}"

    @property
    def space(self) -> str | None:
        if self.route == FMRIPREP:
            return next((run.preprocessed.space for run in self.runs if run.preprocessed), None)
        return fsl.SPACE if self.route == "fsl" else template.SPACE

    @property
    def usable_segments(self) -> list[Segment]:
        """The segments with the minimums applied, before any censoring."""
        return apply_minimums(self.segments, self.mapping.min_segment, self.mapping.min_volumes)

    @property
    def inputs(self) -> list[Path]:
        files = [self.t1w.path] if self.t1w else []
        for run in self.runs:
            files += [
                run.image.path,
                *run.confounds,
                *(run.preprocessed.files if run.preprocessed else ()),
            ]
        return list(dict.fromkeys(files))
