"""Whether settings, runs and participants fit together. Each check raises if they do not."""

from pathlib import Path

from vga_fmri.domains import shared_domain
from vga_fmri.errors import InputError
from vga_fmri.images import Image, open_image
from vga_fmri.inputs.confounds import NON_STEADY, TISSUES, Confounds, regressor_names
from vga_fmri.inputs.listed import UNNAMED_SPACE
from vga_fmri.inputs.plan import Plan, conditions_of, reads_confounds
from vga_fmri.inputs.runs import Run
from vga_fmri.settings import FMRIPREP, LISTED, XCPD, Method, Settings
from vga_fmri.stages.matching import contrast_name, contrast_pairs
from vga_fmri.stages.sampling import distinct_times, spell_times
from vga_fmri.stages.vocabulary import SLEEP_STAGES, UNCERTAIN, UNSCORED

_TRANSFORM_STARTS = b"#Insight Transform File", b"\x89HDF"


def check_method(method: Method, root: Path) -> None:
    denoising = method.denoising
    if method.mapping.regions and method.route != XCPD:
        raise InputError(f"--regions: {root} is not XCP-D's output. Give that, or drop the option.")
    if denoising.regresses and method.route == XCPD:
        raise InputError("--denoise standard: XCP-D's output is denoised already. Drop the option.")
    if denoising.confounds and not denoising.regresses:
        remedy = "Add --denoise standard" if method.route == LISTED else "Drop one of the two"
        raise InputError(f"--confounds: --denoise {denoising.denoise} regresses nothing. {remedy}.")


def check_run(run: Run, first: Run, method: Method, notes: list[str]) -> None:
    if reads_confounds(method):
        _check_confounds(run, method, notes)
    preprocessed = run.preprocessed
    if not preprocessed or not first.preprocessed:
        return
    if _content(run) != _content(first):
        raise InputError(
            f"{run.data.path}: it holds {_content(run)}, and {first.data.path.name} holds "
            f"{_content(first)}. Give all runs in one form."
        )
    if not isinstance(run.data, Image):
        if method.denoising.smooth_fwhm:
            raise InputError("--smooth-fwhm: regions have no neighbours. Drop the option.")
        return
    if preprocessed.mask and not open_image(preprocessed.mask).grid.matches(run.data.grid):
        raise InputError(
            f"{preprocessed.mask}: its grid differs from that of {run.data.path.name}. Give the "
            "mask that was made with that run."
        )
    _require_known_space(run, first)
    for transform in filter(None, (preprocessed.to_anatomy, preprocessed.to_template)):
        with transform.open("rb") as stream:
            if not stream.read(32).startswith(_TRANSFORM_STARTS):
                raise InputError(f"{transform}: this is no ITK transform. Get it again.")


def _check_confounds(run: Run, method: Method, notes: list[str]) -> None:
    """Read everything that screening will."""
    denoising = method.denoising
    if not (run.confounds or method.is_raw) and (denoising.regresses or method.route == FMRIPREP):
        name = "table of confounds" if method.route == LISTED else "desc-confounds_timeseries.tsv"
        raise InputError(f"{run.data.path}: its {name} is missing. Give it, or use --denoise none.")
    table = Confounds.of(run)
    if not method.is_raw:
        table.displacement(run.repetition_time)
        table.flagged(NON_STEADY)
    if denoising.regresses:
        table.select(regressor_names(table, denoising, method.is_raw)[0])
    if denoising.regresses and not method.is_raw:
        table.motion()
        notes += [
            f"{table.tables[0].path.name}: {name} is n/a throughout, and is not regressed"
            for name in filter(table.is_empty, TISSUES)
        ]


def _require_known_space(run: Run, other: Run) -> None:
    """Unlike grids in one space are brought to one, so that space must have been named."""
    is_unnamed = run.preprocessed and run.preprocessed.space == UNNAMED_SPACE
    if is_unnamed and not run.image.grid.matches(other.image.grid):
        raise InputError(
            f"{run.data.path}: its grid differs from that of {other.data.path}. If both are in one "
            "space, name it in a column 'space'; if not, register them first."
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
    _check_names(plans, root)
    pairs = contrast_pairs(settings.mapping.contrast, conditions)
    for pair in pairs:
        rivals = [*((name,) for name in conditions), *(other for other in pairs if other != pair)]
        if contrast_name(pair) in map(contrast_name, rivals):
            raise InputError(
                f"{root}: {contrast_name(pair)} would name two tests, since a condition has 'vs' "
                "in its name. Rename that one with --stage-codes."
            )
    unknown = {name for pair in pairs for name in pair} - set(conditions)
    if unknown and not settings.selection.participant_label:
        raise InputError(
            f"--contrast: no run has the condition {min(unknown)}. "
            f"Choose from {', '.join(sorted(conditions))}."
        )


def _check_names(plans: list[Plan], root: Path) -> None:
    """No two labels may come to one name, even on a disk that ignores case."""
    first_spellings: dict[str, str] = {}
    for reading in (reading for plan in plans for reading in plan.readings.values()):
        for label, spelling in reading.spellings.items():
            name = reading.meanings[label]
            if name in (*SLEEP_STAGES, UNSCORED, UNCERTAIN):
                continue
            other = first_spellings.setdefault(name.lower(), spelling)
            if other != spelling:
                raise InputError(
                    f"{root}: the labels {other!r} and {spelling!r} would both be named {name}. "
                    f"Join or part them with --stage-codes '{other}=NAME,{spelling}=NAME'."
                )


def check_domains(plans: list[Plan], settings: Settings) -> None:
    with_runs = [plan for plan in plans if plan.runs]
    domains = {f"{plan.name} ({plan.runs[0].data.path})": plan.domain for plan in with_runs}
    if domains and (settings.level != "participant" or not all(p.has_images for p in with_runs)):
        shared_domain(domains).check_inference(settings.inference)
    for plan in with_runs if all(plan.has_images for plan in with_runs) else ():
        _require_known_space(plan.runs[0], with_runs[0].runs[0])


def _content(run: Run) -> str:
    assert run.preprocessed
    kind = "voxels in the space" if isinstance(run.data, Image) else "regions of the atlas"
    space, cohort = run.preprocessed.space, run.preprocessed.cohort
    return f"{kind} '{space}'" + (f", cohort {cohort}" if cohort else "")
