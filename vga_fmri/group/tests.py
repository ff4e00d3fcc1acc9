"""All the tests of one design, in the maps' own domain and in an atlas's regions."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from vga_fmri.arrays import Array
from vga_fmri.group.cohort import Cohort
from vga_fmri.group.design import Design
from vga_fmri.group.files import GroupFiles
from vga_fmri.group.findings import Finding
from vga_fmri.group.model_tests import model_of, test_combined, test_term, tested_columns
from vga_fmri.group.paper_tests import test_curves, test_score
from vga_fmri.group.reading import readers
from vga_fmri.measures import measures
from vga_fmri.measures.evidence import Curves, Ingredient, Score

NARROW_VIEW = 0.1  # missing this share of what most participants cover is flagged


@dataclass
class Outcome:
    design: Design
    folder: Path
    why_skipped: str | None
    n_places: int = 0
    narrow: dict[str, float] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


def run_tests(cohort: Cohort, design: Design, folder: Path, n_jobs: int = 1) -> Outcome:
    if design.why_skipped:
        return Outcome(design, folder, design.why_skipped)
    domains = [GroupFiles(cohort, design, reader, folder, n_jobs) for reader in readers(cohort)]
    findings = [finding for files in domains for finding in test_design(files) if finding]
    findings.sort(key=lambda finding: (finding.domain != cohort.domain, not finding.is_combined))
    why_skipped = None if findings else f"the participants share no {cohort.domain.noun}"
    narrow = _narrow_views(design, domains[0].covered)
    return Outcome(design, folder, why_skipped, int(domains[0].mask.sum()), narrow, findings)


def test_design(files: GroupFiles) -> Iterator[Finding | None]:
    noun, coverage = files.domain.noun, files.covered.sum(axis=0, dtype=np.int16)
    files.write_map("statmap", coverage, f"Participants who cover the {noun}", stat="coverage")
    if not files.mask.any():
        return
    files.write_map("mask", files.mask.astype(np.uint8), f"The {noun} tested")
    yield from test_term(files) if files.design.term else _test_stages(files)


def _test_stages(files: GroupFiles) -> Iterator[Finding | None]:
    """The ANOVAs take the segments. The other tests take the windows, if enough have those."""
    scored, columns = files.among(files.design.scored), tested_columns(files.cohort.graphs)
    scales, has_windows = scored.design.scales, bool(scored.design.cells)
    rows = scored.rows([column.name for column in columns]) if has_windows else {}
    by_test = {column.test: rows[column.name] for column in columns if column.test and has_windows}
    for evidence in (e for m in measures(files.cohort.graphs) for e in m.evidence(files)):
        if isinstance(evidence, Curves):
            yield test_curves(files, evidence)
        elif isinstance(evidence, Score) and evidence.test in by_test:
            yield test_score(scored, replace(evidence, asymmetry=by_test[evidence.test]), scales)
        elif isinstance(evidence, Score):
            yield test_score(files, evidence, np.ones(len(files.design.members)))
        elif isinstance(evidence, Ingredient) and not has_windows:
            rows[evidence.name] = evidence.values * scales[:, None].astype(np.float32)
        del evidence  # so that one graph's curves are gone before the next one's are read
    yield test_combined(scored, rows, model_of(scored.design))


def _narrow_views(design: Design, covered: Array) -> dict[str, float]:
    usual = covered[:, 2 * covered.sum(axis=0) >= len(covered)]
    missed = (~usual).sum(axis=1) / max(usual.shape[1], 1)
    shares = zip(design.members, missed.tolist(), strict=True)
    return {member.participant.name: share for member, share in shares if share > NARROW_VIEW}
