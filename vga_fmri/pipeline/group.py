"""The group level."""

from nipype import Merge, Node, Workflow

from vga_fmri import costs
from vga_fmri.group.cohort import Cohort
from vga_fmri.group.tests import run_tests
from vga_fmri.pipeline.steps import step
from vga_fmri.report.group import report_group


def init_group_wf(cohort: Cohort, n_jobs: int) -> Workflow:
    """Test each stage and contrast in turn, with all threads, and report them together."""
    workflow = Workflow("group")
    outcomes = Node(Merge(len(cohort.designs)), "outcomes")
    report = step(report_group, "staged", n_jobs, cohort=cohort)
    for index, design in enumerate(cohort.designs):
        memory = costs.group_mb(design.size, cohort.domain, n_jobs)
        test = step(
            run_tests,
            "outcome",
            n_jobs,
            memory,
            f"test_{design.name}" + (f"_{design.term.label}" if design.term else ""),
            cohort=cohort,
            design=design,
        )
        workflow.connect(test, "outcome", outcomes, f"in{index + 1}")
    workflow.connect(outcomes, "out", report, "outcomes")
    return workflow
