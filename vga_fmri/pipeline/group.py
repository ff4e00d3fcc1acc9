"""The group level."""

from pathlib import Path

from nipype import Workflow

from vga_fmri import costs
from vga_fmri.group.cohort import Cohort
from vga_fmri.group.study import analyse_study
from vga_fmri.outputs.staging import Staged
from vga_fmri.pipeline.steps import step
from vga_fmri.report.group import report_group


def init_group_wf(cohort: Cohort, n_jobs: int) -> Workflow:
    """One step with all threads, since the designs share the files that it reads."""
    workflow = Workflow("group")
    memory = costs.group_mb(max(design.size for design in cohort.designs), cohort.domain, n_jobs)
    workflow.add_nodes(
        [step(analyse_and_report, "staged", n_jobs, memory, "report_group", cohort=cohort)]
    )
    return workflow


def analyse_and_report(cohort: Cohort, folder: Path, n_jobs: int) -> Staged:
    return report_group(analyse_study(cohort, folder, n_jobs))
