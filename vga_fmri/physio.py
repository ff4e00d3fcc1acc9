"""Regressors from cardiac and respiratory recordings."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, signal

from vga_fmri.arrays import Array

CARDIAC, RESPIRATORY = "cardiac", "respiratory"
_HARMONICS = 2
_MOST_SPOILED = 0.1  # the share of a run in which a trace may be flat, or clipped
_FLAT_SECONDS = {CARDIAC: 2.0, RESPIRATORY: 10.0}
_MOST_UNCOVERED_SECONDS = 5.0
_BAND_HZ = {CARDIAC: (0.5, 20.0), RESPIRATORY: (0.04, 1.0)}
_PER_MINUTE = {CARDIAC: (30, 180), RESPIRATORY: (4, 45)}
_MOST_IRREGULAR = {CARDIAC: 0.15, RESPIRATORY: 0.4}  # median change from one period to the next
_WINDOW_SECONDS = 6.0  # of the median that hides a missed beat
_SLOW_STEP = 0.25  # seconds, for heart rate and respiratory volume
_RESPONSE_SECONDS = 50.0


@dataclass(frozen=True)
class Trace:
    """One channel. `start` is its first sample's time, from the start of the first volume."""

    kind: str
    values: Array
    rate: float
    start: float = 0.0

    @property
    def times(self) -> Array:
        return self.start + np.arange(len(self.values)) / self.rate


def why_unusable(trace: Trace, duration: float) -> str | None:
    """What keeps the trace from serving a run that lasts so many seconds."""
    during = trace.values[(trace.times >= 0) & (trace.times <= duration)]
    if len(during) / trace.rate < duration - _MOST_UNCOVERED_SECONDS:
        return f"it is too short, with {len(during) / trace.rate:.0f} of the run's {duration:.0f} s"
    width = max(2, round(_FLAT_SECONDS[trace.kind] * trace.rate))
    still = ~(np.abs(np.diff(during)) > 0)
    if (flat := ndimage.grey_opening(still, width).mean()) > _MOST_SPOILED:
        return f"it is flat or missing for {flat:.0%} of the run"
    at_limits = np.isin(during, [np.nanmin(during), np.nanmax(during)]).mean()
    if at_limits > _MOST_SPOILED:
        return f"it is clipped for {at_limits:.0%} of the run"
    periods, (slowest, fastest) = np.diff(find_cycles(trace)), _PER_MINUTE[trace.kind]
    is_steady = len(periods) > 2 and (
        np.median(np.abs(np.diff(np.log(periods)))) < _MOST_IRREGULAR[trace.kind]
    )
    is_noise = trace.kind == RESPIRATORY and _is_broadband(trace)  # filtered, it would look steady
    if is_noise or not is_steady or not slowest <= 60 / periods.mean() <= fastest:
        return f"it shows no steady {'heartbeat' if trace.kind == CARDIAC else 'breathing'}"
    return None


def _is_broadband(trace: Trace) -> bool:
    """Whether less than a third of the trace's variance, drift aside, is in its signal's band."""
    return bool(3 * _filtered(trace).var() < _filtered(trace, trace.rate).var())


def find_cycles(trace: Trace) -> Array:
    """The time of each heartbeat, or of the top of each breath."""
    if trace.kind == RESPIRATORY:
        belt = _filtered(trace)
        typical = np.subtract(*np.percentile(belt, [75, 25]))
        peaks, _ = signal.find_peaks(belt, distance=trace.rate, prominence=0.4 * typical)
        return np.asarray(trace.times[peaks])
    pulse = _filtered(trace)
    pulse *= np.sign(np.mean(pulse**3))  # a beat is the sharper side, whichever way the lead points
    # Against the tallest nearby, since a pulse's height drifts and its second wave is a peak too.
    tallest = ndimage.maximum_filter1d(pulse, round(1.5 * trace.rate))
    peaks, _ = signal.find_peaks(pulse, height=0.55 * tallest.clip(0), distance=0.3 * trace.rate)
    return np.asarray(trace.times[peaks])


def regressors(trace: Trace, times: Array) -> list[Array]:
    """RETROICOR's terms (Glover et al., 2000) at these times, and the slow response."""
    grid = np.arange(trace.times[0], trace.times[-1], _SLOW_STEP)
    lags = np.arange(0, _RESPONSE_SECONDS, _SLOW_STEP)
    if trace.kind == CARDIAC:
        beats = find_cycles(trace)
        phase = 2 * np.pi * np.interp(times, beats, np.arange(len(beats)))
        slow, response = _heart_rate(beats, grid), _cardiac_response(lags)
    else:
        belt = _filtered(trace)
        depth = np.sort(belt).searchsorted(np.interp(times, trace.times, belt)) / len(belt)
        phase = np.pi * depth * np.sign(np.interp(times, trace.times, np.gradient(belt)))
        slow, response = _volume_per_time(trace, belt, grid), _respiratory_response(lags)
    delayed = np.convolve(slow - slow.mean(), response)[: len(grid)]
    waves = [wave(k * phase) for k in range(1, _HARMONICS + 1) for wave in (np.cos, np.sin)]
    return [*waves, np.interp(times, grid, delayed)]


def _heart_rate(beats: Array, grid: Array) -> Array:
    rates = np.interp(grid, (beats[1:] + beats[:-1]) / 2, 1 / np.diff(beats))
    return np.asarray(ndimage.median_filter(rates, round(_WINDOW_SECONDS / _SLOW_STEP) + 1))


def _volume_per_time(trace: Trace, belt: Array, grid: Array) -> Array:
    """Each breath's depth over its length (Birn et al., 2006)."""
    tops = trace.times.searchsorted(find_cycles(trace))
    depths = belt[tops[1:]] - np.minimum.reduceat(belt, tops)[:-1]
    times = trace.times[tops]
    return np.asarray(np.interp(grid, (times[1:] + times[:-1]) / 2, depths / np.diff(times)))


def _cardiac_response(t: Array) -> Array:
    """Chang et al. (2009)."""
    undershoot = 16 / np.sqrt(18 * np.pi) * np.exp(-((t - 12) ** 2) / 18)
    return np.asarray(0.6 * t**2.7 * np.exp(-t / 1.6) - undershoot)


def _respiratory_response(t: Array) -> Array:
    """Birn et al. (2008)."""
    return np.asarray(0.6 * t**2.1 * np.exp(-t / 1.6) - 0.0023 * t**3.54 * np.exp(-t / 4.25))


def _filtered(trace: Trace, highest: float | None = None) -> Array:
    low, high = _BAND_HZ[trace.kind][0], highest or _BAND_HZ[trace.kind][1]
    known = np.isfinite(trace.values)
    filled = np.interp(trace.times, trace.times[known], trace.values[known])
    band = signal.butter(2, [low, min(high, 0.4 * trace.rate)], "band", fs=trace.rate, output="sos")
    return np.array(signal.sosfiltfilt(band, filled))
