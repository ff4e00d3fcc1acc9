"""A participant without images. Nipype's bookkeeping would cost many times their counting."""

from pathlib import Path

from vga_fmri.inputs.plan import Plan
from vga_fmri.outputs.staging import Staged
from vga_fmri.participant.counting import count_run
from vga_fmri.participant.screening import screen
from vga_fmri.participant.writing import write_maps
from vga_fmri.registration.warp import SameGrid
from vga_fmri.report.participant import report_participant


def stage_directly(plan: Plan, folder: Path) -> Staged:
    screening = screen(plan)
    counts = [count_run(run, plan.method, screening) for run in plan.runs]
    summary = write_maps(plan, screening, folder / "maps", counts, [SameGrid()] * len(counts))
    return report_participant(summary, folder / "report")
