"""Volumes that another program filled in where it censored.

They give themselves away at every place at once, which measured volumes do not.
"""

import numpy as np

from vga_fmri.arrays import Array, is_blank

_MOST_PLACES = 256
_PLACES_FOR_CHANCE = 32
_DUST = 1e-10  # of the usual values: what arithmetic leaves of a 0
_TOLERANCE = 1e-4  # in SD; it allows for values that were rounded to be stored
_NEGLIGIBLE = 0.01  # coincidences that are expected in a run


def probe(places: Array) -> Array:
    """Enough of these places to recognise a filled volume."""
    return places[:: len(places) // _MOST_PLACES + 1]


def filled_volumes(values: Array) -> list[int]:
    """The rows of `values` (volumes, places) that are blank, the mean, repeated or interpolated."""
    if values.shape[1] == 1:  # a lone region may take any value by chance
        return list(np.flatnonzero(np.isnan(values[:, 0])).tolist())
    values = values[:, probe(np.flatnonzero(~is_blank(values.T)))].astype(np.float64)
    sizes = np.where(np.isfinite(values), np.abs(values), 0).max(axis=1, initial=0)
    filled = is_blank(values) | (sizes < _DUST * np.quantile(sizes, 0.9))
    others = values[~filled]
    others = others[:, np.isfinite(others).all(axis=0) & (others != others[:1]).any(axis=0)]
    if len(others) > 2 and others.shape[1] > 1:
        filled[~filled] = _made_up((others - others.mean(axis=0)) / others.std(axis=0))
    return list(np.flatnonzero(filled).tolist())


def _made_up(z: Array) -> Array:
    made_up, some = np.zeros(len(z), bool), z[:, :_PLACES_FOR_CHANCE]
    steps = np.diff(np.sort(some, axis=0), axis=0)
    # Whole numbers coincide more easily, so the resolution is the finest step that the data take.
    finest = np.where(steps > _TOLERANCE, steps, np.inf).min(axis=0).max()
    if len(z) ** 2 * _chance_of_zero(np.diff(some, axis=0), finest) < _NEGLIGIBLE:
        made_up |= _is_zero(z) | _is_repeated(z)
    if len(z) * _chance_of_zero(np.diff(some, 2, axis=0), finest) < _NEGLIGIBLE:
        made_up[1:-1] |= _is_zero(np.diff(z, 2, axis=0))
    return made_up


def _is_zero(rows: Array) -> Array:
    return np.asarray(np.abs(rows).max(axis=1) <= _TOLERANCE)


def _is_repeated(z: Array) -> Array:
    """All copies of a volume, since a fill has no original. A stretch that recurs is no fill."""
    order = np.argsort(z @ np.cos(np.arange(z.shape[1])))
    kinds = np.empty(len(z), int)
    kinds[order] = np.append(0, ~_is_zero(np.diff(z[order], axis=0))).cumsum()
    has_copy, is_held = np.bincount(kinds)[kinds] > 1, kinds[1:] == kinds[:-1]
    goes_on = has_copy[1:] & has_copy[:-1] & ~is_held
    return np.asarray(_at_both_ends(is_held) | (has_copy & ~_at_both_ends(goes_on)))


def _at_both_ends(of_steps: Array) -> Array:
    return np.asarray(np.append(of_steps, False) | np.append(False, of_steps))


def _chance_of_zero(rows: Array, resolution: float) -> float:
    """Roughly, that a measured row is 0 everywhere. Places that repeat others add nothing."""
    spreads = np.linalg.svd(rows, compute_uv=False) / np.sqrt(len(rows))
    return float(np.prod(resolution / np.maximum(spreads, resolution)))
