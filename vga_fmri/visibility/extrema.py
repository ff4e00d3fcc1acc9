"""The scatter of peaks and pits, for amplitude variance asymmetry (AVA)."""

from collections.abc import Sequence

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.jit import compiled


@compiled
def _add_scatter(series: Array, scatter: Array) -> None:
    """Add to `scatter` (rows, 2, 2): [peaks, pits] × [sum of squares, degrees of freedom]."""
    found = np.empty(series.shape[1])
    for row in range(len(series)):
        x = series[row]
        for view, sign in enumerate((1.0, -1.0)):
            n = 0
            for i in range(1, len(x) - 1):
                found[n] = x[i]  # kept only if n moves on: a branch here would be a coin toss
                n += (sign * x[i] > sign * x[i - 1]) & (sign * x[i] > sign * x[i + 1])
            total = squares = 0.0
            for i in range(n):
                offset = found[i] - found[0]
                total += offset
                squares += offset * offset
            if n > 1:
                scatter[row, view, 0] += squares - total * total / n
                scatter[row, view, 1] += n - 1


def pooled_ava(segments: Sequence[Array]) -> Array:
    """Of float64 `segments` (rows, n), around each one's own mean peak and pit."""
    scatter = np.zeros((len(segments[0]), 2, 2))
    for segment in segments:
        _add_scatter(segment, scatter)
    return log_variance_ratio(scatter)


def log_variance_ratio(scatter: Array) -> Array:
    """AVA; NaN unless both the peaks and the pits vary."""
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = scatter[..., 0] / scatter[..., 1]
        ratio = np.log(variance[..., 0]) - np.log(variance[..., 1])
    return np.where(np.isfinite(ratio), ratio, np.nan)
