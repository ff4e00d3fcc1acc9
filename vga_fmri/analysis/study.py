"""From a dataset to its participants' plans, by headers and labels alone."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from vga_fmri.analysis.plan import COMPUTED_SIGNALS, FMRIPREP, Plan
from vga_fmri.bids import fmriprep
from vga_fmri.bids.confounds import Confounds
from vga_fmri.bids.files import read_filters, read_json
from vga_fmri.bids.images import open_image
from vga_fmri.bids.labels import Labels
from vga_fmri.bids.runs import Run, Source, find_t1w, open_run, raw_sources
from vga_fmri.errors import InputError
from vga_fmri.registration import fsl
from vga_fmri.settings import Settings
from vga_fmri.stages.matching import contrast_pairs
from vga_fmri.stages.segments import apply_minimums, cut
from vga_fmri.storage import require_content


class Study:
    """The selected part of a dataset."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._raw = fmriprep.open_dataset(settings.bids_dir)
        derivatives = settings.selection.derivatives
        self._derived = fmriprep.open_dataset(derivatives) if derivatives else self._raw
        self._bold_filter, self._t1w_filter = read_filters(settings.selection)
        self.subjects = self._select_subjects()
        preprocessed = (
            fmriprep.preprocessed_bolds(self._raw, subject) for subject in self.subjects
        )
        self.route = FMRIPREP if derivatives or any(preprocessed) else self._raw_route()
        filter_file = settings.selection.bids_filter_file
        self._method = settings.method() | {
            "registration": self.route,
            "bids_filter_file": read_json(filter_file) if filter_file else None,
        }

    def plan(self, subject: str) -> Plan:
        """A participant's plan. Faults of the inputs are listed in it, not raised."""
        settings = self._settings
        notes: list[str] = []
        problems: list[str] = []
        runs, segments, t1w = [], [], None
        labels = Labels(settings.bids_dir, settings.labelling, notes)
        for source in self._scored_sources(subject, labels, notes, problems):
            with _noting(problems):
                run = open_run(source, notes, self._reads_confounds)
                stages = labels.stages(source, run, lambda: self._names_wake)
                if stages is None:
                    notes.append(_unscored(source))
                else:
                    runs.append(run)
                    segments += cut(run.name, stages)
        minimums = settings.mapping.min_segment, settings.mapping.min_volumes
        useful = {s.bold for s in apply_minimums(segments, *minimums) if not s.reason}
        if runs and self.route != FMRIPREP:
            with _noting(problems):
                t1w = open_image(find_t1w(self._raw, subject, self._t1w_filter, notes))
        runs = [run for run in runs if run.name in useful]
        for run in runs:
            with _noting(problems):
                self._check_run(run, runs[0])
        how = self.route, settings.denoising, settings.mapping, self._method
        findings = tuple(dict.fromkeys(notes)), tuple(dict.fromkeys(problems))
        return Plan(subject, *how, tuple(runs), tuple(segments), t1w, *findings)

    def check_whole(self, plans: list[Plan]) -> None:
        """Raise for faults that show only across participants."""
        if any(plan.problems for plan in plans):
            return
        conditions = {s.stage for plan in plans for s in plan.segments if s.stage}
        if not conditions:
            raise self._nothing_to_analyse()
        spellings: dict[str, str] = {}
        for name in sorted(conditions):
            if spellings.setdefault(name.lower(), name) != name:
                raise InputError(
                    f"{self._raw.root}: the labels {spellings[name.lower()]} and {name} differ "
                    f"only in case. Join them with --stage-codes {name}={name}."
                )
        asked = {
            name
            for pair in contrast_pairs(self._settings.mapping.contrast, conditions)
            for name in pair
        }
        if asked - conditions and not self._settings.selection.participant_label:
            raise InputError(
                f"--contrast: no run has the condition {min(asked - conditions)}. "
                f"Choose from {', '.join(sorted(conditions))}."
            )

    @property
    def _reads_confounds(self) -> bool:
        denoising = self._settings.denoising
        named = set(denoising.confounds) - set(COMPUTED_SIGNALS)
        return denoising.enabled and (self.route == FMRIPREP or bool(named))

    @cached_property
    def _names_wake(self) -> bool:
        """Whether any label file of the dataset writes W, selected or not."""
        for subject in self._raw.subjects():
            with suppress(InputError):
                labels = Labels(self._settings.bids_dir, self._settings.labelling, [])
                if any(map(labels.names_wake, self._sources(subject, []))):
                    return True
        return False

    def _select_subjects(self) -> list[str]:
        present = self._raw.subjects()
        if not present or not self._derived.subjects():
            raise InputError(
                f"{self._derived.root if present else self._raw.root}: no sub-* folder is there, "
                "so no runs. Give the top folder of a BIDS dataset or of fMRIPrep's output."
            )
        asked = self._settings.selection.participant_label
        absent = sorted(set(asked) - set(present))
        if absent:
            raise InputError(
                f"{self._raw.root}: no folder sub-{', sub-'.join(absent)}. Check "
                "--participant-label."
            )
        return sorted(set(asked)) or present

    def _raw_route(self) -> str:
        asked, lacking = self._settings.mapping.registration, fsl.missing()
        if asked == "fsl" and lacking:
            raise InputError(
                "--registration fsl: FSL is incomplete or absent; missing are "
                f"{', '.join(lacking)}. Install FSL and set FSLDIR, or use --registration builtin."
            )
        return "builtin" if asked == "builtin" or lacking else "fsl"

    def _sources(self, subject: str, notes: list[str]) -> list[Source]:
        if self.route == FMRIPREP:
            return fmriprep.derived_sources(
                self._derived, self._raw, subject, self._bold_filter, notes
            )
        return raw_sources(self._raw, subject, self._bold_filter, notes)

    def _scored_sources(
        self, subject: str, labels: Labels, notes: list[str], problems: list[str]
    ) -> list[Source]:
        sources, scored = [], []
        with _noting(problems):
            sources = self._sources(subject, notes)
            if not sources:
                notes.append("no BOLD run is selected")
        for source in sources:
            with _noting(problems):
                if labels.may_score(source):
                    scored.append(source)
                else:
                    notes.append(_unscored(source))
        labels.note_stray_rows([f for f in self._raw.files(subject, "func") if f.suffix == "bold"])
        with _noting(problems):
            # All at once, so that one message lists everything that DataLad must get.
            require_content(*(path for source in scored for path in self._files(source)))
            return scored
        return []

    def _files(self, source: Source) -> list[Path]:
        if source.preprocessed:
            tables = source.confound_tables() if self._reads_confounds else ()
            return [source.bold.path, *source.preprocessed.files, *tables]
        return [
            source.bold.path,
            find_t1w(self._raw, source.bold.entities["sub"], self._t1w_filter, []),
        ]

    def _check_run(self, run: Run, first: Run) -> None:
        made, denoising = run.preprocessed, self._settings.denoising
        if not made:
            if self._reads_confounds:
                Confounds(run).select(set(denoising.confounds) - set(COMPUTED_SIGNALS))
            return
        if denoising.enabled and not run.confounds:
            raise InputError(
                f"{run.image.path}: its desc-confounds_timeseries.tsv is missing. Get it from "
                "fMRIPrep's output, or use --denoise none."
            )
        others = [open_image(made.mask), *([] if made.to_template else [first.image])]
        for other in others:
            if not other.grid.matches(run.image.grid):
                raise InputError(
                    f"{other.path}: its grid differs from that of {run.image.path.name}. "
                    "Use outputs of one fMRIPrep run, in one space and resolution."
                )

    def _nothing_to_analyse(self) -> InputError:
        sources = (source for subject in self.subjects for source in self._sources(subject, []))
        first, pattern = next(sources, None), self._settings.labelling.stages
        if first is None:
            kind = "desc-preproc_bold" if self.route == FMRIPREP else "bold"
            return InputError(
                f"{self._derived.root}: no runs (sub-*/[ses-*/]func/*_{kind}.nii[.gz]) are "
                "selected. Check the folder, --task-id, --session-label and --bids-filter-file."
            )
        where = f"a file that matches {pattern}" if pattern else "an events.tsv"
        lacks_raw = self._raw is self._derived and self.route == FMRIPREP
        raw_hint = ", give the raw data as BIDS_DIR and this folder with -d" if lacks_raw else ""
        return InputError(
            f"{first.raw.path}: neither this run nor any other has stage labels in {where}. Point "
            f"to them with --stages and --stage-column{raw_hint}, or use --stages none."
        )


def _unscored(source: Source) -> str:
    return f"{source.bold.path.name} is left out: it has no stage labels"


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problems.append(str(error))
