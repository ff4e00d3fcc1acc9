"""What each level of `vga-fmri` does."""

from dataclasses import replace

from vga_fmri.analysis import costs
from vga_fmri.analysis.cohort import gather_cohort
from vga_fmri.analysis.plan import Plan, Study
from vga_fmri.bids.outputs import GROUP, Outputs, describe_dataset
from vga_fmri.cli import resources
from vga_fmri.cli.check import print_check, write_segments
from vga_fmri.cli.console import print_table, warn
from vga_fmri.cli.jobs import run_jobs
from vga_fmri.cli.slurm import submit
from vga_fmri.errors import InputError
from vga_fmri.pipeline.job import Job
from vga_fmri.settings import Settings
from vga_fmri.storage import fingerprint

_ROUTES = {
    "builtin": "builtin (niimath and greedy)",
    "fsl": "fsl (FSL is installed)",
    "fmriprep": "fMRIPrep's own, from its derivatives",
}


def run_level(settings: Settings) -> int:
    """Returns the exit status: 0 when all that was asked for was done."""
    submitting = settings.submission.submit and settings.level != "check"
    if settings.level == "group":
        return submit(settings, []) if submitting else _run_group(settings)
    plans = _plan(settings)
    failures = {plan.name: plan.problems[0] for plan in plans if plan.problems}
    if len(failures) < len(plans):
        describe_dataset(settings.out_dir)
    if settings.level == "check" or submitting:
        print_check(plans)
        write_segments(settings, [plan for plan in plans if not plan.problems])
        if failures or not submitting:
            return int(bool(failures))
        return submit(_fixed(settings, plans), plans)
    for name, problem in failures.items():
        outputs = Outputs(settings.out_dir, name)
        if len(failures) < len(plans) or outputs.record_path.exists():
            outputs.mark_unfinished(problem)
    if len(failures) == len(plans):
        return 1
    failures |= _run_participants(settings, [plan for plan in plans if not plan.problems])
    print(f"{len(plans) - len(failures)} of {len(plans)} participants are finished.", flush=True)
    if failures:
        then = " The group level waits for them; --participant-label selects the others."
        warn(f"Failed: {', '.join(sorted(failures))}.{then * (settings.level == 'all')}")
        return 1
    return _run_group(_fixed(settings, plans)) if settings.level == "all" else 0


def _plan(settings: Settings) -> list[Plan]:
    study = Study(settings)
    plans = [_fitted(settings, study.plan(subject)) for subject in study.subjects]
    study.check_whole(plans)
    for plan in plans:
        for note in plan.notes:
            warn(f"note: {plan.name}: {note}")
    for problem in dict.fromkeys(problem for plan in plans for problem in plan.problems):
        warn(f"error: {problem}")
    if not all(plan.problems for plan in plans):
        print(f"Registration: {_ROUTES[study.route]}", flush=True)
    return plans


def _fitted(settings: Settings, plan: Plan) -> Plan:
    """The plan, with a problem if it needs more memory than it will have."""
    runs_elsewhere = (
        settings.submission.submit or settings.execution.nipype_plugin or settings.level == "check"
    )
    if not plan.runs or (runs_elsewhere and not settings.execution.mem_mb):
        return plan
    largest = max(plan.runs, key=lambda run: costs.counting_mb(plan, run))
    try:
        available = resources.memory_mb(settings.execution)
        resources.require_memory(str(largest.image.path), costs.participant_mb(plan), available)
    except InputError as error:
        return replace(plan, problems=(*plan.problems, str(error)))
    return plan


def _fixed(settings: Settings, plans: list[Plan]) -> Settings:
    """The settings with the participants and the route that were found, for later steps to keep."""
    selection = replace(settings.selection, participant_label=tuple(plan.subject for plan in plans))
    route = plans[0].route if plans[0].route in ("fsl", "builtin") else "auto"
    return replace(
        settings, selection=selection, mapping=replace(settings.mapping, registration=route)
    )


def _run_participants(settings: Settings, plans: list[Plan]) -> dict[str, str]:
    plans = [
        plan for plan in plans if Outputs(settings.out_dir, plan.name).claim(fingerprint(plan))
    ]
    if not plans:
        return {}
    cpus, memory = resources.processors(settings.execution), resources.memory_mb(settings.execution)
    at_once = max(1, min(cpus, len(plans), int(memory / max(map(costs.participant_mb, plans)))))
    jobs = [
        Job(settings, plan, fingerprint(plan), cpus // at_once, memory / at_once) for plan in plans
    ]
    failures = run_jobs("participants", jobs, at_once)
    for job in jobs:
        name = job.outputs.owner
        if name in failures:
            warn(f"error: {name}: {failures[name]}")
        elif job.outputs.record()["misregistered"]:
            warn(f"warning: {name}: registration failed. See {settings.out_dir / name}.html.")
        elif not job.outputs.record()["maps"]:
            warn(f"warning: {name}: no stage has enough usable volumes, so there are no maps.")
    return failures


def _run_group(settings: Settings) -> int:
    cohort, outputs = gather_cohort(settings), Outputs(settings.out_dir, GROUP)
    cpus, memory = resources.processors(settings.execution), resources.memory_mb(settings.execution)
    largest = max(len(comparison.members) for comparison in cohort.comparisons)
    resources.require_memory("The group level", costs.group_mb(largest, cohort.grid, cpus), memory)
    job = Job(settings, cohort, fingerprint(cohort), cpus, memory)
    if outputs.claim(job.fingerprint) and (failures := run_jobs("group", [job], 1)):
        raise InputError(f"group: {failures[GROUP]}")
    record = outputs.record()
    results = [
        (
            test["contrast"],
            test["n_participants"],
            test["clusters"] or f"skipped: {test['skipped']}",
        )
        for test in record["tests"]
    ]
    print_table([("test", "participants", "clusters"), *results])
    for warning in record["warnings"]:
        warn(f"warning: {warning}")
    print(f"Report: {settings.out_dir / 'index.html'}")
    contrasts = {
        comparison.name for comparison in cohort.comparisons if len(comparison.stages) == 2
    }
    unmet = [
        test["contrast"]
        for test in record["tests"]
        if test["skipped"] and test["contrast"] in contrasts
    ]
    if unmet and settings.mapping.contrast:
        raise InputError(
            f"--contrast: {', '.join(unmet)} could not be tested. Add participants, or lower "
            "--min-volumes."
        )
    return 0
