"""Submitting a study to Slurm: an array of participants, and a group job that follows it."""

import os
import shlex
import shutil
import subprocess
import time
import uuid
from collections.abc import Sequence

from vga_fmri.errors import InputError
from vga_fmri.execution.slurm_scripts import group_script, participants_script, typed_options
from vga_fmri.group.cohort import gather_cohort
from vga_fmri.group.design import Design
from vga_fmri.inputs.plan import Plan
from vga_fmri.outputs.records import Outputs
from vga_fmri.settings import Settings
from vga_fmri.storage import fingerprint, write_text

# A job that is submitted from a job would inherit these, and take them for its own allocation.
_OF_THIS_JOB = ("SLURM_MEM_PER_", "SLURM_CPUS_", "SLURM_TRES_PER_TASK", "SBATCH_ARRAY_INX")


def submit(settings: Settings, plans: list[Plan], designs: Sequence[Design] = ()) -> int:
    """Submit what is missing. `plans` is empty at the group level."""
    out_dir, dry_run = settings.out_dir, settings.submission.dry_run
    if not dry_run and not shutil.which("sbatch"):
        raise InputError(
            "--submit slurm: sbatch is not on PATH. Run this on a login node, or add --dry-run."
        )
    folder = out_dir / "logs" / "slurm" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    missing = [p for p in plans if p.runs and Outputs(out_dir, p.name).is_due(fingerprint(p))]
    scripts = {"participants": participants_script(settings, missing, folder)} if missing else {}
    if settings.level != "participant" and (missing or _group_is_due(settings)):
        scripts["group"] = group_script(settings, plans, designs, folder)
    if not scripts:
        print("Everything is finished; nothing to submit.")
        return 0
    if not dry_run:
        for plan in missing:
            Outputs(out_dir, plan.name).mark_unfinished("submitted to Slurm")
    after: list[str] = []
    for name, script in scripts.items():
        write_text(folder / f"{name}.sh", script)
        command = [
            "sbatch",
            "--parsable",
            *typed_options(settings),
            *after,
            str(folder / f"{name}.sh"),
        ]
        if dry_run:
            job_id = "JOB_ID"
            print(f"{script}\n# To submit: {shlex.join(command)}\n")
        else:
            job_id = _sbatch(command)
            print(f"Submitted job {job_id}: {name}")
        # With afterok, one failure would leave the group job pending without a word.
        after = [f"--dependency=afterany:{job_id}"]
    print(f"Scripts and logs: {folder}")
    return 0


def _group_is_due(settings: Settings) -> bool:
    outputs = Outputs(settings.out_dir, settings.analysis.folder)
    return outputs.is_due(fingerprint(gather_cohort(settings)))


def _sbatch(command: list[str]) -> str:
    environment = {k: v for k, v in os.environ.items() if not k.startswith(_OF_THIS_JOB)}
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    if result.returncode:
        raise InputError(
            f"{command[-1]}: Slurm refused it ({' '.join(result.stderr.split())}). Check "
            "--partition, --account and --sbatch, and submit again."
        )
    return result.stdout.split()[-1].partition(";")[0]
