"""A participant's T1w image through FSL."""

from nipype import Node, Workflow

from vga_fmri import costs
from vga_fmri.inputs.plan import Plan
from vga_fmri.pipeline import ANATOMY
from vga_fmri.pipeline.fsl.programs import BET, FAST, FLIRT, FNIRT
from vga_fmri.pipeline.steps import ports, step
from vga_fmri.registration import fsl
from vga_fmri.registration.builtin import crop_to_head

ANATOMY_FIELDS = "head brain white_matter tissues warp target"


def init_anatomy_wf(plan: Plan) -> Workflow:
    """Brain extraction, segmentation, and affine then nonlinear registration to MNI152."""
    memory_mb = costs.anatomy_mb(plan)
    memory = {"mem_gb": memory_mb / 1024}
    outputnode = ports("outputnode", ANATOMY_FIELDS)
    crop = step(crop_to_head, "head", 1, memory_mb, t1w=plan.t1w, millimetres=1.0)
    bet = Node(BET(robust=True, out_file="brain.nii.gz"), "bet", **memory)
    fast = Node(FAST(), "fast", **memory)
    collect = step(fsl.collect_tissues, "tissues white_matter", 1, memory_mb)
    flirt = Node(FLIRT(dof=12, reference=fsl.home() / fsl.BRAIN), "flirt", **memory)
    standard = {"ref_file": fsl.home() / fsl.HEAD, "config_file": fsl.FNIRT_CONFIG}
    fnirt = Node(FNIRT(fieldcoeff_file=True, **standard), "fnirt", **memory)
    target = step(fsl.write_target, "target", resolution=plan.method.mapping.resolution)

    workflow = Workflow(ANATOMY)
    workflow.connect([
        (crop, bet, [("head", "in_file")]),
        (bet, fast, [("out_file", "in_files")]),
        (bet, collect, [("out_file", "brain")]),
        (fast, collect, [("partial_volume_files", "partial_volumes")]),
        (bet, flirt, [("out_file", "in_file")]),
        (crop, fnirt, [("head", "in_file")]),
        (flirt, fnirt, [("out_matrix_file", "affine_file")]),
        (crop, outputnode, [("head", "head")]),
        (bet, outputnode, [("out_file", "brain")]),
        (collect, outputnode, [("tissues", "tissues"), ("white_matter", "white_matter")]),
        (fnirt, outputnode, [("fieldcoeff_file", "warp")]),
        (target, outputnode, [("target", "target")]),
    ])  # fmt: skip
    return workflow
