"""The tables that span all of a study's tests."""

from typing import Any

from vga_fmri.group.cohort import Cohort
from vga_fmri.group.tests import Outcome
from vga_fmri.outputs.names import GROUP
from vga_fmri.outputs.staging import Writer
from vga_fmri.settings import FAMILY_P
from vga_fmri.stats.study import study_wide_p
from vga_fmri.tables import tsv_text

RESULT_COLUMNS = (
    *("contrast", "term", "test"),
    *("region", "size_voxels", "peak_x", "peak_y", "peak_z"),
    *("side", "effect", "ci_low", "ci_high", "n"),
    *("statistic", "p", "p_fwe", "p_study"),
)


def add_study_p(cohort: Cohort, outcomes: list[Outcome]) -> None:
    """Correct every finding across all maps. The paper's simulated nulls share no draws."""
    findings, nulls = [], []
    for outcome in (outcome for outcome in outcomes if outcome.findings):
        _, draws = outcome.design.flips(cohort.inference)
        findings += outcome.findings
        if cohort.inference.inference != "paper":
            nulls += [finding.null[draws] for finding in outcome.findings]
    corrected = study_wide_p([f.strengths for f in findings], nulls) if nulls else []
    for finding, values in zip(findings, corrected, strict=False):
        for rows in (finding.results, finding.rows):
            for row, p in zip(rows, values.tolist(), strict=False):
                row["p_study"] = max(p, row["p_fwe"])  # which a small design has from every flip


def write_clusters(writer: Writer, outcomes: list[Outcome]) -> None:
    for finding in (finding for outcome in outcomes for finding in outcome.findings):
        if finding.table:
            name, columns = finding.table
            table = tsv_text(columns, (map(row.get, columns) for row in finding.rows))
            writer.table(name, table, f"Surviving clusters of {finding.statistic}, largest first")


def write_results(writer: Writer, cohort: Cohort, outcomes: list[Outcome]) -> None:
    rows = (
        {"contrast": outcome.design.name, "test": finding.test, **result}
        for outcome in outcomes
        for finding in outcome.findings
        if finding.test
        for result in finding.results
    )
    table = tsv_text(RESULT_COLUMNS, (map(row.get, RESULT_COLUMNS) for row in rows))
    if cohort.domain.has_clusters:
        description = "Each surviving cluster of each test, from the graphs of single voxels"
    else:
        description = "Each region under each test, from the graphs of the region's own series"
    writer.table(f"{GROUP}/results", table, description)


def write_tests(writer: Writer, cohort: Cohort, outcomes: list[Outcome]) -> list[dict[str, Any]]:
    """Returns the table's rows."""
    rows = [_test_row(cohort, outcome) for outcome in outcomes]
    table = tsv_text(list(rows[0]), (row.values() for row in rows))
    writer.table(f"{GROUP}/tests", table, "Who entered each test, or why it was skipped")
    return rows


def _test_row(cohort: Cohort, outcome: Outcome) -> dict[str, Any]:
    members = [member.names.participant for member in outcome.design.members]
    found = (f"{f.title} {len(f.rows)}" for f in outcome.findings if f.statistic == "F")
    corrected = [row.get("p_study") for f in outcome.findings if f.test for row in f.rows]
    return {
        "contrast": outcome.design.name,
        "n_participants": len(members),
        f"n_{cohort.domain.noun}": outcome.n_places,
        cohort.domain.findings_noun: ", ".join(found) or None,
        "skipped": outcome.why_skipped,
        "participants": " ".join(members) or None,
        "n_study_wide": sum(p <= FAMILY_P for p in corrected if p) if all(corrected) else None,
    }
