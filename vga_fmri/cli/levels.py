"""What each level of `vga-fmri` does. Each function returns its exit status, 0 if all was done."""

from collections.abc import Sequence
from typing import Any

from vga_fmri import costs
from vga_fmri.cli.check import check_question, print_check, write_segments
from vga_fmri.cli.console import print_table, progress, warn
from vga_fmri.cli.planning import as_planned, plan_study, prepare_out_dir
from vga_fmri.errors import InputError
from vga_fmri.execution import resources, slurm
from vga_fmri.execution.job import Job
from vga_fmri.execution.processes import run_jobs
from vga_fmri.execution.staleness import require_current
from vga_fmri.group.cohort import Cohort, gather_cohort
from vga_fmri.group.design import Design
from vga_fmri.inputs.plan import Plan
from vga_fmri.outputs.dataset import describe_dataset
from vga_fmri.outputs.records import Outputs
from vga_fmri.settings import Settings
from vga_fmri.storage import fingerprint


def run_level(settings: Settings) -> int:
    if settings.level == "group":
        cohort = gather_cohort(settings)
        require_current(settings, cohort)
        describe_dataset(settings.out_dir, {})
        return (
            slurm.submit(settings, []) if settings.submission.submit else _group(settings, cohort)
        )
    plans = plan_study(settings)
    settings = as_planned(settings, plans)
    designs = check_question(settings, plans)
    if not all(plan.problems for plan in plans):
        prepare_out_dir(settings, plans)
    if settings.level == "check":
        return _check(settings, plans, designs)
    if settings.submission.submit:
        return _check(settings, plans, designs) or _submit(settings, plans, designs)
    status = _participants(settings, plans)
    return (
        status if status or settings.level != "all" else _group(settings, gather_cohort(settings))
    )


def _check(settings: Settings, plans: list[Plan], designs: Sequence[Design]) -> int:
    print_check(plans, designs)
    write_segments(settings, [plan for plan in plans if not plan.problems])
    return int(any(plan.problems for plan in plans))


def _submit(settings: Settings, plans: list[Plan], designs: Sequence[Design]) -> int:
    # Those with nothing to count need no job, only their record.
    if not settings.submission.dry_run and _run_jobs(settings, [p for p in plans if not p.runs]):
        return 1
    return slurm.submit(settings, plans, designs)


def _participants(settings: Settings, plans: list[Plan]) -> int:
    sound, failed = [plan for plan in plans if not plan.problems], []
    for plan in (plan for plan in plans if plan.problems):
        failed.append(plan.name)
        outputs = Outputs(settings.out_dir, plan.name)
        if sound or outputs.record_path.exists():
            outputs.mark_unfinished(plan.problems[0])
    if not sound:
        return 1
    failed += _run_jobs(settings, sound)
    print(f"{len(plans) - len(failed)} of {len(plans)} participants are finished.", flush=True)
    if failed:
        warn(
            f"Failed: {', '.join(sorted(failed))}. The group level waits for them, unless "
            "--exclude names them."
        )
    return int(bool(failed))


def _run_jobs(settings: Settings, plans: list[Plan]) -> list[str]:
    """Run the participants that are due, as many at once as fit. Returns those that failed."""
    stamps = {plan.name: fingerprint(plan) for plan in plans}
    due = [plan for plan in plans if Outputs(settings.out_dir, plan.name).claim(stamps[plan.name])]
    if not due:
        return []
    cpus, memory = resources.processors(settings.execution), resources.memory_mb(settings.execution)
    at_once = max(1, min(cpus, len(due), int(memory / max(map(costs.participant_mb, due)))))
    jobs = [
        Job(settings, plan, stamps[plan.name], cpus // at_once, memory / at_once) for plan in due
    ]
    with progress("participants", len(jobs)) as advance:
        failures = run_jobs(jobs, at_once, advance)
    for job in jobs:
        name = job.outputs.owner
        if name in failures:
            warn(f"error: {name}: {failures[name]}")
        elif job.outputs.record()["misregistered"]:
            warn(f"warning: {name}: registration failed. See {settings.out_dir / name}.html.")
        elif not job.outputs.record()["maps"]:
            warn(f"warning: {name}: no stage has enough usable volumes, so there are no maps.")
    return list(failures)


def _group(settings: Settings, cohort: Cohort) -> int:
    execution = settings.execution
    cpus, largest = resources.processors(execution), max(design.size for design in cohort.designs)
    resources.require_memory("The group", costs.group_mb(largest, cohort.domain, cpus), execution)
    job = Job(settings, cohort, fingerprint(cohort), cpus, resources.memory_mb(execution))
    has_results = any(not test["skipped"] for test in job.outputs.record().get("tests", ()))
    if (
        has_results
        and "participant_label" in settings.typed
        and all(d.why_skipped for d in cohort.designs)
    ):
        print("These participants allow no test, so the group's earlier results are kept as they")
        print("were. To bring those up to date, run the level 'group' for everyone.")
        return 0
    if job.outputs.claim(job.fingerprint):
        with progress("testing", 1) as advance:
            if failures := run_jobs([job], 1, advance):
                raise InputError(f"group: {failures[job.outputs.owner]}")
    record = job.outputs.record()
    _print_results(settings, cohort, record)
    skipped = (
        d for d, test in zip(cohort.designs, record["tests"], strict=True) if test["skipped"]
    )
    unmet = [design.name for design in skipped if design.is_contrast and settings.mapping.contrast]
    if unmet:
        raise InputError(
            f"--contrast: {', '.join(unmet)} could not be tested. Add participants, or lower "
            "--min-volumes."
        )
    return 0


def _print_results(settings: Settings, cohort: Cohort, record: dict[str, Any]) -> None:
    print(f"\n{record['summary']}", *(f"- {line}" for line in record["findings"]), "", sep="\n")
    noun = cohort.domain.result_noun
    rows = [
        ("test", "participants", "" if settings.analysis.model else f"{noun} in the paper's ANOVAs")
    ]
    for design, test in zip(cohort.designs, record["tests"], strict=True):
        outcome = f"skipped: {test['skipped']}" if test["skipped"] else test[noun] or ""
        n, n_in_anovas = len(design.measured), len(design.segments)
        differs = design.has_anovas and n != n_in_anovas
        rows.append(
            (design.title, f"{n}; {n_in_anovas} in the ANOVAs" if differs else str(n), outcome)
        )
    print_table(rows)
    for note in cohort.notes:
        warn(f"note: {note}")
    for warning in record["warnings"]:
        warn(f"warning: {warning}")
    print(f"Report: {settings.out_dir / settings.analysis.page}")
