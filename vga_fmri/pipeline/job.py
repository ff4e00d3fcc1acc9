"""A workflow to run, described without importing Nipype."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vga_fmri.analysis.cohort import Cohort, gather_cohort
from vga_fmri.analysis.plan import Plan
from vga_fmri.bids.outputs import GROUP, Outputs
from vga_fmri.errors import InputError
from vga_fmri.settings import Settings
from vga_fmri.storage import fingerprint

KILLED = (
    "its process was killed, most likely for lack of memory. Give the job more, or state what it "
    "has with --mem-mb, and run again."
)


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
        return Outputs(
            self.settings.out_dir, self.task.name if isinstance(self.task, Plan) else GROUP
        )

    @property
    def work_dir(self) -> Path:
        """A folder that only this tool, and only the holder of the outputs' lock, writes in."""
        out_dir = self.settings.out_dir
        base = self.settings.execution.work_dir or out_dir / ".work"
        return base / f"vga-fmri-{zlib.crc32(bytes(out_dir)):08x}" / self.outputs.owner

    @property
    def keep_work(self) -> bool:
        return self.settings.execution.work_dir is not None

    @property
    def plugin(self) -> str | None:
        return self.settings.execution.nipype_plugin

    @property
    def plugin_args(self) -> dict[str, Any]:
        return dict(json.loads(self.settings.execution.nipype_plugin_args or "{}"))

    def confirm_inputs(self) -> None:
        """Raise if what was read is no longer what was planned."""
        task = self.task if isinstance(self.task, Plan) else gather_cohort(self.settings)
        if fingerprint(task) != self.fingerprint:
            raise InputError("its input files changed while they were read. Run again.")
