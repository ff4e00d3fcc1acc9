"""What the headline test found across the study, in words."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vga_fmri.arrays import Array, known_mean
from vga_fmri.group.analysis import Outcome
from vga_fmri.group.controls import CONTROLS, Checks
from vga_fmri.group.results import Result, TestedMap
from vga_fmri.group.scales import Scale
from vga_fmri.stats.estimates import Estimate, estimate

_SUSPECTS = {"global": "the global signal", "halves": "the two halves"}


@dataclass(frozen=True)
class Finding:
    """The whole brain, one cluster, or the regions or networks that lean one way in a design."""

    tested: TestedMap
    results: list[Result]
    checks: list[Checks]  # of each
    where: str

    @property
    def side(self) -> str | None:
        return self.results[0].side

    @cached_property
    def rows(self) -> Array:
        """The model's rows, averaged over the results that each has."""
        return known_mean(np.array([result.rows for result in self.results]))

    @cached_property
    def estimate(self) -> Estimate:
        return estimate(self.tested.design.model, self.rows)

    @property
    def claim(self) -> str:
        design, side, where = self.tested.design, self.side, self.where
        if term := design.term:
            scope = f"In {design.name}, " if len(design.stages) == 1 else ""
            if not side:
                return f"{scope}{term.name} makes a difference in {where}"
            return f"{scope}{term.formula} ({term.comparison}) leans towards {side} in {where}"
        if design.is_contrast:
            first, second = design.stages
            return f"{first} leans further towards {side} than {second} in {where}"
        return f"{design.name} is asymmetric towards {side} in {where}"

    @property
    def evidence(self) -> str:
        who = f"{self.estimate.n} participants"
        if not self.tested.design.term:
            who = f"on that side in {(self.rows * self.estimate.effect > 0).sum()} of {who}"
        size = f"{self.estimate}, " if self.side else ""
        p_values = dict.fromkeys(f"{result.p_study:.2g}" for result in self.results)
        p_range = " to ".join(dict.fromkeys((min(p_values, key=float), max(p_values, key=float))))
        return f"{size}{who}; study-wide p = {p_range}"

    @property
    def prominence(self) -> str:
        """Whether it stands out from the whole brain's own lean; nothing for the brain itself."""
        flags = [result.stands_out for result in self.results]
        if None in flags:
            return ""
        if len(flags) == 1:
            subject = "It stands" if flags[0] else "It does not stand"
        else:
            n = flags.count(True)
            subject = "All stand" if all(flags) else f"{n or 'None'} of them stand{'s' * (n < 2)}"
        return f"{subject} out from the whole brain's own lean."

    @property
    def verdicts(self) -> dict[str, str]:
        """By what each control is about. Where the results differ, it says how many get each."""
        verdicts = {}
        for name in CONTROLS:
            counts = Counter(checks.controls[name].verdict for checks in self.checks).most_common()
            counted = (verdict + f" in {n}" * (len(counts) > 1) for verdict, n in counts)
            verdicts[_SUSPECTS.get(name, name)] = ", ".join(counted)
        return verdicts

    def __str__(self) -> str:
        controls = "; ".join(f"{name}: {verdict}" for name, verdict in self.verdicts.items())
        sentences = f"{self.claim}: {self.evidence}.", self.prominence, f"Controls: {controls}."
        return " ".join(filter(None, sentences))


def findings(outcomes: Sequence[Outcome], checks: Mapping[Result, Checks]) -> list[Finding]:
    """From the whole brain down, and at each scale in the order of the designs."""
    found = [finding for outcome in outcomes for finding in _of(outcome, checks)]
    scales = list(dict.fromkeys(m.scale.name for o in outcomes for m in o.maps))
    return sorted(found, key=lambda finding: scales.index(finding.tested.scale.name))


def own_scale(outcome: Outcome) -> Scale:
    """The places whose mean is the brain's."""
    return next(scale for scale in outcome.scales if not scale.is_summary)


def brain_in_words(outcome: Outcome) -> str:
    own = own_scale(outcome)
    if own.domain.spans_brain(own.mask):
        return "the mean of the whole brain"
    return f"the mean of all {len(own.sources):,} {own.domain.noun}"


def _of(outcome: Outcome, checks: Mapping[Result, Checks]) -> Iterator[Finding]:
    for tested in (tested for tested in outcome.maps if tested.test.is_headline):
        scale, domain = tested.scale, tested.scale.domain
        if scale.is_brain and outcome.n_places == 1:
            continue  # that one region is told by its name
        surviving = [result for result in tested.results if result.survives_study]
        for side in dict.fromkeys(result.side for result in surviving):
            for some in domain.told_together([r for r in surviving if r.side == side]):
                where = domain.describe([result.location for result in some], len(tested.tested))
                where = brain_in_words(outcome) if scale.is_brain else where
                yield Finding(tested, some, [checks[result] for result in some], where)
