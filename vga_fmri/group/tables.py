"""The tables that span all of a study's tests."""

from collections import defaultdict
from statistics import median
from typing import Any

from vga_fmri.group.cohort import Cohort
from vga_fmri.group.tests import Outcome
from vga_fmri.outputs.staging import Writer
from vga_fmri.settings import FAMILY_P
from vga_fmri.stages.vocabulary import in_order
from vga_fmri.stats.study import study_wide_p
from vga_fmri.tables import tsv_text

RESULT_COLUMNS = (
    *("contrast", "term", "test"),
    *("region", "size_voxels", "peak_x", "peak_y", "peak_z"),
    *("side", "effect", "ci_low", "ci_high", "n"),
    *("statistic", "p", "p_fwe", "p_study"),
)


def add_study_p(cohort: Cohort, outcomes: list[Outcome]) -> None:
    """Correct across maps, in two families. The paper's simulated nulls share no draws."""
    families = defaultdict(list)
    for finding in (finding for outcome in outcomes for finding in outcome.findings):
        if finding.is_combined or cohort.inference.inference != "paper":
            families[finding.is_combined].append((finding, finding.null[finding.draws]))
    for findings, nulls in (zip(*family, strict=True) for family in families.values()):
        corrected = study_wide_p([finding.strengths for finding in findings], nulls)
        for finding, values in zip(findings, corrected, strict=True):
            for rows in (finding.results, finding.rows):
                for row, p in zip(rows, values.tolist(), strict=False):
                    row["p_study"] = max(p, row["p_fwe"])  # a small design has that from every flip


def write_clusters(writer: Writer, outcomes: list[Outcome]) -> None:
    for finding in (finding for outcome in outcomes for finding in outcome.findings):
        if finding.table:
            name, columns = finding.table
            table = tsv_text(columns, (map(row.get, columns) for row in finding.rows))
            writer.table(name, table, "Surviving clusters, strongest first")


def write_results(writer: Writer, cohort: Cohort, outcomes: list[Outcome]) -> None:
    rows = (
        {**_identity(outcome), "test": finding.test, **result}
        for outcome in outcomes
        for finding in outcome.findings
        if finding.test
        for result in finding.results
    )
    table = tsv_text(RESULT_COLUMNS, (map(row.get, RESULT_COLUMNS) for row in rows))
    if cohort.domain.has_clusters:
        description = "Each surviving cluster of each test, from the graphs of single voxels"
        if cohort.atlas:
            description += "; and each region, from the mean of its voxels' measures"
    else:
        description = "Each region under each test, from the graphs of the region's own series"
    writer.table(f"{cohort.analysis.folder}/results", table, description)


def write_tests(writer: Writer, cohort: Cohort, outcomes: list[Outcome]) -> list[dict[str, Any]]:
    """Returns the table's rows."""
    rows = [_test_row(cohort, outcome) for outcome in outcomes]
    table = tsv_text(list(rows[0]), (row.values() for row in rows))
    writer.table(
        f"{cohort.analysis.folder}/tests", table, "Who entered each test, or why it was skipped"
    )
    return rows


def write_stages(writer: Writer, cohort: Cohort) -> list[dict[str, Any]]:
    """A paper's Table 1. Returns its rows."""
    rows = []
    for stage in in_order(stage for volumes in cohort.volumes.values() for stage in volumes):
        names = [p.name for p in cohort.participants if cohort.volumes[p.name].get(stage)]
        used = [
            cohort.usage[name].get(stage, {}) | {"volumes": cohort.volumes[name][stage]}
            for name in names
        ]
        keys = "minutes", "volumes", "segments", "mean_fd"
        spreads = {
            key: _spread([usage[key] for usage in used if usage.get(key) is not None])
            for key in keys
        }
        rows.append({"stage": stage, "participants": len(names), **spreads})
    table = tsv_text(list(rows[0]), (row.values() for row in rows))
    description = "What each stage has after censoring: the participants' median, and their range"
    writer.table(f"{cohort.analysis.folder}/stages", table, description)
    return rows


def _spread(values: list[float]) -> str | None:
    if not values:
        return None
    spelled = (
        f"{v:.3g}" if v < 100 else f"{v:.0f}" for v in (median(values), min(values), max(values))
    )
    return "{} ({} to {})".format(*spelled)


def _identity(outcome: Outcome) -> dict[str, str | None]:
    term = outcome.design.term
    return {"contrast": outcome.design.name, "term": term.name if term else None}


def _test_row(cohort: Cohort, outcome: Outcome) -> dict[str, Any]:
    design = outcome.design
    anovas = (f for f in outcome.findings if f.domain == cohort.domain and f.is_anova)
    counts = [f"{finding.title} {len(finding.rows)}" for finding in anovas]
    members = [member.participant.name for member in design.members]
    headline = [row["p_study"] for f in outcome.findings if f.is_combined for row in f.rows]
    return {
        "contrast": design.name,
        "n_participants": len(members),
        f"n_{cohort.domain.noun}": outcome.n_places,
        cohort.domain.findings_noun: ", ".join(counts) or None,
        "skipped": outcome.why_skipped,
        "participants": " ".join(members) or None,
        "n_study_wide": sum(p <= FAMILY_P for p in headline),
        "term": design.term and design.term.name,
        "effect": design.term and design.term.comparison,
        "measured_on": None if outcome.why_skipped else design.measured_on,
        "n_measured": None if outcome.why_skipped else len(design.scored.members),
    }
