from itertools import product

import numpy as np
import pandas as pd
import pingouin
import pytest
from scipy import ndimage, stats
from statsmodels.stats.anova import AnovaRM

from vga_fmri.stats import (
    cluster_test,
    flipped_clusters,
    interaction_anova,
    paper_cluster_test,
    signed_cluster_test,
)
from vga_fmri.stats.anova import single_scores
from vga_fmri.stats.flips import shared_flips
from vga_fmri.stats.labelling import face_neighbours
from vga_fmri.stats.montecarlo import neighbour_correlations


def long_table(y):
    index = pd.MultiIndex.from_product(map(range, y.shape), names=["subject", "view", "bin"])
    return pd.DataFrame({"y": y.ravel()}, index).reset_index()


def smooth_study(n, seed, effect=0.0):
    random = np.random.default_rng(seed)
    mask = random.random((9, 8, 7)) < 0.9
    y = ndimage.gaussian_filter(random.normal(size=(n, 2, 8, *mask.shape)), 1, axes=(3, 4, 5))
    y[:, 0, 2, :4, :4, :4] += effect
    return y.cumsum(axis=2)[..., mask], mask


@pytest.mark.filterwarnings("ignore:Epsilon values")
@pytest.mark.parametrize(("n", "bins"), [(6, 8), (12, 8), (33, 8), (9, 3)])
def test_anova_equals_statsmodels_and_pingouin(n, bins):
    y = np.random.default_rng(n).normal(size=(n, 2, bins, 2, 2)).cumsum(axis=2)
    result = interaction_anova(y)
    table = long_table(y[..., 1, 0])
    plain = AnovaRM(table, "y", "subject", ["view", "bin"]).fit().anova_table.loc["view:bin"]
    assert result.f[1, 0] == pytest.approx(plain["F Value"], rel=1e-10)
    assert result.p_uncorrected[1, 0] == pytest.approx(plain["Pr > F"], rel=1e-9)
    corrected = pingouin.rm_anova(table, "y", ["view", "bin"], "subject", effsize="np2").iloc[2]
    corrected.index = corrected.index.str.replace("-", "_")
    assert result.epsilon[1, 0] == pytest.approx(corrected["eps"], rel=1e-9)
    assert result.p[1, 0] == pytest.approx(corrected["p_GG_corr"], rel=1e-9)
    assert result.partial_eta_squared[1, 0] == pytest.approx(corrected["np2"], rel=1e-9)


def test_voxels_without_an_interaction_have_p_of_one():
    y = np.zeros((8, 2, 8, 2))
    y[:, 0, :, 1] = np.random.default_rng(0).random((8, 1))
    result = interaction_anova(y)
    assert result.f.tolist() == [0, 0]
    assert result.p.tolist() == [1, 1]


def sizes_by_scipy(passing, mask):
    volume = np.zeros(mask.shape, bool)
    volume[mask] = passing
    return np.bincount(ndimage.label(volume)[0].ravel())[1:].tolist()


def test_cluster_p_equals_recomputing_every_flip():
    y, mask = smooth_study(7, seed=1, effect=1.5)
    result = cluster_test(y, mask, voxel_p=0.02)
    maxima = []
    for swap in product([False, True], repeat=7):
        swapped = np.where(np.array(swap)[:, None, None, None], y[:, ::-1], y)
        maxima.append(max(sizes_by_scipy(interaction_anova(swapped).p <= 0.02, mask), default=0))
    sizes = sorted(sizes_by_scipy(interaction_anova(y).p <= 0.02, mask), reverse=True)
    assert result.sizes.tolist() == sizes == np.bincount(result.labels.ravel())[1:].tolist()
    assert sorted(result.null.tolist() * 2) == sorted(maxima)
    assert result.p_fwe.tolist() == [np.mean(np.array(maxima) >= size) for size in sizes]
    assert result.p_fwe[0] < 0.05


@pytest.mark.parametrize(("n", "memory"), [(6, 0), (9, 1), (40, 0), (40, 1), (40, 3)])
def test_screening_voxels_changes_no_null(n, memory, monkeypatch):
    y, mask = smooth_study(n, seed=n)
    y = np.diff(y, axis=2, prepend=0) if memory == 0 else y.cumsum(axis=2) if memory == 3 else y
    screened = cluster_test(y, mask, 0.05, 500).null
    monkeypatch.setattr(
        flipped_clusters, "_screen", lambda products, *_: np.zeros(len(products), "f4")
    )
    assert np.array_equal(screened, cluster_test(y, mask, 0.05, 500).null)


def test_signed_clusters_equal_recomputing_every_flip():
    y, mask = smooth_study(7, seed=2)
    values = y[:, 0, 0]
    maxima = []
    for signs in product([1, -1], repeat=7):
        t = stats.ttest_1samp(values * np.array(signs)[:, None], 0)
        sides = [sizes_by_scipy((t.pvalue <= 0.3) & (s * t.statistic > 0), mask) for s in (1, -1)]
        maxima.append(max(sides[0] + sides[1]))
    result = signed_cluster_test(values, mask, voxel_p=0.3)
    assert sorted(result.null.tolist() * 2) == sorted(maxima)
    assert np.allclose(result.anova.f, stats.ttest_1samp(values, 0).statistic ** 2)


@pytest.mark.parametrize("test", [cluster_test, paper_cluster_test])
def test_the_seed_decides_and_the_threads_do_not(test):
    y, mask = smooth_study(20, seed=3, effect=1.5)
    first, again, other = (test(y, mask, 0.01, 300, *how) for how in ((0, 1), (0, 2), (1, 1)))
    assert np.array_equal(first.null, again.null)
    assert not np.array_equal(first.null, other.null)
    assert len(first.null) == 301
    assert first.p_fwe[0] < 0.02


def test_smoothness_is_recovered_per_axis():
    sd = np.array([1.0, 1.5, 2.0])
    noise = np.random.default_rng(4).normal(size=(40, 20, 20, 20))
    noise = ndimage.gaussian_filter(noise, sd, axes=(1, 2, 3), mode="wrap").reshape(40, -1)
    found = neighbour_correlations(single_scores(noise), face_neighbours(np.ones((20,) * 3, bool)))
    assert np.allclose(found, np.exp(-1 / (4 * sd**2)), atol=0.01)


def test_bad_arrays_are_refused():
    y, mask = smooth_study(6, seed=5)
    with pytest.raises(ValueError, match="mask must"):
        cluster_test(y[..., 1:], mask)
    with pytest.raises(ValueError, match="shape"):
        interaction_anova(y[:, :1])
    with pytest.raises(ValueError, match="NaN"):
        interaction_anova(y * np.nan)


@pytest.mark.parametrize(
    ("n_all", "some"), [(8, [0, 2, 3, 7]), (20, [1, 5, 6]), (20, range(2, 19))]
)
def test_a_participant_has_the_same_sign_in_every_design(n_all, some):
    everyone, draws = shared_flips(n_all, list(range(n_all)), 300, 0)
    flips, numbers = shared_flips(n_all, list(some), 300, 0)
    taken = np.vstack([np.ones(len(some)), flips])[numbers[1:]]
    assert len(flips) == min(300, 2 ** (len(some) - 1) - 1) and numbers[0] == 0
    assert (np.abs((taken * everyone[draws[1:] - 1][:, some]).sum(axis=1)) == len(some)).all()
