"""The group level."""

from nipype import Merge, Node, Workflow

from vga_fmri.analysis import costs
from vga_fmri.analysis.cohort import Cohort
from vga_fmri.analysis.group import run_comparison
from vga_fmri.pipeline.steps import step
from vga_fmri.report.group import report_group


def init_group_wf(cohort: Cohort, n_jobs: int) -> Workflow:
    """Test each stage and contrast in turn, with all threads, and report them together."""
    workflow = Workflow("group")
    outcomes = Node(Merge(len(cohort.comparisons)), "outcomes")
    for index, comparison in enumerate(cohort.comparisons):
        memory = costs.group_mb(len(comparison.members), cohort.grid, n_jobs)
        test = step(
            run_comparison,
            "outcome",
            n_jobs,
            memory,
            f"test_{comparison.name}",
            cohort=cohort,
            comparison=comparison,
        )
        workflow.connect(test, "outcome", outcomes, f"in{index + 1}")
    workflow.connect(outcomes, "out", step(report_group, "staged", cohort=cohort), "outcomes")
    return workflow
