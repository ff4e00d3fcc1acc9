"""What the workflow of every registration route looks like from outside.

It holds a workflow per run, whose `outputnode` has the run's `warp`, its `tissues` if it is raw,
and the `realigned` run with its `motion` if it was realigned here.
"""

from nipype import Node, Workflow

from vga_fmri.pipeline.steps import ports


def run_name(index: int) -> str:
    return f"run{index + 1}"


def run_outputs(index: int) -> tuple[Workflow, Node]:
    return Workflow(run_name(index)), ports("outputnode", "warp tissues realigned motion")
