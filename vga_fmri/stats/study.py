"""Correction across maps whose nulls share their flips (Westfall and Young's min-p)."""

from collections.abc import Sequence

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.stats.clusters import family_wise_p


def study_wide_p(strengths: Sequence[Array], nulls: Sequence[Array]) -> list[Array]:
    """For each strength of each map, the share of draws in which any map has as rare a one.

    `nulls` holds each map's largest strength in every draw, the observed data first.
    """
    rarest = np.max([_rarity(null, null) for null in nulls], axis=0)
    return [family_wise_p(_rarity(*both), rarest) for both in zip(strengths, nulls, strict=True)]


def _rarity(strengths: Array, null: Array) -> Array:
    """Minus the number of draws that reach each strength, plus a fraction that rises with it.

    Every map has a draw that no other reaches. Without the fraction, those would tie with the
    clearest finding, and a study with few flips and many maps could find nothing.
    """
    reaching = len(null) - np.sort(null).searchsorted(strengths)
    excess = (strengths - np.median(null)) / max(np.subtract(*np.quantile(null, [0.9, 0.5])), 0.3)
    return np.asarray(np.arctan(excess) / np.pi - reaching)
