"""The `fsl` route, which is the paper's."""

from nipype import Workflow

from vga_fmri.inputs.plan import Plan
from vga_fmri.pipeline.fsl.anatomy import ANATOMY_FIELDS, init_anatomy_wf
from vga_fmri.pipeline.fsl.run import init_run_wf


def init_fsl_wf(plan: Plan, n_jobs: int) -> Workflow:
    """Register the anatomy once, and realign and coregister each run. FSL uses one thread."""
    workflow, anatomy_wf = Workflow("route"), init_anatomy_wf(plan)
    fields = [(f"outputnode.{field}", f"inputnode.{field}") for field in ANATOMY_FIELDS.split()]
    workflow.connect([(anatomy_wf, init_run_wf(plan, i), fields) for i in range(len(plan.runs))])
    return workflow
