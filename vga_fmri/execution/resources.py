"""The processors and memory that this job has been given."""

import os
from pathlib import Path

import joblib
import psutil

from vga_fmri.errors import InputError
from vga_fmri.settings import Execution

_CPU_VARIABLES = (
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_ON_NODE",
    "NSLOTS",
    "NCPUS",
    "PBS_NUM_PPN",
    "LSB_DJOB_NUMPROC",
)


def processors(execution: Execution) -> int:
    """joblib's count heeds affinity and container quotas; schedulers say the rest."""
    granted = filter(None, map(_variable, _CPU_VARIABLES))
    return execution.nprocs or min([joblib.cpu_count(), *granted])


def memory_mb(execution: Execution) -> int:
    per_cpu = _variable("SLURM_MEM_PER_CPU") * _variable("SLURM_CPUS_ON_NODE")
    # Slurm sets only one of the two. Any other is left over from the job that submitted this one.
    granted = max(_variable("SLURM_MEM_PER_NODE"), per_cpu)
    limits = psutil.virtual_memory().total >> 20, granted, *_cgroup_limits()
    return execution.mem_mb or min(filter(None, limits))


def require_memory(name: str, needed_mb: float, execution: Execution) -> None:
    available_mb = memory_mb(execution)
    if needed_mb > available_mb:
        raise InputError(
            f"{name} needs about {needed_mb:,.0f} MB of memory, and {available_mb:,.0f} MB are "
            "allowed. Raise --mem-mb, or the job's allocation."
        )


def _variable(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdigit() else 0


def _cgroup_limits() -> list[int]:
    """The memory limits in MB of this process's control groups and their parents, v1 and v2."""
    listing, root = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
    groups = (
        [Path(line.split(":", 2)[2].lstrip("/")) for line in listing.read_text().splitlines()]
        if listing.exists()
        else []
    )
    files = (
        file
        for group in groups
        for level in (group, *group.parents)
        for file in (root / level / "memory.max", root / "memory" / level / "memory.limit_in_bytes")
    )
    texts = (file.read_text().strip() for file in files if os.access(file, os.R_OK))
    return [int(text) >> 20 for text in texts if text.isdigit()]
