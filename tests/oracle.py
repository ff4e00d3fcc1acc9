"""Visibility degrees straight from the paper's equations 1 and 2, in exact arithmetic."""

from fractions import Fraction
from itertools import combinations

import numpy as np


def exact_degrees(series, graph, view="top"):
    x = [Fraction(value) * (1 if view == "top" else -1) for value in np.asarray(series).tolist()]
    degrees = [0] * len(x)
    for i, j in combinations(range(len(x)), 2):
        if graph == "vg":
            clear = all((x[k] - x[i]) * (j - i) < (x[j] - x[i]) * (k - i) for k in range(i + 1, j))
        else:
            clear = all(x[k] < min(x[i], x[j]) for k in range(i + 1, j))
        degrees[i] += clear
        degrees[j] += clear
    return degrees


def ts2vg_degrees(series, graph, view="top"):
    import ts2vg

    builder = ts2vg.NaturalVG() if graph == "vg" else ts2vg.HorizontalVG()
    signed = np.array(series, float) * (1 if view == "top" else -1)
    return builder.build(signed, only_degrees=True).degrees


def ts2vg_cdf(pieces, graph, view):
    degrees = np.concatenate([ts2vg_degrees(piece, graph, view) for piece in pieces])
    return np.array([(degrees <= k).mean() for k in range(2, 10)])
