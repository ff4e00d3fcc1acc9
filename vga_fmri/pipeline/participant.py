"""The participant level."""

from nipype import Merge, Node, Workflow

from vga_fmri.analysis import costs
from vga_fmri.analysis.counting import count_run
from vga_fmri.analysis.participant import write_maps
from vga_fmri.analysis.plan import FMRIPREP, Plan
from vga_fmri.analysis.screening import screen
from vga_fmri.pipeline.builtin import init_builtin_wf
from vga_fmri.pipeline.fmriprep import init_fmriprep_wf
from vga_fmri.pipeline.fsl import init_fsl_wf
from vga_fmri.pipeline.route import run_name
from vga_fmri.pipeline.steps import step
from vga_fmri.report.participant import report_participant

_ROUTES = {"builtin": init_builtin_wf, "fsl": init_fsl_wf, FMRIPREP: init_fmriprep_wf}


def init_participant_wf(plan: Plan, n_jobs: int) -> Workflow:
    """Register, screen the volumes of all runs together, count each run, pool and report."""
    options = {"denoising": plan.denoising, "mapping": plan.mapping}
    screening = step(screen, "screening", runs=plan.runs, segments=plan.segments, **options)
    maps = step(write_maps, "summary", 1, costs.pooling_mb(plan), plan=plan)
    report = step(report_participant, "staged")
    workflow = Workflow("participant")
    workflow.connect([
        (screening, maps, [("screening", "screening")]),
        (maps, report, [("summary", "summary")]),
    ])  # fmt: skip
    if not plan.runs:
        return workflow

    threads = max(1, n_jobs // len(plan.runs))
    route = _ROUTES[plan.route](plan, threads)
    realigns = plan.denoising.enabled and plan.route != FMRIPREP
    needs = [] if plan.route == FMRIPREP else ["tissues"]
    if realigns:
        needs += ["realigned", "motion"]
    counts, warps, motions = (
        Node(Merge(len(plan.runs)), name) for name in ("counts", "warps", "motions")
    )
    for index, run in enumerate(plan.runs):
        fixed = {"run": run, "denoising": plan.denoising, "graphs": plan.mapping.graph}
        count = step(
            count_run,
            "counts",
            threads,
            costs.counting_mb(plan, run),
            f"count_{run_name(index)}",
            **fixed,
        )
        outputs, slot = f"{run_name(index)}.outputnode", f"in{index + 1}"
        workflow.connect([
            (route, count, [(f"{outputs}.{field}", field) for field in needs]),
            (screening, count, [("screening", "screening")]),
            (count, counts, [("counts", slot)]),
            (route, warps, [(f"{outputs}.warp", slot)]),
        ])  # fmt: skip
        if realigns:
            workflow.connect(route, f"{outputs}.motion", motions, slot)
    workflow.connect([(counts, maps, [("out", "counts")]), (warps, maps, [("out", "warps")])])
    if realigns:
        workflow.connect(motions, "out", screening, "motions")
    return workflow
