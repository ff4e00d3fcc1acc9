"""The group level as one step: from a cohort to its results, with their files."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from vga_fmri.group.analysis import Outcome, correct_across, run_design
from vga_fmri.group.cohort import Cohort
from vga_fmri.group.controls import Checks, check_results
from vga_fmri.group.files import DesignFiles, group_writer
from vga_fmri.group.findings import Finding, findings, own_scale
from vga_fmri.group.participant_values import ParticipantValues, participant_values
from vga_fmri.group.results import Result
from vga_fmri.group.store import Store, files_in
from vga_fmri.group.tables import Rows, Tables
from vga_fmri.measures.degrees import main_score
from vga_fmri.outputs.staging import Writer


@dataclass(frozen=True)
class StudyResults:
    cohort: Cohort
    outcomes: list[Outcome]
    findings: list[Finding]
    values: ParticipantValues
    tests: Rows  # of tests.tsv
    stages: Rows  # of stages.tsv
    writer: Writer  # that staged the files


def analyse_study(cohort: Cohort, folder: Path, n_jobs: int = 1) -> StudyResults:
    score, outcomes, files = main_score(cohort.graphs), [], []
    writer = group_writer(cohort, (participant.name for participant in cohort.admitted), folder)
    tables = Tables(cohort, writer)
    with closing(open_store(cohort, folder, n_jobs)) as store:
        for design in cohort.designs:
            outcomes.append(run_design(store, design, cohort.graphs, cohort.inference, n_jobs))
            files.append(DesignFiles(cohort, outcomes[-1], folder))
            files[-1].write_maps(store)
        correct_across(outcomes, cohort.inference)
        checks = check_study(store, outcomes, score, n_jobs)
        values = participant_values(store, cohort.admitted, score, cohort.order, n_jobs)
        tables.write_regions(store)
    for of_design in files:
        of_design.write_results()
    tables.write_results(outcomes, checks)
    tables.write_participant_values(values)
    tests, stages = tables.write_tests(outcomes), tables.write_stages()
    return StudyResults(cohort, outcomes, findings(outcomes, checks), values, tests, stages, writer)


def open_store(cohort: Cohort, scratch: Path, n_jobs: int = 1) -> Store:
    of_stages = (m for p in cohort.admitted for m in p.segment_maps if len(m.names.stages) == 1)
    in_anovas = (maps for design in cohort.designs for maps in design.segments)
    sets = [maps.names for maps in (*of_stages, *in_anovas)]
    source = files_in(cohort.out_dir, cohort.domain)
    return Store(source, cohort.domain, sets, cohort.atlas, scratch, n_jobs)


def check_study(
    store: Store, outcomes: list[Outcome], score: str, n_jobs: int = 1
) -> dict[Result, Checks]:
    """The controls of all that the headline test found."""
    checks: dict[Result, Checks] = {}
    for outcome in (outcome for outcome in outcomes if outcome.maps):
        own, maps = own_scale(outcome), [m for m in outcome.maps if m.test.is_headline]
        checks |= check_results(store, maps, score, own.domain.spans_brain(own.mask), n_jobs)
    return checks
