"""How far sign flips of residuals miss a design's error rate where variances are unequal."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import ndimage

from vga_fmri.arrays import Array, without
from vga_fmri.settings import FAMILY_P, SEED
from vga_fmri.stats.flips import draw_flips
from vga_fmri.stats.linear import Model

# The first is the 95 % bound on the rate that 500 null studies would show of a valid test.
_TOLERATED_RATE, _AIMED_RATE, _HOPELESS_RATE = 0.07, 0.06, 0.125
_TAIL_P = 0.01
_ENOUGH_PARTICIPANTS = 24  # who carry the test; with so many, the rate is held
_N_STUDIES, _PLACES_PER_MAP, _N_FLIPS = 4096, 32, 199


def p_factor(model: Model, spreads: Iterable[Array]) -> float | None:
    """What its p-values must be multiplied by, to hold under each of these SDs of the rows.

    It is 1 for most designs, and None for one whose p-values cannot be mended.
    """
    shares = np.bincount(model.owners, (model.tested_basis**2).sum(axis=1)) / model.df[0]
    if 1 / (shares @ shares) >= _ENOUGH_PARTICIPANTS:
        return 1.0
    nulls = [np.sort(p) for sd in spreads for p in _null_p_values(model, sd)]
    if not nulls:
        return 1.0
    rate = max(np.mean(p <= FAMILY_P) for p in nulls)
    # Correcting across maps reads each null far into its tail, where flips miss by more.
    in_tail = np.mean([np.mean(p <= _TAIL_P) for p in nulls]) / _TAIL_P
    if max(rate, in_tail * FAMILY_P) <= _TOLERATED_RATE:
        return 1.0
    too_frequent = min(p[int(_AIMED_RATE * len(p))] for p in nulls)
    safe = max(p[p < too_frequent].max(initial=0) for p in nulls)
    return float(max(FAMILY_P / safe, in_tail)) if safe and rate < _HOPELESS_RATE else None


def _null_p_values(model: Model, sd: Array) -> Iterator[Array]:
    """Of simulated studies without an effect: for one place, and family-wise for a map."""
    random, n_tested = np.random.default_rng(SEED), model.df[0]
    basis = model.basis.astype(np.float32)

    def effect_over_error(residuals: Array, flips: Array) -> Array:
        totals, ratios = np.einsum("rv,rv->v", residuals, residuals), []
        for signs in flips[:, model.owners]:
            squares = ((basis.T * signs) @ residuals) ** 2
            errors = np.maximum(totals - squares.sum(axis=0), 1e-6 * totals)
            ratios.append(squares[:n_tested].sum(axis=0) / errors)
        return np.array(ratios)

    flips = draw_flips(model.n_participants, _N_FLIPS, SEED)
    flips = np.vstack([np.ones_like(flips[0]), flips])
    noise = random.standard_normal((len(sd), _PLACES_PER_MAP * _N_STUDIES), np.float32)
    residuals = without(noise * sd[:, None].astype(np.float32), basis[:, n_tested:])
    observed = effect_over_error(residuals, flips[:1]).reshape(-1, _N_STUDIES)
    strongest = observed.argmax(axis=0) * _N_STUDIES + np.arange(_N_STUDIES)
    single = effect_over_error(residuals[:, :_N_STUDIES], flips)
    # Only each map's strongest place is flipped. The single places stand in for its others.
    of_maps = effect_over_error(residuals[:, strongest], flips)
    others = ndimage.maximum_filter1d(single[1:], _PLACES_PER_MAP - 1, mode="wrap")
    of_maps[1:] = np.maximum(of_maps[1:], others)
    return ((statistics >= statistics[0]).mean(axis=0) for statistics in (single, of_maps))
