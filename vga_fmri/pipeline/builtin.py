"""The `builtin` route."""

from nipype import Workflow

from vga_fmri import costs
from vga_fmri.inputs.plan import Plan
from vga_fmri.pipeline import ANATOMY
from vga_fmri.pipeline.route import run_outputs
from vga_fmri.pipeline.steps import step
from vga_fmri.registration import builtin, motion


def init_builtin_wf(plan: Plan, n_jobs: int) -> Workflow:
    """Register the anatomy once, and realign and coregister each run."""
    assert plan.t1w
    workflow, anatomy_wf = Workflow("route"), Workflow(ANATOMY)
    fixed = {"t1w": plan.t1w, "resolution": plan.method.mapping.resolution}
    anatomy_wf.add_nodes(
        [step(builtin.register_anatomy, "anatomy", 1, costs.anatomy_mb(plan), **fixed)]
    )
    for index, run in enumerate(plan.runs):
        run_wf, outputnode = run_outputs(index)
        coregister = step(builtin.coregister, "warp tissues", 1, costs.anatomy_mb(plan))
        if plan.realigns:
            memory = costs.realignment_mb(run)
            first = step(
                builtin.realign, "realigned boldref motion", n_jobs, memory, image=run.image
            )
            run_wf.connect(
                [(first, outputnode, [("realigned", "realigned"), ("motion", "motion")])]
            )
        else:
            first = step(motion.write_mean, "boldref", image=run.image)
        run_wf.connect([
            (first, coregister, [("boldref", "boldref")]),
            (coregister, outputnode, [("warp", "warp"), ("tissues", "tissues")]),
        ])  # fmt: skip
        workflow.connect(anatomy_wf, "register_anatomy.anatomy", run_wf, "coregister.anatomy")
    return workflow
