"""The group's page."""

from typing import Any

from vga_fmri import __version__, cuts, denoise, settings
from vga_fmri.drawing.page import render
from vga_fmri.group.cohort import Cohort
from vga_fmri.group.design import SEGMENTS, by_estimator
from vga_fmri.group.findings import brain_in_words
from vga_fmri.group.scales import BRAIN
from vga_fmri.group.study import StudyResults
from vga_fmri.group.tests import tests
from vga_fmri.measures import measures
from vga_fmri.outputs.names import bids_name
from vga_fmri.outputs.staging import Staged
from vga_fmri.report.controls import CONTROL_TITLES, controls_figure
from vga_fmri.report.gallery import Gallery
from vga_fmri.report.maps import MOST_ROWS, draw_maps
from vga_fmri.report.references import references
from vga_fmri.report.summary import conditions_figure, networks_figure
from vga_fmri.stages.sampling import distinct_times, pooling_warning, volumes_per_step
from vga_fmri.stats.montecarlo import N_SIMULATIONS

_MOST_DRAWN = 24  # findings


def report_group(study: StudyResults) -> Staged:
    cohort, writer = study.cohort, study.writer
    summary, warnings = _summary(study), _warnings(study)
    stem = f"{cohort.analysis.folder}/figures/{bids_name('', **cohort.domain.entities)}"
    gallery, maps = Gallery(writer, stem), [m for o in study.outcomes for m in o.maps]
    page = render(
        "group.html",
        study=study,
        cohort=cohort,
        warnings=warnings,
        summary=summary,
        control_titles=CONTROL_TITLES,
        control_figures=[
            gallery.add(controls_figure(finding), f"desc-finding{number}_controls")
            for number, finding in enumerate(study.findings[:_MOST_DRAWN], 1)
        ],
        maps=draw_maps(cohort, maps, gallery),
        **_wide_scales(study, gallery),
        **_methods(cohort),
        provenance=writer.provenance,
    )
    writer.path(cohort.analysis.page).write_text(page, encoding="utf-8")
    record = {"tests": study.tests, "summary": summary, "warnings": warnings}
    return Staged((writer.folder,), record | {"findings": list(map(str, study.findings))})


def _summary(study: StudyResults) -> str:
    tested = [outcome.design for outcome in study.outcomes if outcome.maps]
    if not tested:
        return "Nothing could be tested: too few participants have enough data."
    cohort, n_found = study.cohort, len(study.findings)
    n, n_all = (
        len({name for design in tested for name in design.entered}),
        len(cohort.participants),
    )
    what = ", ".join(design.title for design in tested)
    what += f" (model: {cohort.analysis.model})" if cohort.analysis.model else ""
    count = f"{n_found} findings survive" if n_found > 1 else "One finding survives"
    return (
        f"{count if n_found else 'Nothing survives'} the correction across {what}, in "
        f"{f'{n} of the ' * (n < n_all)}{n_all} participants."
        f"{'' if n_found else ' That does not show that there is no effect.'}"
    )


def _wide_scales(study: StudyResults, gallery: Gallery) -> dict[str, Any]:
    """The whole brain and the networks, under the headline test."""
    tested = [outcome for outcome in study.outcomes if outcome.maps]
    maps = [m for o in tested for m in o.maps if m.test.is_headline and m.scale.is_summary]
    networks, figures = [m for m in maps if not m.scale.is_brain], {}
    if means := [mean for mean in study.values.means if mean.region == BRAIN]:
        figures["participants"] = conditions_figure(means, study.cohort.order)
    if signed := [m for m in networks if m.is_signed][:MOST_ROWS]:
        figures["networks"] = networks_figure(signed)
    return {
        "brain": brain_in_words(tested[0]) if tested else None,
        "brain_maps": [m for m in maps if m.scale.is_brain],
        "network_maps": networks,
        "summary_figures": {n: gallery.add(f, f"desc-{n}_summary") for n, f in figures.items()},
    }


def _methods(cohort: Cohort) -> dict[str, Any]:
    times = distinct_times(time for times in cohort.repetition_times.values() for time in times)
    tested = by_estimator(cohort.designs)
    lengths = {
        kind: {n for design in designs for cell in design.cells for n in cell.lengths}
        for kind, designs in tested.items()
        if kind != SEGMENTS
    }
    sentences = (
        *(m.sentence for m in measures(cohort.graphs)),
        *(t.sentence for t in tests(cohort.graphs)),
    )
    return {
        "times": times,
        "averaged": sorted({volumes_per_step(cohort.method, time) for time in times}),
        "tested_on": {kind: [d.title for d in designs] for kind, designs in tested.items()},
        "window_lengths": {kind: sorted(found) for kind, found in lengths.items() if found},
        "is_overlapped": cohort.format_version > 2,
        "sentences": dict.fromkeys(filter(None, sentences)),
        "constants": vars(settings) | vars(denoise) | vars(cuts) | {"N_SIMULATIONS": N_SIMULATIONS},
        "references": references,
    }


def _warnings(study: StudyResults) -> list[str]:
    cohort = study.cohort
    narrow = {name: share for outcome in study.outcomes for name, share in outcome.narrow.items()}
    denoising, pooled = cohort.method.denoising, pooling_warning(cohort.repetition_times)
    plain = (
        "the maps were made with --cuts plain, as in version 0.1, and cuts at movements can make "
        "asymmetry. Run the level 'all' with the default."
    )
    older = f"the maps are those of version {cohort.version}. The level 'all' would redo them."
    return [
        *([older] if cohort.version != __version__ else []),
        *([plain] if denoising.enabled and not denoising.guards_cuts else []),
        *([pooled] if pooled and not cohort.analysis.model else []),
        *(
            f"{name}: registration failed; {fate}. See {name}.html."
            for name, fate in cohort.misregistered.items()
        ),
        *(
            f"{name}: the field of view misses {share:.0%} of what most participants cover, and "
            f"{cohort.domain.if_uncovered}"
            for name, share in narrow.items()
        ),
    ]
