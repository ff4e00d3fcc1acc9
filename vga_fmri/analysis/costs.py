"""Memory in MB and time in minutes, estimated from headers with room to spare."""

from vga_fmri.analysis.plan import FMRIPREP, Plan
from vga_fmri.bids.images import Grid
from vga_fmri.bids.runs import Run
from vga_fmri.registration.motion import CHUNK_BYTES
from vga_fmri.registration.template import mni_grid

PROCESS_MB = 400  # Python with the libraries loaded
_MB = 2**20
_LARGE_BRAIN_MM3 = 2.2e6


def brain_voxels(grid: Grid) -> float:
    return min(grid.size, _LARGE_BRAIN_MM3 / grid.voxel_volume)


def map_grid(plan: Plan) -> Grid:
    first = plan.runs[0] if plan.runs else None
    keeps_grid = first and first.preprocessed and not first.preprocessed.to_template
    return first.image.grid if first and keeps_grid else mni_grid(plan.mapping.resolution)


def anatomy_mb(plan: Plan) -> float:
    t1w = 20 * plan.t1w.grid.size / _MB if plan.t1w else 0
    return PROCESS_MB + max(
        t1w, 150 * map_grid(plan).size / _MB, 1400 if plan.route == "fsl" else 500
    )


def realignment_mb(run: Run) -> float:
    return PROCESS_MB + 9 * min(CHUNK_BYTES, 6 * run.image.grid.size * run.image.n_volumes) / _MB


def counting_mb(plan: Plan, run: Run) -> float:
    image = run.image
    sample_bytes = max(4, image.volume_bytes / image.grid.size) * (
        2 if plan.denoising.smooth_fwhm else 1
    )
    per_voxel = image.n_volumes * sample_bytes + 5000
    return PROCESS_MB + brain_voxels(image.grid) * per_voxel / _MB


def pooling_mb(plan: Plan) -> float:
    grid = map_grid(plan)
    per_run = 12 * grid.size + 200 * brain_voxels(grid)
    return (
        PROCESS_MB + (150 * grid.size + 1200 * brain_voxels(grid) + len(plan.runs) * per_run) / _MB
    )


def participant_mb(plan: Plan) -> float:
    """The largest step: what the participant needs when the steps run one at a time."""
    steps = [pooling_mb(plan), *(counting_mb(plan, run) for run in plan.runs)]
    if any(not run.preprocessed or run.preprocessed.to_template for run in plan.runs):
        steps.append(anatomy_mb(plan))
    if plan.denoising.enabled and plan.route != FMRIPREP:
        steps += map(realignment_mb, plan.runs)
    return max(steps)


def group_mb(n_participants: int, grid: Grid, n_jobs: int) -> float:
    per_voxel = 135 * n_participants + 1000 + 270 * n_jobs
    return 1.5 * PROCESS_MB + (brain_voxels(grid) * per_voxel + n_participants * grid.size) / _MB


def participant_minutes(plan: Plan) -> float:
    """For one slow core."""
    samples = sum(run.image.grid.size * run.image.n_volumes for run in plan.runs)
    fixed, per_run, per_1e8 = (45, 15, 12) if plan.route == "fsl" else (10, 2, 3)
    return (fixed + per_run * len(plan.runs)) * max(
        1, map_grid(plan).size / 1.2e6
    ) + per_1e8 * samples / 1e8


def group_minutes(n_participants: int, n_maps: int, grid: Grid, n_permutations: int) -> float:
    """For one slow core."""
    work = n_maps * brain_voxels(grid) * (n_participants + 20) * (n_permutations + 3000)
    return 15 + work / 5e10
