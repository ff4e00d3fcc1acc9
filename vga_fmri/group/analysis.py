"""All the tests of a study, corrected across its maps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.group.data import DesignData
from vga_fmri.group.design import Design
from vga_fmri.group.results import TestedMap
from vga_fmri.group.scales import Scale
from vga_fmri.group.store import Store
from vga_fmri.group.tests import tests
from vga_fmri.settings import Inference
from vga_fmri.stats.study import study_wide_p

_NARROW_VIEW = 0.1  # missing this share of what most participants cover is flagged


@dataclass
class Outcome:
    """What became of a design. Its maps go from the whole brain down, the headline test first."""

    design: Design
    why_skipped: str | None
    maps: list[TestedMap] = field(default_factory=list)
    scales: list[Scale] = field(default_factory=list)  # the widest that any of its tests has
    coverage: Array | None = None  # how many participants cover each of the store's places
    narrow: dict[str, float] = field(default_factory=dict)  # the share that each such one lacks

    @property
    def n_places(self) -> int:
        return len(self.scales[0].sources) if self.scales else 0


def run_design(
    store: Store, design: Design, graphs: Sequence[str], inference: Inference, n_jobs: int = 1
) -> Outcome:
    if design.why_skipped:
        return Outcome(design, design.why_skipped)
    data, own = DesignData(store, design, inference, n_jobs), store.layers[0]
    maps = [tested for test in tests(graphs) if data.segment_scales for tested in test.run(data)]
    scales = [scale.name for scale in data.segment_scales]
    maps.sort(key=lambda m: (scales.index(m.scale.name), not m.test.is_headline))
    names = design.in_anovas if design.has_anovas else design.measured
    return Outcome(
        design=design,
        why_skipped=None if maps else f"the participants share no {own.domain.noun}",
        maps=maps,
        scales=data.segment_scales,
        coverage=data.covered.sum(axis=0, dtype=np.int16),
        narrow=_narrow_views(names, data.covered[:, own.part]),
    )


def add_study_p(family: Iterable[TestedMap]) -> None:
    """Correct across these maps."""
    maps = list(family)
    strengths = [np.array([result.strength for result in tested.results]) for tested in maps]
    nulls = [tested.null[tested.draws] for tested in maps]
    for tested, values in zip(maps, study_wide_p(strengths, nulls) if maps else (), strict=True):
        for result, p in zip(tested.results, tested.design.held(values).tolist(), strict=True):
            result.p_study = max(p, result.p_fwe)  # a small design has that from every flip


def correct_across(outcomes: Sequence[Outcome], inference: Inference) -> None:
    """In two families: the headline test at all its scales, and all the other tests."""
    maps = [tested for outcome in outcomes for tested in outcome.maps]
    add_study_p(tested for tested in maps if tested.test.is_headline)
    if inference.inference != "paper":  # its simulated nulls share no draws
        add_study_p(tested for tested in maps if not tested.test.is_headline)


def _narrow_views(names: Sequence[str], covered: Array) -> dict[str, float]:
    usual = covered[:, 2 * covered.sum(axis=0) >= len(covered)]
    missed = (~usual).sum(axis=1) / max(usual.shape[1], 1)
    shares = zip(names, missed.tolist(), strict=True)
    return {name: share for name, share in shares if share > _NARROW_VIEW}
