"""Short, seeded versions of the simulations in benchmarks/."""

import numpy as np
import pytest
from scipy import stats

from benchmarks import calibration, preprocessing_nulls


def test_family_wise_error():
    studies = (calibration.null_study(seed, (6, 6, 6), 200, paper=False) for seed in range(40))
    rates = calibration.rates(studies)
    unmatched = rates.pop("the same without matching (not a default)")
    assert unmatched["VG F"] > 0.8  # so this simulation can show a false effect
    every = [rate for tests in rates.values() for rate in tests.values()]
    assert max(every) <= 0.15 and sum(every) / len(every) <= 0.06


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
