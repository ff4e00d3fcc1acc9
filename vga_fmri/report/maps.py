"""The maps of the group's page. Each domain draws its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from vga_fmri.domains.figures import ShownMap
from vga_fmri.drawing.figures import image_bytes
from vga_fmri.group.cohort import Cohort
from vga_fmri.group.results import Result, TestedMap
from vga_fmri.report.curves import curves_figure
from vga_fmri.report.gallery import Gallery

MOST_ROWS = 30


@dataclass
class Maps:
    headline: list[tuple[str, str]] = field(default_factory=list)  # with their captions
    figures: dict[str, str] = field(default_factory=dict)  # of the other tests, by section
    blank: dict[str, list[str]] = field(default_factory=dict)  # the headings that got no row
    curves: dict[TestedMap, bytes] = field(default_factory=dict)
    viewers: dict[str, str] = field(default_factory=dict)


def draw_maps(cohort: Cohort, maps: Sequence[TestedMap], gallery: Gallery) -> Maps:
    """An atlas's regions are drawn for the headline test only."""
    drawn, places = Maps(), [tested for tested in maps if not tested.scale.is_summary]
    for domain in dict.fromkeys(tested.scale.domain for tested in places):
        boldref = replace(cohort.admitted[0].names, stages=())("boldref")
        figures = domain.figures(cohort.out_dir / f"{boldref}{domain.extension}")
        in_domain = [tested for tested in places if tested.scale.domain == domain]
        headline = [tested for tested in in_domain if tested.test.is_headline]
        surviving = {m: [result for result in m.results if result.survives_study] for m in headline}
        if len(headline) > MOST_ROWS:
            headline = sorted(headline, key=lambda tested: not surviving[tested])[:MOST_ROWS]
        shown = [_shown(tested, surviving[tested]) for tested in headline]
        for name, (figure, caption) in figures.headline_maps(shown).items() if shown else ():
            drawn.headline.append((gallery.add(figure, f"desc-{name}_maps"), caption))
        drawn.viewers |= figures.viewers([_shown(m, m.kept) for m in headline if surviving[m]])
        others = [m for m in in_domain if not m.test.is_headline and domain == cohort.domain]
        for section in dict.fromkeys(map(_section, others)):
            some = [tested for tested in others if _section(tested) == section]
            drawn.blank[section] = [tested.heading for tested in some if not tested.kept]
            if found := [_shown(tested, tested.kept) for tested in some if tested.kept][:MOST_ROWS]:
                figure = figures.maps(found, "p_fwe")
                drawn.figures[section] = gallery.add(figure, f"desc-{section}_maps")
        drawn.curves |= {m: image_bytes(curves_figure(m, figures)) for m in others if m.curves}
    return drawn


def _section(tested: TestedMap) -> str:
    if tested.test.section != "paper":
        return tested.test.section
    return "contrasts" if tested.design.is_contrast else "stages"


def _shown(tested: TestedMap, results: list[Result]) -> ShownMap:
    """A result is drawn in the colour of its side throughout."""
    z, labels = tested.expand(tested.z, np.nan), tested.labels(results)
    signs = np.array([0, *(-1 if result.side == "pits" else 1 for result in results)])
    return ShownMap(
        heading=tested.heading,
        n_participants=tested.n_participants,
        is_signed=tested.is_signed,
        z=np.where(labels > 0, signs[labels] * abs(z), z),
        survives=labels > 0,
        locations=[result.location for result in results],
    )
