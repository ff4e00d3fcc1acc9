"""Python does what the command does."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from denoised import region_series
from nilearn import signal
from studies import MOTION, load, table

import vga_fmri as vga
from vga_fmri.errors import InputError

STAGES = np.repeat(["W", "N2"], 200)


def test_images_give_the_commands_maps(finished):
    folder, out = finished / "bids/sub-03/func", finished / "out/sub-03"
    bold, mask = (nib.load(next(folder.glob(f"*{name}.nii.gz"))) for name in ("bold", "mask"))
    found = vga.measure(
        bold,
        np.repeat(["W", "N2", "N3"], [230, 220, 50]),
        repetition_time=2,
        mask=mask,
        confounds=table(folder, "*confounds_timeseries.tsv"),
        denoise="standard",
    )
    stored = {
        "*Asym_stage-W_graph-hvg_view-top_cdf": found.maps["W"]["cdf_hvg_top"],
        "*WvsN2_graph-vg_stage-N2_aovh": found.maps["WvsN2"]["aovh_vg_N2"],
        "*Asym_stage-N2_ava": found.maps["N2"]["ava"],
    }
    for name, image in stored.items():
        # The regression's rounding depends on the layout in memory, and can break a near tie.
        differs = ~np.isclose(image.get_fdata(), load(out, f"{name}.nii.gz"), atol=2e-4)
        assert differs.sum() <= 5, name
        assert np.array_equal(image.affine, bold.affine)
    windows = load(out, "*stage-W_windows.nii.gz")[..., 0]
    assert (abs(found.windows["W"]["asymmetry_vg"].get_fdata() - windows) > 2e-4).sum() <= 5
    assert found.segments["n_volumes"].tolist() == table(out, "*segments.tsv")["n_volumes"].tolist()


def test_tables_give_tables_and_runs_are_pooled():
    runs = [region_series(0), region_series(1).iloc[:, ::-1]]
    found = vga.measure(runs, [STAGES] * 2, repetition_time=2, graph=["vg"], denoise="none")
    expected = np.mean([vga.degree_cdf(run[runs[0].columns][:200], axis=0) for run in runs], axis=0)
    assert np.allclose(found.maps["W"]["cdf_vg_bottom"], expected[:, 1], atol=2e-4)
    assert found.windows["N2"]["asymmetry_vg"].idxmin() == "Area_B"


def test_the_cleaned_series_equal_nilearns_where_nothing_is_despiked():
    random, censored = np.random.default_rng(0), np.arange(400) == 100
    confounds = pd.DataFrame(
        random.normal(0, 1e-4, (400, 8)), columns=[*MOTION, "white_matter", "csf"]
    )
    series = pd.DataFrame(random.uniform(-1, 1, (400, 3)) + 1e4 * confounds[["csf"]].to_numpy())
    how = {"censored": censored, "confounds": confounds, "denoise": "standard", "tissue_lag": 0}
    cleaned = vga.clean(series, repetition_time=2, **how).to_numpy()
    used = np.isfinite(cleaned[:, 0])
    assert not used[98:106].any() and used[7:98].all() and used[112:].all()
    motion = confounds[MOTION] - confounds[MOTION][~censored].mean()
    drift = np.cos(np.pi * np.outer(np.arange(400) + 0.5, np.arange(1, 13)) / 400)
    regressors = np.hstack([confounds, motion**2, drift])[~censored]
    regressors /= regressors.std(axis=0)
    expected = signal.clean(
        series[~censored].to_numpy(), detrend=False, standardize=None, confounds=regressors
    )
    assert np.allclose(
        cleaned[used], (expected - expected.mean(axis=0))[used[~censored]], atol=1e-4
    )


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"bold": region_series(0).T}, "time comes first"),
        ({"censored": np.arange(400)}, "True or False for each of the 400"),
        ({"repetition_time": 2000}, "in seconds"),
        ({"min_segment": 1}, "--min-segment"),
        ({"bold": nib.Nifti1Image(np.ones((2, 2, 2)), np.eye(4))}, "4-D"),
    ],
)
def test_what_cannot_be_measured(changes, words):
    with pytest.raises(ValueError, match=words):
        vga.measure(**{"bold": region_series(0), "stages": STAGES, "repetition_time": 2} | changes)


def test_an_out_dir_is_loaded(finished):
    results = vga.load(finished / "out")
    t = results.map(contrast="W", graph="hvg", stat="t")
    assert np.array_equal(
        t.get_fdata(), load(finished, "*-W_graph-hvg_measure-shape_stat-t_statmap.nii.gz")
    )
    assert results.map("ava", "02", stage="W").get_filename().endswith("Asym_stage-W_ava.nii.gz")
    assert results.table()["effect"].equals(table(finished, "results.tsv")["effect"])
    with pytest.raises(LookupError, match="maps fit"):
        results.map(stat="F", graph="vg")
    with pytest.raises(InputError, match="group-other: not finished"):
        vga.load(finished / "out", "other").table()


def test_the_commands_error_is_raised(tmp_path):
    with pytest.raises(InputError, match="--test names a term"):
        vga.run(tmp_path, tmp_path / "out", test=["age"])


@pytest.mark.parametrize(
    "function", [vga.degrees, vga.degree_counts, vga.degree_cdf, vga.delta_vga, vga.ava]
)
def test_time_may_come_first(function):
    x = np.random.default_rng(0).normal(size=(3, 50))
    expected = function(x).T if function is vga.degrees else function(x)
    assert np.array_equal(function(x.T, axis=0), expected)
    with pytest.raises(ValueError, match="axis=0"):
        function(x[0, :, None])


def test_ava_ignores_the_baselines_of_its_segments():
    series = np.random.default_rng(0).exponential(size=(400, 3)) - 1
    censored = np.arange(400) % 100 == 99
    steps = 50.0 * (np.arange(400) // 100)[:, None]
    level, stepped = (
        vga.measure(x, "W", repetition_time=2, censored=censored) for x in (series, series + steps)
    )
    for kind in ("maps", "windows"):
        expected, found = (getattr(result, kind)["W"]["ava"] for result in (level, stepped))
        assert (expected > 1).all() and np.allclose(found, expected, atol=1e-4)
