"""Short, seeded versions of the simulations in benchmarks/."""

import pytest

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
    found = preprocessing_nulls.study(name, 1, preprocessing_nulls.load_anatomy(None))
    assert not any(found[f"{name}, --denoise standard"].values())
    assert name != "shared dips" or found[f"{name}, --denoise none"]["VG F"]
