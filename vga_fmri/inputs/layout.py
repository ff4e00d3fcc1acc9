"""Which kind of input a study is, and where its runs are."""

from collections.abc import Iterator
from pathlib import Path

from vga_fmri.errors import InputError
from vga_fmri.images import SURFACES, surface_error
from vga_fmri.inputs import fmriprep, xcpd
from vga_fmri.inputs.exclusions import excluded_participants
from vga_fmri.inputs.files import BidsFile, Filter, entities_in, open_dataset, read_filters
from vga_fmri.inputs.listed import read_runs
from vga_fmri.inputs.runs import Source
from vga_fmri.inputs.strays import stray_folders, stray_runs
from vga_fmri.inputs.variants import find_t1w, raw_sources
from vga_fmri.registration import fsl
from vga_fmri.settings import BUILTIN, FMRIPREP, FSL, LISTED, RAW_ROUTES, XCPD, Settings

_RUN_FILES = {
    FMRIPREP: "desc-preproc_bold.nii[.gz]",
    XCPD: "desc-denoised_bold.nii[.gz] or *_timeseries.tsv",
}


class Layout:
    """The selected participants, the `route` that their files call for, and those files."""

    def __init__(self, settings: Settings, earlier_route: str | None = None) -> None:
        """An `earlier_route` for raw data holds whether or not its programs are installed here."""
        self._settings, selection, self._earlier_route = settings, settings.selection, earlier_route
        self._raw = open_dataset(settings.bids_dir)
        self._derived = open_dataset(selection.derivatives) if selection.derivatives else self._raw
        self._bold_filter, self._t1w_filter = read_filters(selection)
        self._listed: list[Source] = []
        if selection.runs:
            self._listed += read_runs(selection.runs, settings.denoising.fd_threshold)
        self.root = selection.runs or self._raw.root
        self.subjects = self._select_subjects()
        self.route = self._route()

    def everyone(self) -> list[str]:
        """Selected or not."""
        return sorted({run.bold.entities["sub"] for run in self._listed}) or self._raw.subjects()

    def sources(self, subject: str, notes: list[str]) -> list[Source]:
        """The selected runs, excluded or not."""
        sources = self._find(subject, self._bold_filter, notes)
        for file in () if sources or self._listed else self._derived.files(subject, "func"):
            if file.extension.endswith(SURFACES) and file.passes(self._bold_filter):
                raise surface_error(file.path)
        return sources

    def every_run(self, subject: str) -> list[Source]:
        """Every run that a label file could name, selected or not."""
        if not self._listed and (raw := raw_sources(self._raw, subject, {}, [])):
            return raw
        variant = {
            k: v for k, v in self._bold_filter.items() if k in ("space", "hash", "atlas", "seg")
        }
        return self._find(subject, variant, [])

    def notes(self) -> list[str]:
        """What looks like a participant or a run, and is not used."""
        if self._listed:
            return []
        lacking = sorted(set(self._derived.subjects()) - set(self._raw.subjects()))
        unknown = [
            f"sub-{subject} is left out: BIDS_DIR has no folder of it" for subject in lacking
        ]
        folders = [*stray_folders(self._raw), *stray_folders(self._derived)]
        runs = (note for subject in self.subjects for note in stray_runs(self._derived, subject))
        return list(dict.fromkeys([*folders, *unknown, *runs]))

    def t1w(self, subject: str, notes: list[str]) -> Path:
        return find_t1w(self._raw, subject, self._t1w_filter, notes)

    def nothing_to_analyse(self) -> InputError:
        sources = (source for subject in self.subjects for source in self.sources(subject, []))
        first, pattern = next(sources, None), self._settings.labelling.stages
        if self.route == LISTED:
            return InputError(
                f"{self.root}: no selected run has stage labels. Check the column 'stages', "
                "--stage-column and --session-label."
            )
        if first is None:
            return InputError(
                f"{self._derived.root}: no runs (sub-*/[ses-*/]func/*_"
                f"{_RUN_FILES.get(self.route, 'bold.nii[.gz]')}) are selected. Check the folder, "
                "--task-id, --session-label and --bids-filter-file."
            )
        where = f"a file that matches {pattern}" if pattern else "an events.tsv"
        lacks_raw = self._raw is self._derived and self.route in _RUN_FILES
        raw_hint = ", give the raw data as BIDS_DIR and this folder with -d" if lacks_raw else ""
        return InputError(
            f"{first.raw.path}: neither this run nor any other has stage labels in {where}. Point "
            f"to them with --stages and --stage-column{raw_hint}, or use --stages none."
        )

    def _find(self, subject: str, wanted: Filter, notes: list[str]) -> list[Source]:
        datasets = self._derived, self._raw
        if self.route == LISTED:
            return [s for s in self._listed if s.bold.has(sub=subject) and s.bold.passes(wanted)]
        if self.route == XCPD:
            regions = self._settings.mapping.regions
            return xcpd.xcpd_sources(*datasets, subject, wanted, regions, notes)
        if self.route == FMRIPREP:
            return fmriprep.derived_sources(*datasets, subject, wanted, notes)
        return raw_sources(self._raw, subject, wanted, notes)

    def _select_subjects(self) -> list[str]:
        present = self.everyone()
        if not present or not (self._listed or self._derived.subjects()):
            raise InputError(
                f"{self._derived.root if present else self._raw.root}: no sub-* folder is there, "
                "so no runs. Give the top folder of a BIDS dataset, or of fMRIPrep's or XCP-D's "
                "output, or list the runs with --runs."
            )
        asked = self._settings.selection.participant_label
        if absent := sorted(set(asked) - set(present)):
            raise InputError(
                f"{self.root}: no {'run of' if self._listed else 'folder'} "
                f"sub-{', sub-'.join(absent)}. Check --participant-label."
            )
        exclude = self._settings.selection.exclude
        for text in exclude:
            if entities_in(text)["sub"] not in present:
                raise InputError(
                    f"--exclude {text}: {self.root} has no such participant. Check it."
                )
        excluded = excluded_participants(exclude)
        subjects = [s for s in sorted(set(asked)) or present if f"sub-{s}" not in excluded]
        if not subjects:
            raise InputError("--exclude: it leaves no participant. Name fewer.")
        return subjects

    def _route(self) -> str:
        if self._listed:
            return LISTED
        if self._derived.generator().replace("-", "_") == "xcp_d":
            return XCPD
        if any(file.suffix == "bold" and file.has(desc="preproc") for file in self._files()):
            return FMRIPREP
        if any(xcpd.is_denoised_volume(f) or xcpd.atlas_of(f) for f in self._files()) and not any(
            file.is_raw_bold for file in self._files()
        ):
            return XCPD
        return FMRIPREP if self._derived is not self._raw else self._raw_route()

    def _files(self) -> Iterator[BidsFile]:
        return (file for subject in self.subjects for file in self._derived.files(subject, "func"))

    def _raw_route(self) -> str:
        if self._earlier_route in RAW_ROUTES:
            return self._earlier_route
        asked, lacking = self._settings.mapping.registration, fsl.missing()
        if asked == FSL and lacking:
            raise InputError(
                "--registration fsl: FSL is incomplete or absent; missing are "
                f"{', '.join(lacking)}. Install FSL and set FSLDIR, or use --registration builtin."
            )
        return BUILTIN if asked == BUILTIN or lacking else FSL
