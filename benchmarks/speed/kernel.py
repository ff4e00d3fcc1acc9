"""The degree kernel against pyrustygraph and ts2vg."""

from functools import partial

import numpy as np
import rustygraph
import ts2vg

import vga_fmri as vga
from benchmarks.speed.tools import BATCH, agreement, best_times, peer_counts, real_run, row
from vga_fmri.demo.study import red_noise
from vga_fmri.settings import GRAPHS

SAMPLES = 1_500_000


def counts(x, n_jobs=1):
    return {graph: vga.degree_counts(x, graph, n_jobs=n_jobs) for graph in GRAPHS}


def peer_edges(both_views):
    return [batch(x) for batch in BATCH.values() for x in both_views]


def inputs(brain):
    random = np.random.default_rng(0)
    some = brain[:: brain.size // SAMPLES]
    yield "real BOLD", some
    yield "real BOLD", some.astype("f4")
    yield "real BOLD", some.astype("f8")
    for n in (20, 50, 100, 300, 1000, 3000):
        noise = red_noise(random, (SAMPLES // n, n), 0.5)
        yield "AR(1)", noise
        if n in (50, 300, 3000):
            yield "white noise", random.integers(-999, 999, noise.shape, "i2")
            yield "random walk", random.normal(size=noise.shape).cumsum(axis=1)


def many_series(bids_dir, folder):
    _, stored, mask = real_run(bids_dir)
    brain = stored[mask]
    row("series", "samples", "type", "ours, ns", "pyrustygraph, ns", "ratio", "same histograms")
    for name, x in inputs(brain):
        same = agreement(counts(x), peer_counts(x))
        both_views = x.astype(float), -x.astype(float)
        ours, theirs = best_times(partial(counts, x), partial(peer_edges, both_views), repeats=9)
        row(
            name,
            x.shape[1],
            x.dtype,
            ours / x.size * 1e9,
            theirs / x.size * 1e9,
            theirs / ours,
            same,
        )
    large = np.tile(brain, (4, 1))
    one, two = best_times(partial(counts, large), partial(counts, large, 2), repeats=5)
    row("two cores over one", one / two)


def one_series(bids_dir, folder):
    edges = {
        "vg": rustygraph.natural_visibility_edges,
        "hvg": rustygraph.horizontal_visibility_edges,
    }
    builders = {"vg": ts2vg.NaturalVG, "hvg": ts2vg.HorizontalVG}
    ways = (
        lambda x, graph: vga.degrees(x, graph),
        lambda x, graph: np.bincount(edges[graph](x).ravel()),
        lambda x, graph: builders[graph]().build(x, only_degrees=True).degrees,
    )

    def call_each(way, series, graph):
        return [way(x, graph) for x in series]

    row("samples", "graph", "ours, µs", "pyrustygraph, µs", "ts2vg, µs", "ratio to the faster")
    for shape in ((1, 10**6), (2000, 100)):
        series = list(red_noise(np.random.default_rng(0), shape, 0.5).astype(float))
        for graph in GRAPHS:
            ours, rusty, tolerant = (way(series[0], graph) for way in ways)
            # ts2vg's tolerance drops a few true edges from a long series.
            assert np.array_equal(ours, rusty) and np.mean(ours == tolerant) > 0.9999
            times = best_times(*(partial(call_each, way, series, graph) for way in ways), repeats=5)
            row(shape[1], graph, *(t / shape[0] * 1e6 for t in times), min(times[1:]) / times[0])
