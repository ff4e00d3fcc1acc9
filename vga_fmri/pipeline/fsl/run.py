"""One run through FSL."""

from nipype import MapNode, Node, Workflow

from vga_fmri import costs
from vga_fmri.inputs.plan import Plan
from vga_fmri.pipeline.fsl.anatomy import ANATOMY_FIELDS
from vga_fmri.pipeline.fsl.programs import MCFLIRT, ConvertWarp, EpiReg, FieldWarp
from vga_fmri.pipeline.route import run_outputs
from vga_fmri.pipeline.steps import ports, step
from vga_fmri.registration import fsl, motion


def init_run_wf(plan: Plan, index: int) -> Workflow:
    """Realignment, boundary-based coregistration, and the run's one field to MNI152."""
    run, (workflow, outputnode) = plan.runs[index], run_outputs(index)
    inputnode = ports("inputnode", ANATOMY_FIELDS)
    if plan.realigns:
        memory_mb = costs.realignment_mb(run)
        split = step(fsl.split_run, "reference chunks", 1, memory_mb, image=run.image)
        realign = MCFLIRT("NIFTI", interpolation="spline", save_mats=True)
        mcflirt = MapNode(realign, "in_file", "mcflirt", mem_gb=memory_mb / 1024)
        first = step(fsl.join_run, "realigned boldref motion", 1, memory_mb, image=run.image)
        workflow.connect([
            (split, mcflirt, [("chunks", "in_file"), ("reference", "ref_file")]),
            (split, first, [("reference", "reference")]),
            (mcflirt, first, [("out_file", "chunks"), ("mat_file", "matrices")]),
            (first, outputnode, [("realigned", "realigned"), ("motion", "motion")]),
        ])  # fmt: skip
    else:
        first = step(motion.write_mean, "boldref", image=run.image)
    memory_mb = costs.anatomy_mb(plan)
    epi_reg = Node(EpiReg(), "epi_reg", mem_gb=memory_mb / 1024)
    convert = Node(ConvertWarp("NIFTI", out_relwarp=True), "convertwarp")
    tissues = step(fsl.run_tissues, "tissues", 1, memory_mb)
    warp = step(FieldWarp, "warp")
    workflow.connect([
        (first, epi_reg, [("boldref", "epi")]),
        (inputnode, epi_reg, [("head", "t1_head"), ("brain", "t1_brain")]),
        (inputnode, epi_reg, [("white_matter", "wmseg")]),
        (epi_reg, convert, [("epi2str_mat", "premat")]),
        (inputnode, convert, [("warp", "warp1"), ("target", "reference")]),
        (epi_reg, tissues, [("epi2str_mat", "to_anatomy")]),
        (first, tissues, [("boldref", "boldref")]),
        (inputnode, tissues, [("tissues", "tissues")]),
        (convert, warp, [("out_file", "field")]),
        (inputnode, warp, [("target", "target")]),
        (first, warp, [("boldref", "boldref")]),
        (warp, outputnode, [("warp", "warp")]),
        (tissues, outputnode, [("tissues", "tissues")]),
    ])  # fmt: skip
    return workflow
