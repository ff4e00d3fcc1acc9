"""Making a run's regression disturb all its stages alike.

The error of the fitted slopes adds noise to the residuals, and noise hides asymmetry. It comes
mostly from the loudest stage, so a quiet one would seem the less asymmetric. Each stage's slopes
are therefore moved towards its own fit, until all stages have the same ratio of noise to signal.
The ratios are those that white signals would have. Drift that spans a change of stage is fitted in
each stage anew: graphs ignore it, but it would raise the quiet stage's threshold for spikes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vga_fmri.arrays import Array, without

_VOLUMES_PER_REGRESSOR = 2  # a briefer stage keeps the run's slopes, and sets no ratio for others
_LEAST_LEVERAGE = 0.0025  # of a direction in a stage; below it, the regressor is flat there
_LEAST_SPANNING = 0.02  # the share of a drift that lies on either side of a change
_LEAST_VARIANCE = 1e-3  # as a share of the run's


@dataclass(frozen=True)
class _Stage:
    """The regressors within one stage, and what the run's fit leaves of a signal along them."""

    volumes: Array
    spanning_drift: Array  # (volumes, directions), orthonormal
    regressors: Array  # the measured ones, beyond that drift
    directions: Array  # orthonormal, and what those span
    left: Array  # a share for each of those

    @classmethod
    def of(cls, drift: Array, measured: Array, volumes: Array) -> _Stage:
        spanning, _ = _directions(drift[volumes], _LEAST_SPANNING, 1 - _LEAST_SPANNING)
        beyond = without(measured[volumes], spanning)
        directions, leverages = _directions(beyond, _LEAST_LEVERAGE, np.inf)
        return cls(volumes, spanning, beyond, directions, 1 - leverages)

    def noise_ratio(self, leaked: Array) -> _NoiseRatio:
        """`leaked` is what the other volumes add to its squares, over its own variance."""
        n, n_directions, total = len(self.volumes), len(self.left), self.left.sum()
        untouched = 1 - n_directions / n
        return _NoiseRatio(
            square=self.left @ self.left + leaked - total**2 / n,
            linear=-2 * total * untouched,
            constant=n_directions * untouched,
            signal=n**0.5 * untouched,
            signal_slope=total / n**0.5,
        )


@dataclass(frozen=True)
class _NoiseRatio:
    """A stage's noise over its signal, if it keeps the share k of its residuals' own fit.

    That is (square k² + linear k + constant) / (signal + signal_slope k)². At k = 1 the stage has
    the run's slopes, and at 0 its own.
    """

    square: Array  # for each place
    linear: float
    constant: float
    signal: float
    signal_slope: float

    @property
    def least(self) -> Array:
        rising = 2 * self.constant * self.signal_slope - self.linear * self.signal
        k = (rising / (2 * self.square * self.signal - self.linear * self.signal_slope)).clip(0, 1)
        noise = self.square * k**2 + self.linear * k + self.constant
        return np.asarray(noise / (self.signal + self.signal_slope * k) ** 2)

    def share_for(self, ratio: Array) -> Array:
        """The smaller k that gives this ratio. Beyond ±1, it would amplify the nuisance."""
        a = self.square - ratio * self.signal_slope**2
        b = self.linear - 2 * ratio * self.signal * self.signal_slope
        c = self.constant - ratio * self.signal**2
        return np.asarray((2 * c / (np.sqrt((b**2 - 4 * a * c).clip(0)) - b)).clip(-1, 1))


@dataclass(frozen=True)
class Leakage:
    """How signal passes between the parts of a run: its `stages`, and then all `other_volumes`."""

    stages: list[_Stage]
    other_volumes: Array
    crossing: Array  # (parts, parts): the squares that each gets from a variance of 1 in another
    unmixing: Array  # from the parts' residual squares to their signals' variances

    @classmethod
    def of(cls, drift: Array, measured: Array, stage_volumes: Sequence[Array]) -> Leakage | None:
        """For the two `nuisance_bases`. None unless two stages can take part."""
        fewest = _VOLUMES_PER_REGRESSOR * measured.shape[1]
        long_enough = [volumes for volumes in stage_volumes if len(volumes) >= fewest]
        stages = [_Stage.of(drift, measured, v) for v in long_enough if len(long_enough) > 1]
        if len(stages := [stage for stage in stages if stage.left.sum() > _LEAST_LEVERAGE]) < 2:
            return None
        parts = [stage.volumes for stage in stages]
        parts.append(np.setdiff1d(np.flatnonzero(measured.any(axis=1)), np.concatenate(parts)))
        fitted = np.array([_products(measured[part]) for part in parts])
        received = np.array([*(_products(stage.regressors) for stage in stages), fitted[-1]])
        crossing = np.einsum("aij,bij->ab", received, fitted)
        own = np.array(list(map(len, parts))) - 2 * np.einsum("aii->a", received)
        unmixing = np.linalg.pinv(crossing + np.diag(own))
        np.fill_diagonal(crossing, 0)
        return cls(stages, parts[-1], crossing, unmixing)

    def even_out(self, residuals: Array) -> None:
        """In place, and for each column of `residuals` (volumes, places) on its own."""
        parts = [without(residuals[stage.volumes], stage.spanning_drift) for stage in self.stages]
        every_part = *parts, residuals[self.other_volumes]
        squares = np.array([np.einsum("tp,tp->p", part, part, dtype=float) for part in every_part])
        squares /= np.maximum(squares.mean(axis=0), np.finfo(float).tiny)
        variances = np.maximum(self.unmixing @ squares, _LEAST_VARIANCE / len(residuals))
        leaked = (self.crossing @ variances / variances)[:-1]
        ratios = [stage.noise_ratio(own) for stage, own in zip(self.stages, leaked, strict=True)]
        shared = np.max([ratio.least for ratio in ratios], axis=0)
        for stage, part, ratio in zip(self.stages, parts, ratios, strict=True):
            removed = (1 - ratio.share_for(shared)).astype(part.dtype) * (stage.directions.T @ part)
            residuals[stage.volumes] = part - stage.directions @ removed


def _products(rows: Array) -> Array:
    return np.asarray(rows.T.astype(float) @ rows)


def _directions(rows: Array, least: float, most: float) -> tuple[Array, Array]:
    """What some rows of an orthonormal basis span, where their leverage is within the bounds."""
    leverages, rotation = np.linalg.eigh(_products(rows))
    chosen = (leverages > least) & (leverages < most)
    directions = rows @ rotation[:, chosen] / np.sqrt(leverages[chosen])
    return directions.astype(rows.dtype), leverages[chosen]
