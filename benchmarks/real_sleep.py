"""The real region series of ds003768, and ways to alter them in memory."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import signal

from benchmarks.in_memory import Recording
from vga_fmri.stages.vocabulary import UNSCORED

REPETITION_TIME = 2.1
STAGES = {"W": "W", "1": "N1", "2": "N2", "3": "N3"}
_FILTER = signal.butter(5, (0.01, 0.1), "bandpass", fs=1 / REPETITION_TIME, output="sos")


def load(folder, region_step=1):
    """Each participant's recordings."""
    participants = {}
    for path in sorted(Path(folder).glob("sub-*_timeseries.npz")):
        stored = np.load(path)
        stages = np.array([STAGES.get(label, UNSCORED) for label in stored["stage_labels"]], object)
        subject, series = path.name[4:6], stored["timeseries"][::region_step]
        recording = Recording(subject, series, stages, ~stored["censor_mask"], REPETITION_TIME)
        participants.setdefault(subject, []).append(recording)
    return list(participants.values())


def with_sign(recording, sign):
    return replace(recording, series=sign * recording.series)


def resampled(recording, seconds, random):
    """The series are filtered to 0.1 Hz, so they can be sampled at any usual rate."""
    n = round(len(recording.stages) * recording.repetition_time / seconds)
    series = signal.resample(recording.series, n, axis=1)
    nearest = np.linspace(0, len(recording.stages) - 1, n).round().astype(int)
    moved = np.isin(np.arange(n), np.round(recording.times[recording.moved] / seconds))
    noisy = series + 0.2 * random.standard_normal(series.shape)
    return Recording(recording.subject, noisy, recording.stages[nearest], moved, seconds)


def planted(series, effect, random, size=1):
    """The series with an effect, which goes through the filter that they went through.

    Unfiltered, it would bring frequencies that the noise lacks, and be far too easy to find.
    """
    return series + signal.sosfiltfilt(_FILTER, effect(series, random, size) - series)
