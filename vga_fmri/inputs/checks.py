"""Whether settings, runs and participants fit together. Each check raises if they do not."""

from pathlib import Path

from vga_fmri.domains import Regions, shared_domain
from vga_fmri.errors import InputError
from vga_fmri.images import Image, open_image
from vga_fmri.inputs.confounds import Confounds
from vga_fmri.inputs.plan import COMPUTED_SIGNALS, Plan, conditions_of, reads_confounds
from vga_fmri.inputs.runs import Run
from vga_fmri.settings import FMRIPREP, LISTED, XCPD, Method, Settings
from vga_fmri.stages.matching import contrast_name, contrast_pairs
from vga_fmri.stages.sampling import distinct_times, spell_times


def check_method(method: Method, root: Path) -> None:
    denoising = method.denoising
    if method.mapping.regions and method.route != XCPD:
        raise InputError(f"--regions: {root} is not XCP-D's output. Give that, or drop the option.")
    if denoising.regresses and method.route == XCPD:
        raise InputError("--denoise standard: XCP-D's output is denoised already. Drop the option.")
    if denoising.confounds and not denoising.regresses:
        remedy = "Add --denoise standard" if method.route == LISTED else "Drop one of the two"
        raise InputError(f"--confounds: --denoise {denoising.denoise} regresses nothing. {remedy}.")


def check_run(run: Run, first: Run, method: Method) -> None:
    made, denoising = run.preprocessed, method.denoising
    if not made:
        if reads_confounds(method):
            Confounds.of(run).select(set(denoising.confounds) - set(COMPUTED_SIGNALS))
        return
    if not run.confounds and (
        denoising.regresses or (denoising.enabled and method.route == FMRIPREP)
    ):
        table = "table of confounds" if method.route == LISTED else "desc-confounds_timeseries.tsv"
        raise InputError(
            f"{run.data.path}: its {table} is missing. Give it, or use --denoise none."
        )
    assert first.preprocessed
    if type(run.data) is not type(first.data) or made.space != first.preprocessed.space:
        raise InputError(
            f"{run.data.path}: it holds {_content(run)}, and {first.data.path.name} holds "
            f"{_content(first)}. Give all runs in one form."
        )
    if not isinstance(run.data, Image):
        if denoising.smooth_fwhm:
            raise InputError("--smooth-fwhm: regions have no neighbours. Drop the option.")
        return
    masks = [open_image(made.mask)] if made.mask else []
    for other in [*masks, *([] if made.to_template else [first.image])]:
        if not other.grid.matches(run.data.grid):
            raise InputError(
                f"{other.path}: its grid differs from that of {run.data.path.name}. "
                "Use the outputs of one preprocessing, in one space and resolution."
            )


def check_sampling(plan: Plan, notes: list[str]) -> None:
    times = plan.repetition_times
    if len(distinct_times(times.values())) < 2:
        return
    finding = f"unlike repetition times ({spell_times(times.values())})"
    unlike = ", ".join(map(contrast_name, plan.unlike_pairs(plan.usable_segments)))
    if unlike and plan.method.mapping.contrast:
        raise InputError(
            f"{plan.runs[0].data.path.parent}: the two sides of {unlike} have {finding}, "
            "which alone would make them differ. Drop that contrast, or this participant."
        )
    notes.append(
        f"the runs have {finding}; a stage pools them, and a contrast pairs like with like"
    )
    if unlike:
        notes.append(f"{unlike} is left out: its two sides have unlike repetition times")


def check_conditions(plans: list[Plan], settings: Settings, root: Path) -> None:
    conditions = conditions_of(plans)
    spellings: dict[str, str] = {}
    for name in sorted(conditions):
        if spellings.setdefault(name.lower(), name) != name:
            raise InputError(
                f"{root}: the labels {spellings[name.lower()]} and {name} differ only in case. "
                f"Join them with --stage-codes {name}={name}."
            )
    pairs = contrast_pairs(settings.mapping.contrast, conditions)
    unknown = {name for pair in pairs for name in pair} - set(conditions)
    if unknown and not settings.selection.participant_label:
        raise InputError(
            f"--contrast: no run has the condition {min(unknown)}. "
            f"Choose from {', '.join(sorted(conditions))}."
        )


def check_domains(plans: list[Plan], settings: Settings) -> None:
    domains = {str(plan.runs[0].data.path): plan.domain for plan in plans if plan.runs}
    if any(isinstance(domain, Regions) for domain in domains.values()):
        shared_domain(domains).check_inference(settings.inference)


def _content(run: Run) -> str:
    assert run.preprocessed
    kind = "voxels in the space" if isinstance(run.data, Image) else "regions of the atlas"
    return f"{kind} '{run.preprocessed.space}'"
