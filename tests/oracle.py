"""The paper's equations and the manual's steps, written plainly and without the package."""

from fractions import Fraction
from itertools import combinations

import numpy as np
from scipy import ndimage, stats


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


def levelled(series):
    """Without the decays from both ends that the manual lists, by least squares."""
    n = len(series)
    decays = [decay for decay in 0.3 * 3.0 ** np.arange(n // 4).clip(0, 12) if 4 * decay <= n]
    bends = np.exp(-np.arange(n)[:, None] / np.array(decays))
    design = np.column_stack([np.ones(n), bends + bends[::-1]])
    return series - design @ np.linalg.lstsq(design, series)[0]


def normal_scores(series, among, averaged=1):
    """The series with its values at these volumes replaced by their normal scores.

    A volume counts more often the further it lies from a cut, up to 16 time steps.
    """
    inside = np.pad(np.isin(range(len(series)), among), 1)
    from_cut = ndimage.distance_transform_cdt(inside)[1:-1][among] - 1
    copies = 1 + np.minimum(from_cut // averaged, 16) ** 2 // 8
    ranks = stats.rankdata(np.repeat(np.asarray(series)[among], copies))[copies.cumsum() - 1]
    scores = np.zeros(len(series))
    scores[among] = stats.norm.ppf((ranks - 0.5) / copies.sum())
    return scores


def asymmetry(series, graph="vg"):
    aovh = ts2vg_cdf([series], graph, "top") - ts2vg_cdf([series], graph, "bottom")
    return -aovh.mean() if graph == "vg" else aovh[3:].mean() - aovh[1:3].mean()


def weighted_t(values, weights):
    """The mean over the first axis, its standard error, and its t."""
    mean = np.average(values, 0, weights)
    error = np.sqrt(np.average((values - mean) ** 2, 0, weights) / (len(values) - 1))
    return mean, error, mean / error
