"""Short, seeded versions of the simulations in benchmarks/."""

from collections import defaultdict

import numpy as np
import pytest
from oracle import weighted_t
from scipy import stats
from shared import DATA, needs_data, slow

from benchmarks import (
    calibration,
    controls,
    in_memory,
    model_calibration,
    preprocessing_nulls,
    real_calibration,
    real_sleep,
    real_voxels,
    sensitivity,
)
from vga_fmri.settings import Denoising, Method

EVERY_RATE = {*in_memory.TITLES.values(), "brain", "study-wide", "study-wide, combined"}


def assert_nominal(rows, columns):
    """Each case's rate on its own, and all cases' together, which shows a smaller excess.

    The binomial bounds are corrected for their number.
    """
    found = defaultdict(list)
    for case, tests in (item for row in rows for item in row.items()):
        for column in tests.keys() & columns:
            found[case, column].append(tests[column])
            found["all", column].append(tests[column])
    assert {column for _, column in found} == set(columns) and any(map(any, found.values()))
    for key, errors in found.items():
        n_bounds = sum((case == "all") == (key[0] == "all") for case, _ in found)
        assert sum(errors) <= stats.binom.ppf(1 - 0.05 / n_bounds, len(errors), 0.05), key


def test_family_wise_error():
    settings = (calibration.null_setting(seed, 50, (4, 4, 4), 99, False) for seed in range(4))
    rows = [row for rows in settings for row in rows]
    assert calibration.rates(rows)[calibration.UNMATCHED]["VG F"] > 0.8  # it can show an effect
    assert_nominal((row for row in rows if calibration.UNMATCHED not in row), EVERY_RATE)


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
    assert calibration.rates(plain).popitem()[1]["study-wide"] >= 6 / 8
    assert_nominal(default, EVERY_RATE)
    assert shift[0] < 0.25 < unguarded_shift[0]


@needs_data
def test_sham_labels_make_no_finding_in_real_voxels():
    rows = real_voxels.setting(*real_voxels.load(DATA / "sherlock", 1.5), "sham labels", 0, 60)
    assert_nominal(rows, EVERY_RATE)


def test_a_model_keeps_its_error_where_one_group_has_broken_sleep():
    rows = model_calibration.setting("a correlated covariate", 0, 60)
    assert_nominal(rows, {*EVERY_RATE, "networks"} - {"VG F", "HVG F"})


@pytest.mark.parametrize("cause", controls.CAUSES)
def test_verdicts_on_planted_causes_are_right_nine_times_in_ten_and_never_the_opposite(cause):
    shares = controls.shares(cause, [controls.study(cause, seed) for seed in range(3)])
    assert {name for name, _ in shares} == set(controls.CAUSES[cause])
    if cause is controls.shape:  # too faint for half of one region's data: mostly unclear
        assert not shares.pop(("halves", "regions"))[1]
    assert all(right >= 0.9 and not opposite for right, opposite in shares.values())


@needs_data
def test_the_combined_test_finds_more_planted_events_and_skew_than_the_anovas_do():
    participants = real_sleep.load(DATA / "ds003768-regions")
    nulls, *planted = sensitivity.pool(participants, "regions", 40)
    for altered in planted[:2]:  # at this size, neither finds the third effect
        theirs, ours = sensitivity.power(nulls, altered, "regions", 40, 10)
        assert ours > 1.5 * theirs > 0


def test_a_strong_effect_is_found_by_both_anovas_and_by_ava():
    (found,) = calibration.power_study(0, 2).values()
    assert found["VG F"] and found["HVG F"] and found["AVA t"]


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=[slow] * (n == "head motion")) for n in preprocessing_nulls.NUISANCES],
)
def test_default_preprocessing_lets_no_nuisance_through(name):
    def typical_t(people, designs, domain):
        (design,), (_, rows) = designs, in_memory.rows_of(people, designs[0], domain)
        scales = design.model.tested[:, 0]
        return np.sqrt(np.mean(weighted_t(rows / scales[:, None], scales**2)[2] ** 2))

    studies = preprocessing_nulls.simulate(name, 1, preprocessing_nulls.load_anatomy(None))
    assert typical_t(*studies["standard"]) == pytest.approx(stats.t.std(11), rel=0.08)
    assert name != "shared dips" or typical_t(*studies["none"]) > 2
