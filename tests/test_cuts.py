"""No asymmetry of the pipeline's own making."""

import numpy as np
import pandas as pd
import pytest
from denoised import listed_study, write_table
from scipy import signal, stats
from studies import MOTION, events, plans, run, table, write

from vga_fmri import cuts, denoise
from vga_fmri.participant.screening import screen

N_REGIONS = 150


def noise(random, n, memory=0.5):
    return signal.lfilter(
        [np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=(N_REGIONS, n))
    )


def sine(times, onsets, start, end):
    u = (times - np.c_[onsets] - start) / (end - start)
    return np.where((u > 0) & (u < 1), np.sin(2 * np.pi * u), 0).sum(axis=0)


def asymmetry(root, series, seconds, *options, labels=None, **confounds):
    """The t of one participant's mean AoVH in W, over regions whose noise is independent."""
    n = series.shape[1]
    still = pd.DataFrame(0.0, range(n), [*MOTION, "white_matter", "csf"]).assign(**confounds)
    columns = {"repetition_time": seconds, "confounds": write_table(root / "c.tsv", still)}
    listed = listed_study(root, [pd.DataFrame(series.T).add_prefix("r")], **columns)
    write(root / "scores.tsv", labels or events((0, n * seconds, "W")))
    assert run(root, root / "out", "participant", *listed, "--graph=vg", *options) == 0
    top, bottom = (
        table(root / "out", f"*W_graph-vg_view-{v}_cdf.tsv").iloc[:, 1:] for v in ("top", "bottom")
    )
    return stats.ttest_1samp((top - bottom).mean(axis=1), 0).statistic


@pytest.mark.parametrize(("seconds", "start", "end"), [(0.7, -4, 16), (2, -4, 30), (3, -10, 24)])
def test_a_wave_at_each_movement(tmp_path, seconds, start, end):
    random, times = np.random.default_rng(0), np.arange(0, 1700, seconds)
    moved = np.isin(np.arange(len(times)), np.arange(50, 1650, 90) // seconds)
    series = noise(random, len(times)) + sine(times, times[moved], start, end)
    assert (
        abs(
            asymmetry(tmp_path, series, seconds, "--cuts=plain", framewise_displacement=1.0 * moved)
        )
        > 6
    )
    assert abs(asymmetry(tmp_path, series, seconds, framewise_displacement=1.0 * moved)) < 3


@pytest.mark.parametrize("other", ["N1", "artifact"])
def test_a_wave_at_the_start_of_the_run_and_of_each_stretch(tmp_path, other):
    times, onsets = np.arange(0, 1800, 2), np.arange(0, 1800, 180)
    labels = events(*(row for t in onsets for row in ((t, 120, "W"), (t + 120, 60, other))))
    series = noise(np.random.default_rng(1), len(times)) + sine(times, onsets, -8, 16)
    how = tmp_path, series, 2, "--denoise=standard"
    assert abs(asymmetry(*how, "--cuts=plain", labels=labels)) > 6
    assert abs(asymmetry(*how, labels=labels)) < 3


@pytest.mark.parametrize("seconds", [1, 2])
def test_a_quick_wave_at_each_block_of_a_task_that_nothing_censors(tmp_path, seconds):
    times, onsets = np.arange(0, 6000, seconds), np.arange(0, 6000, 60)
    labels = events(*(row for t in onsets for row in ((t, 50, "W"), (t + 50, 10, "task"))))
    series = noise(np.random.default_rng(5), len(times), 0.8**seconds)
    series += 0.8 * sine(times, onsets, -1, 11)
    how = tmp_path, series, seconds, "--stage-codes=task=task"
    assert abs(asymmetry(*how, "--cuts=plain", labels=labels)) > 10
    assert abs(asymmetry(*how, labels=labels)) < 3


@pytest.mark.parametrize("seconds", [0.7, 2, 3])
def test_dips_that_arrive_early_and_late(tmp_path, seconds):
    random, times = np.random.default_rng(2), np.arange(0, 1200, seconds)
    onsets, delays = random.uniform(0, 1200, (20, 1, 1)), random.uniform(-6, 6, (N_REGIONS, 1))
    dips = -4 * np.exp(-(((times - np.vstack([0, delays]) - onsets) / 4) ** 2)).sum(axis=0)
    how = tmp_path, noise(random, len(times)) + dips[1:], seconds, "--denoise=standard"
    tissue = dips[0] + 0.03 * random.normal(size=len(times))
    assert abs(asymmetry(*how, "--tissue-lag=0", white_matter=tissue)) > 6
    assert abs(asymmetry(*how, white_matter=tissue)) < 3


@pytest.mark.parametrize("seconds", [0.7, 2.0, 2.1, 3.0])
def test_margins_are_in_seconds_and_end_at_every_phase(seconds):
    random, moved = np.random.default_rng(0), np.arange(6000) % 60 == 10
    near = cuts.MOVEMENT_MARGINS.around(cuts.stretches(moved), len(moved), seconds, random)
    before, after = (cuts.stretches(near) - [0, 1] - np.argwhere(moved)).T * seconds
    assert ((before >= -4) & (before < -4 + seconds)).all()
    assert 10 - seconds < after.min() < 11 and 20 <= after.max() <= 22
    assert np.allclose(np.diff(np.unique(after)), seconds)
    assert cuts.MOVEMENT_MARGINS.around(np.array([[0, 1]]), 2, seconds, random).all()


@pytest.mark.parametrize("n", [3, 4, 8, 11, 12, 33, 400, 5000])
def test_levelling_treats_up_and_down_and_both_ends_alike(n):
    x = np.random.default_rng(n).exponential(size=(5, n))
    levelled, slope = cuts.level(x), np.arange(float(n))[None]
    assert np.array_equal(cuts.level(-x), -levelled)
    assert np.allclose(cuts.level(x[:, ::-1]), levelled[:, ::-1])
    assert np.allclose(cuts.level(levelled), levelled)
    assert np.allclose(cuts.level(slope), slope, atol=1e-6)
    assert np.linalg.matrix_rank(cuts.level(np.eye(n)[:40, :]), 1e-9) >= min(n, 40) * 3 / 4


@pytest.mark.parametrize(("seconds", "hertz"), [(0.7, 0.3), (0.4, 0.2), (1.2, 0.27), (1.4, 0.45)])
def test_breathing_censors_nothing_and_a_jerk_still_does(tmp_path, seconds, hertz):
    random, n = np.random.default_rng(3), 900
    phase = 2 * np.pi * hertz * seconds * (1 + 0.1 * random.normal(size=n)).cumsum()
    motion = pd.DataFrame(random.normal(0, 1e-4, (n, 6)), columns=MOTION)
    motion["trans_y"] += 0.53 * np.sin(phase) / (2 * np.sin(np.pi * hertz * seconds))
    motion["trans_z"] += 0.6 * (np.arange(n) >= 500)
    motion["framewise_displacement"] = stated = denoise.framewise_displacement(motion.to_numpy())
    assert (stated > 0.5).mean() > 0.1
    columns = {"repetition_time": seconds, "confounds": write_table(tmp_path / "c.tsv", motion)}
    listed = listed_study(tmp_path, [pd.DataFrame(noise(random, n)[:2].T)], **columns)
    write(tmp_path / "scores.tsv", events((0, n * seconds, "W")))
    segments = screen(plans(tmp_path, *listed)[0]).segments
    assert [s.first_volume for s in segments if s.reason == "motion"] == [500]


def test_a_restless_head_is_not_taken_for_breathing():
    motion = np.random.default_rng(4).normal(0, 0.3, (900, 6)) / np.repeat([1, 50], 3)
    left = denoise.framewise_displacement(motion) - denoise.breathing_displacement(motion, 0.7)
    assert (left > 0.5).mean() > 0.98
