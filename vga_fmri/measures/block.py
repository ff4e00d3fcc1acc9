"""One run's series at a few places, in the forms that measures count. It fits the cache."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.ranks import fill_normal_scores
from vga_fmri.visibility.lanes import FLOATS


@dataclass(frozen=True)
class Block:
    """The arrays that it gives are float32 (volumes, places), padded to whole lanes of places.

    Each of their rows is the sum over the time step that starts at that volume.
    """

    series: Array  # (volumes, places), denoised
    rank_weights: Array  # (stages, volumes): whole numbers, and 0 for volumes that are not in use
    volumes_per_step: int
    keeps_ties: bool  # whether samples that lie exactly in line must stay so
    unit: float = 1.0  # of the maps, per unit of `series`

    @property
    def n_places(self) -> int:
        return int(self.series.shape[1])

    @cached_property
    def values(self) -> Array:
        return self._summed(self._standardised[0])

    @property
    def units(self) -> Array:
        """Of the maps, per unit of each place's `values`."""
        return np.asarray(self.unit * self._standardised[1] / self.volumes_per_step)

    @cached_property
    def ranks(self) -> Array:
        """Normal scores within each stage. They are taken first, so no rescaling changes them."""
        scores = np.zeros_like(self._standardised[0])
        for weights in self.rank_weights:
            fill_normal_scores(self._standardised[0], weights, scores)
        return self._summed(scores)

    @cached_property
    def _standardised(self) -> tuple[Array, Array]:
        """Without an offset or a scale, which would decide how float32 rounds; and the scales."""
        used, series = np.flatnonzero(self.rank_weights.any(axis=0)), self.series
        if self.n_places % FLOATS:
            series = np.pad(series, [(0, 0), (0, -self.n_places % FLOATS)], "edge")
        shifted = series - series[used.min()]
        scales = np.abs(shifted[used]).max(axis=0)
        if self.keeps_ties:
            scales = np.ldexp(np.ones_like(scales), np.frexp(scales)[1])
        shifted /= np.where(scales > 0, scales, 1)
        with np.errstate(over="ignore"):  # in volumes that are not used
            return np.ascontiguousarray(shifted, np.float32), scales.astype(np.float64)

    def _summed(self, series: Array) -> Array:
        n = len(series) - self.volumes_per_step + 1
        return sum((series[lag : lag + n] for lag in range(1, self.volumes_per_step)), series[:n])
