"""The participant level."""

from nipype import Merge, Node, Workflow

from vga_fmri import costs
from vga_fmri.inputs.plan import Plan
from vga_fmri.participant.counting import count_run
from vga_fmri.participant.screening import screen
from vga_fmri.participant.writing import write_maps
from vga_fmri.pipeline.builtin import init_builtin_wf
from vga_fmri.pipeline.fsl import init_fsl_wf
from vga_fmri.pipeline.preprocessed import init_preprocessed_wf
from vga_fmri.pipeline.route import run_name
from vga_fmri.pipeline.steps import step
from vga_fmri.report.participant import report_participant
from vga_fmri.settings import BUILTIN, FSL

_RAW_ROUTES = {BUILTIN: init_builtin_wf, FSL: init_fsl_wf}


def init_participant_wf(plan: Plan, n_jobs: int) -> Workflow:
    """Register, screen the volumes of all runs together, count each run, pool and report."""
    screening = step(screen, "screening", plan=plan)
    maps = step(write_maps, "summary", n_jobs, costs.pooling_mb(plan), plan=plan)
    report = step(report_participant, "staged")
    workflow = Workflow("participant")
    workflow.connect([
        (screening, maps, [("screening", "screening")]),
        (maps, report, [("summary", "summary")]),
    ])  # fmt: skip
    if not plan.runs:
        return workflow

    threads = max(1, n_jobs // len(plan.runs))
    route = _RAW_ROUTES.get(plan.method.route, init_preprocessed_wf)(plan, threads)
    needs = ["tissues"] if plan.method.is_raw else []
    if plan.realigns:
        needs += ["realigned", "motion"]
    counts, warps, motions = (
        Node(Merge(len(plan.runs)), name) for name in ("counts", "warps", "motions")
    )
    for index, run in enumerate(plan.runs):
        count = step(
            count_run,
            "counts",
            threads,
            costs.counting_mb(plan, run),
            f"count_{run_name(index)}",
            run=run,
            method=plan.method,
        )
        outputs, slot = f"{run_name(index)}.outputnode", f"in{index + 1}"
        workflow.connect([
            (route, count, [(f"{outputs}.{field}", field) for field in needs]),
            (screening, count, [("screening", "screening")]),
            (count, counts, [("counts", slot)]),
            (route, warps, [(f"{outputs}.warp", slot)]),
        ])  # fmt: skip
        if plan.realigns:
            workflow.connect(route, f"{outputs}.motion", motions, slot)
    workflow.connect([(counts, maps, [("out", "counts")]), (warps, maps, [("out", "warps")])])
    if plan.realigns:
        workflow.connect(motions, "out", screening, "motions")
    return workflow
