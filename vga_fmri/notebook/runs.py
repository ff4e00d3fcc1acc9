"""The participant level for runs in memory, by the same steps as `--runs`."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from vga_fmri.notebook.given import Given
from vga_fmri.participant.cleaning import clean_run
from vga_fmri.participant.counting import count_run
from vga_fmri.participant.pooling import map_sets, place_run, pooled_windows
from vga_fmri.participant.timecourse import timecourse, timecourse_columns
from vga_fmri.registration.warp import SameGrid
from vga_fmri.stages.matching import contrast_name


@dataclass(frozen=True)
class Measured:
    """Images, or for region series tables, by stage or contrast and then by name."""

    maps: dict[str, dict[str, Any]]
    windows: dict[str, dict[str, Any]]  # the values that can be compared across people
    segments: pd.DataFrame
    short_windows: dict[str, dict[str, Any]]  # for stages that too few people hold for long
    timecourse: pd.DataFrame


def measure(
    bold: Any,
    stages: Any = "all",
    *,
    repetition_time: float,
    mask: Any = None,
    censored: Any = None,
    confounds: Any = None,
    subject: str = "01",
    n_jobs: int = 1,
    **options: Any,
) -> Measured:
    """One participant's maps.

    Parameters
    ----------
    bold : 4-D nibabel image, or DataFrame or array (volumes, regions)
        Or a list of runs on one grid. `stages`, `censored` and `confounds` are then lists too.
    stages : str, or one label per volume
        Labels are taken as they are. None, NaN and "n/a" are unscored.
    repetition_time : float
        In seconds.
    mask : nibabel image, optional
        On the grid of `bold`. By default, every voxel that is not 0 or NaN throughout.
    censored : one bool per volume, optional
        True leaves a volume out, with margins. nilearn's ``sample_mask`` lists the others.
    confounds : DataFrame, optional
        In fMRIPrep's names. ``denoise="standard"`` regresses them; otherwise they only censor,
        by framewise displacement and by the columns outlier, motion_outlier* and keep.
    subject : str
        The participant's label. It changes no value.
    **options
        The command's denoise, fd_threshold, cuts, tissue_lag, min_segment, min_volumes, window,
        time_step, contrast and graph.
    """
    given = Given(bold, mask)
    plan, screening = given.screen(stages, repetition_time, censored, confounds, subject, options)
    counts = (count_run(run, plan.method, screening, n_jobs=n_jobs) for run in plan.runs)
    runs = [place_run(run, SameGrid(), (len(given.places),)) for run in counts if run]
    maps: dict[str, dict[str, Any]] = defaultdict(dict)
    usual: dict[str, dict[str, Any]] = {}
    short: dict[str, dict[str, Any]] = {}
    for stage_or_pair in map_sets(runs, screening.samples):
        first, mask = stage_or_pair.samples[0], stage_or_pair.mask
        for found in stage_or_pair.maps():
            words = found.suffix, *found.entities.values(), first.pair and found.stage
            name = "_".join(filter(None, words))
            maps[contrast_name(first.stages)][name] = given.output(found.values, mask)
    for windows, pooled in pooled_windows(runs, screening.window_sets):
        values = {name: given.output(v, pooled.mask) for name, v in pooled.window_values().items()}
        (short if windows.is_short else usual)[windows.stage] = values
    by_run = {run.counts.name: run.counts.timecourses for run in runs}
    points = timecourse(plan, screening.window_sets, by_run)
    return Measured(
        maps=dict(maps),
        windows=usual,
        segments=pd.DataFrame(map(vars, screening.segments)),
        short_windows=short,
        timecourse=pd.DataFrame(points, columns=timecourse_columns(plan.method.mapping.graph)),
    )


def clean(
    bold: Any,
    stages: Any = "all",
    *,
    repetition_time: float,
    mask: Any = None,
    censored: Any = None,
    confounds: Any = None,
    subject: str = "01",
    **options: Any,
) -> Any:
    """The series that `measure` cuts into segments, in the form of `bold`; NaN where not used."""
    given, cleaned = Given(bold, mask), []
    plan, screening = given.screen(stages, repetition_time, censored, confounds, subject, options)
    for run in plan.runs:
        values = np.full((len(given.places), run.n_volumes), np.nan)
        used = [s for s in screening.segments if s.bold == run.name and not s.reason]
        if used:
            found = clean_run(run, plan.method, screening)
            series = found.despiked(found.residuals(found.volumes)).T
            for segment in used:
                values[found.masked.mask, segment.volumes] = series[:, segment.volumes]
        cleaned.append(given.series(values, repetition_time))
    return cleaned if given.is_list else cleaned[0]
