import subprocess
import sys

import nibabel as nib
import numpy as np
import pytest
from oracle import exact_degrees, ts2vg_degrees
from shared import REAL_BOLD, needs_data

import vga_fmri as vga
from vga_fmri import visibility
from vga_fmri.visibility.spans import Spans, graph_spans

graphs = pytest.mark.parametrize("graph", ["vg", "hvg"])
VIEWS = ("top", "bottom")

KINDS = {
    "float32": lambda r, n: r.normal(size=n).astype("f4"),
    "float64": lambda r, n: r.normal(size=n),
    "ties": lambda r, n: r.integers(3, size=n),
    "plateaus": lambda r, n: np.repeat(r.integers(5, size=n), 7)[:n],
    "flat": lambda r, n: np.full(n, 3.3),
    "ramp": lambda r, n: 3 * np.arange(n),
    "thirds": lambda r, n: np.arange(n) // 3,
    "bowl": lambda r, n: (np.arange(n) - n // 2) ** 2,
    "walk": lambda r, n: r.integers(-2, 3, n).cumsum(),
    "offset": lambda r, n: 1e15 + r.integers(9, size=n),
    "int64 offset": lambda r, n: -(2**62) + r.integers(9, size=n),
    "uint64 offset": lambda r, n: np.uint64(2**64 - 10) + r.integers(9, size=n, dtype="u8"),
    "tiny": lambda r, n: r.integers(9, size=n) * 5e-324,
    "tiny float32": lambda r, n: (r.normal(size=n) * 1e-38).astype("f4"),
    "huge": lambda r, n: r.integers(-7, 8, n) * 2.0**1021,
    "int16": lambda r, n: r.choice([-32768, -32767, 0, 1, 32766, 32767], n).astype("i2"),
    "int32": lambda r, n: (np.arange(n) * 20_000_001 - 2**31 + r.integers(2, size=n)).astype("i4"),
    "uint8": lambda r, n: r.integers(256, size=n).astype("u1"),
    "bool": lambda r, n: r.random(n) < 0.3,
    "signed zeros": lambda r, n: r.choice([-1.0, -0.0, 0.0, 1.0], n),
    "ties in float32 only": lambda r, n: r.integers(4, size=n) + 2.0**-30 * r.integers(4, size=n),
    "large steps": lambda r, n: r.integers(-(2**17), 2**17, n),
}


@graphs
@pytest.mark.parametrize("kind", KINDS)
def test_degrees_are_exact(kind, graph):
    random = np.random.default_rng(1)
    for n in (2, 3, 7, 8, 9, 17, 40, 65, 83):
        x = KINDS[kind](random, n)
        for view in VIEWS:
            assert vga.degrees(x, graph, view).tolist() == exact_degrees(x, graph, view), n


@graphs
@pytest.mark.parametrize("kind", KINDS)
def test_many_series_at_once_equal_each_alone(kind, graph):
    random = np.random.default_rng(6)
    for n in (2, 3, 9, 64, 65, 129, 163, 700):
        x = np.array([KINDS[kind](random, n) for _ in range(19)])
        for view in VIEWS:
            alone = [vga.degrees(series, graph, view) for series in x]
            assert np.array_equal(vga.degrees(x, graph, view), alone), n
        alone = [vga.degree_counts(series, graph) for series in x]
        assert np.array_equal(vga.degree_counts(x, graph), alone), n


@graphs
@pytest.mark.parametrize("n", [30, 60, 300])
def test_a_series_degrees_do_not_depend_on_those_beside_it(graph, n):
    random = np.random.default_rng(n)
    x = random.integers(random.choice([5, 30, 300, 30_000], (1600, 1)), size=(1600, n)) * 1.0
    x[::16] = random.normal(size=(100, n))
    assert np.array_equal(vga.degrees(x, graph), [vga.degrees(series, graph) for series in x])


@pytest.mark.parametrize("kind", ["int16", "ties", "walk", "large steps", "nearly in line"])
def test_segments_that_are_not_levelled_have_their_exact_degrees(kind):
    random, n = np.random.default_rng(3), 430
    x = np.array([KINDS.get(kind, KINDS["ties"])(random, n) for _ in range(32)], np.float32)
    if kind == "nearly in line":  # float32 rounds 32,766 + 212/213 and 32,766 + 213/214 alike
        x[:, 0], x[:, 213], x[:, 214] = 0, 213 * 32_767 - 1, 214 * 32_767 - 1
    whole, weights = Spans(np.array([0]), np.array([n]), 1), np.zeros((1, 2, 8), np.float32)
    _, found = graph_spans(x.T.copy(), whole, None, True, weights, n)
    for side, view in enumerate(VIEWS):
        expected = [vga.degrees(series, "vg", view) for series in x]
        assert np.array_equal(np.hstack(found[..., side]).T, expected)


@graphs
@pytest.mark.parametrize("distance", [2, 20, 150])
def test_an_edge_that_float32_cannot_decide(graph, distance):
    """Three samples above the noise are level, or in line, to within a billionth."""
    random = np.random.default_rng(distance)
    x, slopes = random.normal(size=(200, 400)), (graph == "vg") * random.normal(size=(200, 1))
    x[:, 10 + distance * np.arange(3)] = (
        9 + slopes * np.arange(3) + random.normal(0, 1e-9, (200, 3))
    )
    for sign, view in zip((1, -1), VIEWS, strict=True):
        alone = np.array([vga.degrees(series, graph, view) for series in sign * x])
        assert np.array_equal(vga.degrees(sign * x, graph, view), alone)
        assert (vga.degrees(np.float32(sign * x), graph, view) != alone).any(axis=1).sum() > 20


@pytest.mark.parametrize("measure", [vga.degrees, vga.degree_counts])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@graphs
def test_one_bad_sample_among_many_series_is_refused(measure, value, graph):
    x = np.random.default_rng(7).integers(9, size=(40, 90)) * 1.0
    x[21, 50] = value
    with pytest.raises(ValueError, match="NaN or infinity"):
        measure(x, graph)


@graphs
@pytest.mark.parametrize("n", [511, 513, 4097, 33_000])
def test_long_series_equal_ts2vg(n, graph):
    steps = np.random.default_rng(n).integers(-40, 41, n)
    for x in (steps, steps.cumsum()):
        for view in VIEWS:
            assert np.array_equal(vga.degrees(x, graph, view), ts2vg_degrees(x, graph, view))


@needs_data
@graphs
def test_real_run_equals_ts2vg(graph):
    stored = nib.load(REAL_BOLD).dataobj.get_unscaled()
    brain = stored[stored.mean(axis=-1) > stored.mean()]
    for view in VIEWS:
        expected = [ts2vg_degrees(x, graph, view) for x in brain]
        assert np.array_equal(vga.degrees(brain, graph, view), expected)


@graphs
@pytest.mark.parametrize("shape", [(), (1,), (13,), (3, 5), (0,), (2, 3, 4)])
def test_measures_follow_from_the_degrees(shape, graph):
    x = np.random.default_rng(2).normal(size=(*shape, 70)).cumsum(axis=-1)
    degrees = np.stack([vga.degrees(x, graph, view) for view in VIEWS], axis=-2)[..., None]
    counts = (degrees == np.arange(70)).sum(axis=-2)
    capped = (degrees.clip(0, 5) == np.arange(6)).sum(axis=-2)
    assert np.array_equal(vga.degree_counts(x, graph, max_degree=4), capped)
    assert np.allclose(vga.degree_cdf(x, graph), (degrees <= np.arange(2, 10)).mean(axis=-2))
    distance = np.abs(counts[..., 0, :] - counts[..., 1, :]).sum(axis=-1) / 70
    assert np.allclose(vga.delta_vga(x, graph), distance)
    assert np.shape(vga.delta_vga(x, graph)) == np.shape(vga.ava(x)) == shape


def test_white_noise_follows_the_hvg_law():
    counts = vga.degree_counts(np.random.default_rng(3).random(400_000), "hvg")
    assert np.allclose(counts[:, 2:10] / 400_000, (2 / 3) ** np.arange(8) / 3, atol=0.002)


def test_ava_is_the_log_variance_ratio():
    x = np.random.default_rng(4).exponential(size=300).round(1) + 1e9
    inner = x[1:-1]
    peaks, pits = (inner[(s * inner > s * x[2:]) & (s * inner > s * x[:-2])] for s in (1, -1))
    assert vga.ava(x) == pytest.approx(np.log(peaks.var(ddof=1) / pits.var(ddof=1)))
    assert vga.ava(-x) == -vga.ava(x)
    assert np.isnan(vga.ava([[1, 2, 3, 4, 5, 6], [0, 1, 0, 1, 0, 1]])).all()


def test_any_array_layout_and_thread_count_agree():
    x = np.random.default_rng(5).integers(99, size=(50, 41, 600)).astype("i2")
    expected = vga.degree_counts(x)
    frozen = x.copy()
    frozen.flags.writeable = False
    strided = np.repeat(x, 2, axis=-1)[..., ::2]
    for same in (frozen, x.astype(">i2"), x.astype(">f8"), np.asfortranarray(x), strided):
        assert np.array_equal(vga.degree_counts(same, n_jobs=2), expected)
    assert np.array_equal(vga.degree_counts(x[0].tolist()), expected[0])


@pytest.mark.parametrize("measure", [getattr(vga, name) for name in visibility.__all__])
@pytest.mark.parametrize(
    "x",
    [
        [1, np.nan, 2],
        [np.inf, 1],
        [1],
        [[1, 2], [3, -np.inf]],
        [],
        3,
        ["a"],
        [1j],
        np.ma.masked_all(3),
    ],
)
def test_bad_series_are_refused(measure, x):
    with pytest.raises(ValueError, match=r"^x "):
        measure(x)


def test_bad_choices_are_refused():
    for name, value in (("graph", "VG"), ("view", "up")):
        with pytest.raises(ValueError, match=name):
            vga.degrees([1, 2], **{name: value})
    with pytest.raises(ValueError, match="max_degree"):
        vga.degree_counts([1, 2], max_degree=-1)


def test_the_api_imports_neither_nipype_nor_nilearn():
    code = (
        "import sys, vga_fmri, vga_fmri.stats; vga_fmri.degrees([1, 2]);"
        "assert not {'nipype', 'nilearn'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
