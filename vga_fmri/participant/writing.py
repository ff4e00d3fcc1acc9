"""A participant's maps as files, and the summary that the report draws."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vga_fmri.arrays import Array, thread_map
from vga_fmri.domains import Voxels
from vga_fmri.errors import InputError
from vga_fmri.inputs.plan import Plan
from vga_fmri.measures.base import Map
from vga_fmri.measures.degrees import DegreeCdf
from vga_fmri.outputs.names import MapNames, bids_name, segments_name, windows_name
from vga_fmri.outputs.staging import Writer, provenance
from vga_fmri.participant.counting import RunCounts
from vga_fmri.participant.pooling import PlacedRun, Pooled, place_run, pooled_sets
from vga_fmri.participant.screening import Screening
from vga_fmri.participant.summary import Summary
from vga_fmri.registration import fsl
from vga_fmri.registration.quality import judge_alignment
from vga_fmri.registration.warp import Warp
from vga_fmri.settings import DEGREES, FSL, SEED
from vga_fmri.stages.matching import Sample, contrast_name
from vga_fmri.stages.segments import segments_table


def write_maps(
    plan: Plan,
    screening: Screening,
    folder: Path,
    counts: Sequence[RunCounts | None] = (),
    warps: Sequence[Warp] = (),
    n_jobs: int = 1,
) -> Summary:
    programs = {"fsl": fsl.version()} if plan.method.route == FSL else {}
    writer = Writer(folder, provenance(map(plan.uri, plan.inputs), [plan.method], SEED, **programs))
    table = segments_table(screening.segments)
    writer.table(segments_name(plan.name), table, "Every stretch of every scored run")
    summary = Summary(plan, screening, folder)
    counted = [(run, warp) for run, warp in zip(counts, warps, strict=True) if run]
    if not counted:
        return summary
    domain = plan.domain
    runs = [place_run(run, warp, domain.shape) for run, warp in counted]
    for run, _ in counted:
        summary.masked_out[run.name] = {"used": int(run.mask.sum()), **run.masked_out}
    if isinstance(domain, Voxels):
        _write_boldref(writer, domain, runs, summary)
    for pooled in pooled_sets(runs, screening.samples):
        if pooled.sample.is_windowed:
            _write_windows(writer, pooled, summary)
        else:
            _write_set(writer, pooled, summary, n_jobs)
    return summary


def _write_boldref(writer: Writer, domain: Voxels, runs: list[PlacedRun], summary: Summary) -> None:
    mean = sum(run.picture for run in runs) / np.maximum(sum(run.in_view for run in runs), 0.5)
    is_centred = any(run.counts.is_centred for run in runs)
    description = f"{'Temporal SD' if is_centred else 'Mean BOLD'}, warped as the maps are"
    name = MapNames(summary.plan.name, domain)("boldref")
    writer.map(name, mean.astype(np.float32), domain, description)
    summary.overlays[f"{'Temporal SD' if is_centred else 'Mean'} of all runs"] = mean
    for run in runs if domain.in_mni and not is_centred else ():
        alignment = judge_alignment(run.picture, run.in_view, domain.grid)
        summary.alignments[run.counts.name] = alignment
        if alignment.failed and len(runs) > 1:
            summary.overlays[run.counts.name] = run.picture


def _write_set(writer: Writer, pooled: Pooled, summary: Summary, n_jobs: int) -> None:
    """The maps of one stage or contrast."""
    domain, mask, stages = summary.plan.domain, pooled.mask, pooled.sample.stages
    if not mask.any():
        raise InputError(
            f"{pooled.runs[0].counts.name}: the runs of {contrast_name(stages)} share no "
            f"{domain.noun}. Check their headers and transforms, or select others."
        )
    names = MapNames(summary.plan.name, domain, stages)
    description = f"The {domain.noun} that all contributing runs cover"
    writer.map(names("mask"), mask.astype(np.uint8), domain, description)

    def write(found: Map) -> tuple[str, dict[str, Any]]:
        behind = [s for s in pooled.samples.values() if found.stage in (s.stage, None)]
        sidecar: dict[str, Any] = {"Pieces": _pieces(behind), "Volumes": behind[0].n_volumes}
        sidecar |= {"Degrees": list(DEGREES)} if found.values.ndim > 1 else {}
        name = names(found.suffix, found.stage, **found.entities)
        whole = domain.expand(found.values, mask)
        writer.map(
            name, whole, domain, found.description, found.n_nodes, **sidecar, **found.details
        )
        return bids_name(found.suffix, **found.entities), found.details

    details = {name: noted for name, noted in thread_map(write, pooled.maps(), n_jobs) if noted}
    summary.maps.append({"stages": stages, "volumes": pooled.sample.n_volumes, "details": details})
    if pooled.sample.is_whole_stage:
        _note_curves(pooled, summary)


def _write_windows(writer: Writer, pooled: Pooled, summary: Summary) -> None:
    plan, sample = summary.plan, pooled.sample
    main, columns = DegreeCdf(plan.method.mapping.graph[0]), pooled.window_values()
    in_session = [run.name for run in plan.runs if run.session == sample.session]
    cell = replace(
        plan.cell(sample),
        mean_fd=summary.screening.mean_displacement(sample.stage, in_session),
        moved_share=summary.screening.moved_share(sample.stage, in_session),
        global_asymmetry=float(main.window_values(pooled.of_global_signal(main))[0, 0]),
    )
    writer.map(
        windows_name(cell, plan.domain),
        plan.domain.expand(_shortened(np.column_stack(list(columns.values()))), pooled.mask),
        plan.domain,
        "Each measure on comparable windows",
        Columns=list(columns),
        WindowLengths=cell.lengths,
        Volumes=cell.n_volumes,
    )
    summary.cells.append(cell)


def _shortened(values: Array) -> Array:
    """Rounded to 16 bits, so that they compress."""
    fractions, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.rint(fractions * 2**16), exponents - 16))


def _pieces(samples: list[Sample]) -> list[dict[str, Any]]:
    pieces = (vars(piece) for sample in samples for piece in sample.pieces)
    return [{key: value for key, value in piece.items() if key != "reason"} for piece in pieces]


def _note_curves(pooled: Pooled, summary: Summary) -> None:
    (totals,), stage = pooled.sides, pooled.sample.stage
    cdfs = [DegreeCdf(graph) for graph in summary.plan.method.mapping.graph]
    summary.asymmetry[stage] = cdfs[0].asymmetry(totals[cdfs[0]]), pooled.mask
    for measure in cdfs:
        key = stage, measure.graph
        summary.curves[key] = measure.cdfs(totals[measure]).mean(axis=0, dtype=np.float64)
        summary.global_curves[key] = measure.cdfs(pooled.of_global_signal(measure))[0]
