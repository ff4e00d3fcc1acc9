"""Linear models on arrays, against statsmodels, nilearn, FSL and plain loops."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import ndimage, stats
from studies import load, save

from vga_fmri.stats.error_rate import p_factor
from vga_fmri.stats.estimates import estimate, estimate_along
from vga_fmri.stats.flips import draw_flips
from vga_fmri.stats.labelling import face_neighbours
from vga_fmri.stats.linear import Model
from vga_fmri.stats.residual_flips import Clustering, model_test

MASK = np.ones((9, 8, 7), bool)
RANDOMISE = Path(os.environ["HIDDEN_FSLDIR"], "bin", "randomise")


def study(seed, n=30, n_tested=1):
    """Smooth noise, a covariate that goes with the tested column, and a faint effect."""
    random = np.random.default_rng(seed)
    tested = np.eye(n_tested + 1)[np.arange(n) % (n_tested + 1), 1:]
    nuisance = np.column_stack(
        [np.ones(n), tested[:, 0] + random.normal(size=n), random.normal(size=n)]
    )
    y = ndimage.gaussian_filter(
        random.normal(size=(n, *MASK.shape)), 1, axes=(1, 2, 3), mode="wrap"
    )
    y /= y.std()
    y[:, 2:6, 2:6, 2:5] += 1.1 * tested[:, 0, None, None, None]
    return Model(tested, nuisance, np.arange(n)), y.reshape(n, -1) + nuisance[:, 1:2]


def plain_f(model, y):
    def error(columns):
        return ((y - columns @ np.linalg.lstsq(columns, y)[0]) ** 2).sum(axis=0)

    whole = error(np.hstack([model.tested, model.nuisance]))
    return (error(model.nuisance) / whole - 1) * model.df[1] / model.df[0]


@pytest.mark.parametrize("n_tested", [1, 3])
def test_estimates_and_statistics_equal_statsmodels(n_tested):
    model, y = study(0, n_tested=n_tested)
    y = y[:, :5]
    y[[1, 7], 2] = np.nan
    clusters, _ = model_test(y, model, draw_flips(30, 19, 0), None)
    columns = np.hstack([model.tested, model.nuisance])
    for place, (effect, margin, n) in enumerate(model.estimate(y).T):
        fit = sm.OLS(y[:, place], columns, missing="drop").fit()
        test = fit.f_test(np.eye(columns.shape[1])[:n_tested])
        found = clusters.anova.f[place], clusters.anova.p[place], n
        assert found == pytest.approx((test.fvalue, test.pvalue, fit.nobs), rel=1e-9)
        robust = fit.get_robustcov_results("HC3", use_t=True)
        interval = robust.conf_int()[0] if n_tested == 1 else [np.nan] * 2
        assert [effect - margin, effect + margin] == pytest.approx(interval, nan_ok=True)


@pytest.mark.parametrize(("n_tested", "by_mass"), [(1, False), (1, True), (2, False)])
def test_the_null_equals_every_flip_refitted(n_tested, by_mass):
    model, y = study(1, 12, n_tested)
    model, flips = Model(model.tested, model.nuisance, np.arange(12) // 2), draw_flips(6, 99, 0)
    residuals = y - model.nuisance @ np.linalg.lstsq(model.nuisance, y)[0]
    heaviest, largest = [], []
    for signs in np.vstack([np.ones(6), flips]):
        flipped = signs[model.owners, None] * residuals
        f = plain_f(model, flipped)
        effect = np.linalg.lstsq(np.hstack([model.tested, model.nuisance]), flipped)[0][0]
        sides = (effect > 0, effect < 0) if n_tested == 1 else (True,)
        weights, passed = (
            np.floor(16 * np.sqrt(f)).clip(0, 127) ** by_mass,
            stats.f.sf(f, *model.df) <= 0.05,
        )
        labels = [ndimage.label((passed & side).reshape(MASK.shape))[0].ravel() for side in sides]
        heaviest.append(max(np.bincount(own, weights)[1:].max(initial=0) for own in labels))
        largest.append(stats.norm.isf(stats.f.sf(f.max(), *model.df)))
    clustering = Clustering(face_neighbours(MASK), 0.05, by_mass)
    assert model_test(y, model, flips, clustering)[0].null == pytest.approx(
        heaviest, abs=1.5 * by_mass
    )
    assert model_test(y, model, flips, None)[0].null == pytest.approx(largest, rel=1e-3)


def corrected(model, y, clustering=None):
    clusters, signs = model_test(y, model, draw_flips(len(y), 3000, 0), clustering)
    return np.append(1, clusters.p_fwe)[clusters.labels], signs * np.sqrt(clusters.anova.f)


def assert_close_where_it_matters(ours, theirs):
    telling = (theirs > 0.005) & (theirs < 0.3)
    assert telling.sum() >= 3
    assert np.abs(np.log(ours / theirs)[telling]).max() < np.log(1.6)


def test_corrected_p_agrees_with_nilearn():
    from nilearn.mass_univariate import permuted_ols

    model, y = study(2, 40)
    theirs = permuted_ols(
        model.tested, y, model.nuisance[:, 1:], n_perm=3000, random_state=0, verbose=0
    )
    p, t = corrected(model, y)
    assert t == pytest.approx(theirs["t"][0], rel=0.02)
    assert_close_where_it_matters(p, 10 ** -theirs["logp_max_t"][0])


@pytest.mark.skipif(not RANDOMISE.exists(), reason="FSL's randomise is not installed")
def test_corrected_p_agrees_with_randomise(tmp_path):
    model, y = study(2, 40)
    save(tmp_path / "y.nii", np.float32(y.T.reshape(*MASK.shape, -1)), np.eye(4))
    save(tmp_path / "mask.nii", np.uint8(MASK), np.eye(4))
    matrices = {
        "x.mat": np.hstack([model.tested, model.nuisance]),
        "t.con": np.eye(1, 4),
        "f.fts": [[1]],
    }
    for name, matrix in matrices.items():
        header = f"/NumWaves {len(matrix[0])}\n/NumPoints {len(matrix)}\n/Matrix"
        np.savetxt(tmp_path / name, matrix, header=header, comments="")
    command = [
        "-i",
        "y",
        "-m",
        "mask",
        "-o",
        "out",
        "-d",
        "x.mat",
        "-t",
        "t.con",
        "-f",
        "f.fts",
        "--fonly",
        "-x",
        "-n",
        "3000",
        "--quiet",
    ]
    environment = os.environ | {"FSLOUTPUTTYPE": "NIFTI"}
    subprocess.run(
        [RANDOMISE, *command], cwd=tmp_path, env=environment, check=True, capture_output=True
    )
    p, t = corrected(model, y)
    assert t**2 == pytest.approx(load(tmp_path, "out_fstat1.nii").ravel(), rel=1e-3, abs=1e-4)
    assert_close_where_it_matters(p, 1 - load(tmp_path, "out_vox_corrp_fstat1.nii").ravel())


def test_the_only_one_of_a_site_changes_no_estimate():
    model, y = study(3)
    with_site = Model(model.tested, np.column_stack([model.nuisance, np.eye(30, 1)]), model.owners)
    expected = estimate(model.among(model.owners > 0), y[1:, 0])
    effect, margin, _ = with_site.estimate(y[:, :1])[:, 0]
    assert [effect, effect - margin, effect + margin] == pytest.approx(expected[:3])
    assert estimate(with_site, y[:, 0])[:3] == pytest.approx(expected[:3])


def test_what_remains_of_a_term_with_several_columns_is_a_share():
    model, y = study(4, n_tested=2)
    values = y[:, 0] + model.tested @ [5, -3]
    remains = estimate_along(model, 0.25 * values + model.nuisance[:, 1], values)
    assert remains.low < remains.effect == pytest.approx(0.25) and remains.high < 0.5


def test_the_moderated_null_equals_every_flip_tested_anew():
    y, flips = np.random.default_rng(3).normal(size=(7, 40)) + 1, draw_flips(7, 99, 0)
    model = Model.of_mean(np.sqrt(np.arange(1, 8)))
    anew = (model_test(signs[:, None] * y, model, flips[:1], None, True)[0] for signs in flips)
    null = model_test(y, model, flips, None, True)[0].null
    assert null[1:] == pytest.approx([clusters.null[0] for clusters in anew], rel=1e-3)


@pytest.mark.parametrize("n", [7, 20])
@pytest.mark.parametrize("n_affected", [1, 10, 50, 100])
def test_moderation_finds_no_less_whatever_share_holds_the_effect(n, n_affected):
    random, found = np.random.default_rng([n, n_affected]), np.zeros(2)
    model, flips = Model.of_mean(np.ones(n)), draw_flips(n, 199, 0)
    for _ in range(20):
        y = random.normal(size=(n, 100)) + 5 / np.sqrt(n) * (np.arange(100) < n_affected)
        y *= random.lognormal(0, 0.3, 100)
        for index, is_moderated in enumerate((False, True)):
            clusters, _ = model_test(y, model, flips, None, is_moderated)
            found[index] += (clusters.p_fwe[clusters.labels - 1][:n_affected] <= 0.05).sum()
    assert found[1] >= 0.9 * found[0] > 0


def test_a_huge_effect_in_one_region_hides_no_other():
    y = np.random.default_rng(4).normal(size=(16, 12)) + np.pad([100, -2], (0, 10))
    clusters, signs = model_test(y, Model.of_mean(np.ones(16)), draw_flips(16, 999, 0), None, True)
    assert np.flatnonzero(clusters.p_fwe[clusters.labels - 1] <= 0.05).tolist() == [0, 1]
    assert signs[:2].tolist() == [1, -1]


def two_groups(n_few, n_many):
    """The model, and SDs of which the smaller group's are twice as large."""
    is_few = 1.0 * (np.arange(n_few + n_many) < n_few)
    return Model(is_few[:, None], np.ones((len(is_few), 1)), np.arange(len(is_few))), 1 + is_few


@pytest.mark.parametrize(("sizes", "n_places"), [((4, 8), 1), ((4, 20), 1), ((4, 20), 50)])
def test_the_factor_brings_an_inflated_error_rate_down(sizes, n_places):
    (model, sd), random, n = two_groups(*sizes), np.random.default_rng(5), 1000
    flips, studies = draw_flips(len(sd), 199, 1), random.normal(size=(n, n_places, len(sd))) * sd
    p = np.array([model_test(y.T, model, flips, None, True)[0].p_fwe[0] for y in studies])
    most = stats.binom.ppf(0.975, n, 0.05)
    assert (p * p_factor(model, [sd]) <= 0.05).sum() <= most < (p <= 0.05).sum()


@pytest.mark.parametrize(
    ("sizes", "factor"), [((8, 8), 1), ((25, 50), 1), ((2, 20), None), ((3, 20), None)]
)
def test_usual_designs_need_no_factor_and_some_have_none(sizes, factor):
    model, sd = two_groups(*sizes)
    assert p_factor(model, [sd]) == factor
