"""Short, seeded versions of the simulations in benchmarks/."""

import numpy as np
import pytest
from oracle import weighted_t
from scipy import stats
from shared import DATA, needs_data

from benchmarks import (
    calibration,
    in_memory,
    model_calibration,
    preprocessing_nulls,
    real_calibration,
    real_sleep,
    real_voxels,
    sensitivity,
)
from vga_fmri.settings import Denoising, Method


def test_family_wise_error():
    settings = (calibration.null_setting(seed, 10, (6, 6, 6), 99, False) for seed in range(30))
    n, rates = 300, calibration.rates(study for studies in settings for study in studies)
    assert rates.pop(calibration.UNMATCHED)["VG F"] > 0.8  # so it can show a false effect
    for test in (*in_memory.TITLES.values(), "study-wide"):
        n_false = n * sum(tests[test] for tests in rates.values())
        assert n_false <= stats.binom.ppf(0.975, n * len(rates), 0.05)
    assert any(tests["combined"] for tests in rates.values())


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
    """The draw is one that makes findings without the guards."""
    participants = real_sleep.load(DATA / "ds003768-regions", region_step=20)
    (default, shift), (plain, unguarded_shift) = (
        real_calibration.null_setting(participants, "waves within the margins", rule, 13, 8)
        for rule in real_calibration.RULES
    )
    default, plain = (calibration.rates(rows).popitem()[1] for rows in (default, plain))
    assert default["study-wide"] <= 2 / 8 and plain["study-wide"] >= 6 / 8
    assert shift < 0.25 < unguarded_shift


@needs_data
def test_sham_labels_make_no_finding_in_real_voxels():
    rows = real_voxels.setting(*real_voxels.load(DATA / "sherlock", 1.5), "sham labels", 0, 20)
    rates = calibration.rates(rows)["sham labels"]
    assert np.mean([rates[test] for test in in_memory.TITLES.values()]) <= 0.1


def test_a_model_keeps_its_error_where_one_group_has_broken_sleep():
    studies = model_calibration.setting("a correlated covariate", 0, 60)
    rates = [rate for tests in calibration.rates(studies).values() for rate in tests.values()]
    assert 0 < np.mean(rates) <= 0.05


@needs_data
def test_the_combined_test_finds_more_of_what_is_planted_than_the_anovas_do():
    participants = real_sleep.load(DATA / "ds003768-regions")
    nulls, *planted = sensitivity.pool(participants, "regions", 40)
    theirs, ours = np.transpose([sensitivity.power(nulls, p, "regions", 40, 10) for p in planted])
    assert (ours >= theirs).all() and ours.sum() > 1.5 * theirs.sum() > 0


def test_a_strong_effect_is_found_by_every_measure():
    (found,) = calibration.power_study(0, 2).values()
    assert found["VG F"] and found["HVG F"] and found["AVA t"]


@pytest.mark.parametrize("name", preprocessing_nulls.NUISANCES)
def test_default_preprocessing_lets_no_nuisance_through(name):
    def typical_t(people, designs, domain):
        (design,), score = (design.scored for design in designs), "asymmetry_vg"
        rows = in_memory.group_files(people, design, domain).rows([score])[score]
        return np.sqrt(np.mean(weighted_t(rows / design.scales[:, None], design.scales**2)[2] ** 2))

    studies = preprocessing_nulls.simulate(name, 1, preprocessing_nulls.load_anatomy(None))
    assert typical_t(*studies["standard"]) == pytest.approx(stats.t.std(11), rel=0.08)
    assert name != "shared dips" or typical_t(*studies["none"]) > 2
