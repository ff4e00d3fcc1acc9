"""No asymmetry of the pipeline's own making."""

import numpy as np
import pandas as pd
import pytest
from denoised import listed_study, write_table
from oracle import levelled
from scipy import signal, stats
from studies import MOTION, events, plans, run, table, write

import vga_fmri as vga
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
    """The largest t of one participant's asymmetry in W, over regions whose noise is independent.

    It is taken on the segments, and on the windows of each length.
    """
    n = series.shape[1]
    still = pd.DataFrame(0.0, range(n), [*MOTION, "white_matter", "csf"]).assign(**confounds)
    columns = {"repetition_time": seconds, "confounds": write_table(root / "c.tsv", still)}
    listed = listed_study(root, [pd.DataFrame(series.T).add_prefix("r")], **columns)
    write(root / "scores.tsv", labels or events((0, n * seconds, "W")))
    assert run(root, root / "out", "participant", *listed, "--graph=vg", *options) == 0
    top, bottom = (
        table(root / "out", f"*W_graph-vg_view-{v}_cdf.tsv").iloc[:, 1:] for v in ("top", "bottom")
    )
    windows = (pd.read_csv(path, sep="\t") for path in root.glob("out/*/func/*-W_*windows.tsv"))
    scores = [(top - bottom).mean(axis=1), *(own["asymmetry_vg"] for own in windows)]
    assert len(scores) > 1
    return abs(stats.ttest_1samp(scores, 0, axis=1).statistic).max()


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


def test_a_decay_at_the_start_of_runs_in_which_nothing_is_censored():
    random = np.random.default_rng(6)
    runs = [(noise(random, 60) + 2 * np.exp(-np.arange(60) / 3)).T for _ in range(30)]

    def t(**options):
        found = vga.measure(runs, "N2", repetition_time=2, **options)
        maps, windows = found.maps["N2"], found.windows["N2"]["asymmetry_vg"]
        whole = (maps["cdf_vg_bottom"] - maps["cdf_vg_top"]).mean(axis=1)
        return abs(stats.ttest_1samp([whole, windows], 0, axis=1).statistic)

    assert (t(cuts="plain") > 6).all() and (t() < 3).all()


def test_a_stage_just_above_the_minimum_keeps_its_wider_cuts():
    series = noise(np.random.default_rng(7), 104).T
    near, far = (
        vga.measure(series, "W", repetition_time=2, min_volumes=least).maps["W"]["cdf_vg_top"]
        for least in (102, 10)
    )
    pd.testing.assert_frame_equal(near, far)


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
def test_clearance_is_the_chance_of_lying_outside_a_margin_of_random_width(seconds):
    random, events, volumes = (
        np.random.default_rng(0),
        np.array([[1, 3], [9, 10], [70, 70]]),
        np.arange(99),
    )
    before = np.floor(random.uniform(1, 13, (20_000, 3, 1)) / seconds)
    after = np.floor(random.uniform(10, 22, (20_000, 3, 1)) / seconds)
    firsts, stops = events.T[..., None]
    near = (
        (volumes >= stops) & (volumes < stops + after),
        (volumes < firsts) & (volumes >= firsts - before),
    )
    found = cuts.Margins((1, 13), (10, 22)).clearance(events, len(volumes), seconds)
    assert np.allclose(found, 1 - np.any(near, axis=2).mean(axis=1), atol=0.015)


@pytest.mark.parametrize("n", [3, 4, 8, 11, 12, 33, 400, 5000])
def test_levelling_follows_the_manual_and_treats_both_ends_alike(n):
    x, bends = np.random.default_rng(n).exponential(size=n), cuts.bends(n, cuts.GRAPH_DECAYS)
    assert np.allclose(x - x.mean() - bends @ x @ bends, levelled(x), atol=1e-6)
    assert np.allclose(bends, bends[:, ::-1], atol=1e-6) and len(bends) <= n / 4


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
