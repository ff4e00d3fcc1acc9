"""The routes for runs that another program has preprocessed."""

from pathlib import Path

from nipype import Node, Workflow

from vga_fmri import costs
from vga_fmri.domains import Domain, Voxels
from vga_fmri.inputs.plan import Plan
from vga_fmri.inputs.runs import Run
from vga_fmri.pipeline.route import run_outputs
from vga_fmri.pipeline.steps import step
from vga_fmri.registration import fmriprep
from vga_fmri.registration.warp import OtherGrid, SameGrid


def init_preprocessed_wf(plan: Plan, n_jobs: int) -> Workflow:
    """Read each of fMRIPrep's transforms to the template once, and join it with each run's own."""
    workflow, resolution = Workflow("route"), plan.method.mapping.resolution
    readers: dict[Path, Workflow] = {}
    for index, run in enumerate(plan.runs):
        preprocessed = run.preprocessed
        run_wf, outputnode = run_outputs(index)
        assert preprocessed
        if not preprocessed.to_template:
            run_wf.connect(_in_place(run, plan.domain), "warp", outputnode, "warp")
            workflow.add_nodes([run_wf])
            continue
        if preprocessed.to_template not in readers:
            fixed = {"to_template": preprocessed.to_template, "resolution": resolution}
            reader = readers[preprocessed.to_template] = Workflow(f"transform{len(readers) + 1}")
            reader.add_nodes(
                [step(fmriprep.read_positions, "positions", 1, costs.anatomy_mb(plan), **fixed)]
            )
        join = step(
            fmriprep.run_warp,
            "warp",
            to_anatomy=preprocessed.to_anatomy,
            bold=run.image.grid,
            resolution=resolution,
        )
        run_wf.connect(join, "warp", outputnode, "warp")
        workflow.connect(
            readers[preprocessed.to_template],
            "read_positions.positions",
            run_wf,
            "run_warp.positions",
        )
    return workflow


def _in_place(run: Run, domain: Domain) -> Node:
    """The warp of a run that is in the maps' space already."""
    if isinstance(domain, Voxels) and not run.image.grid.matches(domain.grid):
        return step(OtherGrid, "warp", source=run.image.grid, target=domain.grid)
    return step(SameGrid, "warp")
