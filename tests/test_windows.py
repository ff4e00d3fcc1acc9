"""The estimator on windows, against a plain computation, and what stands in for it."""

import re
from base64 import b64decode

import numpy as np
import pandas as pd
import pytest
from denoised import AFFINE, as_image, listed_study, region_series, write_table
from oracle import asymmetry, levelled, normal_scores, ts2vg_cdf
from scipy import signal, stats
from studies import events, load, run, save, table, write

import vga_fmri as vga
from vga_fmri.demo.study import spiky_noise
from vga_fmri.settings import Mapping, Method
from vga_fmri.stages.sampling import volumes_per_step
from vga_fmri.stages.segments import Segment
from vga_fmri.stages.windows import WindowSet, lay_windows


def skewed(seed, n_volumes, n_regions=3):
    innovations = np.random.default_rng(seed).exponential(size=(n_volumes, n_regions))
    return signal.lfilter([1], [1, -0.5], innovations, axis=0)


def steps(series, first, n_volumes, averaged):
    """The means of so many volumes each, as far as they fit."""
    return series[first:][: n_volumes // averaged * averaged].reshape(-1, averaged).mean(axis=1)


@pytest.mark.parametrize(("seconds", "averaged"), [(2, 1), (0.72, 3), (1, 2), (3, 1)])
def test_scores_and_their_controls_equal_a_plain_computation(seconds, averaged):
    n = round(500 / seconds)
    series, censored = skewed(0, n), np.arange(n) == n // 3
    found = vga.measure(series, "W", repetition_time=seconds, censored=censored)
    used = np.flatnonzero(found.segments["reason"].isna().repeat(found.segments["n_volumes"]))
    firsts, lengths = np.rint(
        found.timecourse[["onset", "duration"]].T.to_numpy() / seconds
    ).astype(int)
    weights = found.timecourse["weight"].to_numpy()
    assert set(lengths) == {round(64 / seconds / averaged) * averaged}
    assert set(firsts % averaged) == set(range(averaged))

    def by_window(x, graph="vg"):
        return np.array(
            [asymmetry(levelled(steps(x, a, lengths[0], averaged)), graph) for a in firsts]
        )

    x, ranks = series[:, 0], normal_scores(series[:, 0], used, averaged)
    slope = stats.linregress(series[used].mean(axis=1), x[used]).slope
    expected = {
        "asymmetry_vg": np.average(by_window(x), weights=weights),
        "asymmetry_hvg": np.average(by_window(ranks, "hvg"), weights=weights),
        "asymmetry_vg_ranked": np.average(by_window(ranks)[::2], weights=weights[::2]),
        "asymmetry_vg_without_global": np.average(
            by_window(x - slope * series.mean(axis=1))[::2], weights=weights[::2]
        ),
    }
    assert {name: found.windows["W"][name][0] for name in expected} == pytest.approx(
        expected, abs=1e-6
    )
    whole_brain = np.mean([by_window(own) for own in series.T], axis=0)
    assert np.allclose(found.timecourse["asymmetry_vg"], whole_brain, atol=1e-6)


def test_a_fast_runs_cdfs_count_every_phase_at_three_widths_of_margin():
    series = skewed(1, 300)
    found = vga.measure(series, "W", repetition_time=0.8).maps["W"]
    starts = [int(margin / 0.8) + phase for margin in (3, 8.5, 8.5, 14) for phase in range(3)]
    ranks = normal_scores(series[:, 0], np.arange(3, 300), 3)
    for graph, x in (("vg", series[:, 0]), ("hvg", ranks)):
        pieces = [levelled(steps(x, start, 300 - start, 3)) for start in starts]
        assert np.allclose(found[f"cdf_{graph}_top"].iloc[0], ts2vg_cdf(pieces, graph, "top"))


@pytest.mark.parametrize(
    ("seconds", "time_step", "averaged"),
    [
        (0.72, 2, 3),
        (0.8, 2, 3),
        (0.80001, 2, 3),
        (1.3, 2, 2),
        (1.5, 2, 1),
        (5, 2, 1),
        (2, 5, 3),
        (0.5, "native", 1),
    ],
)
def test_the_nearest_number_of_volumes_is_averaged_and_a_tie_goes_up(seconds, time_step, averaged):
    assert volumes_per_step(Method(mapping=Mapping(time_step=time_step)), seconds) == averaged


def test_a_fast_run_shows_as_much_of_an_effect_as_a_slow_one():
    random, times = np.random.default_rng(2), np.arange(0, 24, 0.7)
    onsets = random.random((1800, 200)) < 0.013
    slow = signal.lfilter(stats.gamma.pdf(times, 6), 1, onsets, axis=0)
    fast = slow / slow.std() + 1.2 * random.normal(size=slow.shape)

    def t(series, seconds, **options):
        found = vga.measure(series, "W", repetition_time=seconds, **options)
        return stats.ttest_1samp(found.windows["W"]["asymmetry_vg"], 0).statistic

    assert t(fast, 0.7) > 0.95 * t(fast.reshape(-1, 3, 200).mean(axis=1), 2.1)
    assert t(fast, 0.7) > 1.2 * t(fast, 0.7, time_step="native")


@pytest.mark.parametrize("seed", range(20))
def test_windows_cover_their_segments_and_their_halves_share_no_volume(seed):
    random = np.random.default_rng(seed)
    seconds, is_short = random.choice([0.4, 0.72, 1, 2, 2.1]), bool(seed % 2)
    lengths = (random.uniform(20, 300, 8) / seconds).astype(int)
    segments = [Segment(f"run{i // 4}", "W", 1000 * i, n) for i, n in enumerate(lengths)]
    laid = lay_windows(segments, Method(), {"run0": seconds, "run1": seconds}, {}, is_short)
    (length,), windows = {w.n_volumes for w in laid}, WindowSet("W", None, is_short, laid)

    def volumes(stretches):
        return {v for s in stretches for v in range(s.first_volume, s.volumes.stop)}

    assert volumes(laid) == volumes(s for s in segments if s.n_volumes >= length)
    assert windows.n_volumes == len(volumes(laid))
    first, second = (volumes(np.array(laid)[half]) for half in windows.halves())
    assert first and second and not first & second


def test_each_half_sees_only_its_own_half_of_every_run():
    random = np.random.default_rng(3)
    runs = [
        np.hstack([spiky_noise(random, (30, 200)), -spiky_noise(random, (30, 200))]).T for _ in "ab"
    ]
    found = vga.measure(runs, "W", repetition_time=2).windows["W"]
    first, second = (found[f"asymmetry_vg_{half}_half"].mean() for half in ("first", "second"))
    assert first > 0.08 and second == pytest.approx(-first, rel=0.1)


def test_the_controls_remove_what_they_are_named_after():
    random = np.random.default_rng(4)
    noise = signal.lfilter([1], [1, -0.5], random.normal(size=(1000, 60)), axis=0)
    shared = noise + 2 * spiky_noise(random, (1000,))[:, None]
    for series, control in ((np.exp(0.4 * noise), "ranked"), (shared, "without_global")):
        found = vga.measure(series, "W", repetition_time=2).windows["W"]
        assert abs(found[f"asymmetry_vg_{control}"].mean()) < found["asymmetry_vg"].mean() / 10
    lone = vga.measure(noise[:, :1], "W", repetition_time=2).windows["W"]
    assert lone["asymmetry_vg_without_global"].isna().all()


def blocks(root, *seconds):
    """A participant for each length of block, who alternates between W and N2."""
    options = listed_study(root, [region_series(seed) for seed in range(len(seconds))])
    runs = table(root, "runs.tsv")
    for number, length in enumerate(seconds):
        onsets = range(0, 800 - length + 1, length)
        rows = ((onset, length, ("W", "N2")[index % 2]) for index, onset in enumerate(onsets))
        runs.loc[number, "stages"] = write(root / f"{number}.txt", events(*rows)).name
    runs.to_csv(root / "runs.tsv", sep="\t", index=False)
    return root, root / "out", "all", *options


@pytest.mark.parametrize(
    ("seconds", "measured_on", "n"),
    [
        ([200] * 7 + [60] * 2, "windows", 7),
        ([200] * 5 + [60] * 3 + [40], "short windows", 8),
        ([200] * 5 + [40] * 4, "segments", 9),
    ],
)
def test_no_test_is_lost_to_short_blocks(tmp_path, capsys, seconds, measured_on, n):
    assert run(*blocks(tmp_path, *seconds)) == 0
    tests, results = (table(tmp_path / "out", f"{name}.tsv") for name in ("tests", "results"))
    assert tests[["measured_on", "n_measured"]].to_numpy().tolist() == [[measured_on, n]] * 3
    assert (results["n"] == np.where(results["test"].str.startswith("anova"), 9, n)).all()
    assert len(results) == 3 * 6 * 12
    planted = results.query("region == 'Area_A' and contrast == 'W'").set_index("test")
    assert (planted["p"][["combined", "signed-vg", "ava"]] < 0.001).all()
    for text in (capsys.readouterr().err, (tmp_path / "out/index.html").read_text()):
        assert (f"is measured on {measured_on}, since" in text) == (measured_on != "windows")


def test_a_model_takes_short_windows_for_everyone_where_one_group_lacks_the_others(tmp_path):
    people = pd.DataFrame({"participant_id": range(1, 9), "group": list("aaaabbbb")})
    people.to_csv(tmp_path / "participants.tsv", sep="\t", index=False)
    assert run(*blocks(tmp_path, *[200] * 4, *[60] * 4), "--model=group") == 0
    tests = table(tmp_path / "out", "tests.tsv")
    assert set(tests["measured_on"]) == {"short windows"} and set(tests["n_participants"]) == {8}
    row = table(tmp_path / "out", "regions.tsv").query("participant_id == 'sub-1' and stage == 'W'")
    stored = table(tmp_path / "out", "sub-1_*stage-W_shortwindows.tsv")
    assert np.allclose(row["asymmetry_vg"], stored["asymmetry_vg"], rtol=1e-4)


def test_a_contrast_on_windows_leaves_out_a_voxel_that_one_of_their_runs_lacks(tmp_path):
    """The second run's wake is too brief to be matched, so the ANOVAs keep that voxel."""
    rows = []
    for number in range(6):
        extra = region_series(10 + number)[:60].assign(Area_A=1.0)
        labels = events((0, 500, "W"), (500, 300, "N2")), events((0, 120, "W"))
        for run_name, series, text in zip(
            "ab", (region_series(number), extra), labels, strict=True
        ):
            bold = save(tmp_path / f"{number}{run_name}.nii", as_image(series), AFFINE)
            rows.append((number, bold, 2, write(tmp_path / f"{run_name}.tsv", text)))
    runs = pd.DataFrame(rows, columns=["subject", "bold", "repetition_time", "stages"])
    options = "--runs", write_table(tmp_path / "runs.tsv", runs), "--graph=vg"
    assert run(tmp_path, tmp_path / "out", "all", *options) == 0
    f, t = (
        load(tmp_path, f"*WvsN2_graph-vg_stat-{stat}_statmap.nii.gz")[1, 1:3, 1] for stat in "Ft"
    )
    assert f.all() and t[0] == 0 != t[1]


def test_the_time_course_is_written_and_drawn(finished):
    course = table(finished / "out", "sub-01_timecourse.tsv")
    assert list(course) == ["bold", "onset", "duration", "stage", "weight", "asymmetry_vg"]
    assert course["onset"].is_monotonic_increasing and set(course["duration"]) == {64}
    assert (course["stage"] == np.where(course["onset"] < 420, "W", "N2")).all()
    wake = course.query("stage == 'W'")
    results = vga.load(finished / "out")
    inside = results.map("mask", "01", stage="W").get_fdata() > 0
    mean = results.map("windows", "01", stage="W").get_fdata()[inside, 0].mean()
    assert np.average(wake["asymmetry_vg"], weights=wake["weight"]) == pytest.approx(mean, rel=1e-3)
    pictures = re.findall('svg[^"]*base64,([^"]*)', (finished / "out/sub-01.html").read_text())
    (line,) = re.findall(
        'class="timecourse".* d="(.*)"', b"".join(map(b64decode, pictures)).decode()
    )
    heights = np.array(re.findall(r"[ML][\d.]+ ([\d.]+)", line), float)
    assert np.corrcoef(heights, course["asymmetry_vg"])[0, 1] < -0.999  # an SVG's y points down


def test_ava_does_not_depend_on_how_much_data_there_is():
    series = np.random.default_rng(0).exponential(size=(1100, 3000))
    stages = np.repeat(["brief", "long"], [60, 1040])
    windows = vga.measure(series, stages, repetition_time=2, min_volumes=40, graph="vg").windows
    assert abs(stats.ttest_rel(windows["brief"]["ava"], windows["long"]["ava"]).statistic) < 3
