"""The regression of a run with several stages."""

import numpy as np
import pandas as pd
import pytest

import vga_fmri as vga
from benchmarks import dilution
from vga_fmri import denoise
from vga_fmri.inputs.confounds import MOTION
from vga_fmri.leakage import Leakage

N = 400
NO_DRIFT = np.empty((N, 0))


def confounds(random):
    return pd.DataFrame(random.normal(0, 1e-4, (N, 8)), columns=[*MOTION, "white_matter", "csf"])


def cleaned(series, stages, table):
    how = {"confounds": table, "denoise": "standard", "min_volumes": 10}
    return np.asarray(vga.clean(series, list(stages), repetition_time=2, **how))


def noise_ratios(signal, residuals, stages):
    """In each stage, the noise's variance over that of what is left of the signal."""
    correlations = [np.corrcoef(signal[v].ravel(), residuals[v].ravel())[0, 1] for v in stages]
    return 1 / np.square(correlations) - 1


@pytest.mark.parametrize("seed", range(6))
def test_stages_of_any_length_and_loudness_get_the_same_share_of_noise(seed):
    random = np.random.default_rng(seed)
    n_stages = 2 + seed % 2
    ends = np.linspace(0, N, n_stages + 1)[1:-1] + random.uniform(-25, 25, n_stages - 1)
    stages = np.split(np.arange(N), ends.astype(int))
    loudness = np.repeat(random.permutation(np.linspace(1, 2, n_stages)), list(map(len, stages)))
    signal = loudness[:, None] * random.normal(size=(N, 2000))
    basis = np.linalg.qr(random.normal(size=(N, 20)))[0]
    residuals = signal - basis @ (basis.T @ signal)
    plain = noise_ratios(signal, residuals, stages)
    Leakage.of(NO_DRIFT, basis, stages).even_out(residuals)
    even = noise_ratios(signal, residuals, stages)
    assert plain.max() > 3 * plain.min() and even.max() < 1.15 * even.min()
    assert even.max() < 1.05 * plain.max()


def test_a_louder_stage_is_as_asymmetric_as_a_quiet_one():
    difference, margin = dilution.contrast(150, 2)
    assert abs(difference) < margin < 0.015
    assert dilution.plain_contrast(150, 2)[0] < -0.2


def test_a_loud_stages_drift_does_not_reach_the_quiet_one():
    random, stages = np.random.default_rng(0), np.split(np.arange(N), 2)
    drift, measured = denoise.nuisance_bases(
        np.zeros((N, 6)), random.normal(size=N), np.ones(N, bool), 2
    )
    loud = random.normal(size=(N, 500)) * np.repeat([0, 1], N // 2)[:, None]
    residuals = denoise.regress(loud, drift)
    before = residuals[stages[0]].var()
    Leakage.of(drift, measured, stages).even_out(residuals)
    assert residuals[stages[0]].var() < 0.1 * before


def test_a_confound_leaves_no_trace_and_each_place_stands_alone():
    random = np.random.default_rng(0)
    table, stages = confounds(random), np.repeat(["W", "N2", "N1"], [170, 200, 30])
    series = random.normal(size=(N, 5)) * np.where(stages == "N2", 2, 1)[:, None]
    found = cleaned(series, stages, table)
    assert np.isfinite(found).mean() > 0.9
    spoiled = series + np.outer(table["white_matter"], [0, 1e4, -1e5, 1e6, 1])
    for other in (
        cleaned(spoiled, stages, table),
        -cleaned(-series, stages, table),
        cleaned(1e-20 * series, stages, table) * 1e20,
    ):
        assert np.allclose(other, found, atol=1e-3, equal_nan=True)
    assert np.allclose(cleaned(series[:, :2], stages, table), found[:, :2], equal_nan=True)


def test_flat_stages_and_flat_regressors_leave_finite_series():
    random, stages = np.random.default_rng(0), np.split(np.arange(N), 2)
    series = random.normal(size=(N, 3)) * np.repeat([[0, 1, 1], [0, 0, 1]], N // 2, axis=0)
    basis = np.linalg.qr(random.normal(size=(N, 4)))[0]
    Leakage.of(NO_DRIFT, basis, stages).even_out(series)
    assert np.isfinite(series).all() and not series[:, 0].any()
    still = denoise.nuisance_bases(np.zeros((N, 6)), np.ones((N, 2)), np.ones(N, bool), 2)
    assert Leakage.of(*still, stages) is None
