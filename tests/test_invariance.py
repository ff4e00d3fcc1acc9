"""What should not matter does not."""

import numpy as np
import pandas as pd
import pytest
from denoised import NAMES, region_series, write_table
from studies import events, run, table, write

import vga_fmri as vga

N = 15  # more than have all their sign flips tried
STAGES = np.repeat(["W", "N2"], 200)


def analysed(root, alter=lambda series, random: series, label="{:02}".format, order=1):
    """Each participant has two runs with one design, so that segments of equal length abound."""
    rows, labels = [], write(root / "scores.tsv", events((0, 300, "W"), (300, 500, "N2")))
    for number in range(2 * N):
        random, name = np.random.default_rng(number), label(number)
        bold = write_table(root / f"{name}.tsv", alter(region_series(number)[NAMES[:5]], random))
        moved = pd.DataFrame({"outlier": np.int8(np.arange(400) == 30 + number // 2)})
        rows.append(
            (label(number // 2), bold, 2, labels, write_table(root / f"{name}_c.tsv", moved))
        )
    columns = ["subject", "bold", "repetition_time", "stages", "confounds"]
    runs = write_table(root / "runs.tsv", pd.DataFrame(rows[::order], columns=columns))
    assert run(root, root / "out", "all", "--runs", runs, "--n-permutations=500") == 0
    results = table(root / "out", "results.tsv").set_index(["contrast", "test", "region"])
    return results[["effect", "statistic", "p", "p_fwe", "p_study"]].sort_index()


@pytest.fixture(scope="module")
def as_given(tmp_path_factory):
    return analysed(tmp_path_factory.mktemp("as_given"))


def test_labels_and_the_order_of_rows_and_runs_change_no_statistic(as_given, tmp_path):
    renamed = analysed(tmp_path, label=lambda number: f"x{99 - number}", order=-1)
    pd.testing.assert_frame_equal(renamed, as_given, rtol=1e-4)


def test_no_scale_or_offset_of_region_series_changes_a_statistic(as_given, tmp_path):
    def rescaled(series, random):
        return (series + random.choice([5, -40, 1000], 5)) * 10 ** random.uniform(-6, 6, 5)

    pd.testing.assert_frame_equal(analysed(tmp_path, rescaled), as_given, rtol=1e-4)


@pytest.mark.parametrize("seconds", [0.7, 2])
def test_the_hvg_is_blind_to_any_monotone_rescaling(seconds):
    plain, skewed = (
        vga.measure(series, STAGES, repetition_time=seconds)
        for series in (region_series(0), np.exp(0.6 * region_series(0)))
    )
    assert plain.maps["N2"]["cdf_hvg_top"].equals(skewed.maps["N2"]["cdf_hvg_top"])
    assert plain.maps["WvsN2"]["aovh_hvg_W"].equals(skewed.maps["WvsN2"]["aovh_hvg_W"])
    for name in ("asymmetry_hvg", "asymmetry_vg_ranked"):
        assert plain.windows["W"][name].equals(skewed.windows["W"][name])
    assert (skewed.windows["W"]["asymmetry_vg"] > plain.windows["W"]["asymmetry_vg"]).mean() > 0.8


@pytest.mark.parametrize("seconds", [0.7, 2])
def test_a_series_upside_down_has_exactly_the_opposite_asymmetry(seconds):
    up, down = (
        vga.measure(sign * region_series(1), STAGES, repetition_time=seconds) for sign in (1, -1)
    )
    assert up.maps["W"]["cdf_vg_top"].equals(down.maps["W"]["cdf_vg_bottom"])
    for name, values in up.windows["N2"].items():
        assert np.allclose(down.windows["N2"][name], values if name == "sd" else -values, atol=1e-6)


def test_a_regions_scores_do_not_depend_on_its_neighbours_or_on_threads():
    series = np.random.default_rng(0).exponential(size=(400, 700))
    many = vga.measure([series, series[::-1]], [STAGES] * 2, repetition_time=2, n_jobs=2)
    few = vga.measure([series[:, -3:], series[::-1, -3:]], [STAGES] * 2, repetition_time=2)
    for name in ("cdf_vg_top", "deltavga_vg", "deltavga_hvg", "ava", "sd"):
        assert np.allclose(many.maps["W"][name][-3:], few.maps["W"][name], atol=1e-6)


def test_counts_do_not_overflow_and_a_run_past_the_limit_is_refused():
    series = np.random.default_rng(0).normal(size=(50_001, 2))
    long, brief = (
        vga.measure(series[:n], "W", repetition_time=2).maps["W"] for n in (50_000, 5000)
    )
    assert np.allclose(long["cdf_hvg_top"], brief["cdf_hvg_top"], atol=0.02)
    with pytest.raises(ValueError, match="past the limit of 50,000"):
        vga.measure(series, "W", repetition_time=2)
