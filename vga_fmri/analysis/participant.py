"""A participant's maps: their names, their files, and the summary that the report draws."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vga_fmri.analysis.counting import RunCounts
from vga_fmri.analysis.driving import driving_degree, null_driving_degree
from vga_fmri.analysis.plan import Plan
from vga_fmri.analysis.pooling import PlacedRun, Pooled, coverage, place_run, pool_sample
from vga_fmri.analysis.screening import Screening
from vga_fmri.arrays import Array
from vga_fmri.bids.images import Grid, unmask
from vga_fmri.bids.names import MapNames
from vga_fmri.bids.outputs import Writer, provenance
from vga_fmri.errors import InputError
from vga_fmri.registration import fsl
from vga_fmri.registration.builtin import SEED
from vga_fmri.registration.quality import Alignment, judge_alignment
from vga_fmri.registration.warp import Warp
from vga_fmri.settings import DEGREES, VIEWS
from vga_fmri.stages.matching import Sample, contrast_name
from vga_fmri.stages.segments import segments_table, used_volumes

_SD = "Temporal SD, in % of the brain's median brightness; for centred data, in their own units"


@dataclass
class Summary:
    """What is known of a finished participant."""

    plan: Plan
    screening: Screening
    folder: Path
    grid: Grid | None = None
    maps: list[dict[str, Any]] = field(default_factory=list)
    alignments: dict[str, Alignment] = field(default_factory=dict)
    masked_out: dict[str, dict[str, int]] = field(default_factory=dict)
    overlays: dict[str, Array] = field(default_factory=dict)  # mean BOLD images, by caption
    curves: dict[tuple[str, str], Array] = field(default_factory=dict)  # CDFs by stage and graph
    global_curves: dict[tuple[str, str], Array] = field(default_factory=dict)

    @property
    def misregistered(self) -> list[str]:
        return [run for run, alignment in self.alignments.items() if alignment.failed]

    def record(self) -> dict[str, Any]:
        """All that the group level needs besides the maps."""
        return {
            "settings": self.plan.method,
            "space": self.plan.space if self.grid else None,
            "grid": asdict(self.grid) if self.grid else None,
            "volumes": used_volumes(self.screening.segments),
            "maps": self.maps,
            "alignments": {run: asdict(alignment) for run, alignment in self.alignments.items()},
            "misregistered": self.misregistered,
        }


def write_maps(
    plan: Plan,
    screening: Screening,
    folder: Path,
    counts: Sequence[RunCounts | None] = (),
    warps: Sequence[Warp] = (),
) -> Summary:
    programs = {"fsl": fsl.version()} if plan.route == "fsl" else {}
    writer = Writer(folder, provenance(map(str, plan.inputs), plan.method, SEED, **programs))
    table = segments_table(screening.segments)
    writer.table(f"{plan.name}/{plan.name}_segments", table, "Every stretch of every scored run")
    summary = Summary(plan, screening, folder)
    runs = [place_run(own, warp) for own, warp in zip(counts, warps, strict=True) if own]
    if not runs or not plan.space:
        return summary
    summary.grid = runs[0].warp.grid
    _write_boldref(writer, MapNames(plan.name, plan.space), runs, summary)
    sets: dict[tuple[str, ...], list[int]] = {}
    for index, sample in enumerate(screening.samples):
        sets.setdefault(sample.pair or (sample.stage,), []).append(index)
    for stages, indices in sets.items():
        _write_set(writer, MapNames(plan.name, plan.space, stages), runs, indices, summary)
    return summary


def _write_boldref(
    writer: Writer, names: MapNames, runs: list[PlacedRun], summary: Summary
) -> None:
    grid = runs[0].warp.grid
    mean = sum(run.mean for run in runs) / np.maximum(sum(run.in_view for run in runs), 0.5)
    writer.image(
        names("boldref"), mean.astype(np.float32), grid, "Mean BOLD, warped as the maps are"
    )
    summary.overlays["Mean of all runs"] = mean
    for run in runs:
        name = run.counts.name
        summary.masked_out[name] = {"used": int(run.counts.mask.sum()), **run.counts.masked_out}
        if names.space.startswith("MNI"):
            summary.alignments[name] = judge_alignment(run.mean, run.in_view, grid)
            if summary.alignments[name].failed and len(runs) > 1:
                summary.overlays[name] = run.mean


def _write_set(
    writer: Writer, names: MapNames, runs: list[PlacedRun], indices: list[int], summary: Summary
) -> None:
    grid, graphs, mask = runs[0].warp.grid, summary.plan.mapping.graph, coverage(runs, indices)
    if not mask.any():
        raise InputError(
            f"{runs[0].counts.name}: the runs of {contrast_name(names.stages)} share no voxel in "
            f"{names.space}. Check their headers and transforms, or select others."
        )
    samples = [summary.screening.samples[index] for index in indices]
    pooled = [pool_sample(runs, index, mask) for index in indices]

    def write(name: str, values: Array, description: str, parts: list[Sample] = samples) -> None:
        details: dict[str, Any] = {"Pieces": _pieces(parts), "Volumes": parts[0].n_volumes}
        details |= {"Degrees": list(DEGREES)} if values.ndim > 1 else {}
        writer.image(name, unmask(values, mask), grid, description, **details)

    writer.image(
        names("mask"), mask.astype(np.uint8), grid, "Voxels that all contributing runs cover"
    )
    for sample, maps in zip(samples, pooled, strict=True):
        side = sample.stage
        write(names("ava", side=side), maps.ava, "log(variance of peaks / of pits)", [sample])
        write(names("sd", side=side), maps.sd, _SD, [sample])
        for graph, cdf in maps.cdf.items():
            if sample.pair:
                aovh = cdf[:, 0] - cdf[:, 1]
                write(
                    names("aovh", graph, side=side),
                    aovh,
                    "Top minus bottom CDF, length-matched",
                    [sample],
                )
                continue
            for view, values in zip(VIEWS, cdf.swapaxes(0, 1), strict=True):
                write(names("cdf", graph, view), values, "Share of nodes with degree ≤ 2 … 9")
            write(names("deltavga", graph), maps.delta_vga[graph], "Σ |P_top(k) − P_bottom(k)|")
    for graph in graphs:
        gap = pooled[0].native_gap[graph] - sum(other.native_gap[graph] for other in pooled[1:])
        write(
            names("drivingdegree", graph), driving_degree(gap), "Degree of the largest difference"
        )
    if len(indices) == 1:
        _note_curves(summary, runs, indices[0], pooled[0])
    tallies = [run.counts.tallies[i] for run in runs for i in indices if i in run.counts.tallies]
    memory = np.average(
        [t.autocorrelation for t in tallies], weights=[t.n_volumes for t in tallies]
    )
    lengths = [piece.n_volumes for sample in samples for piece in sample.pieces]
    null = null_driving_degree(lengths, float(memory), graphs, SEED)
    summary.maps.append(
        {"stages": names.stages, "volumes": samples[0].n_volumes, "null_degree": null}
    )


def _pieces(samples: list[Sample]) -> list[dict[str, Any]]:
    pieces = (asdict(piece) for sample in samples for piece in sample.pieces)
    return [{key: value for key, value in piece.items() if key != "reason"} for piece in pieces]


def _note_curves(summary: Summary, runs: list[PlacedRun], index: int, maps: Pooled) -> None:
    sample = summary.screening.samples[index]
    overall = [run.counts.global_tallies[index] for run in runs if index in run.counts.tallies]
    for graph, cdf in maps.cdf.items():
        counts = np.sum([tally.cumulative[graph][0] for tally in overall], axis=0)
        summary.curves[sample.stage, graph] = cdf.mean(axis=0, dtype=np.float64)
        summary.global_curves[sample.stage, graph] = counts / sample.n_volumes
