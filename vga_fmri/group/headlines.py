"""The findings that survive the study-wide correction, and what they are in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from vga_fmri.arrays import Array, known_mean
from vga_fmri.group.design import Design
from vga_fmri.group.findings import Finding
from vga_fmri.group.tests import Outcome
from vga_fmri.settings import FAMILY_P

_MOST_NAMES = 3


@dataclass(frozen=True)
class Headline:
    """One cluster, or all the regions of one design that lean the same way."""

    design: Design
    finding: Finding
    indices: list[int]  # among the finding's results

    @property
    def results(self) -> list[dict[str, Any]]:
        return [self.finding.results[index] for index in self.indices]

    @property
    def places(self) -> Array:
        """Flat indices."""
        return np.asarray(self.finding.places[np.isin(self.finding.labels - 1, self.indices)])

    @property
    def rows(self) -> Array:
        """The tested model's rows, averaged over the places that each has."""
        return known_mean(self.finding.means[:, self.indices].T)

    @property
    def estimate(self) -> Array:
        """The effect, half its interval, and the number of participants."""
        return self.finding.model.estimate(self.rows[:, None])[:, 0]

    @property
    def side(self) -> str | None:
        """None where the size's interval holds 0: the test also finds differences of shape."""
        effect, margin, _ = self.estimate
        return self.results[0]["side"] if abs(effect) > margin else None

    @property
    def claim(self) -> str:
        side, term, where = self.side, self.design.term, self._where()
        if term:
            scope = f"In {self.design.name}, " if len(self.design.stages) == 1 else ""
            if not side:
                return f"{scope}{term.name} makes a difference in {where}"
            return f"{scope}{term.name} ({term.comparison}) leans towards {side} in {where}"
        if self.design.is_contrast:
            first, second = self.design.stages
            if not side:
                return f"{first} and {second} differ in shape, towards no clear side, in {where}"
            return f"{first} leans further towards {side} than {second} in {where}"
        how = f"towards {side}" if side else "in shape, towards no clear side,"
        return f"{self.design.name} is asymmetric {how} in {where}"

    @property
    def evidence(self) -> str:
        effect, margin, n = self.estimate
        who = f"{n:.0f} participants"
        if self.side and not self.design.term:
            who = f"on that side in {(self.rows * effect > 0).sum()} of {who}"
        size = f"{spell_estimate(effect, margin)}, " if np.isfinite(effect) else ""
        p_values = dict.fromkeys(f"{result['p_study']:.2g}" for result in self.results)
        p_range = " to ".join(dict.fromkeys((min(p_values, key=float), max(p_values, key=float))))
        return f"{size}{who}; study-wide p = {p_range}"

    def _where(self) -> str:
        first, names = self.results[0], [result["region"] for result in self.results]
        if self.finding.domain.has_clusters:
            peak = ", ".join(f"{first[f'peak_{axis}']:z.0f}" for axis in "xyz")
            name = f", mostly {first['region']}" if first["region"] else ""
            return f"{first['size_voxels']:,} voxels around ({peak}){name}"
        if len(names) <= _MOST_NAMES:
            return f"the region{'s' * (len(names) > 1)} {', '.join(names)}"
        strongest = ", ".join(names[:_MOST_NAMES])
        return f"{len(names)} of {len(self.finding.results)} regions, most clearly {strongest}"


def headlines(outcomes: list[Outcome]) -> list[Headline]:
    """By domain, and then in the order of the designs."""
    found = [h for o in outcomes for f in o.findings if f.is_combined for h in _of(o.design, f)]
    return sorted(found, key=lambda headline: not headline.finding.domain.has_clusters)


def spell_estimate(effect: float, margin: float) -> str:
    decimals = int(np.clip(1 - np.floor(np.log10(max(margin, 1e-6))), 2, 6))
    middle, low, high = (f"{effect + step * margin:+.{decimals}f}" for step in (0, -1, 1))
    return f"{middle} (95 % interval {low} to {high})"


def _of(design: Design, finding: Finding) -> Iterator[Headline]:
    groups: dict[object, list[int]] = {}
    for index, result in enumerate(finding.results):
        if result["p_study"] <= FAMILY_P:
            key = index if finding.domain.has_clusters else result["side"]
            groups.setdefault(key, []).append(index)
    return (Headline(design, finding, indices) for indices in groups.values())
