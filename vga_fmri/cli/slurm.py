"""Submitting a study to Slurm: an array of participants, and a group job that follows it."""

import math
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from vga_fmri.analysis import costs
from vga_fmri.analysis.cohort import gather_cohort
from vga_fmri.analysis.plan import Plan
from vga_fmri.bids.outputs import GROUP, Outputs
from vga_fmri.cli.arguments import to_arguments
from vga_fmri.cli.check import possible_tests
from vga_fmri.errors import InputError
from vga_fmri.settings import Settings, Submission
from vga_fmri.storage import fingerprint, write_text

_HEADROOM = 1.25
_GROUP_CPUS = 2


def submit(settings: Settings, plans: list[Plan]) -> int:
    """Submit what is missing. `plans` is empty at the group level."""
    dry_run = settings.submission.dry_run
    if not dry_run and not shutil.which("sbatch"):
        raise InputError(
            "--submit slurm: sbatch is not on PATH. Run this on a login node, or add --dry-run."
        )
    missing = [p for p in plans if Outputs(settings.out_dir, p.name).is_due(fingerprint(p))]
    with_group = settings.level != "participant" and (
        bool(missing)
        or Outputs(settings.out_dir, GROUP).is_due(fingerprint(gather_cohort(settings)))
    )
    if not missing and not with_group:
        print("Everything is finished; nothing to submit.")
        return 0
    logs = settings.out_dir / "logs" / "slurm"
    logs.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=logs))
    folder.chmod(logs.stat().st_mode)
    scripts = {"participants": _participants_script(settings, missing, folder)} if missing else {}
    scripts |= {"group": _group_script(settings, plans, folder)} if with_group else {}
    for plan in () if dry_run else missing:
        Outputs(settings.out_dir, plan.name).mark_unfinished("submitted to Slurm")
    after: list[str] = []
    for name, script in scripts.items():
        write_text(folder / f"{name}.sh", script)
        # afterany: were it afterok, one failure would leave the group job pending without a word.
        command = ["sbatch", "--parsable", *after, str(folder / f"{name}.sh")]
        job_id = "JOB_ID" if dry_run else _sbatch(command)
        print(
            f"{script}\n# To submit: {shlex.join(command)}\n"
            if dry_run
            else f"Submitted job {job_id}: {name}"
        )
        after = [f"--dependency=afterany:{job_id}"]
    print(f"Scripts and logs: {folder}")
    return 0


def _participants_script(settings: Settings, plans: list[Plan], folder: Path) -> str:
    cpus = settings.execution.nprocs or 1
    at_once = min(cpus, max(len(plan.runs) for plan in plans) + 1)
    memory = at_once * max(map(costs.participant_mb, plans))
    directives = _directives(
        settings,
        folder,
        "participant-%A_%a",
        cpus,
        memory,
        max(map(costs.participant_minutes, plans)),
    )
    one = replace(
        settings, level="participant", selection=replace(settings.selection, participant_label=())
    )
    return _script(
        [f"--array=0-{len(plans) - 1}", *directives],
        f"participants=({shlex.join(plan.subject for plan in plans)})",
        f'exec {_command(one)} --participant-label "${{participants[$SLURM_ARRAY_TASK_ID]}}"',
    )


def _group_script(settings: Settings, plans: list[Plan], folder: Path) -> str:
    if plans:
        sizes = list(possible_tests(plans).values())
        grid = costs.map_grid(max(plans, key=lambda plan: len(plan.runs)))
    else:
        cohort = gather_cohort(settings)
        sizes, grid = [len(comparison.members) for comparison in cohort.comparisons], cohort.grid
    cpus, n_maps = (
        settings.execution.nprocs or _GROUP_CPUS,
        len(sizes) * len(settings.mapping.graph),
    )
    minutes = costs.group_minutes(max(sizes), n_maps, grid, settings.inference.n_permutations)
    directives = _directives(
        settings, folder, "group-%j", cpus, costs.group_mb(max(sizes), grid, cpus), minutes
    )
    return _script(directives, f"exec {_command(replace(settings, level='group'))}")


def _directives(
    settings: Settings, folder: Path, log: str, cpus: int, memory_mb: float, minutes: float
) -> list[str]:
    """The user's options come last, and so win."""
    options = settings.submission
    own_memory = any(
        option.startswith("--mem") for option in options.sbatch
    )  # they exclude each other
    memory = settings.execution.mem_mb or math.ceil(_HEADROOM * memory_mb + costs.PROCESS_MB)
    return [
        f"--job-name=vga-fmri-{log.partition('-')[0]}",
        f"--output={str(folder).replace('%', '%%')}/{log}.out",
        f"--cpus-per-task={cpus}",
        f"--time={math.ceil(minutes)}",
        *[f"--mem={memory}M"] * (not own_memory),
        *[f"--partition={options.partition}"] * bool(options.partition),
        *[f"--account={options.account}"] * bool(options.account),
        *(word for option in options.sbatch for word in shlex.split(option)),
    ]


def _command(settings: Settings) -> str:
    launcher = settings.submission.launcher
    start = shlex.split(launcher) if launcher else [sys.executable, "-m", "vga_fmri"]
    execution = replace(settings.execution, nprocs=None, mem_mb=None)  # a job reads its allocation
    return shlex.join(
        [*start, *to_arguments(replace(settings, execution=execution, submission=Submission()))]
    )


def _script(directives: list[str], *lines: str) -> str:
    for directive in directives:
        if set(directive) & set('\n\r\\"'):
            raise InputError(
                f'{directive!r}: Slurm cannot take a line break, \\ or " here. Choose another name.'
            )
    quoted = (d if shlex.quote(d) == d else f'"{d}"' for d in directives)
    header = " ".join(
        f"\n#SBATCH {d}" if d.lstrip('"').startswith("-") else d for d in quoted
    ).replace(" \n", "\n")
    return "\n".join([f"#!/bin/bash{header}", *lines, ""])


def _sbatch(command: list[str]) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise InputError(
            f"{command[-1]}: Slurm refused it ({' '.join(result.stderr.split())}). Check "
            "--partition, --account and --sbatch, and submit again."
        )
    return result.stdout.split()[-1].partition(";")[0]
