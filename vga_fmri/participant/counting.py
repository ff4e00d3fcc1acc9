"""One run, from its file to each measure's columns on its own grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import cast

import numpy as np
from scipy import sparse

from vga_fmri.arrays import Array, thread_map
from vga_fmri.inputs.runs import Run
from vga_fmri.measures import measures
from vga_fmri.measures.base import Measure
from vga_fmri.measures.degrees import DegreeCdf
from vga_fmri.measures.pieces import Piece, Pieces, Windows
from vga_fmri.participant.cleaning import clean_run
from vga_fmri.participant.masking import place_chunks
from vga_fmri.participant.screening import Screening
from vga_fmri.registration.motion import Motion
from vga_fmri.registration.tissues import Tissues
from vga_fmri.settings import Method
from vga_fmri.stages.matching import Sample
from vga_fmri.stages.segments import Segment
from vga_fmri.stages.windows import Window

Columns = dict[Measure, Array]


@dataclass(frozen=True)
class Levelling:
    segments: bool
    windows: bool


@dataclass(frozen=True)
class RunCounts:
    """Columns for the places of `mask`, by the index of each sample that the run has a part in."""

    name: str
    mask: Array
    picture: Array
    is_centred: bool
    masked_out: dict[str, int]
    n_volumes: dict[int, int]
    columns: dict[int, Columns]
    global_columns: dict[int, Columns]  # of the mean over all places, before denoising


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
    shares = _shares(screening, run.name)
    if not shares:
        return None
    cleaned = clean_run(run, method, screening, realigned, motion, tissues, n_jobs)
    masked, samples, wanted = cleaned.masked, list(shares.values()), measures(method.mapping.graph)
    # Windows are levelled for everyone or for no one, since they are compared across people.
    levelling = Levelling(segments=screening.levels, windows=method.denoising.guards_cuts)

    def count(part: slice) -> list[Columns]:
        return count_samples(cleaned.series(part), samples, wanted, levelling, cleaned.unit)

    parts = thread_map(count, place_chunks(masked.volumes), n_jobs)
    cdfs = [measure for measure in wanted if isinstance(measure, DegreeCdf)]
    overall = count_samples(cleaned.global_signal[None], samples, cdfs, levelling)
    return RunCounts(
        name=run.name,
        mask=masked.mask,
        picture=masked.picture,
        is_centred=not masked.baseline,
        masked_out=masked.masked_out,
        n_volumes={index: share.n_volumes for index, share in shares.items()},
        columns=dict(zip(shares, map(_stack, zip(*parts, strict=True)), strict=True)),
        global_columns=dict(zip(shares, overall, strict=True)),
    )


def count_samples(
    series: Array,
    samples: Sequence[Sample],
    wanted: Sequence[Measure],
    levelling: Levelling,
    unit: float = 1.0,
) -> list[Columns]:
    """Count one run's `series` (places, volumes). A piece that samples share is built once."""

    @cache
    def piece(segment: Segment) -> Piece:
        return Piece(series[:, segment.volumes], levelling.segments)

    @cache
    def together(segments: frozenset[Segment]) -> Callable[[Measure], Array]:
        """A contrast often has all of its smaller stage."""
        in_order = sorted(segments, key=lambda segment: segment.first_volume)
        pieces = Pieces([piece(segment) for segment in in_order], unit)
        return cache(lambda measure: measure.count(pieces))

    def count(sample: Sample) -> Columns:
        if sample.is_windowed:
            windows = Windows(
                series, cast(Sequence[Window], sample.pieces), levelling.windows, unit
            )
            return {m: m.count_windows(windows) for m in wanted if m.window_columns}
        columns_of = together(frozenset(sample.pieces))
        return {m: columns_of(m) for m in wanted if m.in_contrasts or not sample.pair}

    return [count(sample) for sample in samples]


def _stack(parts: Sequence[Columns]) -> Columns:
    """One set of columns from those of consecutive groups of places."""
    return {
        measure: (sparse.vstack if sparse.issparse(first) else np.vstack)(
            [part[measure] for part in parts]
        )
        for measure, first in parts[0].items()
    }


def _shares(screening: Screening, run: str) -> dict[int, Sample]:
    """This run's part of each sample that it has a part in."""
    shares = (
        replace(sample, pieces=tuple(piece for piece in sample.pieces if piece.bold == run))
        for sample in screening.samples
    )
    return {index: share for index, share in enumerate(shares) if share.pieces}
