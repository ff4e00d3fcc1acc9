"""Short, seeded versions of the simulations in benchmarks/."""

import numpy as np
import pytest
from scipy import stats
from shared import DATA, needs_data

from benchmarks import (
    calibration,
    model_calibration,
    preprocessing_nulls,
    real_calibration,
    real_sleep,
    sensitivity,
)
from vga_fmri.settings import Denoising, Method


def test_family_wise_error():
    settings = (calibration.null_setting(seed, 10, (6, 6, 6), 99, False) for seed in range(20))
    n, rates = 200, calibration.rates(study for studies in settings for study in studies)
    assert rates.pop(calibration.UNMATCHED)["VG F"] > 0.8  # so it can show a false effect
    highest = stats.binom.ppf(0.975, n, 0.05) / n
    assert 0 < rates.pop(calibration.TOGETHER)["p_study"] <= highest
    for test in ("VG F", "HVG F", "VG t", "HVG t", "AVA t", "combined"):
        n_false = n * sum(tests[test] for tests in rates.values())
        assert n_false <= stats.binom.ppf(0.975, n * len(rates), 0.05)


@needs_data
def test_margins_and_shorter_segments_keep_no_less_of_the_real_study():
    participants = real_sleep.load(DATA / "ds003768-regions", region_step=202)
    now, before = (
        real_calibration.kept(participants, Method(denoising=Denoising("censor", cuts=cuts)))
        for cuts in ("guarded", "plain")
    )
    assert all(np.greater_equal(now[stage], before[stage]).all() for stage in before)
    assert before["N2"][1] == 15


@needs_data
def test_waves_at_real_movements_make_no_finding_in_real_noise():
    participants = real_sleep.load(DATA / "ds003768-regions", region_step=20)
    name, rates = "waves within the margins", {}
    for rule in real_calibration.RULES:
        rates |= calibration.rates(real_calibration.null_setting(participants, name, rule, 3, 8))
    default, plain = (found["study-wide"] for found in rates.values())
    assert default <= 2 / 8 and plain >= 6 / 8


def test_a_model_keeps_its_error_where_one_group_has_broken_sleep():
    studies = model_calibration.setting("a correlated covariate", 0, 60)
    rates = [rate for tests in calibration.rates(studies).values() for rate in tests.values()]
    assert 0 < np.mean(rates) <= 0.05


@needs_data
def test_the_combined_test_finds_with_half_the_participants_what_the_anovas_do():
    participants = real_sleep.load(DATA / "ds003768-regions")
    (null, *planted), volumes = sensitivity.pool(participants, "regions", 52)
    for aovh in planted:
        how = null, aovh, volumes, "regions"
        theirs = sensitivity.power(sensitivity.anovas, *how, 40)
        assert sensitivity.power(sensitivity.combined, *how, 20) > 0.7 * theirs > 0


def test_a_strong_effect_is_found_by_every_measure():
    (found,) = calibration.power_study(0, 2).values()
    assert found["VG F"] and found["HVG F"] and found["AVA t"]


@pytest.mark.parametrize("name", preprocessing_nulls.NUISANCES)
def test_default_preprocessing_lets_no_nuisance_through(name):
    def typical_t(levels, _):
        aovh = np.array(
            [[np.mean(p["vg"][0] - p["vg"][1], axis=0) for p in level] for level in levels]
        )
        return np.sqrt(np.mean(stats.ttest_1samp(aovh[0] - aovh[1:].sum(axis=0), 0).statistic ** 2))

    maps = preprocessing_nulls.simulate(name, 1, preprocessing_nulls.load_anatomy(None))
    assert typical_t(*maps["standard"]) == pytest.approx(stats.t.std(11), rel=0.08)
    assert name != "shared dips" or typical_t(*maps["none"]) > 2
