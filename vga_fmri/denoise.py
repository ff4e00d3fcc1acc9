"""Denoising of series (time, places). Negating the input of any step negates its output."""

from collections.abc import Iterable

import numpy as np

from vga_fmri.arrays import Array, along_axes, orthonormal, without

DRIFT_HZ = 0.008
SPIKE_ONSET, SPIKE_LIMIT = 2.5, 4.0  # robust SD
MIN_TSNR = 5.0
HEAD_RADIUS_MM = 50.0
FWHM_PER_SD = float(np.sqrt(8 * np.log(2)))
SD_PER_MAD = 1.4826
_SETTLING_WINDOW = 50  # volumes
_OUTLIER_SD = 3.5
_LAG_STEP = 0.7  # seconds at least; finer lags add nothing to a haemodynamic signal
BREATHING_VISIBLE_TR = 1.5  # seconds; in slower runs breathing is aliased over the whole spectrum
_BREATHING_HZ = 0.15, 0.6
_BREATHING_HALF_WIDTH_HZ = 0.12
_LARGEST_BREATHING_STEP_MM = 0.75


def count_non_steady(brightness: Array) -> int:
    """How many volumes at the start stand out in brightness from those that follow."""
    start = brightness[:_SETTLING_WINDOW, None]
    centre, scale = _median_and_robust_sd(start)
    return int((np.abs(start - centre) > _OUTLIER_SD * scale).argmin())


def framewise_displacement(motion: Array) -> Array:
    """Power's measure in mm, from (time, 6) translations in mm and rotations in radians."""
    steps = np.abs(np.diff(motion, axis=0, prepend=motion[:1]))
    displacement: Array = steps[:, :3].sum(axis=1) + HEAD_RADIUS_MM * steps[:, 3:].sum(axis=1)
    return displacement


def breathing_displacement(motion: Array, repetition_time: float) -> Array:
    """The part of `framewise_displacement` that the chest's effect on the field fakes.

    A filter on the motion itself would smear and shrink real jerks, so they are clipped off first.
    """
    if repetition_time > BREATHING_VISIBLE_TR:
        return np.zeros(len(motion))
    steps = np.diff(motion, axis=0, prepend=motion[:1]) * np.repeat([1, HEAD_RADIUS_MM], 3)
    limit = np.minimum(
        3 * SD_PER_MAD * np.median(np.abs(steps), axis=0), _LARGEST_BREATHING_STEP_MM
    )
    spectrum = np.fft.rfft(steps.clip(-limit, limit), axis=0)
    hertz = np.fft.rfftfreq(len(steps), repetition_time)
    plausible = (hertz >= _BREATHING_HZ[0]) & (hertz <= _BREATHING_HZ[1])
    totals = np.append(0, np.cumsum(plausible * (np.abs(spectrum) ** 2).sum(axis=1)))
    ends = hertz.searchsorted(hertz + 2 * _BREATHING_HALF_WIDTH_HZ)
    lowest = int((totals[ends] - totals[:-1]).argmax())
    band = plausible & (hertz >= hertz[lowest]) & (np.arange(len(hertz)) < ends[lowest])
    breathing = np.fft.irfft(spectrum * band[:, None], len(steps), axis=0)
    return np.asarray((np.abs(steps) - np.abs(steps - breathing)).sum(axis=1))


def without_breathing(displacement: Array, motion: Array, repetition_time: float) -> Array:
    return np.asarray(displacement - breathing_displacement(motion, repetition_time)).clip(0)


def lag_volumes(seconds: float, repetition_time: float) -> list[int]:
    """The shifts, other than 0, that reach so many seconds either way."""
    step = int(np.ceil(_LAG_STEP / repetition_time - 1e-6))
    later = range(step, round(seconds / repetition_time / step) * step + 1, step)
    return [*later, *(-lag for lag in later)]


def shifted(signal: Array, sound: Array, lags: Iterable[int]) -> list[Array]:
    """The signal at each lag. Where it is not `sound` it is bridged, or its spikes would spread."""
    times = np.arange(len(signal))
    return [np.interp(times - lag, times[sound], signal[sound]) for lag in lags]


def n_cosines(n_volumes: int, repetition_time: float) -> int:
    """How many lie below `DRIFT_HZ`, with the constant."""
    return int(2 * n_volumes * repetition_time * DRIFT_HZ) + 1


def cosine_drift(n_volumes: int, repetition_time: float) -> Array:
    """(time, order)."""
    orders = np.arange(n_cosines(n_volumes, repetition_time))
    return np.cos(np.pi * np.outer(np.arange(n_volumes) + 0.5, orders) / n_volumes)


def nuisance_bases(
    motion: Array, signals: Array, kept: Array, repetition_time: float
) -> tuple[Array, Array]:
    """Orthonormal, and 0 where not `kept`: the drift, and beyond it motion, squares and signals."""
    motion = motion - motion[kept].mean(axis=0)
    measured = np.column_stack([motion, motion**2, signals])[kept]
    measured = measured[:, np.ptp(measured, axis=0) > 0]
    drift = orthonormal(cosine_drift(len(kept), repetition_time)[kept])
    beyond = orthonormal(measured - measured.mean(axis=0), drift)

    def on_all_volumes(vectors: Array) -> Array:
        basis = np.zeros((len(kept), vectors.shape[1]), np.float32)
        basis[kept] = vectors
        return basis

    return on_all_volumes(drift), on_all_volumes(beyond)


def regress(series: Array, basis: Array) -> Array:
    """What an orthonormal `basis` (time, regressors), which spans the constant, leaves."""
    return without(series - series.mean(axis=0), basis)  # centred, to spare float32's digits


def despike(residuals: Array, stage_volumes: Iterable[Array]) -> Array:
    """Squash what lies beyond 2.5 robust SD from its stage's median to at most 4.

    It comes after the regression. Before, it would bend a shared dip differently in each voxel,
    and the regression could no longer remove that.
    """
    squashed, room = residuals.copy(), SPIKE_LIMIT - SPIKE_ONSET
    for volumes in stage_volumes:
        series = residuals[volumes]
        centre, scale = _median_and_robust_sd(series)
        series -= centre
        spikes = np.flatnonzero(np.abs(series) > np.where(scale > 0, SPIKE_ONSET * scale, np.inf))
        times, places = np.divmod(spikes, series.shape[1])
        z = series.take(spikes) / scale[places]
        height = np.copysign(SPIKE_ONSET + room * np.tanh((np.abs(z) - SPIKE_ONSET) / room), z)
        squashed[volumes[times], places] = centre[places] + height * scale[places]
    return squashed


def faulty_voxels(mean: Array, sd: Array, minimum: Array, magnitude: bool) -> dict[str, Array]:
    """The voxels to mask out, by fault."""
    faults = {"non-finite": ~np.isfinite(mean + sd), "constant": sd == 0}
    if magnitude:
        faults[f"temporal SNR under {MIN_TSNR:g}"] = mean < MIN_TSNR * sd
        faults["signal drops to zero"] = minimum <= 0  # resampling's fill outside the field of view
    return faults


def is_magnitude(mean: Array, minimum: Array, sd: Array) -> bool:
    """Whether the data still have their baseline: centred or phase data go negative everywhere."""
    varying = np.isfinite(mean) & (sd > 0)
    return bool(2 * (minimum[varying] >= 0).sum() > varying.sum())


def smooth(series: Array, mask: Array, sd_in_voxels: Array) -> None:
    """Smooth each column of `series` (voxels, ...) in place, within `mask`."""
    box = mask[tuple(slice(at.min(), at.max() + 1) for at in mask.nonzero())]
    volume, inside = np.zeros(box.shape, np.float32), np.flatnonzero(box)
    kernels = []
    for size, sd in zip(box.shape, sd_in_voxels, strict=True):
        distances = np.subtract.outer(np.arange(size), np.arange(size)) / max(sd, 1e-9)
        kernels.append(np.where(abs(distances) < 5, np.exp(-(distances**2) / 2), 0).astype("f4"))

    def blurred(values: Array | float) -> Array:
        volume.ravel()[inside] = values
        return along_axes(volume, kernels).take(inside)

    weight = blurred(1)
    for column in range(series.shape[1]):
        series[:, column] = blurred(series[:, column]) / weight


def _median_and_robust_sd(series: Array) -> tuple[Array, Array]:
    """Of each column. One vectorised sort gives both, several times as fast as `np.median`."""
    rows = series.T.copy()
    rows.sort(axis=1)
    ordered, n = rows.T.copy(), len(series)
    centre = (ordered[(n - 1) // 2] + ordered[n // 2]) / 2
    ordered -= centre
    # The k + 1 values nearest the median are neighbours in sorted order.
    lower, upper = (
        np.maximum(-ordered[: n - k], ordered[k:]).min(axis=0) for k in ((n - 1) // 2, n // 2)
    )
    return centre, SD_PER_MAD * (lower + upper) / 2
