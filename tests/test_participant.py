"""A participant's maps, against ts2vg on the stored values."""

import json

import numpy as np
import pytest
from oracle import ts2vg_cdf, ts2vg_degrees
from scipy import stats
from studies import GRID, anatomy, events, load, run, standard_run, table

from vga_fmri.demo.study import spiky_noise

VOXEL, EDGE = (8, 10, 9), (8, 10, 12)
NAN, FLAT, FAINT = (6, 8, 8), (7, 8, 8), (8, 8, 8)


def noisy_head(seed, n_volumes):
    noise = np.random.default_rng(seed).integers(-6, 7, (*GRID.shape, n_volumes))
    return np.int16(anatomy()[..., None] + 200 + noise)


@pytest.fixture(scope="module")
def two_runs(tmp_path_factory):
    """Two runs, the second with a negative slope and a smaller mask, left as they are stored."""
    root = tmp_path_factory.mktemp("two_runs")
    first, second = noisy_head(1, 200), noisy_head(2, 120)
    first[FLAT], first[FAINT] = 700, np.random.default_rng(0).integers(1, 99, 200)
    labels = events((0, 140, "W"), (140, 20, "N1"), (160, 100, "W"), (260, 140, "N2"))
    standard_run(root / "bids", "sub-01_task-sleep_run-1", first, labels, scaling=(75.5384, 3))
    smaller = anatomy() > 400
    smaller[EDGE] = False
    labels = events((0, 240, "N2"))
    standard_run(
        root / "bids", "sub-01_task-sleep_run-2", -second, labels, smaller, scaling=(-2, 0)
    )
    assert run(root / "bids", root / "out", "participant", "--denoise", "none") == 0
    x, y = first[VOXEL], second[VOXEL]
    return root / "out", {"W": [x[:70], x[80:130]], "N2": [x[130:], y]}


@pytest.mark.parametrize("graph", ["vg", "hvg"])
def test_counts_are_summed_over_segments_and_runs(two_runs, graph):
    out, pieces = two_runs
    for stage, own in pieces.items():
        for view in ("top", "bottom"):
            cdf = load(out, f"*_stage-{stage}_graph-{graph}_view-{view}_cdf.nii.gz")[VOXEL]
            assert cdf == pytest.approx(ts2vg_cdf(own, graph, view), abs=1e-6)
        top, bottom = (
            np.concatenate([ts2vg_degrees(x, graph, v) for x in own]) for v in ("top", "bottom")
        )
        gap = np.bincount(top, minlength=99) - np.bincount(bottom, minlength=99)
        distance = load(out, f"*_stage-{stage}_graph-{graph}_deltavga.nii.gz")[VOXEL]
        # Each run's half: the middle 60 of W's 70 + 50, and in N2, 35 of 70 and 60 of 120.
        signs = -np.ones(len(top))
        signs[np.r_[5:65] if stage == "W" else np.r_[17:52, 100:160]] = 1
        chance = np.bincount(top, signs, 99) - np.bincount(bottom, signs, 99)
        assert distance == pytest.approx((np.abs(gap).sum() - np.abs(chance).sum()) / len(top))
        degree = load(out, f"*_stage-{stage}_graph-{graph}_drivingdegree.nii.gz")[VOXEL]
        assert degree == 2 + np.abs([gap[:3].sum(), *gap[3:10]]).argmax()


def test_contrasts_use_the_matched_pieces(two_runs):
    out, pieces = two_runs
    matched = {"W": pieces["W"], "N2": [pieces["N2"][1][:70], pieces["N2"][0][:50]]}
    for stage, own in matched.items():
        name = f"*_contrast-WvsN2_graph-vg_stage-{stage}_aovh"
        expected = ts2vg_cdf(own, "vg", "top") - ts2vg_cdf(own, "vg", "bottom")
        assert load(out, f"{name}.nii.gz")[VOXEL] == pytest.approx(expected, abs=1e-6)
        sidecar = json.loads(next(out.rglob(f"{name}.json")).read_text())
        assert [piece["n_volumes"] for piece in sidecar["Pieces"]] == [70, 50]


def test_ava_pools_within_segments(two_runs):
    out, pieces = two_runs

    def variance(sign):
        found = [
            x[1:-1][(sign * x[1:-1] > sign * x[:-2]) & (sign * x[1:-1] > sign * x[2:])]
            for x in pieces["W"]
        ]
        return sum(f.var() * len(f) for f in found) / sum(len(f) - 1 for f in found)

    expected = np.log(variance(1) / variance(-1))
    assert load(out, "*Asym_stage-W_ava.nii.gz")[VOXEL] == pytest.approx(expected, abs=1e-5)


def test_skewness_is_scipys_in_each_run(two_runs):
    out, pieces = two_runs
    expected = {
        "W": stats.skew(np.concatenate([x - x.mean() for x in pieces["W"]])),
        "N2": np.average([stats.skew(x * 1.0) for x in pieces["N2"]], weights=[70, 120]),
    }
    for stage, skewness in expected.items():
        found = load(out, f"*Asym_stage-{stage}_skewness.nii.gz")[VOXEL]
        assert found == pytest.approx(skewness, abs=1e-6)


def test_a_voxel_needs_every_contributing_run(two_runs):
    wake, sleep = (load(two_runs[0], f"*_stage-{stage}_mask.nii.gz") for stage in ("W", "N2"))
    assert [wake[v] for v in (VOXEL, EDGE, FLAT, FAINT)] == [1, 1, 0, 0]
    assert [sleep[v] for v in (VOXEL, EDGE)] == [1, 0]
    assert "constant: 1; temporal SNR under 5: 1" in (two_runs[0] / "sub-01.html").read_text()


def test_every_file_has_its_provenance(two_runs):
    files = [*two_runs[0].glob("sub-01/**/*.nii.gz"), *two_runs[0].glob("sub-01/*.tsv")]
    assert len(files) > 30
    for path in files:
        sidecar = json.loads(path.with_name(path.name.partition(".")[0] + ".json").read_text())
        assert (sidecar["FormatVersion"], sidecar["Settings"]["denoise"]) == (3, "none")
        assert "run-2" in str(sidecar["Sources"])
        assert {"RandomSeed", "Versions"} <= sidecar.keys()


def test_confounds_censor_and_regress(tmp_path):
    values, displacement = np.float32(noisy_head(3, 300)), np.full(300, 0.1)
    breath = 60 * np.float64(np.random.default_rng(4).random(300) < 0.1)
    values -= breath
    values[NAN][77], displacement[[0, 100, 110]] = np.nan, (np.nan, 0.6, 0.7)
    columns = {
        "framewise_displacement": displacement,
        "non_steady_state_outlier00": np.eye(300)[0],
        "retro_1": breath,
    }
    standard_run(
        tmp_path / "bids", "sub-01_task-sleep", values, events((0, 600, "W")), confounds=columns
    )
    asymmetry = []
    for options in ([], ["--confounds", "retro_*"]):
        assert (
            run(tmp_path / "bids", tmp_path / "out", "participant", "--graph", "vg", *options) == 0
        )
        mask = load(tmp_path / "out", "*_mask.nii.gz") > 0
        top, bottom = (
            load(tmp_path / "out", f"*{view}_cdf.nii.gz")[mask] for view in ("top", "bottom")
        )
        asymmetry.append(abs((top - bottom).mean()))
    assert asymmetry[0] > 0.01 > 0.002 > asymmetry[1]
    assert not mask[NAN]
    segments = table(tmp_path / "out", "*segments.tsv").fillna("")
    reasons = segments["reason"].repeat(segments["n_volumes"]).tolist()
    near, at_start = "near a movement", "near a change of stage or the run's start"
    assert reasons[:2] == ["non-steady state", at_start] and set(reasons[7:98]) == {""}
    assert reasons[98:106] == reasons[108:116] == [near, near, "motion", *[near] * 5]
    assert set(reasons[122:]) == {""}


@pytest.mark.parametrize("n_volumes", [110, 1000])
def test_delta_vga_of_noise_is_0_whatever_its_amount(tmp_path, n_volumes):
    values = noisy_head(7, n_volumes)
    values[VOXEL] = 500 + 9 * spiky_noise(np.random.default_rng(0), (n_volumes,))
    standard_run(tmp_path / "bids", "sub-01_task-sleep", values, events((0, 2 * n_volumes, "W")))
    assert run(tmp_path / "bids", tmp_path / "out", "participant") == 0
    for graph in ("vg", "hvg"):
        excess = load(tmp_path / "out", f"*graph-{graph}_deltavga.nii.gz")
        assert abs(excess[anatomy() > 400].mean()) < 0.01
        assert n_volumes < 1000 or excess[VOXEL] > 0.15


def test_smoothing_makes_neighbours_alike(tmp_path):
    standard_run(tmp_path / "bids", "sub-01_task-sleep", noisy_head(5, 120), events((0, 240, "W")))
    assert run(tmp_path / "bids", tmp_path / "out", "participant", "--smooth-fwhm", "40") == 0
    ava = load(tmp_path / "out", "*_ava.nii.gz")[5:12, 6:14, 6:11]
    assert np.corrcoef(ava[1:].ravel(), ava[:-1].ravel())[0, 1] > 0.4


def test_a_run_lost_to_motion_is_no_failure(tmp_path, capsys):
    labels, shaking = events((0, 240, "W")), {"framewise_displacement": 2.0}
    standard_run(
        tmp_path / "bids", "sub-01_task-sleep", noisy_head(6, 120), labels, confounds=shaking
    )
    assert run(tmp_path / "bids", tmp_path / "out", "participant") == 0
    assert "no stage has enough usable volumes" in capsys.readouterr().err
    assert not list((tmp_path / "out").glob("sub-01/func/*"))
