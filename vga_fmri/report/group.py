"""The group's page, and the paper's Figures 5 and 6."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from vga_fmri import __version__, cuts, denoise, settings
from vga_fmri.domains import Regions, Voxels
from vga_fmri.group.cohort import Cohort
from vga_fmri.group.files import group_provenance
from vga_fmri.group.findings import Finding
from vga_fmri.group.tables import add_study_p, write_clusters, write_results, write_tests
from vga_fmri.group.tests import Outcome
from vga_fmri.images import open_image
from vga_fmri.measures import measures
from vga_fmri.outputs.names import GROUP, bids_name
from vga_fmri.outputs.staging import Staged, Writer
from vga_fmri.registration.template import mni_grid, template
from vga_fmri.report import maps
from vga_fmri.report.figures import image_bytes
from vga_fmri.report.findings import CURVES_SHOWN, curves_figure, heading
from vga_fmri.report.page import render
from vga_fmri.report.regions import regions_figure
from vga_fmri.stages.sampling import distinct_times, pooling_warning
from vga_fmri.stats.montecarlo import N_SIMULATIONS


def report_group(cohort: Cohort, outcomes: list[Outcome], folder: Path) -> Staged:
    writer, domain = Writer(folder, group_provenance(cohort, list(cohort.volumes))), cohort.domain
    add_study_p(cohort, outcomes)
    write_clusters(writer, outcomes)
    write_results(writer, cohort, outcomes)
    tests, warnings = write_tests(writer, cohort, outcomes), _warnings(cohort, outcomes)
    anovas = [f for outcome in outcomes for f in outcome.findings if f.statistic == "F"]
    draw: Callable[[Sequence[Finding]], Figure]
    if isinstance(domain, Regions):
        draw, viewers = partial(regions_figure, domain=domain), {}
    else:
        assert isinstance(domain, Voxels)
        background = _background(cohort, domain)
        draw = partial(maps.maps_figure, grid=domain.grid, background=background)
        viewers = {heading(f): maps.viewer(f, domain.grid, background) for f in anovas if f.rows}
    figures = {}
    for n_stages, name in ((1, "stages"), (2, "contrasts")):
        if shown := [finding for finding in anovas if len(finding.stages) == n_stages]:
            figure = draw(shown)
            figures[name] = image_bytes(figure)
            stem = f"{GROUP}/figures/{bids_name('maps', **domain.entities, desc=name)}"
            writer.path(f"{stem}.png").write_bytes(figures[name])
            writer.path(f"{stem}.svg").write_bytes(image_bytes(figure, "svg"))
    page = render(
        "group.html",
        cohort=cohort,
        outcomes=outcomes,
        warnings=warnings,
        figures=figures,
        curves={heading(f): image_bytes(curves_figure(f, domain.has_clusters)) for f in anovas},
        viewers=viewers,
        heading=heading,
        times=distinct_times(time for times in cohort.repetition_times.values() for time in times),
        curves_shown=CURVES_SHOWN,
        sentences=dict.fromkeys(m.sentence for m in measures(cohort.graphs) if m.sentence),
        provenance=writer.provenance,
        constants=vars(settings) | vars(denoise) | vars(cuts) | {"N_SIMULATIONS": N_SIMULATIONS},
    )
    writer.path("index.html").write_text(page, encoding="utf-8")
    folders = (*(outcome.folder for outcome in outcomes), folder)
    return Staged(folders, {"tests": tests, "warnings": warnings})


def _background(cohort: Cohort, domain: Voxels) -> maps.Background:
    members = [member for design in cohort.designs for member in design.members]
    if domain.in_mni or not members:
        return template("t1", mni_grid(2)), mni_grid(2)
    name = replace(members[0].names, stages=())("boldref")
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
