"""Cardiac and respiratory recordings."""

import gzip
import io

import neurokit2
import numpy as np
import pytest
from scipy import stats
from shared import DATA, needs_data
from studies import GRID, anatomy, events, load, plans, run, standard_run, write

from vga_fmri import physio

RATE, VOLUMES, SECONDS = 50, 200, 400
SIDECAR = {"SamplingFrequency": RATE, "StartTime": -10, "Columns": ["cardiac", "respiratory"]}


def share_near(ours, theirs, seconds):
    return (np.abs(ours[:, None] - theirs).min(axis=1) <= seconds).mean()


@needs_data
@pytest.mark.parametrize("number", range(1, 7))
def test_beats_and_breaths_are_neurokits(number):
    pulse, belt = np.loadtxt(DATA / f"ds210-physio/sub-0{number}_task-rest_run-01_physio.tsv.gz").T
    beats = neurokit2.ppg_peaks(neurokit2.ppg_clean(pulse, RATE), RATE)[1]["PPG_Peaks"]
    breaths = neurokit2.rsp_peaks(neurokit2.rsp_clean(belt, RATE), RATE)[1]["RSP_Peaks"]
    cases = ("cardiac", pulse, beats, 0.1, 0.99), ("respiratory", belt, breaths, 0.6, 0.96)
    for kind, values, peaks, seconds, share in cases:
        trace = physio.Trace(kind, values, RATE)
        ours, theirs = physio.find_cycles(trace), np.array(peaks) / RATE
        assert min(share_near(ours, theirs, seconds), share_near(theirs, ours, seconds)) > share
        assert physio.why_unusable(trace, 612) is None


@pytest.mark.parametrize("lead", [1, -1])
def test_an_ecg_either_way_up(lead):
    ecg = neurokit2.ecg_simulate(60, sampling_rate=250, heart_rate=55, random_state=1)
    theirs = neurokit2.ecg_peaks(ecg, 250)[1]["ECG_R_Peaks"] / 250
    ours = physio.find_cycles(physio.Trace("cardiac", lead * ecg, 250))
    assert abs(len(ours) - len(theirs)) <= 1 and share_near(theirs, ours, 0.03) == 1


def body(seed=0):
    """A pulse and a belt from 10 s before the run, and what they do to its volumes."""
    random, times = np.random.default_rng(seed), np.arange(-10, SECONDS + 5, 1 / RATE)
    rate = 1.1 + 0.1 * np.interp(times, times[::500], random.normal(size=len(times[::500])))
    heart = 2 * np.pi * rate.cumsum() / RATE
    depth = 1 + 1.5 * sum(np.exp(-(((times - t) / 4) ** 2)) for t in random.uniform(0, SECONDS, 8))
    lags = np.arange(0, 50, 1 / RATE)
    breath = 0.6 * lags**2.1 * np.exp(-lags / 1.6) - 0.0023 * lags**3.54 * np.exp(-lags / 4.25)
    beat = 0.6 * lags**2.7 * np.exp(-lags / 1.6) - 16 * stats.norm.pdf(lags, 12, 3)
    effects = [
        np.cos(heart + 1) + 0.6 * np.cos(2 * heart + 2),
        np.sin(1.7 * times),
        np.convolve(depth - depth.mean(), breath)[: len(times)],
        np.convolve(rate - rate.mean(), beat)[: len(times)],
    ]
    sampled = [stats.zscore(np.interp(1 + 2 * np.arange(VOLUMES), times, e)) for e in effects]
    traces = np.column_stack([np.exp(2 * np.cos(heart)), depth * np.sin(1.7 * times)])
    return traces + 0.01 * random.normal(size=traces.shape), sampled


def record(root, traces, sidecar=SIDECAR, name="sub-01_task-sleep"):
    text = io.BytesIO()
    np.savetxt(text, traces, "%.4f", "\t")
    write(root / f"sub-01/func/{name}_physio.json", sidecar)
    return write(root / f"sub-01/func/{name}_physio.tsv.gz", gzip.compress(text.getvalue()))


@pytest.fixture
def bids(tmp_path):
    """Each of the body's four effects lies on a slab of its own, at five times the noise."""
    noise = np.random.default_rng(1).normal(size=(*GRID.shape, VOLUMES))
    noise[6:10] += 5 * np.array(body()[1])[:, None, None]
    values = np.float32(1000 + noise)
    standard_run(tmp_path / "bids", "sub-01_task-sleep", values, events((0, SECONDS, "W")))
    return tmp_path / "bids"


def test_recordings_are_regressed_by_default(bids, capsys):
    traces, sd = body()[0], []
    for column, kind in enumerate(SIDECAR["Columns"]):
        record(
            bids,
            traces[:, column],
            SIDECAR | {"Columns": [kind]},
            f"sub-01_task-sleep_recording-{kind}",
        )
    for options in (["--physio=none"], []):
        assert run(bids, bids.parent / "out", "participant", "--graph=hvg", *options) == 0
        found = np.where(anatomy() > 400, 10 * load(bids.parent / "out", "*_sd.nii.gz"), np.nan)
        sd.append(np.nanmean(found[6:10], axis=(1, 2)))
    assert (sd[0] > 2).all() and (sd[1] < 0.55 * sd[0]).all() and sd[1][0] < 1.2
    assert "recordings in 1 of 1 runs" in capsys.readouterr().out


SPOILED = {
    "flat": lambda x: np.where(np.arange(len(x)) > 9000, 0, x),
    "flat or missing": lambda x: np.where(np.arange(len(x)) > 9000, np.nan, x),
    "clipped": lambda x: x.clip(*np.percentile(x, [0, 80])),
    "no steady": lambda x: np.random.default_rng(0).normal(size=len(x)),
}


@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("fault", SPOILED)
def test_a_spoiled_trace_is_left_out_with_its_reason(bids, fault, column):
    traces, kinds = body()[0], SIDECAR["Columns"]
    traces[:, column] = SPOILED[fault](traces[:, column])
    record(bids, traces)
    (plan,) = plans(bids)
    assert [channel.kind for channel in plan.runs[0].physio] == [kinds[1 - column]]
    assert f"the {kinds[column]} trace is left out" in plan.notes[0] and fault in plan.notes[0]


def test_a_short_recording_is_left_out(bids):
    record(bids, body()[0][: 310 * RATE])
    (plan,) = plans(bids)
    assert plan.runs[0].physio == () and "too short, with 300 of the run's 400 s" in plan.notes[0]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: write(path, path.read_bytes()[:-99]), "no table of numbers"),
        (lambda path: write(path.parent / path.name.replace("tsv.gz", "json"), {}), "StartTime"),
        (lambda path: record(path.parents[2], np.ones((9, 3))), "3 columns"),
    ],
)
def test_an_unreadable_recording_is_named(bids, capsys, spoil, words):
    spoil(record(bids, body()[0]))
    assert run(bids, bids.parent / "out", "check") == 1
    message = capsys.readouterr().err
    assert all(word in message for word in ("physio.tsv.gz", words, "--physio none"))
