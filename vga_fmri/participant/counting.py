"""One run, from its file to each measure's columns on its own grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

from vga_fmri import denoise
from vga_fmri.arrays import Array, thread_map
from vga_fmri.errors import InputError
from vga_fmri.images import Image, open_image
from vga_fmri.inputs.confounds import GLOBAL_SIGNAL
from vga_fmri.inputs.runs import Run
from vga_fmri.measures import measures
from vga_fmri.measures.base import Measure
from vga_fmri.measures.degrees import DegreeCdf
from vga_fmri.measures.pieces import Piece, Pieces
from vga_fmri.participant.masking import MaskedRun, read_run, row_chunks
from vga_fmri.participant.screening import Screening
from vga_fmri.registration.motion import Motion
from vga_fmri.registration.tissues import Tissues, purest
from vga_fmri.settings import Method
from vga_fmri.stages.matching import Sample
from vga_fmri.stages.segments import Segment

Columns = dict[Measure, Array]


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
    source = replace(run, data=open_image(realigned)) if realigned else run
    masked = read_run(source, _brain(run, tissues), screening.runs[run.name], motion, n_jobs)
    _require_places(run, masked)
    global_signal, slope = masked.mean_series(slice(None)), source.data.slope
    clean = _cleaner(run, screening, masked, tissues, global_signal)
    series, rows, samples = masked.series, masked.rows, list(shares.values())
    if fwhm := method.denoising.smooth_fwhm:
        series, rows = series[rows].astype(np.float32, copy=False), np.arange(len(rows))
        denoise.smooth(series, masked.mask, fwhm / denoise.FWHM_PER_SD / run.image.grid.zooms)
    wanted = measures(method.mapping.graph)
    unit = slope * 100 / masked.baseline if masked.baseline else slope

    def count(part: slice) -> list[Columns]:
        chunk = clean(series[rows[part]])
        # Of the file's scaling, only the sign matters to a graph.
        upright = -chunk.astype(float) if slope < 0 else chunk
        return count_samples(upright, samples, wanted, screening.levels, unit)

    parts = thread_map(count, row_chunks(len(rows), run.n_volumes), n_jobs)
    cdfs = [measure for measure in wanted if isinstance(measure, DegreeCdf)]
    overall = count_samples(slope * global_signal[None], samples, cdfs, screening.levels)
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
    levels: bool,
    unit: float = 1.0,
) -> list[Columns]:
    """Count one run's `series` (places, volumes). A piece that samples share is built once."""

    @cache
    def piece(segment: Segment) -> Piece:
        return Piece(series[:, segment.volumes], levels)

    def count(sample: Sample) -> Columns:
        pieces = Pieces([piece(segment) for segment in sample.pieces], unit)
        return {m: m.count(pieces) for m in wanted if m.in_contrasts or not sample.pair}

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


def _brain(run: Run, tissues: Tissues | None) -> Array | None:
    if tissues:
        return tissues.mask
    if not isinstance(run.data, Image):
        return np.ones(run.data.shape, bool)
    assert run.preprocessed, "a raw run comes with its tissues"
    return open_image(run.preprocessed.mask).mean() > 0.5 if run.preprocessed.mask else None


def _require_places(run: Run, masked: MaskedRun) -> None:
    if not masked.mask.any():
        causes = ", ".join(f"{n} {fault}" for fault, n in masked.masked_out.items() if n)
        place = "voxel in the brain" if isinstance(run.data, Image) else "region"
        raise InputError(
            f"{run.data.path}: no {place} is usable ({causes or 'none is in view'}). "
            "Look at the run, or leave it out with --exclude."
        )


def _cleaner(
    run: Run, screening: Screening, masked: MaskedRun, tissues: Tissues | None, global_signal: Array
) -> Callable[[Array], Array]:
    """The function that denoises a chunk of this run's series."""
    regressors, kept = screening.runs[run.name].regressors, screening.runs[run.name].kept
    if not regressors:
        return np.asarray
    computed = {GLOBAL_SIGNAL: global_signal}
    if tissues:
        computed["white_matter"] = masked.mean_series(purest(tissues.white_matter[masked.mask]))
        computed["csf"] = masked.mean_series(purest(tissues.csf[masked.mask]))
    white_matter = computed.get("white_matter", regressors.white_matter)
    assert white_matter is not None
    sound = screening.runs[run.name].sound
    lagged = denoise.shifted(white_matter, sound, regressors.lags)
    signals = np.column_stack(
        [*regressors.signals, *(computed[name] for name in regressors.computed), *lagged]
    )
    basis = denoise.nuisance_basis(regressors.motion, signals, sound, run.repetition_time)

    segments = [segment for segment in screening.segments if segment.bold == run.name]
    stages = np.repeat([s.stage or "" for s in segments], [s.n_volumes for s in segments])
    in_use = {segment.stage for segment in segments if not segment.reason}
    stage_volumes = [np.flatnonzero((stages == stage) & kept) for stage in in_use]
    floats = np.promote_types(masked.series.dtype, np.float32)
    return lambda chunk: denoise.clean(chunk.astype(floats, copy=False), basis, stage_volumes)
