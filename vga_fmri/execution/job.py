"""A participant or a group to analyse, and what it may use."""

import zlib
from dataclasses import dataclass
from pathlib import Path

from vga_fmri.errors import InputError
from vga_fmri.group.cohort import Cohort, gather_cohort
from vga_fmri.inputs.plan import Plan
from vga_fmri.outputs.records import Outputs
from vga_fmri.settings import Settings
from vga_fmri.storage import fingerprint


@dataclass(frozen=True)
class Job:
    """`fingerprint` is that of the task's inputs and settings when they were planned."""

    settings: Settings
    task: Plan | Cohort
    fingerprint: str
    n_jobs: int
    memory_mb: float

    @property
    def outputs(self) -> Outputs:
        owner = self.task.name if isinstance(self.task, Plan) else self.settings.analysis.folder
        return Outputs(self.settings.out_dir, owner)

    @property
    def work_dir(self) -> Path:
        """A folder that only this tool, and only the holder of the outputs' lock, writes in."""
        out_dir = self.settings.out_dir
        base = self.settings.execution.work_dir or out_dir / ".work"
        return base / f"vga-fmri-{zlib.crc32(bytes(out_dir)):08x}" / self.outputs.owner

    @property
    def keep_work(self) -> bool:
        return self.settings.execution.work_dir is not None

    def confirm_inputs(self) -> None:
        """Raise if what was read is no longer what was planned."""
        task = self.task if isinstance(self.task, Plan) else gather_cohort(self.settings)
        if fingerprint(task) != self.fingerprint:
            raise InputError("its input files changed while they were read. Run again.")
