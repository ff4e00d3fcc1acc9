"""Planning a study, and telling what was found on the way."""

from dataclasses import replace
from importlib.util import find_spec

from vga_fmri import costs
from vga_fmri.cli.console import warn
from vga_fmri.errors import InputError
from vga_fmri.execution import resources
from vga_fmri.inputs.plan import Plan
from vga_fmri.inputs.study import Study
from vga_fmri.outputs.dataset import describe_dataset
from vga_fmri.outputs.names import page_name, segments_name
from vga_fmri.outputs.ownership import require_ours
from vga_fmri.outputs.records import Outputs
from vga_fmri.registration import fsl
from vga_fmri.settings import BUILTIN, FMRIPREP, FSL, LISTED, XCPD, Settings
from vga_fmri.stages.sampling import pooling_warning

_TABLES = "tests", "results", "summary", "controls"
_ROUTES = {
    BUILTIN: "builtin (niimath and greedy)",
    FSL: "fsl (FSL is installed)",
    FMRIPREP: "fMRIPrep's own, from its derivatives",
    XCPD: "none, for XCP-D's output",
    LISTED: "none, for the runs that --runs lists",
}
_DENOISING = {
    "standard": "censoring, regression and despiking",
    "censor": "censoring only, as for runs that are denoised already",
    "none": "none",
}


def prepare_out_dir(settings: Settings, plans: list[Plan]) -> None:
    """Publishing guards every name. These are the likely ones, refused before the work is done."""
    for plan in plans:
        names = [page_name(plan.name), f"{segments_name(plan.name)}.tsv"]
        require_ours(Outputs(settings.out_dir, plan.name), names)
    if settings.level != "participant":
        folder = settings.analysis.folder
        names = [settings.analysis.page, *(f"{folder}/{table}.tsv" for table in _TABLES)]
        require_ours(Outputs(settings.out_dir, folder), names)
    describe_dataset(settings.out_dir, settings.datasets)


def plan_study(settings: Settings) -> list[Plan]:
    study = Study(settings)
    plans = [_within_memory(settings, study.plan(subject)) for subject in study.subjects]
    for note in study.notes:
        warn(f"note: {note}")  # these may be why the next line finds nothing to analyse
    study.check_whole(plans)
    for plan in plans:
        for note in plan.notes:
            warn(f"note: {plan.name}: {note}")
    pooled = pooling_warning({plan.name: plan.repetition_times.values() for plan in plans})
    if pooled and not settings.analysis.model:
        warn(f"warning: {pooled}")
    for problem in dict.fromkeys(problem for plan in plans for problem in plan.problems):
        warn(f"error: {problem}")
    if not all(plan.problems for plan in plans):
        route = study.method.route
        if route == BUILTIN and not settings.submission.launcher:
            _require_niimath(settings)
        print(f"Registration: {_ROUTES[route]}")
        runs = [run for plan in plans for run in plan.runs]
        n_recorded = sum(bool(run.physio) for run in runs)
        physio = f", with physiological recordings in {n_recorded} of {len(runs)} runs"
        print(
            f"Denoising: {_DENOISING[study.method.denoising.denoise]}{physio * bool(n_recorded)}",
            flush=True,
        )
        if (route, settings.mapping.registration) == (BUILTIN, "auto") and fsl.is_named():
            warn(f"note: FSLDIR is set, but FSL lacks {', '.join(fsl.missing())}")
    return plans


def _require_niimath(settings: Settings) -> None:
    if find_spec("niimath"):
        return
    message = (
        f"{settings.bids_dir}: the route builtin needs niimath, which is not installed. In the "
        "checkout: CMAKE_ARGS=-DZLIB_IMPLEMENTATION=System pip install '.[builtin]'"
    )
    if settings.level != "check":
        raise InputError(message)
    warn(f"warning: {message}")


def _within_memory(settings: Settings, plan: Plan) -> Plan:
    """The plan, with a problem if it needs more memory than it will have."""
    execution = settings.execution
    elsewhere = settings.submission.submit or execution.nipype_plugin or settings.level == "check"
    if not plan.runs or (elsewhere and not execution.mem_mb):
        return plan
    largest = max(plan.runs, key=lambda run: costs.counting_mb(plan, run))
    try:
        resources.require_memory(str(largest.data.path), costs.participant_mb(plan), execution)
    except InputError as error:
        return replace(plan, problems=(*plan.problems, str(error)))
    return plan


def as_planned(settings: Settings, plans: list[Plan]) -> Settings:
    """The settings with the participants and the route that were found, for later steps to keep."""
    labels, method = tuple(plan.subject for plan in plans), plans[0].method
    selection = replace(settings.selection, participant_label=labels)
    mapping = replace(settings.mapping, registration=method.route if method.is_raw else "auto")
    return replace(settings, selection=selection, mapping=mapping)
