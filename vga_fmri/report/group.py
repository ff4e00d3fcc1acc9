"""The group's tables and page."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from vga_fmri import __version__, cuts, denoise, settings
from vga_fmri.arrays import Array
from vga_fmri.domains import Voxels
from vga_fmri.grids import Grid
from vga_fmri.group import tables
from vga_fmri.group.cohort import Cohort
from vga_fmri.group.controls import controls
from vga_fmri.group.design import by_estimator
from vga_fmri.group.files import group_provenance
from vga_fmri.group.findings import Finding
from vga_fmri.group.headlines import Headline, headlines
from vga_fmri.group.regions import write_regions
from vga_fmri.group.tests import Outcome
from vga_fmri.images import open_image
from vga_fmri.measures import measures
from vga_fmri.outputs.names import bids_name
from vga_fmri.outputs.staging import Staged, Writer
from vga_fmri.registration.template import mni_grid, template
from vga_fmri.report.controls import controls_figure
from vga_fmri.report.curves import curves_figure
from vga_fmri.report.figures import Gallery, image_bytes
from vga_fmri.report.maps import MapDrawer
from vga_fmri.report.page import render
from vga_fmri.report.references import references
from vga_fmri.report.regions import regions_figure
from vga_fmri.stages.sampling import distinct_times, pooling_warning, volumes_per_step
from vga_fmri.stats.montecarlo import N_SIMULATIONS

_MOST_EXAMINED, _MOST_ROWS, _MOST_VIEWERS = 24, 30, 4


def report_group(cohort: Cohort, outcomes: list[Outcome], folder: Path, n_jobs: int = 1) -> Staged:
    sources = [participant.record_name for participant in cohort.participants]
    writer = Writer(folder, group_provenance(cohort, sources))
    tables.add_study_p(cohort, outcomes)
    tables.write_clusters(writer, outcomes)
    tables.write_results(writer, cohort, outcomes)
    write_regions(writer, cohort)
    found, warnings = headlines(outcomes), _warnings(cohort, outcomes)
    summary = _summary(cohort, outcomes, found)
    record = {
        "tests": tables.write_tests(writer, cohort, outcomes),
        "summary": summary,
        "findings": [f"{headline.claim}: {headline.evidence}." for headline in found],
        "warnings": warnings,
    }
    stem = f"{cohort.analysis.folder}/figures/{bids_name('', **cohort.domain.entities)}"
    gallery, examined = Gallery(writer, stem), found[:_MOST_EXAMINED]
    answers = zip(examined, controls(cohort, examined, n_jobs), strict=True)
    page = render(
        "group.html",
        cohort=cohort,
        outcomes=outcomes,
        warnings=warnings,
        summary=summary,
        headlines=found,
        examined=[
            (gallery.add(controls_figure(*both), f"desc-finding{number}_controls"), both[1])
            for number, both in enumerate(answers, 1)
        ],
        stages=tables.write_stages(writer, cohort),
        **_maps(cohort, [f for outcome in outcomes for f in outcome.findings if f.test], gallery),
        **_methods(cohort),
        provenance=writer.provenance,
    )
    writer.path(cohort.analysis.page).write_text(page, encoding="utf-8")
    return Staged((*(outcome.folder for outcome in outcomes), folder), record)


def _summary(cohort: Cohort, outcomes: list[Outcome], found: list[Headline]) -> str:
    tested = [outcome.design for outcome in outcomes if outcome.findings]
    if not tested:
        return "Nothing could be tested: too few participants have enough data."
    n = len({member.participant.name for design in tested for member in design.members})
    what = ", ".join(design.title for design in tested)
    what += f" (model: {cohort.analysis.model})" if cohort.analysis.model else ""
    count = f"{len(found)} findings survive" if len(found) > 1 else "One finding survives"
    return (
        f"{count if found else 'Nothing survives'} the correction across {what}, in {n} "
        f"participants.{'' if found else ' That does not show that there is no effect.'}"
    )


def _maps(cohort: Cohort, findings: list[Finding], gallery: Gallery) -> dict[str, Any]:
    """A map of voxels in which nothing survives gets no row."""
    domain, in_domain = cohort.domain, [f for f in findings if f.domain == cohort.domain]
    sets = {
        "stages": [f for f in in_domain if f.is_anova and len(f.stages) == 1],
        "contrasts": [f for f in in_domain if f.is_anova and len(f.stages) == 2],
        "signed": [f for f in in_domain if not f.is_anova and not f.is_combined],
    }
    shown = {name: [f for f in maps if f.rows][:_MOST_ROWS] for name, maps in sets.items()}
    drawer = (
        MapDrawer(domain.grid, _background(cohort, domain)) if isinstance(domain, Voxels) else None
    )
    draw = drawer.slices if drawer else regions_figure
    figures, viewers = {name: draw(maps) for name, maps in shown.items() if maps}, {}
    combined = [f for f in findings if f.is_combined]
    if by_region := [f for f in combined if not f.domain.has_clusters][:_MOST_ROWS]:
        figures["networks"] = regions_figure(by_region, "p_study")
    found = [f for f in combined if f.domain.has_clusters and f.surviving("p_study")][:_MOST_ROWS]
    if drawer and found:
        figures["findings"] = drawer.slices(found, "p_study")
        viewers = {finding.design: drawer.viewer(finding) for finding in found[:_MOST_VIEWERS]}
    if drawer and found and isinstance(domain, Voxels) and domain.in_mni:
        figures["surfaces"] = drawer.surfaces(found, "p_study")
    return {
        "figures": {name: gallery.add(f, f"desc-{name}_maps") for name, f in figures.items()},
        "blank": {name: [f.heading for f in maps if not f.rows] for name, maps in sets.items()},
        "curves": {
            f.heading: image_bytes(curves_figure(f)) for f in in_domain if f.is_anova and f.rows
        },
        "viewers": viewers,
    }


def _methods(cohort: Cohort) -> dict[str, Any]:
    times = distinct_times(time for times in cohort.repetition_times.values() for time in times)
    tested = by_estimator(cohort.designs)
    lengths = {
        kind: {n for design in designs for cell in design.scored.cells for n in cell.lengths}
        for kind, designs in tested.items()
    }
    return {
        "times": times,
        "averaged": sorted({volumes_per_step(cohort.method, time) for time in times}),
        "tested_on": {kind: [d.title for d in designs] for kind, designs in tested.items()},
        "window_lengths": {kind: sorted(found) for kind, found in lengths.items() if found},
        "is_overlapped": cohort.format_version > 2,
        "sentences": dict.fromkeys(m.sentence for m in measures(cohort.graphs) if m.sentence),
        "constants": vars(settings) | vars(denoise) | vars(cuts) | {"N_SIMULATIONS": N_SIMULATIONS},
        "references": references,
    }


def _background(cohort: Cohort, domain: Voxels) -> tuple[Array, Grid]:
    if domain.in_mni or not cohort.participants:
        return template("t1", mni_grid(2)), mni_grid(2)
    name = replace(cohort.participants[0].names, stages=())("boldref")
    boldref = open_image(cohort.out_dir / f"{name}.nii.gz")
    return boldref.mean(), boldref.grid


def _warnings(cohort: Cohort, outcomes: list[Outcome]) -> list[str]:
    narrow = {name: share for outcome in outcomes for name, share in outcome.narrow.items()}
    consequence = "those regions are tested on the others."
    if cohort.domain.has_clusters:
        consequence = "those voxels are not tested. --participant-label selects the others."
    denoising = cohort.method.denoising
    plain = (
        "the maps were made with --cuts plain, as in version 0.1, and cuts at movements can make "
        "asymmetry. Run the level 'all' with the default."
    )
    older = f"the maps are those of version {cohort.version}. The level 'all' would redo them."
    return [
        *([older] if cohort.version != __version__ else []),
        *([plain] if denoising.enabled and not denoising.guards_cuts else []),
        *filter(None, [pooling_warning(cohort.repetition_times)]),
        *(
            f"{name}: registration failed; {fate}. See {name}.html."
            for name, fate in cohort.misregistered.items()
        ),
        *(
            f"{name}: the field of view misses {share:.0%} of what most participants cover, and "
            f"{consequence}"
            for name, share in narrow.items()
        ),
    ]
