"""The group's page, its table of tests, and the paper's Figures 5 and 6."""

from dataclasses import replace
from pathlib import Path

from vga_fmri import denoise, settings
from vga_fmri.analysis.cohort import Cohort
from vga_fmri.analysis.group import Outcome
from vga_fmri.analysis.group_files import group_provenance
from vga_fmri.bids.images import open_image
from vga_fmri.bids.names import bids_name
from vga_fmri.bids.outputs import GROUP, Staged, Writer
from vga_fmri.registration.template import mni_grid, template
from vga_fmri.report import maps
from vga_fmri.report.page import GRAPH_NAMES, image_bytes, render
from vga_fmri.stats.montecarlo import N_SIMULATIONS
from vga_fmri.tables import tsv_text


def report_group(cohort: Cohort, outcomes: list[Outcome], folder: Path) -> Staged:
    writer = Writer(folder, group_provenance(cohort, list(cohort.volumes)))
    interactions = [f for outcome in outcomes for f in outcome.findings if f.statistic == "F"]
    background = _background(cohort)
    figures = {}
    for n_stages, name in ((1, "stages"), (2, "contrasts")):
        if shown := [finding for finding in interactions if len(finding.stages) == n_stages]:
            figure = maps.maps_figure(shown, cohort.grid, background)
            figures[name] = image_bytes(figure)
            stem = f"{GROUP}/figures/{bids_name('maps', space=cohort.space, desc=name)}"
            writer.path(f"{stem}.png").write_bytes(figures[name])
            writer.path(f"{stem}.svg").write_bytes(image_bytes(figure, "svg"))
    tests = [_test_row(outcome) for outcome in outcomes]
    table = tsv_text(list(tests[0]), (test.values() for test in tests))
    writer.table(f"{GROUP}/tests", table, "Who entered each test, or why it was skipped")
    page = render(
        "group.html",
        cohort=cohort,
        outcomes=outcomes,
        warnings=_warnings(cohort, outcomes),
        figures=figures,
        cluster_figures={maps.title(f): maps.clusters_figure(f) for f in interactions},
        viewers={
            maps.title(f): maps.viewer(f, cohort.grid, background) for f in interactions if f.rows
        },
        title=maps.title,
        curves_shown=maps.CURVES_SHOWN,
        provenance=writer.provenance,
        constants=vars(settings) | vars(denoise) | {"N_SIMULATIONS": N_SIMULATIONS},
    )
    writer.path("index.html").write_text(page, encoding="utf-8")
    folders = (*(outcome.folder for outcome in outcomes), folder)
    return Staged(folders, {"tests": tests, "warnings": _warnings(cohort, outcomes)})


def _background(cohort: Cohort) -> maps.Background:
    members = [member for comparison in cohort.comparisons for member in comparison.members]
    if cohort.space.startswith("MNI") or not members:
        return template("t1", mni_grid(2)), mni_grid(2)
    name = replace(members[0].names, stages=())("boldref")
    return open_image(cohort.out_dir / f"{name}.nii.gz").mean(), cohort.grid


def _test_row(outcome: Outcome) -> dict[str, object]:
    members = [member.names.participant for member in outcome.comparison.members]
    found = (
        f"{GRAPH_NAMES[f.graph]} {len(f.rows)}" for f in outcome.findings if f.statistic == "F"
    )
    return {
        "contrast": outcome.comparison.name,
        "n_participants": len(members),
        "n_voxels": outcome.n_voxels,
        "clusters": ", ".join(found) or None,
        "skipped": outcome.why_skipped,
        "participants": " ".join(members) or None,
    }


def _warnings(cohort: Cohort, outcomes: list[Outcome]) -> list[str]:
    narrow = {name: share for outcome in outcomes for name, share in outcome.narrow.items()}
    return [
        *(
            f"{name}: registration failed; {fate}. See {name}.html."
            for name, fate in cohort.misregistered.items()
        ),
        *(
            f"{name}: the field of view misses {share:.0%} of what most participants cover, and "
            "those voxels are not tested. --participant-label selects the others."
            for name, share in narrow.items()
        ),
    ]
