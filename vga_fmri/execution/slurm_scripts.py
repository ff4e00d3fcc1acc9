"""The batch scripts of a submission, with memory and time estimated from the headers."""

import math
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from vga_fmri import costs
from vga_fmri.errors import InputError
from vga_fmri.group.cohort import gather_cohort
from vga_fmri.group.design import Design
from vga_fmri.inputs.plan import Plan, possible_tests
from vga_fmri.settings import Analysis, Settings, Submission

_HEADROOM = 1.25
_GROUP_CPUS = 2


class _Request(NamedTuple):
    cpus: int
    memory_mb: float
    minutes: float


def participants_script(settings: Settings, plans: list[Plan], logs: Path) -> str:
    cpus = settings.execution.nprocs or 1
    steps_at_once = min(cpus, max(len(plan.runs) for plan in plans) + 1)
    memory_mb = steps_at_once * max(map(costs.participant_mb, plans))
    request = _Request(cpus, memory_mb, max(map(costs.participant_minutes, plans)))
    selection = replace(settings.selection, participant_label=())
    command = _command(
        replace(settings, level="participant", selection=selection, analysis=Analysis())
    )
    return (
        f"{_header(settings, request, logs, 'participant-%A_%a')}"
        f"#SBATCH --array=0-{len(plans) - 1}\n{_users_options(settings.submission)}"
        f"participants=({shlex.join(plan.subject for plan in plans)})\n"
        f'exec {command} --participant-label "${{participants[$SLURM_ARRAY_TASK_ID]}}"\n'
    )


def group_script(
    settings: Settings, plans: list[Plan], designs: Sequence[Design], logs: Path
) -> str:
    """`designs` are those of any model, as far as the plans tell."""
    if plans:
        sizes = [design.size for design in designs] or list(possible_tests(plans).values())
        domain = next(plan.domain for plan in plans if plan.runs)
    else:
        cohort = gather_cohort(settings)
        sizes, domain = [design.size for design in cohort.designs], cohort.domain
    cpus = settings.execution.nprocs or _GROUP_CPUS
    n_maps = len(sizes) * len(settings.mapping.graph)
    minutes = costs.group_minutes(max(sizes), n_maps, domain, settings.inference.n_permutations)
    request = _Request(cpus, costs.group_mb(max(sizes), domain, cpus), minutes)
    return (
        f"{_header(settings, request, logs, 'group-%j')}{_users_options(settings.submission)}"
        f"exec {_command(replace(settings, level='group'))}\n"
    )


def typed_options(settings: Settings) -> list[str]:
    """For sbatch's command line, since SBATCH_* variables win over a script's own lines."""
    submission, execution = settings.submission, settings.execution
    options = {
        "partition": submission.partition,
        "account": submission.account,
        "cpus-per-task": execution.nprocs,
        "mem": execution.mem_mb and not _sets_memory(submission) and f"{execution.mem_mb}M",
    }
    words = [f"--{name}={value}" for name, value in options.items() if value]
    return words + [word for option in submission.sbatch for word in _words(option)]


def _sets_memory(submission: Submission) -> bool:
    """Slurm refuses --mem beside --mem-per-cpu."""
    return any(option.startswith("--mem") for option in submission.sbatch)


def _header(settings: Settings, request: _Request, logs: Path, log_name: str) -> str:
    options: dict[str, object] = {
        "job-name": f"vga-fmri-{log_name.partition('-')[0]}",
        "output": f"{str(logs).replace('%', '%%')}/{log_name}.out",
        "cpus-per-task": request.cpus,
        "time": math.ceil(request.minutes),
        "partition": settings.submission.partition,
        "account": settings.submission.account,
    }
    if not _sets_memory(settings.submission):
        estimate = math.ceil(_HEADROOM * request.memory_mb + costs.PROCESS_MB)
        options["mem"] = f"{settings.execution.mem_mb or estimate}M"
    lines = (_directive(f"--{name}={value}") for name, value in options.items() if value)
    return "#!/bin/bash\n" + "".join(lines)


def _users_options(submission: Submission) -> str:
    """They come last, and so win."""
    return "".join(_directive(*_words(option)) for option in submission.sbatch)


def _directive(*words: str) -> str:
    for word in words:
        if set(word) & set('\n\r\\"'):
            raise InputError(f'{word!r}: Slurm cannot take a line break, \\ or " here. Rename it.')
    quoted = (word if shlex.quote(word) == word else f'"{word}"' for word in words)
    return f"#SBATCH {' '.join(quoted)}\n"


def _command(settings: Settings) -> str:
    launcher = settings.submission.launcher
    start = _words(launcher) if launcher else [sys.executable, "-m", "vga_fmri"]
    execution = replace(settings.execution, nprocs=None, mem_mb=None)  # a job reads its allocation
    arguments = replace(settings, execution=execution, submission=Submission()).arguments()
    return shlex.join([*start, *arguments])


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        raise InputError(f"{text}: a quotation mark is never closed. Close it.") from None
