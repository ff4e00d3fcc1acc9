"""A participant's maps as files, and the summary that the report draws."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from vga_fmri.arrays import Array, thread_map
from vga_fmri.domains import Voxels
from vga_fmri.errors import InputError
from vga_fmri.inputs.plan import Plan
from vga_fmri.measures import window_scores
from vga_fmri.measures.base import Map
from vga_fmri.measures.degrees import DegreeCdf, main_score
from vga_fmri.outputs.names import MapNames, bids_name, segments_name, timecourse_name, windows_name
from vga_fmri.outputs.staging import Writer, provenance
from vga_fmri.participant.counting import RunCounts
from vga_fmri.participant.pooling import (
    MapSet,
    PlacedRun,
    Pooled,
    map_sets,
    place_run,
    pooled_windows,
)
from vga_fmri.participant.screening import Screening
from vga_fmri.participant.summary import OwnMap, Summary
from vga_fmri.participant.timecourse import timecourse, timecourse_columns
from vga_fmri.registration import fsl
from vga_fmri.registration.quality import judge_alignment
from vga_fmri.registration.warp import Warp
from vga_fmri.settings import DEGREES, FSL, SEED
from vga_fmri.stages.matching import contrast_name
from vga_fmri.stages.segments import segments_table
from vga_fmri.stages.windows import WindowSet
from vga_fmri.tables import tsv_text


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
    for maps in map_sets(runs, screening.samples):
        _write_set(writer, maps, summary, n_jobs)
    for windows, pooled in pooled_windows(runs, screening.window_sets):
        _write_windows(writer, windows, pooled, summary)
    by_run = {run.name: run.timecourses for run, _ in counted}
    summary.timecourse = timecourse(plan, screening.window_sets, by_run)
    table = tsv_text(timecourse_columns(plan.method.mapping.graph), summary.timecourse)
    description = f"Each window's asymmetry, averaged over all {domain.noun}; times are in seconds"
    writer.table(timecourse_name(plan.name), table, description)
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


def _write_set(writer: Writer, maps: MapSet, summary: Summary, n_jobs: int) -> None:
    """The maps of one stage or contrast."""
    domain, mask, first = summary.plan.domain, maps.mask, maps.samples[0]
    if not mask.any():
        raise InputError(
            f"{first.pieces[0].bold}: the runs of {contrast_name(first.stages)} share no "
            f"{domain.noun}. Check their headers and transforms, or select others."
        )
    names = MapNames(summary.plan.name, domain, first.stages)
    description = f"The {domain.noun} that all contributing runs cover"
    writer.map(names("mask"), mask.astype(np.uint8), domain, description)
    pieces = {
        s.stage: [vars(piece) | {"stage": s.stage} for piece in s.pieces] for s in maps.samples
    }

    def write(found: Map) -> tuple[str, dict[str, Any]]:
        behind = pieces[found.stage] if found.stage else list(chain(*pieces.values()))
        sidecar: dict[str, Any] = {"Pieces": behind, "Volumes": first.n_volumes}
        sidecar |= found.details
        name = names(found.suffix, found.stage, **found.entities)
        if found.n_nodes:
            sidecar = {"Description": found.description, **sidecar, "Degrees": list(DEGREES)}
            writer.shares(name, found.values, mask, found.n_nodes, domain, **sidecar)
        else:
            writer.map(
                name, domain.expand(found.values, mask), domain, found.description, **sidecar
            )
        return bids_name(found.suffix, **found.entities), found.details

    details = {name: noted for name, noted in thread_map(write, maps.maps(), n_jobs) if noted}
    summary.maps.append({"stages": first.stages, "volumes": first.n_volumes, "details": details})
    if not first.pair:
        _note_curves(maps, summary)


def _write_windows(writer: Writer, windows: WindowSet, pooled: Pooled, summary: Summary) -> None:
    plan, graphs, values = summary.plan, summary.plan.method.mapping.graph, pooled.window_values()
    names = [score.name for score in window_scores(graphs)]
    in_session = [run.name for run in plan.runs if run.session == windows.session]
    cell = replace(
        plan.cell(windows),
        mean_fd=summary.screening.mean_displacement(windows.stage, in_session),
        moved_share=summary.screening.moved_share(windows.stage, in_session),
        columns=names,
    )
    stored = _shortened(np.column_stack([values[name] for name in names]))
    writer.map(
        windows_name(cell, plan.domain),
        plan.domain.expand(stored, pooled.mask),
        plan.domain,
        f"Each measure on {'short ' * cell.is_short}windows",
        Columns=names,
        WindowLengths=cell.lengths,
        Volumes=cell.n_volumes,
    )
    summary.add_cell(cell, values[main_score(graphs)], pooled.mask)


def _shortened(values: Array) -> Array:
    """Rounded to 16 bits, so that they compress."""
    fractions, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.rint(fractions * 2**16), exponents - 16))


def _note_curves(maps: MapSet, summary: Summary) -> None:
    (totals,), (pooled,) = maps.sides, maps.pooled
    cdfs = [DegreeCdf(graph) for graph in summary.plan.method.mapping.graph]
    summary.asymmetry[pooled.stage] = OwnMap(cdfs[0].asymmetry(totals[cdfs[0]]), maps.mask)
    for measure in cdfs:
        key = pooled.stage, measure.graph
        summary.curves[key] = measure.cdfs(totals[measure]).mean(axis=0, dtype=np.float64)
        summary.global_curves[key] = measure.cdfs(pooled.of_global_signal(measure))[0]
