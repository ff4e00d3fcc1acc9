import numpy as np
import pytest
from nilearn import signal
from scipy import ndimage, stats

from vga_fmri import denoise

N = 200
STAGES = [np.arange(100), np.arange(100, N)]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def basis(random, signals, kept=None):
    kept = np.ones(N, bool) if kept is None else kept
    motion = random.normal(size=(N, 6)).cumsum(axis=0)
    return np.hstack(denoise.nuisance_bases(motion, signals, kept, 2.0))


def clean(series, basis, stages):
    """For (places, time)."""
    return denoise.despike(denoise.regress(series.T, basis), stages).T


def despike(series):
    return denoise.despike(series.T, [np.arange(series.shape[1])]).T


def test_negating_the_input_negates_the_output(random):
    series, signals = (
        np.float32(random.exponential(size=(50, N)) + 100),
        random.exponential(size=(N, 2)),
    )
    up, down = (
        clean(s * series, basis(np.random.default_rng(1), s * signals), STAGES) for s in (1, -1)
    )
    assert np.allclose(up, -down, atol=1e-5)
    assert np.array_equal(despike(-series), -despike(series))


def test_regression_equals_nilearn(random):
    series, motion, signals = (
        random.normal(size=(20, N)),
        random.normal(size=(N, 6)),
        random.normal(size=(N, 2)),
    )
    ours = clean(
        series, np.hstack(denoise.nuisance_bases(motion, signals, np.ones(N, bool), 2.0)), []
    )
    confounds = np.column_stack([motion, motion**2, signals])
    how = {
        "filter": "cosine",
        "high_pass": 0.008,
        "t_r": 2.0,
        "detrend": False,
        "standardize": None,
    }
    theirs = signal.clean(series.T, confounds=confounds, **how).T
    assert np.allclose(ours, theirs - theirs.mean(axis=1, keepdims=True), atol=1e-5)


def test_censored_volumes_do_not_touch_the_others(random):
    kept, series = np.arange(N) != 70, random.normal(size=(5, N))
    regressors, spoiled = basis(random, np.zeros((N, 1)), kept), series + 500 * ~kept
    cleaned = [clean(x, regressors, [np.flatnonzero(kept)])[:, kept] for x in (series, spoiled)]
    assert np.allclose(*cleaned, atol=1e-4)


@pytest.mark.parametrize("n", [1000, 1001])
def test_despiking_keeps_the_middle_and_the_order_and_stops_at_4_sd(random, n):
    x = random.standard_t(3, size=(1, n))
    z, squashed = (
        (v - np.median(x)) / stats.median_abs_deviation(x[0], scale="normal")
        for v in (x, despike(x))
    )
    assert np.array_equal(squashed[abs(z) < 2.49], z[abs(z) < 2.49])
    assert abs(z).max() > 8 and 3.9 < abs(squashed).max() <= 4.0001
    spikes = abs(z) > 2.5
    assert np.allclose(abs(squashed[spikes]), 2.5 + 1.5 * np.tanh((abs(z[spikes]) - 2.5) / 1.5))
    assert (np.diff(squashed[0, z[0].argsort()]) >= 0).all()


def test_each_stage_is_despiked_on_its_own_scale(random):
    quiet = random.standard_t(3, size=(10, 100))
    cleaned = clean(np.hstack([quiet, 5 * quiet]), np.zeros((N, 0)), STAGES)
    first, second = (cleaned[:, s] - cleaned[:, s].mean(axis=1, keepdims=True) for s in STAGES)
    assert np.allclose(5 * first, second)


def test_a_shared_dip_leaves_no_trace_whatever_its_depth(random):
    dips, noise = -np.float64(random.random(N) < 0.05), random.normal(size=(30, N))
    regressors = basis(random, dips[:, None])
    dipped = noise + np.linspace(0, 20, 30)[:, None] * dips
    assert np.allclose(*(clean(x, regressors, STAGES) for x in (noise, dipped)), atol=1e-4)


def test_framewise_displacement_and_settling(random):
    motion = np.array([[0] * 6, [0.1, -0.2, 0, 0.002, 0, 0]])
    assert denoise.framewise_displacement(motion) == pytest.approx([0, 0.4])
    brightness = 100 + random.normal(0, 0.1, N)
    assert denoise.count_non_steady(brightness) == 0
    brightness[[0, 1, 9]] += [20, 5, 9]
    assert denoise.count_non_steady(brightness) == 2


def test_smoothing_stays_inside_the_mask(random):
    mask = np.zeros((15, 15, 15), bool)
    mask[1:14, 1:14, 1:14] = True
    volume = random.normal(size=mask.shape)
    series = np.float32([np.ones(mask.sum()), volume[mask]]).T
    denoise.smooth(series, mask, np.array([1, 1, 0.5]))
    assert np.allclose(series[:, 0], 1)
    assert series[len(series) // 2, 1] == pytest.approx(
        ndimage.gaussian_filter(volume, [1, 1, 0.5])[7, 7, 7], abs=1e-6
    )
