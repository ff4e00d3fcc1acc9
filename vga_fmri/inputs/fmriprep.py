"""Choosing among fMRIPrep's outputs."""

from pathlib import Path

from vga_fmri.errors import InputError
from vga_fmri.inputs.files import NIFTI, BidsFile, Dataset, Filter
from vga_fmri.inputs.runs import Preprocessed, Source
from vga_fmri.inputs.variants import (
    by_acquisition,
    choose_echo,
    choose_reconstruction,
    is_magnitude_image,
    with_originals,
)

_NATIVE = (None, "boldref", "orig", "scanner", "run")
_ANATOMICAL = ("T1w", "anat")
_OTHER_OWN_SPACES = ("T2w", "fsnative", "individual", "session", "subject")
_PREFERRED = ("MNI152NLin2009cAsym", "MNI152NLin6Asym")

_Choice = tuple[BidsFile, Preprocessed]


def derived_sources(
    derived: Dataset, raw: Dataset, subject: str, wanted: Filter, notes: list[str]
) -> list[Source]:
    """One file per run, all ending in one space. BOLD that is not yet warped comes first."""
    bolds = (file for file in derived.files(subject, "func") if is_magnitude_image(file, "bold"))
    runs = by_acquisition(f for f in bolds if f.has(desc="preproc") and f.passes(wanted))
    if not runs:
        return []
    runs = [choose_reconstruction(variants, derived, raw, notes) for variants in runs]
    unwarped = [_unwarped(derived, variants, notes) for variants in runs]
    choices = [choice for choice in unwarped if choice]
    if (
        len(choices) < len(runs)
        or len({(preprocessed.space, preprocessed.cohort) for _, preprocessed in choices}) > 1
    ):
        choices = _standard(derived, runs, notes)
    sources = [Source(bold, derived, bold, derived, preprocessed) for bold, preprocessed in choices]
    return with_originals(sources, raw, subject, wanted, notes)


def already_warped(bold: BidsFile, mask: Path | None = None) -> Preprocessed:
    return Preprocessed(bold.entities["space"], mask, cohort=bold.entities.get("cohort"))


def in_standard_space(runs: list[list[BidsFile]]) -> list[list[BidsFile]]:
    """Each run's files in the best standard space that all runs have; nothing if there is none."""

    def target(file: BidsFile) -> tuple[str, str, str]:
        space, cohort, resolution = (file.entities.get(k, "") for k in ("space", "cohort", "res"))
        return space, cohort, resolution

    own_spaces = {"", *_NATIVE, *_ANATOMICAL, *_OTHER_OWN_SPACES}
    shared = set.intersection(*({target(file) for file in variants} for variants in runs))
    shared = {candidate for candidate in shared if candidate[0] not in own_spaces}
    best = min(shared, key=lambda t: (_rank(t[0]), t[2].lstrip("0") != "2", t), default=None)
    return [[file for file in run if target(file) == best] for run in runs] if best else []


def _unwarped(dataset: Dataset, variants: list[BidsFile], notes: list[str]) -> _Choice | None:
    run = variants[0]
    warps = [
        file
        for file in dataset.files(run.entities["sub"], "anat")
        if file.suffix == "xfm"
        and file.extension == ".h5"
        and file.entities.get("from") in _ANATOMICAL
        and file.entities.get("to", "").startswith("MNI")
    ]
    same_session = [file for file in warps if file.has(ses=run.entities.get("ses"))]
    if not same_session and len({file.entities.get("ses") for file in warps}) > 1:
        warps = [file for file in warps if file.has(ses=None)]  # never another session's anatomy
    if not warps:
        return None
    warp = min(same_session or warps, key=lambda file: _rank(file.entities["to"]))
    coregistration = _coregistration(dataset, run)
    # Single echoes are written in native space, but the combined run is the better data.
    combined = [file for file in variants if "echo" not in file.entities] or variants
    for spaces, to_anatomy in ((_NATIVE, coregistration), (_ANATOMICAL, None)):
        files = [file for file in combined if file.entities.get("space") in spaces]
        if files and (to_anatomy or spaces is _ANATOMICAL):
            bold = choose_echo(files, dataset, notes)
            return bold, Preprocessed(
                space=warp.entities["to"],
                mask=_mask(dataset, bold),
                to_anatomy=to_anatomy,
                to_template=warp.path,
                cohort=warp.entities.get("cohort"),
            )
    return None


def _coregistration(dataset: Dataset, run: BidsFile) -> Path | None:
    for file in dataset.files(run.entities["sub"], "func"):
        is_its = file.goes_with(run, "from", "to", "mode") and file.has(rec=run.entities.get("rec"))
        ends = file.entities.get("from") in _NATIVE[1:] and file.entities.get("to") in _ANATOMICAL
        if is_its and ends and (file.suffix, file.extension) == ("xfm", ".txt"):
            return file.path
    return None


def _standard(dataset: Dataset, runs: list[list[BidsFile]], notes: list[str]) -> list[_Choice]:
    standard = in_standard_space(runs)
    if not standard:
        raise InputError(
            f"{runs[0][0].path}: this participant's runs share no standard space, and lack the "
            "transforms to MNI (from-T1w_to-MNI…_xfm.h5, and for native BOLD …_to-T1w_…_xfm.txt). "
            "Get those files, or run fMRIPrep with --output-spaces T1w MNI152NLin2009cAsym."
        )
    chosen = (choose_echo(run, dataset, notes) for run in standard)
    return [(file, already_warped(file, _mask(dataset, file))) for file in chosen]


def _rank(space: str) -> tuple[int, str]:
    return _PREFERRED.index(space) if space in _PREFERRED else len(_PREFERRED), space


def _mask(dataset: Dataset, bold: BidsFile) -> Path:
    grid = {key: bold.entities.get(key) for key in ("space", "cohort", "res", "rec")}
    for file in dataset.files(bold.entities["sub"], "func"):
        is_mask = (
            file.suffix == "mask" and file.extension in NIFTI and file.has(desc="brain", **grid)
        )
        if is_mask and file.goes_with(bold):
            return file.path
    raise InputError(f"{bold.path}: its desc-brain_mask is missing. Get it from fMRIPrep's output.")
