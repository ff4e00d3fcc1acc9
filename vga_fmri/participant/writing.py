"""A participant's maps as files, and the summary that the report draws."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.domains import Voxels
from vga_fmri.errors import InputError
from vga_fmri.inputs.plan import Plan
from vga_fmri.measures.base import Measure, Totals
from vga_fmri.measures.degrees import DegreeCdf
from vga_fmri.outputs.names import MapNames, bids_name, windows_name
from vga_fmri.outputs.staging import Writer, provenance
from vga_fmri.participant.counting import RunCounts
from vga_fmri.participant.pooling import PlacedRun, coverage, place_run, pool_sample
from vga_fmri.participant.screening import Screening
from vga_fmri.registration import fsl
from vga_fmri.registration.quality import Alignment, judge_alignment
from vga_fmri.registration.warp import Warp
from vga_fmri.settings import DEGREES, FSL, SEED, options_of
from vga_fmri.stages.matching import Sample, contrast_name
from vga_fmri.stages.sampling import distinct_times
from vga_fmri.stages.segments import segments_table, used_volumes
from vga_fmri.stages.windows import Cell

Curves = dict[tuple[str, str], Array]  # top and bottom CDF, by stage and graph


@dataclass
class Summary:
    """What is known of a finished participant."""

    plan: Plan
    screening: Screening
    folder: Path
    maps: list[dict[str, Any]] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    alignments: dict[str, Alignment] = field(default_factory=dict)
    masked_out: dict[str, dict[str, int]] = field(default_factory=dict)
    overlays: dict[str, Array] = field(default_factory=dict)  # images of the runs, by caption
    asymmetry: dict[str, tuple[Array, Array]] = field(default_factory=dict)  # and its mask
    curves: Curves = field(default_factory=dict)
    global_curves: Curves = field(default_factory=dict)

    @property
    def misregistered(self) -> list[str]:
        return [run for run, alignment in self.alignments.items() if alignment.failed]

    def record(self) -> dict[str, Any]:
        """All that the group level needs besides the maps."""
        return {
            "settings": options_of(self.plan.method),
            "domain": asdict(self.plan.domain) if self.maps else None,
            "volumes": used_volumes(self.screening.segments),
            "usage": {s.stage: self._usage(s) for s in self.screening.samples if s.is_whole_stage},
            "maps": self.maps,
            "cells": [asdict(cell) for cell in self.cells],
            "runs": [run.name for run in self.plan.runs],
            "excluded": self.plan.excluded,
            "repetition_times": distinct_times(self.plan.repetition_times.values()),
            "unlike_times": self.plan.unlike_pairs(self.screening.segments),
            "physio": sorted({channel.kind for run in self.plan.runs for channel in run.physio}),
            "alignments": {run: asdict(alignment) for run, alignment in self.alignments.items()},
            "misregistered": self.misregistered,
        }

    def _usage(self, sample: Sample) -> dict[str, float | None]:
        times = self.plan.repetition_times
        return {
            "minutes": sum(piece.n_volumes * times[piece.bold] for piece in sample.pieces) / 60,
            "segments": len(sample.pieces),
            "mean_fd": self.screening.mean_displacement(sample.stage, times),
        }


def write_maps(
    plan: Plan,
    screening: Screening,
    folder: Path,
    counts: Sequence[RunCounts | None] = (),
    warps: Sequence[Warp] = (),
) -> Summary:
    programs = {"fsl": fsl.version()} if plan.method.route == FSL else {}
    writer = Writer(folder, provenance(map(plan.uri, plan.inputs), [plan.method], SEED, **programs))
    table = segments_table(screening.segments)
    writer.table(f"{plan.name}/{plan.name}_segments", table, "Every stretch of every scored run")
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
    sets = defaultdict(list)
    for index, sample in enumerate(screening.samples):
        if sample.is_windowed:
            _write_windows(writer, runs, index, summary)
        else:
            sets[sample.stages].append(index)
    for stages, indices in sets.items():
        _write_set(writer, MapNames(plan.name, domain, stages), runs, indices, summary)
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


def _write_set(
    writer: Writer, names: MapNames, runs: list[PlacedRun], indices: list[int], summary: Summary
) -> None:
    """The maps of one stage or contrast, whose samples have these indices."""
    domain, mask = names.domain, coverage(runs, indices)
    if not mask.any():
        raise InputError(
            f"{runs[0].counts.name}: the runs of {contrast_name(names.stages)} share no "
            f"{domain.noun}. Check their headers and transforms, or select others."
        )
    samples = [summary.screening.samples[index] for index in indices]
    sides = [pool_sample(runs, i, sample, mask) for i, sample in zip(indices, samples, strict=True)]
    description = f"The {domain.noun} that all contributing runs cover"
    writer.map(names("mask"), mask.astype(np.uint8), domain, description)
    details = {}
    for found in (found for m in sides[0] for found in m.maps([side[m] for side in sides])):
        behind = [sample for sample in samples if found.stage in (sample.stage, None)]
        sidecar: dict[str, Any] = {"Pieces": _pieces(behind), "Volumes": behind[0].n_volumes}
        sidecar |= {"Degrees": list(DEGREES)} if found.values.ndim > 1 else {}
        name = names(found.suffix, found.stage, **found.entities)
        whole = domain.expand(found.values, mask)
        writer.map(
            name, whole, domain, found.description, found.n_nodes, **sidecar, **found.details
        )
        if found.details:
            details[bids_name(found.suffix, **found.entities)] = found.details
    summary.maps.append(
        {"stages": names.stages, "volumes": samples[0].n_volumes, "details": details}
    )
    if len(indices) == 1:
        _note_curves(summary, runs, indices[0], sides[0])
        main = DegreeCdf(summary.plan.method.mapping.graph[0])
        summary.asymmetry[samples[0].stage] = main.asymmetry(sides[0][main]), mask


def _write_windows(writer: Writer, runs: list[PlacedRun], index: int, summary: Summary) -> None:
    plan, sample, mask = summary.plan, summary.screening.samples[index], coverage(runs, [index])
    totals, main = pool_sample(runs, index, sample, mask), DegreeCdf(plan.method.mapping.graph[0])
    in_session = [run.name for run in plan.runs if run.session == sample.session]
    cell = replace(
        plan.cell(sample),
        mean_fd=summary.screening.mean_displacement(sample.stage, in_session),
        moved_share=summary.screening.moved_share(sample.stage, in_session),
        global_asymmetry=float(
            main.window_values(_of_mean_signal(runs, index, sample, main))[0, 0]
        ),
    )
    values = np.hstack([measure.window_values(sums) for measure, sums in totals.items()])
    writer.map(
        windows_name(cell, plan.domain),
        plan.domain.expand(_shortened(values), mask),
        plan.domain,
        "Each measure on comparable windows",
        Columns=[column.name for measure in totals for column in measure.window_columns],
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


def _note_curves(
    summary: Summary, runs: list[PlacedRun], index: int, totals: dict[Measure, Totals]
) -> None:
    sample = summary.screening.samples[index]
    for graph in summary.plan.method.mapping.graph:
        measure, key = DegreeCdf(graph), (sample.stage, graph)
        summary.curves[key] = measure.cdfs(totals[measure]).mean(axis=0, dtype=np.float64)
        summary.global_curves[key] = measure.cdfs(_of_mean_signal(runs, index, sample, measure))[0]


def _of_mean_signal(runs: list[PlacedRun], index: int, sample: Sample, measure: Measure) -> Totals:
    shares = [run.counts.global_columns[index] for run in runs if index in run.counts.columns]
    counts = np.sum([columns[measure] for columns in shares], axis=0)
    return Totals(sample.stage, counts, np.array([sample.n_volumes]), ())
