"""The participant level for runs in memory, by the same steps as `--runs`."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from vga_fmri.notebook.given import Given
from vga_fmri.participant.cleaning import clean_run
from vga_fmri.participant.counting import count_run
from vga_fmri.participant.pooling import place_run, pooled_sets
from vga_fmri.registration.warp import SameGrid
from vga_fmri.stages.matching import contrast_name


@dataclass(frozen=True)
class Measured:
    """Images, or for region series tables, by stage or contrast and then by name."""

    maps: dict[str, dict[str, Any]]
    windows: dict[str, dict[str, Any]]  # the values that can be compared across people
    segments: pd.DataFrame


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
        In fMRIPrep's names. ``denoise="standard"`` regresses them; otherwise they only censor.
    subject : str
        Seeds the margins, so give each participant their own.
    **options
        The command's denoise, fd_threshold, cuts, tissue_lag, min_segment, min_volumes, window,
        contrast and graph.
    """
    given = Given(bold, mask)
    plan, screening = given.screen(stages, repetition_time, censored, confounds, subject, options)
    counts = (count_run(run, plan.method, screening, n_jobs=n_jobs) for run in plan.runs)
    runs = [place_run(run, SameGrid(), (len(given.places),)) for run in counts if run]
    maps: dict[str, dict[str, Any]] = defaultdict(dict)
    windows: dict[str, dict[str, Any]] = defaultdict(dict)
    for pooled in pooled_sets(runs, screening.samples):
        sample, name = pooled.sample, contrast_name(pooled.sample.stages)
        if sample.is_windowed:
            for column, values in pooled.window_values().items():
                windows[name][column] = given.output(values, pooled.mask)
            continue
        for found in pooled.maps():
            words = found.suffix, *found.entities.values(), sample.pair and found.stage
            maps[name]["_".join(filter(None, words))] = given.output(found.values, pooled.mask)
    return Measured(dict(maps), dict(windows), pd.DataFrame(map(vars, screening.segments)))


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
            series = found.series(slice(None))
            for segment in used:
                values[found.masked.mask, segment.volumes] = series[:, segment.volumes]
        cleaned.append(given.series(values, repetition_time))
    return cleaned if given.is_list else cleaned[0]
