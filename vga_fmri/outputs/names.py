"""The names of outputs."""

from dataclasses import dataclass

from vga_fmri.domains import Domain
from vga_fmri.stages.matching import contrast_name
from vga_fmri.stages.windows import Cell


def bids_name(suffix: str, **entities: str | None) -> str:
    return "_".join([*(f"{key}-{value}" for key, value in entities.items() if value), suffix])


def page_name(participant: str) -> str:
    return f"{participant}.html"


def segments_name(participant: str) -> str:
    """Without extension."""
    return f"{participant}/{participant}_segments"


def timecourse_name(participant: str) -> str:
    """Without extension."""
    return f"{participant}/{participant}_timecourse"


def windows_name(cell: Cell, domain: Domain) -> str:
    """Without extension."""
    owners = [cell.participant, *([f"ses-{cell.session}"] if cell.session else [])]
    name = bids_name(
        "shortwindows" if cell.is_short else "windows", **domain.entities, stage=cell.stage
    )
    return f"{'/'.join(owners)}/func/{'_'.join(owners)}_{name}"


@dataclass(frozen=True)
class MapNames:
    """The names of a participant's maps for one stage, or for the two stages of a contrast."""

    participant: str
    domain: Domain
    stages: tuple[str, ...] = ()

    def __call__(self, suffix: str, stage: str | None = None, **entities: str) -> str:
        """Without extension. `stage` matters in a contrast, where it picks a side."""
        if len(self.stages) == 2:
            ordered = {"contrast": contrast_name(self.stages), **entities, "stage": stage}
        else:
            ordered = {"stage": "".join(self.stages), **entities}
        name = bids_name(suffix, **self.domain.entities, **ordered)
        return f"{self.participant}/func/{self.participant}_{name}"
