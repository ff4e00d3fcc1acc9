"""From a dataset to its participants' plans, by headers, tables and labels alone."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from vga_fmri.arrays import Array
from vga_fmri.errors import InputError
from vga_fmri.images import open_image
from vga_fmri.inputs import checks
from vga_fmri.inputs.exclusions import excludes, run_exclusions
from vga_fmri.inputs.labels import Labels
from vga_fmri.inputs.layout import Layout
from vga_fmri.inputs.opening import open_run
from vga_fmri.inputs.plan import Plan, on_shared_regions, reads_confounds
from vga_fmri.inputs.recordings import physio_files, usable_channels
from vga_fmri.inputs.region_tables import RegionTable, transposed_error
from vga_fmri.inputs.runs import Run, Source
from vga_fmri.settings import LISTED, XCPD, Method, Settings
from vga_fmri.stages.segments import apply_minimums, cut
from vga_fmri.stages.timeline import Reading
from vga_fmri.storage import require_content
from vga_fmri.tables import read_json


class Study:
    """The selected part of a dataset."""

    def __init__(self, settings: Settings, earlier_route: str | None = None) -> None:
        self._settings, self._layout = settings, Layout(settings, earlier_route)
        self.subjects, self.notes = self._layout.subjects, self._layout.notes()
        self._is_one_participant = len(self._layout.everyone()) == 1
        self.method = _settled_method(settings, self._layout.route)
        checks.check_method(self.method, self._layout.root)

    def plan(self, subject: str) -> Plan:
        """A participant's plan. Faults of the inputs are listed in it, not raised."""
        notes: list[str] = []
        problems: list[str] = []
        runs, segments, t1w = [], [], None
        readings: dict[str, Reading] = {}
        labels = Labels(
            root=self._settings.bids_dir,
            options=self.method.labelling,
            every_run=cache(lambda: self._layout.every_run(subject)),
            is_alone=self._is_one_participant,
            notes=notes,
        )
        for source in self._scored_sources(subject, labels, notes, problems):
            with _noting(problems):
                run = open_run(source, notes, reads_confounds(self.method))
                scored = self._stages(labels, source, run)
                if scored is None:
                    notes.append(_unscored(source))
                else:
                    stages, readings[run.name] = scored
                    runs.append(self._with_physio(run, source, notes))
                    segments += cut(run.name, stages)
        useful = {s.bold for s in apply_minimums(segments, self.method, {}) if not s.reason}
        if runs and self.method.is_raw:
            with _noting(problems):
                t1w = open_image(self._layout.t1w(subject, notes))
        runs = [run for run in runs if run.name in useful]
        for run in runs:
            with _noting(problems):
                checks.check_run(run, runs[0], self.method, notes)
        if not problems:
            with _noting(problems):
                runs = on_shared_regions(runs)
        plan = Plan(
            subject=subject,
            method=self.method,
            runs=tuple(runs),
            segments=tuple(segments),
            t1w=t1w,
            readings=readings,
            datasets=self._settings.datasets,
            excluded=tuple(run_exclusions(self._settings.selection.exclude, subject)),
        )
        with _noting(problems):
            checks.check_sampling(plan, notes)
        return replace(
            plan, notes=tuple(dict.fromkeys(notes)), problems=tuple(dict.fromkeys(problems))
        )

    def has_content(self, subject: str) -> bool:
        """Whether any of the participant's runs is here, and not deleted or dropped by DataLad."""
        with suppress(InputError):
            return any(source.bold.path.exists() for source in self._layout.sources(subject, []))
        return False

    def check_whole(self, plans: list[Plan]) -> None:
        """Raise for faults that show only across participants."""
        if any(plan.problems for plan in plans):
            return
        if not any(segment.stage for plan in plans for segment in plan.segments):
            raise self._layout.nothing_to_analyse()
        checks.check_conditions(plans, self._settings, self._layout.root)
        checks.check_domains(plans, self._settings)

    def excluded_runs(self, subject: str) -> list[str]:
        """What --exclude names among this participant's runs. Each must fit one."""
        named = run_exclusions(self._settings.selection.exclude, subject)
        if not named:
            return []
        known = [*self._layout.sources(subject, []), *self._layout.every_run(subject)]
        for text in named:
            if not any(excludes(text, source.bold.entities) for source in known):
                raise InputError(f"--exclude {text}: no run is named so. Check it.")
        return named

    def _with_physio(self, run: Run, source: Source, notes: list[str]) -> Run:
        if not self._reads_physio:
            return run
        duration = run.n_volumes * run.repetition_time
        return replace(run, physio=usable_channels(source.raw_dataset, source.raw, duration, notes))

    @property
    def _reads_physio(self) -> bool:
        return self.method.denoising.regresses and self.method.denoising.physio != "none"

    def _stages(self, labels: Labels, source: Source, run: Run) -> tuple[Array, Reading] | None:
        try:
            return labels.stages(source, run.n_volumes, run.repetition_time)
        except InputError as error:
            if not isinstance(run.data, RegionTable):
                raise
            n_columns = len(run.data.regions)
            try:
                labels.stages(source, n_columns, run.repetition_time)
            except InputError:
                raise error from None
            finding = f"its labels fit its {n_columns} columns, and not its {run.n_volumes} rows"
            raise transposed_error(run.data.path, finding) from None

    def _included(self, subject: str, notes: list[str]) -> list[Source]:
        sources = self._layout.sources(subject, notes)
        if not sources:
            notes.append("no BOLD run is selected")
        for text in self.excluded_runs(subject):
            sources = [source for source in sources if not excludes(text, source.bold.entities)]
            notes.append(f"{text} is left out, as --exclude asks")
        return sources

    def _scored_sources(
        self, subject: str, labels: Labels, notes: list[str], problems: list[str]
    ) -> list[Source]:
        sources, scored = [], []
        with _noting(problems):
            sources = self._included(subject, notes)
        for source in sources:
            with _noting(problems):
                if labels.may_score(source):
                    scored.append(source)
                else:
                    notes.append(_unscored(source))
        with _noting(problems):
            labels.note_stray_rows()
            # All at once, so that one message lists everything that DataLad must get.
            require_content(*(path for source in scored for path in self._files(source)))
            return scored
        return []

    def _files(self, source: Source) -> list[Path]:
        physio = physio_files(source.raw_dataset, source.raw) if self._reads_physio else []
        files = [source.bold.path, *(file.path for file in physio)]
        if source.preprocessed:
            tables = source.confound_tables() if reads_confounds(self.method) else ()
            return [*files, *source.preprocessed.files, *tables]
        return [*files, self._layout.t1w(source.bold.entities["sub"], [])]


def _settled_method(settings: Settings, route: str) -> Method:
    method, filter_file = settings.method, settings.selection.bids_filter_file
    denoise = method.denoising.denoise
    if denoise == "auto":
        denoise = "censor" if route in (XCPD, LISTED) else "standard"
    return replace(
        method,
        denoising=replace(method.denoising, denoise=denoise),
        mapping=replace(method.mapping, registration=route, min_segment=method.min_segment),
        bids_filter_file=read_json(filter_file) if filter_file else None,
    )


def _unscored(source: Source) -> str:
    return f"{source.bold.path.name} is left out: it has no stage labels"


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problems.append(str(error))
