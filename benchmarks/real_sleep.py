"""The real region series of ds003768, altered in memory and taken through the package's steps."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal

from vga_fmri.group.design import too_few
from vga_fmri.inputs.confounds import MOTION
from vga_fmri.inputs.plan import Plan
from vga_fmri.inputs.runs import Preprocessed, Run
from vga_fmri.measures.ava import Ava
from vga_fmri.measures.degrees import COMBINED, DegreeCdf
from vga_fmri.measures.evidence import Curves, Ingredient
from vga_fmri.notebook.given import InMemory
from vga_fmri.participant.counting import count_run
from vga_fmri.participant.pooling import place_run, pooled_sets
from vga_fmri.participant.screening import screen
from vga_fmri.registration.warp import SameGrid
from vga_fmri.settings import COMBINED_TEST
from vga_fmri.stages.segments import cut
from vga_fmri.stages.vocabulary import UNSCORED
from vga_fmri.stats.anova import interaction_scores, single_scores
from vga_fmri.stats.combined import combined_test
from vga_fmri.stats.flips import shared_flips
from vga_fmri.stats.largest import largest_statistic_test
from vga_fmri.stats.linear import Model
from vga_fmri.stats.study import study_wide_p

REPETITION_TIME = 2.1
STAGES = {"W": "W", "1": "N1", "2": "N2", "3": "N3"}
TESTED = DegreeCdf("vg"), DegreeCdf("hvg"), Ava()
DRAWS = 500


@dataclass(frozen=True)
class Recording:
    subject: str
    series: np.ndarray  # (regions, volumes)
    stages: np.ndarray
    moved: np.ndarray
    repetition_time: float = REPETITION_TIME
    white_matter: np.ndarray | None = None

    @property
    def times(self):
        return np.arange(len(self.stages)) * self.repetition_time

    def resampled(self, seconds, random):
        """The series are filtered to 0.1 Hz, so they can be sampled at any usual rate."""
        n = round(len(self.stages) * self.repetition_time / seconds)
        series = signal.resample(self.series, n, axis=1)
        nearest = np.linspace(0, len(self.stages) - 1, n).round().astype(int)
        moved = np.isin(np.arange(n), np.round(self.times[self.moved] / seconds))
        noisy = series + 0.2 * random.standard_normal(series.shape)
        return Recording(self.subject, noisy, self.stages[nearest], moved, seconds)


def load(folder, region_step=1):
    """Each participant's recordings."""
    participants = {}
    for path in sorted(Path(folder).glob("sub-*_timeseries.npz")):
        stored = np.load(path)
        stages = np.array([STAGES.get(label, UNSCORED) for label in stored["stage_labels"]], object)
        subject, series = path.name[4:6], stored["timeseries"][::region_step]
        recording = Recording(subject, series, stages, ~stored["censor_mask"])
        participants.setdefault(subject, []).append(recording)
    return list(participants.values())


def screened(recordings, method):
    """One participant's runs, and their screening."""
    with tempfile.TemporaryDirectory() as folder:
        runs = [_as_run(r, Path(folder) / f"{index}.tsv") for index, r in enumerate(recordings)]
        segments = [
            s for run, r in zip(runs, recordings, strict=True) for s in cut(run.name, r.stages)
        ]
        return runs, screen(Plan(recordings[0].subject, method, tuple(runs), tuple(segments)))


def participant_maps(recordings, method):
    """By the stages of each set: its maps, by their suffix, side and entities."""
    runs, screening = screened(recordings, method)
    screening = replace(screening, samples=[s for s in screening.samples if not s.is_windowed])
    shape = runs[0].data.shape
    counts = filter(None, (count_run(run, method, screening) for run in runs))
    placed = [place_run(run, SameGrid(), shape) for run in counts]
    return {
        pooled.sample.stages: {
            _key(found.suffix, found.entities | {"stage": found.stage}): found.values
            for measure in TESTED
            for found in measure.maps([side[measure] for side in pooled.sides])
        }
        | {"volumes": pooled.sample.n_volumes}
        for pooled in pooled_sets(placed, screening.samples)
    }


def analyse(participants, seed):
    """By stages and test: each region's family-wise p, and its study-wide p."""
    families = [], []  # the combined tests, and the others
    for stages in sorted({stages for maps in participants for stages in maps}):
        seats = [seat for seat, maps in enumerate(participants) if stages in maps]
        if too_few(len(seats)):
            continue
        flips, draws = shared_flips(len(participants), seats, DRAWS, seed)
        stored, parts = _Stored(stages, [participants[seat][stages] for seat in seats]), {}
        scales = np.sqrt([maps["volumes"] for maps in stored.members])
        for evidence in (evidence for m in TESTED for evidence in m.evidence(stored)):
            if isinstance(evidence, Ingredient):
                parts[evidence.name] = scales[:, None] * evidence.values
                continue
            if isinstance(evidence, Curves):
                scores = interaction_scores(evidence.levels)
            else:
                scores = single_scores(np.nan_to_num(evidence.asymmetry))
            families[1].append(
                ((stages, evidence.test), largest_statistic_test(scores, flips), draws)
            )
        scores = np.stack([parts[name] for name in COMBINED], axis=1)
        found, _ = combined_test(scores, Model.of_mean(scales), flips, None)
        families[0].append(((stages, COMBINED_TEST), found, draws))
    results = {}
    for family in families:
        nulls = [found.null[draws] for _, found, draws in family]
        study_wide = study_wide_p([found.strengths for _, found, _ in family], nulls)
        for (key, found, _), p in zip(family, study_wide, strict=True):
            results[key] = (
                found.p_fwe[found.labels - 1],
                np.maximum(p, found.p_fwe)[found.labels - 1],
            )
    return results


def with_sign(recording, sign):
    return replace(recording, series=sign * recording.series)


@dataclass
class _Stored:
    stages: tuple
    members: list

    def read(self, suffix, levels):
        keys = [_key(suffix, {"stage": self.stages[0]} | level) for level in levels]
        return np.array([[np.atleast_2d(maps[key].T) for key in keys] for maps in self.members])

    def effect(self, suffix):
        sides = self.read(suffix, [{"stage": stage} for stage in self.stages])[:, :, 0]
        return sides[:, 0] - sides[:, 1] if len(self.stages) == 2 else sides[:, 0]


def _key(suffix, entities):
    return suffix, *sorted(entities.items())


def _as_run(recording, table):
    n_regions, n = recording.series.shape
    columns = {"framewise_displacement": 0.05 + recording.moved}
    if recording.white_matter is not None:
        still = np.random.default_rng(n).normal(0, 1e-5, (len(MOTION) + 1, n))
        columns |= dict(zip((*MOTION, "csf"), still, strict=True))
        columns["white_matter"] = recording.white_matter
    pd.DataFrame(columns).to_csv(table, sep="\t", index=False)
    data = InMemory(table, tuple(map(str, range(n_regions))), n, (), recording.series)
    return Run(table.stem, data, recording.repetition_time, (table,), Preprocessed("atlas"))
