"""Linear models on arrays, against statsmodels, nilearn, FSL and plain loops."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import ndimage, stats
from studies import load, save

from vga_fmri.stats.combined import combined_test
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
    clusters, _ = model_test(y[:, None], model, draw_flips(30, 19, 0), None)
    columns = np.hstack([model.tested, model.nuisance])
    for place, (effect, margin, n) in enumerate(model.estimate(y).T):
        fit = sm.OLS(y[:, place], columns, missing="drop").fit()
        test = fit.f_test(np.eye(columns.shape[1])[:n_tested])
        found = clusters.anova.f[place], clusters.anova.p[place], n
        assert found == pytest.approx((test.fvalue, test.pvalue, fit.nobs), rel=1e-9)
        interval = fit.conf_int()[0] if n_tested == 1 else [np.nan] * 2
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
    assert model_test(y[:, None], model, flips, clustering)[0].null == pytest.approx(
        heaviest, abs=1.5 * by_mass
    )
    assert model_test(y[:, None], model, flips, None)[0].null == pytest.approx(largest, rel=1e-3)


def corrected(model, y, clustering=None):
    clusters, signs = model_test(y[:, None], model, draw_flips(len(y), 3000, 0), clustering)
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


def test_the_combined_test_ignores_how_its_scores_are_mixed_and_scaled():
    random, model = np.random.default_rng(3), Model.of_mean(np.ones(12))
    scores, flips = random.normal(size=(12, 3, 40)) + np.eye(3, 40), draw_flips(12, 200, 0)
    mixed = 1e-3 * np.array([[1, 0, 0], [5, 1, 0], [1, -2, 0.5]]) @ scores
    first, second = (combined_test(values, model, flips, None)[0] for values in (scores, mixed))
    assert first.anova.f == pytest.approx(second.anova.f, rel=0.1)


def test_a_huge_effect_in_one_region_hides_no_other():
    scores = np.random.default_rng(4).normal(size=(16, 3, 12))
    scores[:, 0, 0] += 100
    scores[:, 0, 1] -= 2
    clusters, signs = combined_test(
        scores, Model.of_mean(np.ones(16)), draw_flips(16, 999, 0), None
    )
    assert np.flatnonzero(clusters.p_fwe[clusters.labels - 1] <= 0.05).tolist() == [0, 1]
    assert signs[:2].tolist() == [1, -1]
