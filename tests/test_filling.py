"""Volumes that were filled in are gaps, and no others are."""

import numpy as np
import pandas as pd
import pytest
from denoised import AFFINE, as_image, listed_study, region_series
from scipy import signal, stats
from shared import DATA, needs_data
from studies import run, save, table

import vga_fmri as vga
from vga_fmri.filling import filled_volumes
from vga_fmri.images import open_image

GAPS = [60, 61, 62, 150, 290, 291]
IS_GAP = np.isin(np.arange(400), GAPS)


def filled(series, value):
    return series.mask(pd.Series(IS_GAP), value, axis=0)


WAYS = {
    "zeros, then z-scored": lambda x: filled(x, 0).apply(stats.zscore).round(6),
    "zeros, then an offset": lambda x: filled(x, 0) + 1000,
    "dust": lambda x: filled(x, 1e-15 * x),
    "the mean": lambda x: filled(x, np.nan).fillna(x[~IS_GAP].mean()),
    "interpolated": lambda x: filled(x, np.nan).interpolate().round(6),
}


@pytest.mark.parametrize("way", WAYS)
def test_each_way_of_filling_gives_the_maps_of_declared_gaps(way):
    series, how = region_series(0), {"stages": "W", "repetition_time": 2}
    assert filled_volumes(WAYS[way](series).to_numpy()) == GAPS
    found, declared = (
        vga.measure(WAYS[way](series), **how),
        vga.measure(series, censored=IS_GAP, **how),
    )
    assert found.segments.equals(declared.segments)
    assert np.allclose(*(m.windows["W"]["asymmetry_vg"] for m in (found, declared)), atol=1e-3)


def test_a_volume_that_is_held_counts_with_its_copies():
    held = filled(region_series(0), np.nan).ffill()
    assert filled_volumes(held.to_numpy()) == sorted([59, 149, 289, *GAPS])


@pytest.mark.parametrize("form", ["table", "image"])
def test_the_command_finds_them_in_files(tmp_path, form):
    series = WAYS["zeros, then z-scored"](region_series(0))
    image = save(tmp_path / "p1.nii.gz", as_image(series), AFFINE)
    options = listed_study(tmp_path, [series], **({"bold": image} if form == "image" else {}))
    assert run(tmp_path, tmp_path / "out", "participant", *options) == 0
    gaps = table(tmp_path, "*segments.tsv").query("reason == 'censored by its maker'")
    assert gaps[["first_volume", "n_volumes"]].to_numpy().tolist() == [[60, 3], [150, 1], [290, 2]]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_places", [1, 2, 3, 5, 40])
def test_no_measured_volume_is_taken_for_one(seed, n_places):
    random = np.random.default_rng(seed)
    noise = random.normal(size=(3000, n_places))
    kinds = {
        "white": noise,
        "smooth": signal.sosfiltfilt(signal.butter(5, 0.03, output="sos"), noise, axis=0),
        "coarse whole numbers": 100 + np.rint(noise),
        "two values": 1.0 + (noise > 0),
        "one series everywhere": noise[:, :1] * np.arange(1, n_places + 1),
        "a stretch that recurs": np.tile(noise[:100], (30, 1)),
        "a ramp": np.arange(1.0, 3001)[:, None] + np.arange(n_places),
    }
    assert {name: found for name, x in kinds.items() if (found := filled_volumes(x))} == {}


@needs_data
def test_no_volume_of_the_real_studies_is_taken_for_one():
    rest = (np.load(path)["series"] for path in sorted(DATA.glob("hcp-rest/*.npz"))[:10])
    assert not any(filled_volumes(run.T / 1024) for runs in rest for run in runs)
    assert not any(open_image(p).filled_volumes() for p in DATA.glob("sherlock/sub-0[1-4]*"))


@pytest.mark.parametrize("column", ["motion_outlier00", "outlier", "keep"])
def test_a_notebook_censors_by_the_columns_that_the_command_does(column):
    confounds = pd.DataFrame({column: np.int8((column == "keep") != IS_GAP)})
    found, declared = (
        vga.clean(region_series(0), repetition_time=2, **how)
        for how in ({"confounds": confounds}, {"censored": IS_GAP})
    )
    assert found.equals(declared) and found.iloc[GAPS].isna().all(axis=None)
