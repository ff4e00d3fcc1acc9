"""One run, from its file to each measure's columns on its own grid."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vga_fmri.arrays import Array, thread_map
from vga_fmri.cuts import taper
from vga_fmri.inputs.runs import Run
from vga_fmri.measures import measures
from vga_fmri.measures.base import Measure
from vga_fmri.measures.block import Block
from vga_fmri.measures.degrees import DegreeCdf
from vga_fmri.measures.graphs import Pieces, Windows
from vga_fmri.measures.layout import Layout, WindowLayout
from vga_fmri.participant.cleaning import CleanedRun, clean_run
from vga_fmri.participant.gathering import Columns, Gatherer
from vga_fmri.participant.masking import place_chunks
from vga_fmri.participant.screening import Screening
from vga_fmri.participant.timecourse import traced_graph
from vga_fmri.registration.motion import Motion
from vga_fmri.registration.tissues import Tissues
from vga_fmri.settings import Method
from vga_fmri.stages.matching import Sample
from vga_fmri.stages.windows import WindowSet


class Share(NamedTuple):
    """One run's part in a sample or a set of windows."""

    n_nodes: float  # by their weights
    columns: Columns
    global_columns: Columns  # of the mean over all places, before denoising; windows have none


@dataclass(frozen=True)
class RunCounts:
    """Columns for the places of `mask`. Shares go by their set's index in the screening."""

    name: str
    mask: Array
    picture: Array
    is_centred: bool
    masked_out: dict[str, int]
    samples: dict[int, Share]
    window_sets: dict[int, Share]
    timecourses: dict[int, Array]  # each window's asymmetry, averaged over the places


class _Counted(NamedTuple):
    samples: list[Columns]
    window_sets: list[Columns]
    asymmetry: Array  # each window's mean over the places


def count_run(
    run: Run,
    method: Method,
    screening: Screening,
    realigned: Path | None = None,
    motion: Motion | None = None,
    tissues: Tissues | None = None,
    n_jobs: int = 1,
) -> RunCounts | None:
    """Mask, denoise and count. None if censoring has left nothing of the run."""
    samples, window_sets = _own(screening.samples, run), _own(screening.window_sets, run)
    if not samples:
        return None
    cleaned = clean_run(run, method, screening, realigned, motion, tissues, n_jobs)
    stages = (screening.samples[index] for index, own in samples.items() if not own.pair)
    goes_on = [any(piece.bold != run.name for piece in stage.pieces) for stage in stages]
    counter = _Counter(cleaned, method, [*samples.values()], goes_on, [*window_sets.values()])
    by_sample, by_window_set, by_window = counter.count_places(n_jobs)
    of_global, masked, shares, timecourses = counter.count_global(), cleaned.masked, {}, {}
    if layout := counter.windows:
        shares = _shares(window_sets, layout, by_window_set, [{}] * len(window_sets))
        timecourses = {i: by_window[layout.graphs_of(own)] for i, own in window_sets.items()}
    return RunCounts(
        name=run.name,
        mask=masked.mask,
        picture=masked.picture,
        is_centred=not masked.baseline,
        masked_out=masked.masked_out,
        samples=_shares(samples, counter.pieces, by_sample, of_global),
        window_sets=shares,
        timecourses=timecourses,
    )


class _Counter:
    """Takes a block of places from the regression to its scores, while it is in the cache."""

    def __init__(
        self,
        run: CleanedRun,
        method: Method,
        samples: Sequence[Sample],
        goes_on: Sequence[bool],
        window_sets: Sequence[WindowSet],
    ) -> None:
        self._run, self._graphs = run, method.mapping.graph
        is_levelled = method.denoising.guards_cuts
        self.pieces = Layout([sample.pieces for sample in samples], is_levelled, goes_on)
        self.windows = WindowLayout(window_sets, is_levelled) if window_sets else None
        in_use = [np.isin(range(len(run.volumes)), own) for own in run.stage_volumes]
        tapered = [taper(own, self.pieces.spans.stride) for own in in_use if is_levelled]
        self._rank_weights = np.array(tapered or in_use, int)

    def count_places(self, n_jobs: int) -> _Counted:
        run, wanted, n_places = self._run, measures(self._graphs), self._run.volumes.shape[1]
        by_sample, by_window_set = Gatherer(n_places), Gatherer(n_places)

        def count(part: slice) -> Array:
            residuals, without_global = run.residuals(run.volumes[:, part]), None
            if self.windows and n_places > 1:
                without_global = self._block(run.despiked(run.without_global(residuals)))
            counted = self._count(wanted, self._block(run.despiked(residuals)), without_global)
            by_sample.add(part, counted.samples)
            by_window_set.add(part, counted.window_sets)
            return np.asarray(counted.asymmetry * (part.stop - part.start) / n_places)

        asymmetry = np.sum(thread_map(count, place_chunks(run.volumes), n_jobs), axis=0)
        return _Counted(by_sample.sets(), by_window_set.sets(), asymmetry)

    def count_global(self) -> list[Columns]:
        block = self._block(np.sign(self._run.slope) * self._run.global_signal[:, None])
        pieces = Pieces(block, self.pieces)
        return _by_set({m: m.count(pieces) for m in map(DegreeCdf, self._graphs)}, 1)

    def _block(self, series: Array) -> Block:
        stride, keeps_ties = self.pieces.spans.stride, not self.pieces.is_levelled
        return Block(series, self._rank_weights, stride, keeps_ties, self._run.unit)

    def _count(
        self, wanted: Sequence[Measure], block: Block, without_global: Block | None
    ) -> _Counted:
        pieces = Pieces(block, self.pieces)
        by_sample = _by_set({m: m.count(pieces) for m in wanted}, block.n_places)
        if not self.windows:
            return _Counted(by_sample, [], np.empty(0))
        windows = Windows(block, self.windows, without_global)
        by_window_set = _by_set({m: m.count_windows(windows) for m in wanted}, block.n_places)
        traced = DegreeCdf(traced_graph(self._graphs))
        scores = windows.scores(traced.graph, traced.weights)[:, 0, : block.n_places]
        asymmetry = scores.mean(axis=1, dtype=np.float64) / self.windows.spans.lengths
        return _Counted(by_sample, by_window_set, asymmetry)


def _own[Set: (Sample, WindowSet)](sets: Sequence[Set], run: Run) -> dict[int, Set]:
    """This run's part of each set that it has a part in."""
    parts = (replace(s, pieces=tuple(p for p in s.pieces if p.bold == run.name)) for s in sets)
    return {index: part for index, part in enumerate(parts) if part.pieces}


def _by_set(counted: dict[Measure, Sequence[Array] | Array], n_places: int) -> list[Columns]:
    """Without the block's padding."""
    return [
        {measure: sets[index][:n_places] for measure, sets in counted.items() if index < len(sets)}
        for index in range(max(map(len, counted.values())))
    ]


def _shares(
    indices: Iterable[int], layout: Layout, of_places: list[Columns], of_global: list[Columns]
) -> dict[int, Share]:
    shares = map(Share, layout.n_nodes.tolist(), of_places, of_global, strict=True)
    return dict(zip(indices, shares, strict=True))
