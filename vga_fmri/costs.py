"""Memory in MB and time in minutes, estimated from headers with room to spare."""

import math

from vga_fmri.denoise import n_cosines
from vga_fmri.domains import Domain, Voxels
from vga_fmri.grids import Grid
from vga_fmri.images import Image
from vga_fmri.inputs.plan import Plan
from vga_fmri.inputs.runs import Run
from vga_fmri.registration.motion import CHUNK_BYTES
from vga_fmri.settings import FSL, LISTED
from vga_fmri.stages.matching import contrast_pairs

PROCESS_MB = 400  # Python with the libraries loaded
_MB = 2**20
_LARGE_BRAIN_MM3 = 2.2e6
_BYTES_PER_STAGE, _BYTES_PER_SIDE = 700, 250  # of columns at one place; a contrast has two sides
_BYTES_PER_CELL = 80  # of a table, while it is parsed


def anatomy_mb(plan: Plan) -> float:
    t1w = 20 * plan.t1w.grid.size / _MB if plan.t1w else 0
    least = 1400 if plan.method.route == FSL else 500
    return PROCESS_MB + max(t1w, 150 * _size(plan.domain) / _MB, least)


def realignment_mb(run: Run) -> float:
    return PROCESS_MB + 9 * min(CHUNK_BYTES, 6 * _samples(run)) / _MB


def counting_mb(plan: Plan, run: Run) -> float:
    fixed = PROCESS_MB + _regression_mb(plan, run) + 2 * _columns_mb(plan, run)
    if not isinstance(run.data, Image):
        return fixed + _BYTES_PER_CELL * _samples(run) / _MB
    grid, copies = run.data.grid, 2 if plan.method.denoising.smooth_fwhm else 1
    sample_bytes = copies * max(4, run.data.volume_bytes / grid.size)
    return fixed + _run_places(plan, run) * (run.n_volumes * sample_bytes + 2000) / _MB


def pooling_mb(plan: Plan) -> float:
    if not plan.runs:
        return PROCESS_MB
    size, places = _size(plan.domain), _places(plan.domain)
    per_run = 12 * size + 200 * places
    columns = sum(_columns_mb(plan, run) for run in plan.runs)
    return PROCESS_MB + columns + (150 * size + 1200 * places + len(plan.runs) * per_run) / _MB


def participant_mb(plan: Plan) -> float:
    """The largest step: what the participant needs when the steps run one at a time."""
    steps = [pooling_mb(plan), *(counting_mb(plan, run) for run in plan.runs)]
    if plan.needs_anatomy:
        steps.append(anatomy_mb(plan))
    if plan.realigns:
        steps += map(realignment_mb, plan.runs)
    return max(steps)


def group_mb(n_participants: int, domain: Domain, n_jobs: int) -> float:
    per_place = 135 * n_participants + 1000 + 270 * n_jobs
    return 2 * PROCESS_MB + (_places(domain) * per_place + n_participants * _size(domain)) / _MB


def participant_minutes(plan: Plan) -> float:
    """For one slow core."""
    fixed, per_run, per_1e8 = (45, 15, 12) if plan.method.route == FSL else (10, 2, 3)
    fineness = max(1, _size(plan.domain) / 1.2e6)
    samples = sum(map(_samples, plan.runs))
    return (fixed + per_run * plan.has_images * len(plan.runs)) * fineness + per_1e8 * samples / 1e8


def group_minutes(n_participants: int, n_maps: int, domain: Domain, n_permutations: int) -> float:
    """For one slow core."""
    work = n_maps * _places(domain) * (n_participants + 20) * (n_permutations + 3000)
    return 15 + work / 5e10


def _regression_mb(plan: Plan, run: Run) -> float:
    """The drift's cosines grow in number with the run's length, and the SVD copies them."""
    n_values = run.n_volumes * n_cosines(run.n_volumes, run.repetition_time)
    return plan.method.denoising.enabled * 5 * 8 * n_values / _MB


def _columns_mb(plan: Plan, run: Run) -> float:
    """A run's counts: a set for each condition with its windows, and each side of a contrast."""
    stages = {s.stage for s in plan.segments if s.bold == run.name and s.stage}
    pairs = contrast_pairs(
        plan.method.mapping.contrast, {s.stage for s in plan.segments if s.stage}
    )
    n_sides = sum(stage in stages for pair in pairs for stage in pair)
    per_place = _BYTES_PER_STAGE * len(stages) + _BYTES_PER_SIDE * n_sides
    return per_place * _run_places(plan, run) / _MB


def _run_places(plan: Plan, run: Run) -> float:
    is_unmasked = plan.method.route == LISTED and run.preprocessed and not run.preprocessed.mask
    if is_unmasked or not isinstance(run.data, Image):
        return math.prod(run.data.shape)
    return _brain_voxels(run.data.grid)


def _brain_voxels(grid: Grid) -> float:
    return min(grid.size, _LARGE_BRAIN_MM3 / grid.voxel_volume)


def _places(domain: Domain) -> float:
    """How many of the domain's places hold data."""
    return _brain_voxels(domain.grid) if isinstance(domain, Voxels) else _size(domain)


def _size(domain: Domain) -> int:
    return math.prod(domain.shape)


def _samples(run: Run) -> int:
    return math.prod(run.data.shape) * run.n_volumes
